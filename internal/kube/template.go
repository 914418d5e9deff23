package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/kops-karpenter/kops-karpenter/templates"
)

const suffix = ".yaml.tmpl"

var parsed = sync.OnceValues(func() (*template.Template, error) {
	root := template.New("").Option("missingkey=error").Funcs(functions())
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

// functions takes from sprig by name, since even its hermetic set has random and clock-bound functions.
func functions() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	chosen := template.FuncMap{"toJson": toJSON}
	for _, name := range []string{"list", "trimPrefix"} {
		chosen[name] = all[name]
	}
	return chosen
}

// YAML rejects these characters, or takes them for line ends, where JSON leaves them bare.
var bareInJSON = regexp.MustCompile(`[\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]`)

// toJSON writes any value so that YAML reads it back unchanged. Every value in a template goes through it.
func toJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	line := strings.TrimSuffix(text.String(), "\n")
	if !strings.ContainsFunc(line, func(r rune) bool { return r >= 0x7f }) {
		return line, err // a search of a long script is slow
	}
	return bareInJSON.ReplaceAllStringFunc(line, func(char string) string { return fmt.Sprintf(`\u%04x`, []rune(char)[0]) }), err
}

// decoded has recent objects by their text. About half of a package is the same for every cluster, and to decode YAML is slow.
var decoded = lru.New(128)

// Render runs a template, such as "controller/service", and decodes what it makes.
func Render(name string, data any) (*unstructured.Unstructured, error) {
	root, err := parsed()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := root.ExecuteTemplate(&text, name+suffix, data); err != nil {
		return nil, err
	}
	if known, found := decoded.Get(text.String()); found {
		return known.(*Object).DeepCopy(), nil
	}
	objects, err := Parse(text.Bytes())
	if err != nil {
		return nil, fmt.Errorf("template %s: %w", name, err)
	}
	if len(objects) != 1 {
		return nil, fmt.Errorf("template %s made %d objects, not one", name, len(objects))
	}
	decoded.Add(text.String(), objects[0].DeepCopy())
	return objects[0], nil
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
