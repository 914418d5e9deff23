package kube

import (
	"bytes"
	"fmt"
	"io/fs"
	"regexp"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/templates"
)

const suffix = ".yaml.tmpl"

// parsed has each template by its path. They may use those functions of sprig that read no clock, network or environment.
var parsed = sync.OnceValue(func() *template.Template {
	root := template.New("").Option("missingkey=error").Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{"toJson": toJSON})
	paths, _ := fs.Glob(templates.FS, "*/*"+suffix) // the files are embedded, so neither call can fail
	for _, path := range paths {
		text, _ := templates.FS.ReadFile(path)
		template.Must(root.New(path).Parse(string(text)))
	}
	return root
})

// rawOnlyInJSON matches the characters that JSON leaves as they are, and that YAML refuses or takes for a line break.
var rawOnlyInJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// toJSON is sprig's toJson, with the escapes that YAML needs. A user's text stays text by going through it as a whole key or value.
func toJSON(value any) (string, error) {
	text := jsondoc.Line(value)
	if text == "" {
		return "", fmt.Errorf("a %T cannot be written as JSON", value)
	}
	escape := func(character string) string { return fmt.Sprintf(`\u%04x`, []rune(character)[0]) }
	return rawOnlyInJSON.ReplaceAllStringFunc(text, escape), nil
}

// Render runs a template, such as "controller/service", and decodes the object that it makes.
func Render(name string, data any) (*Object, error) {
	var text bytes.Buffer
	if err := parsed().ExecuteTemplate(&text, name+suffix, data); err != nil {
		return nil, err
	}
	object := &Object{}
	if err := utilyaml.UnmarshalStrict(text.Bytes(), &object.Object); err != nil {
		return nil, fmt.Errorf("template %s: %w", name, err)
	}
	return object, nil
}

// A Batch runs many templates, and keeps the first error for the end.
type Batch struct {
	Objects []*Object
	Err     error
}

// Add runs each template on the same data.
func (b *Batch) Add(data any, names ...string) {
	for _, name := range names {
		if b.Err != nil {
			return
		}
		var object *Object
		if object, b.Err = Render(name, data); b.Err == nil {
			b.Objects = append(b.Objects, object)
		}
	}
}
