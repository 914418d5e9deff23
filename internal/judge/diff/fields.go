package diff

import (
	"fmt"
	"reflect"
	"strings"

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
	return differences(path, s.tree(path, before), s.tree(path, after))
}

func differences(path string, before, after tree) (fields []Field) {
	isLeaf := func(t tree) bool { return t.value != nil && t.canonical != emptyMap }
	switch {
	case before.canonical == after.canonical:
		return nil
	case before.children == nil && after.children == nil:
		return []Field{newField(path, before.value, after.value)}
	case isLeaf(before) || isLeaf(after): // and the other is a branch
		return append(differences(path, before, tree{}), differences(path, tree{}, after)...)
	}
	for _, step := range kube.SortedKeys(before.children, after.children) {
		inner := path + step
		if strings.HasPrefix(step, "[]") {
			inner = path + "[]"
		}
		fields = append(fields, differences(inner, before.children[step], after.children[step])...)
	}
	return fields
}

// newField is the only maker of a Field from an object's values, and so hides the secrets for every form of report.
func newField(path string, before, after any) Field {
	field := Field{Path: path, Old: withoutSecrets(path, before), New: withoutSecrets(path, after)}
	switch {
	case path == "spec.userData":
		return Field{Path: path, Lines: compareUserData(kube.Text(before), kube.Text(after))}
	case (isText(field.Old) || isText(field.New)) && isStringOrNil(before) && isStringOrNil(after):
		return Field{Path: path, Lines: compareLines(kube.Text(before), kube.Text(after))}
	}
	return field
}

func isStringOrNil(value any) bool {
	_, ok := value.(string)
	return ok || value == nil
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
