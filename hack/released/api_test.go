package released

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"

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
	declared := &releasedPackages{source: map[string][]byte{}, checked: map[string]*types.Package{}}
	for name := range released.source {
		pkg, err := compiled.Import(name)
		check(t, err)
		declared.source[name] = declare(pkg)
	}
	for name := range released.source {
		old, err := released.Import(name)
		check(t, err)
		current, err := declared.Import(name)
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

// declare writes a package's exported names as Go, without bodies.
// An alias is written as the type that it stands for, since that is what users depend on, even where it is an internal one.
func declare(pkg *types.Package) []byte {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		imports[other.Path()] = true
		return other.Name()
	}
	var aliases []string
	for _, alias := range aliasesIn(pkg) {
		aliases = append(aliases, types.TypeString(types.Unalias(alias), qualify), alias.Obj().Name())
	}
	text := func(t types.Type) string {
		return strings.NewReplacer(aliases...).Replace(types.TypeString(t, qualify))
	}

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
			for method := range types.Unalias(object.Type()).(*types.Named).Methods() {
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

func aliasesIn(pkg *types.Package) (aliases []*types.Alias) {
	for _, name := range pkg.Scope().Names() {
		if object, isType := pkg.Scope().Lookup(name).(*types.TypeName); isType && object.Exported() && object.IsAlias() {
			aliases = append(aliases, object.Type().(*types.Alias))
		}
	}
	return aliases
}
