//go:build pin

package released

import (
	"fmt"
	"go/format"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"
)

// declarations returns the content of apiFile for a checkout.
func declarations(t *testing.T, checkout string) []byte {
	list := func(args ...string) (string, error) {
		out, err := exec.Command("go", append([]string{"-C", checkout, "list"}, args...)...).Output()
		return strings.TrimSpace(string(out)), err
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) {
		file, err := list("-export", "-f", "{{.Export}}", name)
		if err != nil {
			return nil, err
		}
		return os.Open(file)
	})
	names, err := list("-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	check(t, err)

	var archive txtar.Archive
	written := &releasedPackages{source: map[string][]byte{}, checked: map[string]*types.Package{}}
	actual, declared := &apidiff.Module{Path: module}, &apidiff.Module{Path: module}
	for name := range strings.FieldsSeq(names) {
		dir := strings.TrimPrefix(name, module+"/")
		if top, _, _ := strings.Cut(dir, "/"); top == "internal" || top == "hack" || top == "golden" {
			continue
		}
		pkg, err := packages.Import(name)
		check(t, err)
		written.source[name], err = format.Source(declare(pkg))
		check(t, err)
		archive.Files = append(archive.Files, txtar.File{Name: dir + "/api.go", Data: written.source[name]})
		actual.Packages = append(actual.Packages, pkg)
	}
	for _, pkg := range actual.Packages {
		read, err := written.Import(pkg.Path())
		check(t, err)
		declared.Packages = append(declared.Packages, read)
	}
	if report := apidiff.ModuleChanges(actual, declared); len(report.Changes) > 0 {
		t.Fatalf("the declarations are not the release's API:\n%s", report)
	}
	return txtar.Format(&archive)
}

// declare writes a package's exported names as Go, without bodies.
func declare(pkg *types.Package) []byte {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		imports[other.Path()] = true
		return other.Name()
	}
	text := func(t types.Type) string { return types.TypeString(t, qualify) }

	var body []byte
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			kind := text(object.Type())
			if strings.HasPrefix(kind, "untyped") {
				kind = ""
			}
			body = fmt.Appendf(body, "\nconst %s %s = %s\n", name, kind, object.Val().ExactString())
		case *types.TypeName:
			body = fmt.Appendf(body, "\ntype %s %s\n", name, underlying(object.Type(), text))
			for method := range object.Type().(*types.Named).Methods() {
				if signature := method.Signature(); method.Exported() {
					body = fmt.Appendf(body, "\nfunc (%s) %s%s\n", text(signature.Recv().Type()), method.Name(), strings.TrimPrefix(text(signature), "func"))
				}
			}
		default:
			body = fmt.Appendf(body, "\n%s\n", types.ObjectString(object, qualify))
		}
	}
	head := fmt.Appendf(nil, "package %s\n\n", pkg.Name())
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		head = fmt.Appendf(head, "import %q\n", name)
	}
	return append(head, body...)
}

func underlying(t types.Type, text func(types.Type) string) string {
	fields, isStruct := t.Underlying().(*types.Struct)
	if !isStruct {
		return text(t.Underlying())
	}
	lines := []string{"struct {"}
	for field := range fields.Fields() {
		switch {
		case field.Embedded():
			lines = append(lines, text(field.Type()))
		case field.Exported():
			lines = append(lines, field.Name()+" "+text(field.Type()))
		case !types.Comparable(field.Type()):
			lines = append(lines, "_ func() // an unexported field rules out ==")
		}
	}
	return strings.Join(append(lines, "}"), "\n")
}
