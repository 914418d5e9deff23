package diff

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	linediff "github.com/rogpeppe/go-internal/diff"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// maxDiffLines keeps the line diff of one text short.
const maxDiffLines = 24

// compareFields returns the fields in which two values differ by more than order and spelling.
func compareFields(before, after any) []Field { return treeBuilder{}.compare("", before, after) }

// compareLiterally returns the fields in which two values differ at all.
func compareLiterally(before, after any) []Field {
	return treeBuilder{literal: true}.compare("", before, after)
}

// compare returns the differences between two values that stand at a path of an object.
func (s treeBuilder) compare(path string, before, after any) []Field {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	collector := fieldCollector{root: path}
	cmp.Equal(s.tree(path, before), s.tree(path, after), cmp.Reporter(&collector))
	return collector.fields
}

// fieldCollector is a go-cmp reporter that keeps each difference as a Field.
type fieldCollector struct {
	root   string
	path   cmp.Path
	fields []Field
}

func (f *fieldCollector) PushStep(step cmp.PathStep) { f.path = append(f.path, step) }
func (f *fieldCollector) PopStep()                   { f.path = f.path[:len(f.path)-1] }

func (f *fieldCollector) Report(result cmp.Result) {
	if result.Equal() {
		return
	}
	path := f.root
	for _, pathStep := range f.path {
		if index, ok := pathStep.(cmp.MapIndex); ok {
			path += index.Key().Interface().(step).Text
		}
	}
	x, y := f.path.Last().Values()
	before, after := treeIn(x), treeIn(y)
	oldLeaf, wasLeaf := before.(leaf)
	newLeaf, isLeaf := after.(leaf)
	if wasLeaf && isLeaf {
		f.add(path, oldLeaf.value, newLeaf.value)
		return
	}
	eachLeaf(path, before, func(path string, value any) { f.add(path, value, nil) })
	eachLeaf(path, after, func(path string, value any) { f.add(path, nil, value) })
}

// add is the only maker of a Field from an object's values, and so hides the secrets for every form of report.
func (f *fieldCollector) add(path string, before, after any) {
	field := Field{Path: path, Old: withoutSecrets(path, before), New: withoutSecrets(path, after)}
	if path == "spec.userData" {
		field = Field{Path: path, Lines: compareUserData(kube.Text(before), kube.Text(after))}
	} else if (isText(field.Old) || isText(field.New)) && isStringOrNil(before) && isStringOrNil(after) {
		field = Field{Path: path, Lines: compareLines(kube.Text(before), kube.Text(after))}
	}
	f.fields = append(f.fields, field)
}

func isStringOrNil(value any) bool {
	_, ok := value.(string)
	return ok || value == nil
}

func treeIn(value reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	return value.Interface()
}

func eachLeaf(path string, tree any, visit func(path string, value any)) {
	switch tree := tree.(type) {
	case leaf:
		if tree.value != nil {
			visit(path, tree.value)
		}
	case branch:
		if len(tree) == 0 {
			visit(path, map[string]any{})
		}
		byText := func(a, b step) int { return strings.Compare(a.Text+a.Member, b.Text+b.Member) }
		for _, step := range slices.SortedFunc(maps.Keys(tree), byText) {
			eachLeaf(path+step.Text, tree[step], visit)
		}
	}
}

func unifiedDiff(before, after string) []string {
	const headerLines = 3
	unified := string(linediff.Diff("old", []byte(before), "new", []byte(after)))
	lines := strings.Split(strings.TrimSuffix(unified, "\n"), "\n")
	return lines[min(headerLines, len(lines)):]
}

// compareLines returns the start of a unified diff.
func compareLines(before, after string) []string {
	lines := lists.Map(unifiedDiff(before, after), withoutLogins)
	if len(lines) > maxDiffLines {
		lines = append(lines[:maxDiffLines:maxDiffLines], fmt.Sprintf("... %s more", display.Count(len(lines)-maxDiffLines, "line")))
	}
	return lines
}

// paths returns the paths of the fields, each once.
func paths(fields []Field) []string {
	return lists.Set(lists.Map(fields, func(f Field) string { return strings.TrimSuffix(f.Path, "[]") }))
}
