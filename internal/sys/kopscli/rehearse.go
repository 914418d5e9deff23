package kopscli

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// terraformFile has the resources of kops's Terraform output.
const terraformFile = "kubernetes.tf"

// writesNothing keeps kops from the state store. Even for Terraform, it would make a missing keypair or secret there, and mirror them.
const writesNothing = "--lifecycle-overrides=Keypair=ExistsAndWarnIfChanges,Secret=ExistsAndWarnIfChanges,MirrorKeystore=Ignore,MirrorSecrets=Ignore"

// rehearsedFlags are those of the user's that decide what kops writes. Others, such as --admin, would have it write a kubeconfig.
var rehearsedFlags = []string{"--ignore-kubelet-version-skew", "--allow-kops-downgrade"}

// Rehearse has kops write its Terraform output to a temporary folder, which holds each file as --yes would write it. It changes nothing else.
func (k Program) Rehearse(ctx context.Context, c *store.Cluster) (*store.Rehearsal, error) {
	dir, err := os.MkdirTemp("", "kops-karpenter-rehearsal-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	flags := lists.Filter(k.Flags, func(flag string) bool { return slices.Contains(rehearsedFlags, flagName(flag)) })
	// With this feature turned off, kops writes the files to the state store, and not to the folder. Its last mention wins.
	env := []string{"KOPS_FEATURE_FLAGS=" + os.Getenv("KOPS_FEATURE_FLAGS") + ",+TerraformManagedFiles"}
	if _, err := k.preview(ctx, c, env, append(flags, writesNothing, "--target", "terraform", "--out", dir)...); err != nil {
		return nil, err
	}
	return readRehearsal(os.DirFS(dir))
}

// readRehearsal takes the state store's files and the launch templates from kops's Terraform output.
func readRehearsal(out fs.FS) (*store.Rehearsal, error) {
	source, err := fs.ReadFile(out, terraformFile)
	if err != nil {
		return nil, fmt.Errorf("kops's output: %w", err)
	}
	file, diagnostics := hclsyntax.ParseConfig(source, terraformFile, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil, fmt.Errorf("kops's output: %w", diagnostics)
	}
	rehearsal := &store.Rehearsal{Files: map[string][]byte{}, LaunchTemplates: map[string]store.LaunchTemplate{}}
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		if block.Type != "resource" {
			continue
		}
		switch r := (resource{block, out}); block.Labels[0] {
		case "aws_s3_object":
			rehearsal.Files[r.text("bucket")+"/"+r.text("key")], err = r.file("content")
		case "aws_launch_template":
			template := store.LaunchTemplate{Image: r.text("image_id")}
			template.UserData, err = r.file("user_data")
			rehearsal.LaunchTemplates[r.text("name")] = template
		}
		if err != nil {
			return nil, fmt.Errorf("kops's output: %w", err)
		}
	}
	return rehearsal, nil
}

// A resource is a block of kops's Terraform output.
type resource struct {
	*hclsyntax.Block
	out fs.FS
}

// text returns an attribute that is a string, or "".
func (r resource) text(name string) string {
	if attribute := r.Body.Attributes[name]; attribute != nil {
		return textOf(attribute.Expr)
	}
	return ""
}

// file returns the content of the file that an attribute reads, as in file("${path.module}/data/NAME"), or nil if there is no such attribute.
func (r resource) file(name string) ([]byte, error) {
	attribute := r.Body.Attributes[name]
	if attribute == nil {
		return nil, nil
	}
	call, isCall := attribute.Expr.(*hclsyntax.FunctionCallExpr)
	if !isCall || len(call.Args) != 1 {
		return nil, fmt.Errorf("%s of %s is not read from a file", name, strings.Join(r.Labels, "."))
	}
	return fs.ReadFile(r.out, path.Clean(textOf(call.Args[0])))
}

func textOf(expression hcl.Expression) string {
	value, diagnostics := expression.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"path": cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(".")})}})
	if diagnostics.HasErrors() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}
