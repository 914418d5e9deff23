package importer

import (
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// The config describes a class under its pools. If only one pool of a shared class did, removing that pool would change the class,
// and replace the nodes of the others. So each of them has it, and the text has it once, through a YAML anchor.

// shareClasses copies what the first pool of each class says of that class to its other pools.
func (im *importer) shareClasses(context.Context) error {
	for _, c := range im.classes {
		if c.object == nil {
			continue
		}
		first := im.entry(c.pools[0])
		without := slices.DeleteFunc(slices.Clone(kube.Items(first, "imported", "without")), func(path any) bool { return !strings.HasPrefix(kube.Text(path), "nodeClass.") })
		for _, pool := range c.pools[1:] {
			entry := im.entry(pool)
			for _, key := range []string{"nodeClass", "userDataTemplate"} {
				if value, has := first[key]; has {
					entry[key] = value
				}
			}
			if len(without) > 0 {
				c.hold(entry)["without"] = slices.Concat(kube.Items(entry, "imported", "without"), without)
			}
			if userData := kube.Lookup(first, "imported", "userData"); userData != nil {
				c.hold(entry)["userData"] = userData
			}
		}
	}
	return nil
}

// hold returns the imported block of a pool's entry, which it adds if there is none.
func (c *class) hold(entry map[string]any) map[string]any {
	imported := mapAt(entry, "imported")
	imported["until"] = c.until
	return imported
}

// aliasSharedClasses replaces each repeated part of a shared class with an alias of the first.
func aliasSharedClasses(pools *yaml.Node) {
	first := map[string]*yaml.Node{}
	for i := 0; pools != nil && i < len(pools.Content); i += 2 {
		entry, class := pools.Content[i+1], pools.Content[i]
		if named := nodeAt(entry, "nodeClassName"); named != nil {
			class = named
		}
		for suffix, node := range map[string]*yaml.Node{
			"class": nodeAt(entry, "nodeClass"), "template": nodeAt(entry, "userDataTemplate"), "user-data": nodeAt(entry, "imported", "userData"),
		} {
			// An anchor cannot have a dot, and the name of a class cannot have an underscore.
			switch anchor := strings.ReplaceAll(class.Value, ".", "_") + "-" + suffix; {
			case node == nil:
			case first[anchor] == nil:
				first[anchor] = node
			case sameNode(first[anchor], node):
				first[anchor].Anchor = anchor
				*node = yaml.Node{Kind: yaml.AliasNode, Value: anchor, Alias: first[anchor]}
			}
		}
	}
}

// nodeAt follows keys through maps, and returns nil where they lead nowhere.
func nodeAt(node *yaml.Node, keys ...string) *yaml.Node {
	found, _ := kyaml.NewRNode(node).Pipe(kyaml.Lookup(keys...)) // its error is for a node that is no map
	return found.YNode()
}

func sameNode(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}
