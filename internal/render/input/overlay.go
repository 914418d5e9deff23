package input

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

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
func overlay(under, over yamldoc.Place) yamldoc.Place { return overlayField("", under, over, false) }

func overlayField(name string, under, over yamldoc.Place, inKarpenterSpec bool) yamldoc.Place {
	switch {
	case !over.Written() && under.Written():
		return under
	case over.IsNull() && under.IsMap() && !inKarpenterSpec:
		// A key with nothing after it, such as a pool's name, changes nothing.
		return under
	case under.IsMap() && over.IsMap():
		keys := append(over.Keys(), slices.DeleteFunc(under.Keys(), func(key string) bool { return over.Key(key).Written() })...)
		values := make([]yamldoc.Place, len(keys))
		for i, key := range keys {
			values[i] = overlayField(key, under.Key(key), over.Key(key), inKarpenterSpec || slices.Contains(karpenterSpecs, name))
		}
		return over.Holding(keys, values)
	case under.IsList() && len(over.Items()) > 0:
		return over.Holding(nil, overlayItems(name, under.Items(), over.Items()))
	}
	return over
}

func overlayItems(name string, under, over []yamldoc.Place) []yamldoc.Place {
	keys := ListKeys[name]
	switch {
	case slices.Contains(addedUpLists, name):
		return slices.Concat(under, over)
	case keys == nil:
		return over
	}
	merged := slices.Clone(over)
	for _, item := range under {
		i := slices.IndexFunc(over, func(other yamldoc.Place) bool {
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
