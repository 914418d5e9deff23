package kube

// Lookup follows keys through maps, and returns nil where they lead nowhere.
func Lookup(value any, keys ...string) any {
	for _, key := range keys {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// Text is Lookup for a string. Like Items and Entries, it returns the zero value for anything else.
func Text(value any, keys ...string) string {
	text, _ := Lookup(value, keys...).(string)
	return text
}

// Items is Lookup for a list.
func Items(value any, keys ...string) []any {
	list, _ := Lookup(value, keys...).([]any)
	return list
}

// Entries is Lookup for a map.
func Entries(value any, keys ...string) map[string]any {
	fields, _ := Lookup(value, keys...).(map[string]any)
	return fields
}

// SpecOf returns an object's spec, and not a copy of it.
func SpecOf(object *Object) map[string]any { return Entries(object.Object, "spec") }
