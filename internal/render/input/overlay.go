package input

import "slices"

// ListKeys gives the fields by which the items of a list are matched when one is laid over another.
// Any other list is replaced whole, and so is any list by an empty one.
var ListKeys = map[string][]string{
	"requirements":        {"key"},
	"taints":              {"key", "effect"},
	"startupTaints":       {"key", "effect"},
	"blockDeviceMappings": {"deviceName"},
	"tolerations":         {"key", "effect"},
	"env":                 {"name"},
	"objects":             {"kind", "metadata.name"},
}

var (
	// The items of these lists have no identity, and each adds to those before it.
	addedUpLists = []string{"patches", "statements"}
	// Below these keys null is a value: it removes a field of Karpenter's.
	karpenterSpecs = []string{"nodePool", "nodeClass"}
)

// overlay lays one part of a config over another. Each field of the result has the place where it was written.
func overlay(under, over Place) Place { return overlayField("", under, over, false) }

func overlayField(name string, under, over Place, inKarpenterSpec bool) Place {
	var children []child
	switch {
	case !over.Written() && under.Written():
		return under
	case over.is(null) && under.IsMap() && !inKarpenterSpec:
		// A key with nothing after it, such as a pool's name, changes nothing.
		return under
	case under.IsMap() && over.IsMap():
		for _, key := range over.Keys() {
			inside := inKarpenterSpec || slices.Contains(karpenterSpecs, name)
			children = append(children, overlayField(key, under.Key(key), over.Key(key), inside).asChild(key))
		}
		for _, key := range under.Keys() {
			if !over.Key(key).Written() {
				children = append(children, under.Key(key).asChild(key))
			}
		}
	case under.IsList() && over.IsList() && len(over.node.children) > 0:
		for _, item := range overlayItems(name, under.items(), over.items()) {
			children = append(children, item.asChild(""))
		}
	default:
		return over
	}
	over.node = &node{kind: over.node.kind, line: over.node.line, children: children}
	return over
}

func overlayItems(name string, under, over []Place) []Place {
	keys := ListKeys[name]
	switch {
	case slices.Contains(addedUpLists, name):
		return slices.Concat(under, over)
	case keys == nil:
		return over
	}
	merged := slices.Clone(over)
	for _, item := range under {
		i := slices.IndexFunc(over, func(other Place) bool {
			return !slices.ContainsFunc(keys, func(key string) bool { return item.Path(key).Text() != other.Path(key).Text() })
		})
		switch {
		case i < 0:
			merged = append(merged, item)
		case name == "blockDeviceMappings":
			merged[i] = overlayField("", item, over[i], true)
		}
	}
	return merged
}

func (p Place) items() []Place {
	items := make([]Place, len(p.node.children))
	for i := range items {
		items[i] = p.Index(i)
	}
	return items
}

func (p Place) asChild(key string) child {
	return child{key: key, line: p.line, node: p.node, origin: new(p.Locate())}
}
