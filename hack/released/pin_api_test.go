//go:build pin

package released

import (
	"go/format"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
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
		if top, _, _ := strings.Cut(dir, "/"); strings.Contains("/"+dir, "/internal/") || top == "hack" || top == "golden" {
			continue
		}
		pkg, err := packages.Import(name)
		check(t, err)
		written.source[name], err = format.Source(declare(pkg))
		check(t, err)
		archive.Files = append(archive.Files, txtar.File{Name: dir + "/api.go", Data: written.source[name]})
		if len(aliasesIn(pkg)) == 0 { // apidiff tells an alias from the type that is written for it
			actual.Packages = append(actual.Packages, pkg)
		}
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
