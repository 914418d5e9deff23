package kopscli

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// callFile is our file among kops's Terraform output.
const callFile = "kops-karpenter.tf"

// A Module is our Terraform module.
type Module struct {
	// Dir is its folder, and Exists is false if the package has no AWS resources.
	Dir    string
	Exists bool
	// KopsRole names the role of kops's Karpenter, on which the module may put policies.
	KopsRole string
}

// CallModule makes a module part of the Terraform output that kops has written to a folder, unless a file of the user's calls it already.
// It has Terraform write kops's channel only after the module, so that the control plane gets no object before AWS has what that needs.
func CallModule(dir string, m Module) error {
	root, rootErr := filepath.Abs(dir)
	target, targetErr := filepath.Abs(m.Dir)
	source, err := filepath.Rel(root, target)
	if err := cmp.Or(rootErr, targetErr, err); err != nil {
		return err
	}
	if source = filepath.ToSlash(source); !strings.HasPrefix(source, "../") {
		source = "./" + source
	}
	name, err := usersCall(dir, source)
	if err != nil {
		return err
	}
	ofKops, err := readHCL(filepath.Join(dir, terraformFile))
	if err != nil {
		return err
	}
	if name == "" && m.Exists {
		name, err = "karpenter", os.WriteFile(filepath.Join(dir, callFile), call("karpenter", source, ofKops, m.KopsRole), 0o644)
	} else {
		err = os.RemoveAll(filepath.Join(dir, callFile))
	}
	if err != nil || !m.Exists {
		return err
	}
	for _, block := range ofKops.Body().Blocks() {
		if key := attributeText(block, "key"); strings.HasSuffix(key, "/addons/bootstrap-channel.yaml") || strings.Contains(key, "/addons/"+store.AdditionalAddon+"/") {
			dependOn(block, "module", name)
		}
	}
	return os.WriteFile(filepath.Join(dir, terraformFile), hclwrite.Format(ofKops.Bytes()), 0o644)
}

// usersCall returns the name under which a file of the user's calls the module, or "".
func usersCall(dir, source string) (string, error) {
	files, _ := fs.Glob(os.DirFS(dir), "*.tf") // the pattern is valid
	for _, name := range lists.Without(files, []string{callFile, terraformFile}) {
		file, err := readHCL(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		for _, block := range file.Body().Blocks() {
			if block.Type() == "module" && len(block.Labels()) == 1 && path.Clean(attributeText(block, "source")) == path.Clean(source) {
				return block.Labels()[0], nil
			}
		}
	}
	return "", nil
}

func call(name, source string, ofKops *hclwrite.File, kopsRole string) []byte {
	file := hclwrite.NewEmptyFile()
	module := file.Body().AppendNewBlock("module", []string{name})
	module.Body().SetAttributeValue("source", cty.StringVal(source))
	for _, block := range ofKops.Body().Blocks() {
		if labels := block.Labels(); len(labels) == 2 && labels[0] == "aws_iam_role" && attributeText(block, "name") == kopsRole {
			dependOn(module, labels[0], labels[1])
		}
	}
	return hclwrite.Format(append([]byte("# Written by kops-karpenter. Changes made here are lost.\n"), file.Bytes()...))
}

func dependOn(block *hclwrite.Block, kind, name string) {
	reference := hclwrite.TokensForTraversal(hcl.Traversal{hcl.TraverseRoot{Name: kind}, hcl.TraverseAttr{Name: name}})
	block.Body().SetAttributeRaw("depends_on", hclwrite.TokensForTuple([]hclwrite.Tokens{reference}))
}

// attributeText returns an attribute that is a plain string, or "".
func attributeText(block *hclwrite.Block, name string) (text string) {
	if attribute := block.Body().GetAttribute(name); attribute != nil {
		text, _ = strconv.Unquote(strings.TrimSpace(string(attribute.Expr().BuildTokens(nil).Bytes())))
	}
	return text
}

func readHCL(name string) (*hclwrite.File, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, diagnostics := hclwrite.ParseConfig(data, name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return file, nil
}
