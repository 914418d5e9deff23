package diff

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
)

// terraformChangeIsRedundant reports whether the change in a Terraform file is one of format, or follows from that in the tasks.
func (c *comparison) terraformChangeIsRedundant(file string) bool {
	return (c.before.isGeneratedFromTasks(file) && c.after.isGeneratedFromTasks(file)) || sameHCL(c.before.Files[file], c.after.Files[file])
}

func (s *side) isGeneratedFromTasks(file string) bool {
	module, err := terraform.Module(&s.Resources)
	return err == nil && sameHCL(module[file], s.Files[file])
}

func sameHCL(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, xValid := hclTokens(a)
	y, yValid := hclTokens(b)
	return xValid && yValid && slices.EqualFunc(x, y, func(x, y hclsyntax.Token) bool { return bytes.Equal(x.Bytes, y.Bytes) })
}

func hclTokens(source []byte) (tokens hclsyntax.Tokens, valid bool) {
	tokens, problems := hclsyntax.LexConfig(source, "", hcl.InitialPos)
	return slices.DeleteFunc(tokens, func(t hclsyntax.Token) bool {
		return t.Type == hclsyntax.TokenComment || t.Type == hclsyntax.TokenNewline
	}), !problems.HasErrors()
}
