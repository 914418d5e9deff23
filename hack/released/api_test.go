package released

import (
	"bytes"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"

	// With these, go test knows to run again when the API changes.
	_ "github.com/kops-karpenter/kops-karpenter/cloudup"
	_ "github.com/kops-karpenter/kops-karpenter/generator"
)

const (
	module = "github.com/kops-karpenter/kops-karpenter"
	// apiFile has a Go file of declarations for each public package, which a person can read, unlike the compiler's export data.
	apiFile = "api.txtar"
)

func TestTheReleasedAPIStillCompiles(t *testing.T) {
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	check(t, err)
	Each(t, func(t *testing.T, r Release) {
		for _, change := range breaks(t, r.Read(t, apiFile)) {
			if !strings.Contains(string(changelog), nameOf(change)) {
				t.Errorf("%s; CHANGELOG.md does not name %s", change, nameOf(change))
			}
		}
	})
}

// nameOf returns what a break is about, as the changelog must name it: `generator.Load`.
func nameOf(change string) string {
	name, _, _ := strings.Cut(change, ": ")
	return "`" + path.Base(name) + "`"
}

// Each case claims that the release had something which this checkout lacks.
func TestABreakOfTheAPIIsFound(t *testing.T) {
	Each(t, func(t *testing.T, r Release) {
		for _, c := range []struct{ name, old, madeUp string }{
			{"Unload", "func Load(", "func Unload()\nfunc Load("},
			{"Load", "sources ...Source", "sources []Source"},
			{"Source.Mode", "type Source struct {", "type Source struct {\nMode int"},
			{"Extend", `= "extend"`, `= "extended"`},
			{"ModelBuilder.Package", "*addons.Package\n\tLifecycle", "addons.Package\n\tLifecycle"},
		} {
			found := breaks(t, bytes.Replace(r.Read(t, apiFile), []byte(c.old), []byte(c.madeUp), 1))
			if len(found) != 1 || !strings.HasSuffix(nameOf(found[0]), "."+c.name+"`") {
				t.Errorf("want one break, of %s; got %q", c.name, found)
			}
		}
	})
}

// breaks returns the changes since a release that could stop its users' programs from compiling.
func breaks(t *testing.T, declarations []byte) (found []string) {
	t.Helper()
	released := &releasedPackages{source: map[string][]byte{}, checked: map[string]*types.Package{}}
	before, now := &apidiff.Module{Path: module}, &apidiff.Module{Path: module}
	files := txtar.Parse(declarations).Files
	for _, file := range files {
		released.source[path.Join(module, path.Dir(file.Name))] = file.Data
	}
	for name := range released.source {
		old, err := released.Import(name)
		check(t, err)
		current, err := compiled.Import(name)
		check(t, err)
		before.Packages, now.Packages = append(before.Packages, old), append(now.Packages, current)
	}
	for _, change := range apidiff.ModuleChanges(before, now).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

// compiled imports packages as this checkout has them.
var compiled = importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) {
	file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", name).Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
})

// releasedPackages imports our packages from a release's declarations, and all others as they are now.
type releasedPackages struct {
	source  map[string][]byte
	checked map[string]*types.Package
}

func (r *releasedPackages) Import(name string) (*types.Package, error) {
	if r.source[name] == nil {
		return compiled.Import(name)
	}
	if r.checked[name] != nil {
		return r.checked[name], nil
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, r.source[name], 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: r, IgnoreFuncBodies: true}
	r.checked[name], err = config.Check(name, positions, []*ast.File{file}, nil)
	return r.checked[name], err
}
