// Package terraform writes a package's AWS resources as a Terraform module.
package terraform

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/templates"
)

const mainFile = addons.TerraformDir + "main.tf"

// mainTemplate makes the module. Whatever a user wrote goes into it through value, and so stays text.
var mainTemplate = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"value": value, "object": object[string], "address": address, "packageFile": packageFile, "list": list}
	return template.Must(template.New("main.tf.tmpl").Funcs(functions).ParseFS(templates.FS, "terraform/main.tf.tmpl"))
})

// Module returns the files of the module by their path in the package, or none if there are no resources.
// The module reads the IAM documents from the package's other files.
func Module(r *contents.Resources) (map[string][]byte, error) {
	ofType := func(t contents.PolicyType) []contents.Policy {
		return lists.Filter(r.Policies, func(p contents.Policy) bool { return p.Type == t })
	}
	m := &module{Resources: r, Managed: ofType(contents.Managed), Inline: ofType(contents.Inline)}
	m.SharedTags = lists.First(slices.Concat(
		lists.Map(r.Queues, func(q contents.Queue) map[string]string { return q.Tags }),
		lists.Map(r.Rules, func(r contents.Rule) map[string]string { return r.Tags }),
		lists.Map(r.Roles, func(r contents.Role) map[string]string { return r.Tags }),
		lists.Map(m.Managed, func(p contents.Policy) map[string]string { return p.Tags }),
	), func(tags map[string]string) bool { return len(tags) > 0 })
	var text bytes.Buffer
	err := mainTemplate().Execute(&text, m)
	if err := errors.Join(append(m.errs, err)...); err != nil || len(m.declared) == 0 {
		return nil, err
	}
	return map[string][]byte{mainFile: hclwrite.Format(text.Bytes())}, nil
}

// A module is what the template is given. It keeps account of what has been written so far.
type module struct {
	*contents.Resources
	Managed, Inline []contents.Policy
	// SharedTags are the first that any resource has. They are written once, as a local.
	SharedTags map[string]string

	declared []string // addresses
	errs     []error
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// address identifies a resource in Terraform's state. Users' state holds these, so they may not change.
func address(kind, name string) string {
	label := notInLabel.ReplaceAllString(name, "-")
	if label == "" || label[0] == '-' || label[0] >= '0' && label[0] <= '9' {
		label = "_" + label
	}
	return kind + "." + label
}

// Resource starts the block of a resource.
func (m *module) Resource(kind, name string) string {
	if m.Has(kind, name) {
		m.errs = append(m.errs, fmt.Errorf("two resources have the Terraform address %s", address(kind, name)))
	}
	m.declared = append(m.declared, address(kind, name))
	return fmt.Sprintf("resource %q %q", kind, strings.TrimPrefix(address(kind, name), kind+"."))
}

// Has reports whether a resource has been written.
func (m *module) Has(kind, name string) bool { return slices.Contains(m.declared, address(kind, name)) }

// Addresses returns those of the resources of some kinds.
func (m *module) Addresses(kinds ...string) []string {
	return lists.Filter(m.declared, func(address string) bool { return slices.Contains(kinds, strings.Split(address, ".")[0]) })
}

// NameOf refers to the name of a resource if the module has it, and is that name as text otherwise.
func (m *module) NameOf(kind, name string) string {
	if m.Has(kind, name) {
		return address(kind, name) + ".name"
	}
	return value(name)
}

// QueueARN does the same for the ARN of a queue.
func (m *module) QueueARN(arn string) string {
	if name := arn[strings.LastIndex(arn, ":")+1:]; m.Has("aws_sqs_queue", name) {
		return address("aws_sqs_queue", name) + ".arn"
	}
	return value(arn)
}

// Tags returns an expression for the tags of a resource.
func (m *module) Tags(tags map[string]string) string {
	if len(tags) > 0 && maps.Equal(tags, m.SharedTags) {
		return "local.tags"
	}
	return object(tags)
}

// SetJSON sets an attribute of a resource to a JSON document.
func (m *module) SetJSON(attribute, owner string, document []byte) string {
	var decoded any
	if err := jsondoc.Decode(document, &decoded); err != nil {
		m.errs = append(m.errs, fmt.Errorf("the %s of %s: %w", attribute, owner, err))
	}
	return attribute + " = jsonencode(" + value(decoded) + ")"
}

// PolicyNames returns an expression for the role and name of each policy.
func (m *module) PolicyNames() []string {
	return lists.Map(slices.Concat(m.Managed, m.Inline), func(p contents.Policy) string { return value(p.Role + "/" + p.Name) })
}

// value writes a JSON value as HCL. In a text, it escapes ${ and %{.
func value(v any) string {
	switch v := v.(type) {
	case map[string]any:
		return object(v)
	case []any:
		return "[" + strings.Join(lists.Map(v, value), ", ") + "]"
	case string:
		return string(hclwrite.TokensForValue(cty.StringVal(v)).Bytes())
	case nil:
		return "null"
	default:
		return fmt.Sprint(v) // HCL spells numbers and booleans as Go does
	}
}

// object quotes every key, since a bare one may be a keyword.
func object[V any](values map[string]V) string {
	if len(values) == 0 {
		return "{}"
	}
	lines := lists.Map(slices.Sorted(maps.Keys(values)), func(key string) string { return value(key) + " = " + value(values[key]) })
	return "{\n" + strings.Join(lines, "\n") + "\n}"
}

// list has an expression on each line, unless there is only one.
func list(items []string) string {
	if len(items) == 1 {
		return "[" + items[0] + "]"
	}
	return "[\n" + strings.Join(items, ",\n") + ",\n]"
}

// packageFile reads another file of the package. Unlike templatefile, file leaves IAM's policy variables alone.
func packageFile(name string) string { return `file("${path.module}` + value("/../" + name)[1:] + ")" }
