// Package terraform writes a package's AWS resources as a Terraform module.
package terraform

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const mainFile = addons.TerraformDir + "main.tf"

// The module configures no provider, so it takes the one in kops's output.
const header = `# Written by kops-karpenter. Changes made here are lost.
terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.30" }
  }
}
`

// Module returns the files of the module by their path in the package, or none if there are no resources.
// The module reads the IAM documents from the package's other files.
func Module(r *contents.Resources) (map[string][]byte, error) {
	m := &module{file: hclwrite.NewEmptyFile(), declared: map[address]bool{}}
	m.addEvents(r)
	m.addIAM(r)
	if err := errors.Join(m.errs...); err != nil || len(m.declared) == 0 {
		return nil, err
	}
	return map[string][]byte{mainFile: hclwrite.Format(append([]byte(header), m.file.Bytes()...))}, nil
}

type module struct {
	file       *hclwrite.File
	declared   map[address]bool
	sharedTags map[string]string
	errs       []error
}

// An address identifies a resource in Terraform's state. Users' state holds these, so they may not change.
type address struct{ kind, label string }

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func addressOf(kind, name string) address {
	label := notInLabel.ReplaceAllString(name, "-")
	if label == "" || label[0] == '-' || label[0] >= '0' && label[0] <= '9' {
		label = "_" + label
	}
	return address{kind, label}
}

func (a address) reference() expression { return expression(a.kind + "." + a.label) }

func (m *module) resource(a address) body {
	if m.declared[a] {
		m.errs = append(m.errs, fmt.Errorf("two resources have the Terraform address %s", a.reference()))
	}
	m.declared[a] = true
	return m.addBlock("resource", a.kind, a.label)
}

func (m *module) addBlock(kind string, labels ...string) body {
	m.file.Body().AppendNewline()
	return body{m.file.Body()}.addBlock(kind, labels...)
}

// tags returns an expression for a resource's tags. The first set is written once, as a local.
func (m *module) tags(tags map[string]string) expression {
	if m.sharedTags == nil && len(tags) > 0 {
		m.sharedTags = tags
		m.addBlock("locals").set("tags", object(tags, text))
	}
	if len(tags) > 0 && maps.Equal(tags, m.sharedTags) {
		return "local.tags"
	}
	return object(tags, text)
}

// attributeOr refers to an attribute of a resource if the module has it, and is the literal otherwise.
func (m *module) attributeOr(a address, attribute expression, literal string) expression {
	if m.declared[a] {
		return a.reference() + "." + attribute
	}
	return text(literal)
}

// An expression is HCL. Whatever a user wrote becomes one only through text.
type expression string

// A body is the inside of a block.
type body struct{ hcl *hclwrite.Body }

func (b body) set(name string, value expression) {
	b.hcl.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: []byte(value)}})
}

func (b body) setOptional(name, value string) {
	if value != "" {
		b.set(name, text(value))
	}
}

func (b body) addBlock(kind string, labels ...string) body {
	return body{b.hcl.AppendNewBlock(kind, labels).Body()}
}

// text is a string literal, with ${ and %{ escaped.
func text(s string) expression { return expression(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// constant is a number or a boolean, which HCL spells as Go does.
func constant(value any) expression { return expression(fmt.Sprint(value)) }

// packageFile reads another file of the package. Unlike templatefile, file leaves IAM's policy variables alone.
func packageFile(name string) expression {
	return `file("${path.module}` + text("/../" + name)[1:] + ")"
}

// object quotes every key, since a bare one may be a keyword.
func object[V any](values map[string]V, convert func(V) expression) expression {
	if len(values) == 0 {
		return "{}"
	}
	var lines expression
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines += text(key) + " = " + convert(values[key]) + "\n"
	}
	return "{\n" + lines + "}"
}

// list has an item on each line, unless there is only one.
func list(items []expression) expression {
	if len(items) == 1 {
		return "[" + items[0] + "]"
	}
	var lines expression
	for _, item := range items {
		lines += item + ",\n"
	}
	return "[\n" + lines + "]"
}

func jsonencode(document []byte) (expression, error) {
	var value any
	if err := jsondoc.Decode(document, &value); err != nil {
		return "", err
	}
	return "jsonencode(" + jsonValue(value) + ")", nil
}

func jsonValue(value any) expression {
	switch value := value.(type) {
	case map[string]any:
		return object(value, jsonValue)
	case []any:
		items := lists.Map(value, func(item any) string { return string(jsonValue(item)) })
		return expression("[" + strings.Join(items, ", ") + "]")
	case string:
		return text(value)
	case nil:
		return "null"
	default:
		return constant(value)
	}
}
