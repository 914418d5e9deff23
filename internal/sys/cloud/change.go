package cloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kops/pkg/diff"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// An Action is what happens to a resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// The kinds of resource that a Change names.
const (
	KindQueue         = "queue"
	KindRule          = "rule"
	KindTarget        = "target" // named <rule>/<id>
	KindRole          = "role"
	KindInlinePolicy  = "inline policy" // named <role>/<policy>
	KindManagedPolicy = "managed policy"
)

// A Change is the difference between a resource in AWS and the one that is wanted.
type Change struct {
	Action Action
	Kind   string
	Name   string
	// Fields are those that an update changes.
	Fields []Field
	// Deferred is set if Grant leaves the whole change to Revoke.
	Deferred bool
}

// A Field is one setting of a resource. An empty value means that it is not set.
type Field struct {
	Name, Old, New string
}

// String is a line for the resource, and indented lines for its fields.
func (c Change) String() string {
	text := fmt.Sprintf("%s %s %s", c.Action, c.Kind, c.Name)
	for _, f := range c.Fields {
		text += "\n    " + strings.ReplaceAll(f.String(), "\n", "\n      ")
	}
	return text
}

// String shows a short value whole, and a document as a diff.
func (f Field) String() string {
	if strings.Contains(f.Old+f.New, "\n") {
		return f.Name + ":\n" + strings.TrimSuffix(diff.FormatDiff(lines(f.Old), lines(f.New)), "\n")
	}
	return fmt.Sprintf("%s: %s -> %s", f.Name, cmp.Or(f.Old, "(none)"), cmp.Or(f.New, "(none)"))
}

// WithoutTagRemovals leaves out the removal of tags, and each change that is nothing else.
func WithoutTagRemovals(changes []Change) []Change {
	var kept []Change
	for _, change := range changes {
		fields := slices.DeleteFunc(slices.Clone(change.Fields), func(f Field) bool { return strings.HasPrefix(f.Name, tagField) && f.New == "" })
		if len(fields) > 0 || len(change.Fields) == 0 {
			change.Fields = fields
			kept = append(kept, change)
		}
	}
	return kept
}

// tagField starts the name of a Field that is a tag.
const tagField = "tag "

func lines(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}

// settings are the fields of a resource, in a form in which equal meaning is equal text.
type settings map[string]string

func (s settings) withTags(t tags) settings {
	s = maps.Clone(s)
	for key, value := range t.withoutSystem() {
		s[tagField+key] = fmt.Sprintf("%q", value)
	}
	return s
}

func changedFields(have, want settings) []Field {
	var fields []Field
	for _, name := range kube.SortedKeys(have, want) {
		if have[name] != want[name] {
			fields = append(fields, Field{name, have[name], want[name]})
		}
	}
	return fields
}

// policyText is the same for two spellings of one policy, since AWS does not return what it was given.
func policyText(text string) string {
	if policy, err := iam.Parse(text); err == nil {
		return policy.Canonical()
	}
	return text
}

// patternText is the same for two event patterns that differ only in layout.
func patternText(text string) string {
	var pattern any
	if json.Unmarshal([]byte(text), &pattern) != nil {
		return text
	}
	return jsondoc.Indented(pattern)
}
