package lab

import (
	"maps"

	"sigs.k8s.io/yaml"
)

// An Object is a YAML document, or a map in one.
type Object = map[string]any

// Decode reads one YAML document.
func (l *Lab) Decode(text string) (object Object) {
	l.t.Helper()
	l.check(yaml.Unmarshal([]byte(text), &object))
	return object
}

// Merged returns an object with a merge patch laid over it, and changes neither.
func Merged(base, patch Object) Object {
	result := Object{}
	maps.Copy(result, base)
	for key, value := range patch {
		if fields, isMap := value.(Object); isMap {
			inner, _ := base[key].(Object)
			value = Merged(inner, fields)
		}
		if result[key] = value; value == nil {
			delete(result, key)
		}
	}
	return result
}
