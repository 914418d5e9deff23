package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/kops-karpenter/kops-karpenter/templates"
)

const suffix = ".yaml.tmpl"

var parsed = sync.OnceValues(func() (*template.Template, error) {
	root := template.New("").Option("missingkey=error").Funcs(functions)
	names, err := fs.Glob(templates.FS, "*/*"+suffix)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		text, err := templates.FS.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if _, err := root.New(name).Parse(string(text)); err != nil {
			return nil, err
		}
	}
	return root, nil
})

// These have the names and arguments that they have in Helm charts and in kops's addons.
var functions = template.FuncMap{
	"toJson":     toJSON,
	"list":       func(items ...any) []any { return items },
	"trimPrefix": func(prefix, text string) string { return strings.TrimPrefix(text, prefix) },
}

// mark encloses each value in a template's output, and starts its placeholder in an outline. JSON escapes it.
const mark = "\x00"

// toJSON writes a whole key or value. All text in a template goes through it, and so never meets the YAML parser.
func toJSON(value any) (string, error) {
	data, err := json.Marshal(value)
	return mark + string(data) + mark, err
}

// Render runs a template, such as "controller/service", and decodes what it makes.
func Render(name string, data any) (*unstructured.Unstructured, error) {
	root, err := parsed()
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := root.ExecuteTemplate(&text, name+suffix, data); err != nil {
		return nil, err
	}
	object, err := decodeOutput(text.String())
	if err != nil {
		return nil, fmt.Errorf("template %s: %w", name, err)
	}
	return object, nil
}

// decodeOutput decodes the outline of a template's output, which is its YAML with placeholders, and then puts the values in.
func decodeOutput(text string) (*Object, error) {
	pieces := strings.Split(text, mark)
	values := make(placeholders, 0, len(pieces)/2)
	for i := 1; i < len(pieces); i += 2 {
		values = append(values, pieces[i])
		pieces[i] = `"\0` + strconv.Itoa(i/2) + `"`
	}
	outline, err := decodeOutline(strings.Join(pieces, ""))
	if err != nil {
		return nil, err
	}
	fields, err := values.fillMap(outline.Object)
	return &Object{Object: fields}, err
}

// outlines has recent outlines by their text. Clusters and pools share nearly all of them, and to decode YAML is slow.
var outlines = lru.New(128)

func decodeOutline(text string) (*Object, error) {
	if known, found := outlines.Get(text); found {
		return known.(*Object), nil
	}
	objects, err := Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	if len(objects) != 1 {
		return nil, fmt.Errorf("it made %d objects, not one", len(objects))
	}
	outlines.Add(text, objects[0])
	return objects[0], nil
}

// placeholders has the JSON for which each placeholder stands, by its number.
type placeholders []string

// fill returns a copy of a part of an outline, with the values in it.
func (p placeholders) fill(outline any) (filled any, err error) {
	switch outline := outline.(type) {
	case map[string]any:
		return p.fillMap(outline)
	case []any:
		items := make([]any, len(outline))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = p.fill(outline[i])
		}
		return items, err
	case string:
		if !strings.Contains(outline, mark) && !strings.Contains(outline, `"\0`) {
			return outline, nil
		}
		number, err := strconv.Atoi(strings.TrimPrefix(outline, mark))
		if err != nil {
			return nil, fmt.Errorf("toJson makes only a part of %q; it must make a whole key or value", outline)
		}
		if text, quoted := strings.CutPrefix(p[number], `"`); quoted && !strings.Contains(text, `\`) {
			return strings.Clone(text[:len(text)-1]), nil // most values are such, and a decoder is slow to start
		}
		err = utiljson.Unmarshal([]byte(p[number]), &filled)
		return filled, err
	default:
		return outline, nil
	}
}

func (p placeholders) fillMap(outline map[string]any) (map[string]any, error) {
	fields := make(map[string]any, len(outline))
	for key, value := range outline {
		filled, err := p.fill(key)
		name, isText := filled.(string)
		if _, repeated := fields[name]; err != nil || !isText || repeated {
			return nil, cmp.Or(err, fmt.Errorf("the key %v is repeated, or is not text", filled))
		}
		if fields[name], err = p.fill(value); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// A Batch runs many templates, and keeps the first error for the end.
type Batch struct {
	Objects []*unstructured.Unstructured
	Err     error
}

// Add runs each template on the same data.
func (b *Batch) Add(data any, names ...string) {
	for _, name := range names {
		if b.Err != nil {
			return
		}
		var object *unstructured.Unstructured
		if object, b.Err = Render(name, data); b.Err == nil {
			b.Objects = append(b.Objects, object)
		}
	}
}
