package yamldoc

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// A Decoder turns a document into JSON for a Go type. The type says how to read each
// scalar, so that the label 1.10 or `no` stays the text that it is.
type Decoder struct {
	// Strict makes an unknown or repeated key an error. Otherwise the document is read as kops reads it, with warnings.
	Strict bool
	// Unknown may explain an unknown key better than its nearest known name does.
	Unknown func(parent reflect.Type, key string) string
	// Shapes gives the true type of free-form fields.
	Shapes map[Field]reflect.Type
	// Skip lists the keys to pass over in silence.
	Skip map[Field]bool
}

// UnknownField is the code for a key that its type does not have.
const UnknownField problem.Code = "unknown-field"

// A Field is the JSON key of a struct.
type Field struct {
	Parent reflect.Type
	Key    string
}

// JSON returns the document as JSON that fits the type, less the values that it reports.
func (d *Decoder) JSON(doc Place, t reflect.Type, report *problem.Report) []byte {
	w := walk{d, report}
	// The value holds only maps, lists and finite scalars.
	data, _ := json.Marshal(w.value(doc, t))
	return data
}

type walk struct {
	*Decoder
	report *problem.Report
}

var (
	anyType         = reflect.TypeFor[any]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

func (w walk) value(at Place, t reflect.Type) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if at.is(null) {
		return nil
	}
	if reflect.PointerTo(t).Implements(unmarshalerType) {
		return w.custom(at, t)
	}
	if want := kindOf(t); t != anyType && at.node.kind != want {
		w.report.Error("wrong-type", at, "this is %s, and should be %s%s", at.node.kind, want, reshape(at, want))
		return nil
	}
	switch at.node.kind {
	case mapping:
		return w.mapping(at, t)
	case list:
		items := make([]any, len(at.node.children))
		for i := range items {
			if at.Index(i).is(null) {
				w.complain("empty-item", at.Index(i), "this item is empty; remove it")
			}
			items[i] = w.value(at.Index(i), elem(t))
		}
		return items
	default:
		return w.scalar(at, t)
	}
}

func (w walk) mapping(at Place, t reflect.Type) map[string]any {
	entries, fields := make(map[string]any, len(at.node.children)), FieldsOf(t)
	for _, c := range at.node.children {
		entry, field := at.entry(c), Field{t, c.key}
		if c.mergedLater != nil && !w.Strict {
			w.report.Warn("late-merge", entry, "kops lets the << below override this, with the value on line %d, and so do we; put the << first", c.mergedLater.line)
			entry.node = c.mergedLater
		}
		if c.earlier > 0 {
			w.complain("repeated-field", entry, "also set on line %d, which this one overrides; keep one", c.earlier)
		}
		switch valueType := cmp.Or(w.Shapes[field], fields[c.key]); {
		case t.Kind() != reflect.Struct:
			entries[c.key] = w.value(entry, elem(t))
		case w.Skip[field], at.field == "" && strings.HasPrefix(c.key, "x-"): // Top-level x- keys are where people keep their anchors.
		case valueType != nil:
			entries[c.key] = w.value(entry, valueType)
		default:
			w.complain(UnknownField, entry, "%s", w.explain(field))
		}
	}
	return entries
}

// explain says what to do about an unknown key.
func (w walk) explain(unknown Field) string {
	message := "unknown field, which kops ignores; "
	if w.Strict {
		message = "unknown field; "
	}
	message += problem.Suggest(unknown.Key, slices.Collect(maps.Keys(FieldsOf(unknown.Parent))))
	if w.Unknown != nil {
		return cmp.Or(w.Unknown(unknown.Parent, unknown.Key), message)
	}
	return message
}

func (w walk) complain(code problem.Code, at Place, format string, args ...any) {
	if w.Strict {
		w.report.Error(code, at, format, args...)
	} else {
		w.report.Warn(code, at, format, args...)
	}
}

func reshape(at Place, want kind) string {
	switch {
	case want == list:
		return `; start each item with "- "`
	case want == mapping && at.is(scalar):
		return `; write "key: value" on the lines below, indented`
	case want == mapping:
		return `; write "key: value" with no "- "`
	default:
		return "; if it is text, quote it"
	}
}

func kindOf(t reflect.Type) kind {
	switch {
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return mapping
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return list
	default:
		return scalar
	}
}

func elem(t reflect.Type) reflect.Type {
	if t == anyType {
		return t
	}
	return t.Elem()
}

// FieldsOf returns the type of each JSON key of a struct. Any other type has none.
func FieldsOf(t reflect.Type) map[string]reflect.Type {
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-" || !field.IsExported():
		case name != "":
			fields[name] = field.Type
		case field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, FieldsOf(field.Type))
		default:
			fields[field.Name] = field.Type
		}
	}
	return fields
}
