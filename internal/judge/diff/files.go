package diff

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
)

// DifferingFiles names the files that only one of two packages has, or whose bytes differ.
func DifferingFiles(old, next *addons.Package) []string {
	return slices.DeleteFunc(kube.SortedKeys(old.Files, next.Files), func(name string) bool {
		before, had := old.Files[name]
		after, has := next.Files[name]
		return had == has && bytes.Equal(before, after)
	})
}

// compareFiles compares the files that no other stage has read, so that no difference goes unseen.
func (c *comparison) compareFiles() {
	if c.before.Empty() || c.after.Empty() {
		return
	}
	// The config and the facts are inputs: whatever they do shows in the other files.
	read := slices.Concat([]string{addons.ConfigFile, addons.FactsFile, addons.TasksFile}, documentFiles(&c.before.Resources), documentFiles(&c.after.Resources))
	for _, name := range DifferingFiles(&c.before.Package.Package, &c.after.Package.Package) {
		switch {
		case strings.HasPrefix(name, addons.ManifestsDir) || strings.HasPrefix(name, addons.PatchesDir) || slices.Contains(read, name):
		case name == addons.KustomizationFile && bytes.Equal(c.before.kustomization(), c.after.kustomization()):
		case name == addons.ChannelFile && c.compareChannel():
		case strings.HasPrefix(name, addons.TerraformDir) && c.terraformChangeIsRedundant(name):
		default:
			c.compareFile(name)
		}
	}
}

// kustomization returns that file less the digest of the manifests, whose changes show in their objects.
func (s *side) kustomization() []byte {
	return bytes.ReplaceAll(s.Files[addons.KustomizationFile], []byte(contents.ManifestsDigest(s.Files)), nil)
}

func documentFiles(r *contents.Resources) []string {
	trust := lists.Map(r.Roles, func(role contents.Role) string { return role.TrustFile })
	return append(trust, lists.Map(r.Policies, func(policy contents.Policy) string { return policy.DocumentFile })...)
}

func (c *comparison) compareFile(name string) {
	before, had := c.before.Files[name]
	after, has := c.after.Files[name]
	change := Change{Action: actionOf(had, has), Kind: "File", Name: name}
	if has {
		change.Fields = []Field{{Path: "content", Lines: compareLines(string(before), string(after))}}
	}
	if !sameJSON(before, after) {
		c.change(change, false)
	}
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// compareChannel compares what the index adds to the manifests, such as what it prunes. It returns false if it cannot.
func (c *comparison) compareChannel() bool {
	if c.before.External() != c.after.External() {
		c.change(Change{Action: Changed, Kind: "Channel", Name: addons.ChannelFile, Summary: "it lists the addons only while kops delivers them"}, false)
		return true
	}
	before, after := c.channelEntries(c.before), c.channelEntries(c.after)
	if before == nil || after == nil {
		return false
	}
	if fields := compareFields(before, after); len(fields) > 0 {
		c.change(Change{Action: Changed, Kind: "Channel", Name: addons.ChannelFile, Fields: fields}, false)
	}
	return true
}

func (c *comparison) channelEntries(s *side) map[string]any {
	var entries map[string]any
	if yaml.Unmarshal(s.Files[addons.ChannelFile], &entries) != nil {
		return nil
	}
	delete(entries, "spec") // it holds only the addons, which go in by name
	for _, spec := range s.Channel {
		_, had := c.before.Files[*spec.Manifest]
		_, has := c.after.Files[*spec.Manifest]
		if had != has {
			entries[*spec.Name] = *spec.Manifest // the addon comes or goes, and its objects say the rest
			continue
		}
		entry := kube.Entries(generic(spec))
		delete(entry, "manifestHash")
		entries[*spec.Name] = entry
	}
	return entries
}

// terraformChangeIsRedundant reports whether the change in a Terraform file is one of format, or follows from that in the tasks.
func (c *comparison) terraformChangeIsRedundant(file string) bool {
	return (c.before.isGeneratedFromTasks(file) && c.after.isGeneratedFromTasks(file)) || sameHCL(c.before.Files[file], c.after.Files[file])
}

func (s *side) isGeneratedFromTasks(file string) bool {
	module, err := terraform.Module(&s.Resources)
	return err == nil && sameHCL(module[file], s.Files[file])
}

func sameHCL(a, b []byte) bool {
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
