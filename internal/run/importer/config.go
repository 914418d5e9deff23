package importer

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// A config is the one that is printed. It is not an api.Config, which would lose a false or a null that the user wrote over an inherited value.
type config struct {
	doc map[string]any
	// inheritsFrom is the config without a name, if this one is laid over it.
	inheritsFrom []generator.Source
	// origins says where in the input each part comes from. Of two that cover a field, the later counts.
	origins []origin
	// lacksCRDs is set if the input has none for controller.version. Each render then leaves that field out.
	lacksCRDs bool
}

type origin struct {
	path []any
	at   yamldoc.Place
}

// startConfig begins with the config that is in force: the cluster's own, or else the one without a name.
func (im *importer) startConfig() {
	im.config = &config{doc: map[string]any{"apiVersion": api.Version, "kind": api.ConfigKind}}
	own, shared := im.configFor(im.Name), im.configFor("")
	if own == nil {
		own, shared = shared, nil
	}
	if own != nil {
		im.config.doc = input.Fields[api.Config](own.at, &im.report)
		im.config.comesFrom(own.at)
	}
	if shared != nil && shared != own && kube.Lookup(im.config.doc, "spec", "inherit") == true {
		im.config.inheritsFrom = []generator.Source{shared.source}
	}
	if im.Name != "" {
		mapAt(im.config.doc, "metadata")["name"] = im.Name
	}
	im.config.spec()
}

func (im *importer) configFor(cluster string) *configFile {
	var first *configFile
	for i, file := range im.found.configs {
		switch {
		case file.cluster() != cluster:
		case first != nil:
			im.report.Error("duplicate", file.at.Key("kind"), "the %s at %s is for the same clusters; pass only the one that is in force", api.ConfigKind, first.at)
		default:
			first = &im.found.configs[i]
		}
	}
	return first
}

// spec returns a map under the config's spec, which it makes if there is none.
func (c *config) spec(keys ...string) map[string]any {
	return mapAt(mapAt(c.doc, "spec"), keys...)
}

// set writes a field under the config's spec.
func (c *config) set(value any, from yamldoc.Place, keys ...string) {
	c.spec(keys[:len(keys)-1]...)[keys[len(keys)-1]] = value
	path := []any{"spec"}
	for _, key := range keys {
		path = append(path, key)
	}
	c.comesFrom(from, path...)
}

// upsert appends to a list of the config, or replaces the item that is the same, and returns the index.
func upsert(parent map[string]any, list string, item any, same func(any) bool) int {
	all := kube.Items(parent, list)
	i := slices.IndexFunc(all, same)
	if i < 0 {
		i, all = len(all), append(all, nil)
	}
	all[i] = item
	parent[list] = all
	return i
}

func (c *config) comesFrom(at yamldoc.Place, path ...any) {
	c.origins = append(c.origins, origin{path, at})
}

// fileName stands for the config in the generator's problems, until locate has moved them.
const fileName = "the imported config"

// locate moves a problem of the config, which the user has not seen, to the place in the input that it comes from.
func (c *config) locate(p generator.Problem) problem.Problem {
	if p.File != fileName {
		return p
	}
	path := yamldoc.Steps(p.Field)
	for _, origin := range slices.Backward(c.origins) {
		if n := len(origin.path); n <= len(path) && slices.Equal(path[:n], origin.path) {
			at := c.follow(origin.at, path, n).Locate()
			p.File, p.Line, p.Field = at.File, at.Line, at.Field
			return p
		}
	}
	return problem.Problem{Code: p.Code, File: fileName, Field: p.Field, Message: p.Message}
}

// follow walks the config and the input side by side from a step of the path on. An item may have another index in each.
func (c *config) follow(at yamldoc.Place, path []any, from int) yamldoc.Place {
	value, list := any(c.doc), ""
	for i, step := range path {
		switch step := step.(type) {
		case string:
			if value, list = kube.Lookup(value, step), step; i >= from {
				at = at.Key(step)
			}
		case int:
			if step >= len(kube.Items(value)) {
				return at
			}
			if value = kube.Items(value)[step]; i < from {
				continue
			}
			if key, keyed := nodepool.ItemKey(list, value); keyed {
				step = slices.IndexFunc(kube.Items(at.Value()), func(item any) bool { other, _ := nodepool.ItemKey(list, item); return other == key })
			}
			if step < 0 {
				return at
			}
			at = at.Index(step)
		}
	}
	return at
}

// textToRender is the text, less a version that the generator would refuse for want of its CRDs.
func (c *config) textToRender() ([]byte, error) {
	if c.lacksCRDs {
		controller := c.spec("controller")
		defer func(version any) { controller["version"] = version }(controller["version"])
		delete(controller, "version")
	}
	return c.text()
}

// text writes the config as a person would, with each short list or map on one line.
func (c *config) text() ([]byte, error) {
	data, err := kube.MarshalValue(c.doc)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	fold(&root, false)
	aliasSharedClasses(nodeAt(root.Content[0], "spec", "nodePools"))
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

// fold puts on one line each short list of words, and each short item of a list.
func fold(node *yaml.Node, isItem bool) {
	const short = 90
	ofWords := node.Kind == yaml.SequenceNode && !slices.ContainsFunc(node.Content, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode })
	if (ofWords || isItem && node.Kind == yaml.MappingNode) && width(node) <= short {
		node.Style = yaml.FlowStyle
		return
	}
	for _, child := range node.Content {
		fold(child, node.Kind == yaml.SequenceNode)
	}
}

// width is about that of a value on one line. Text that would need quotes there counts as too wide.
func width(node *yaml.Node) int {
	if strings.ContainsAny(node.Value, "\n[]{},") {
		return 1 << 16
	}
	sum := len(node.Value) + len(", ")
	for _, child := range node.Content {
		sum += width(child)
	}
	return sum
}
