package input

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// This file lays a config over the shared one, and a pool over the defaults.
// Each layer has been decoded alone before, so its problems are reported already.

// inherited returns the config that is in force, given a cluster's own and the one without a name. Either may be nil.
func inherited(own, shared *ownDocument[api.ConfigSpec]) *ownDocument[api.ConfigSpec] {
	switch {
	case own == nil:
		return shared
	case shared == nil || !own.spec.Inherit:
		return own
	}
	merged := &ownDocument[api.ConfigSpec]{cluster: own.cluster, at: overlay(shared.at, own.at)}
	merged.report.Add(&shared.report)
	merged.report.Add(&own.report)
	merged.spec, _ = decodeConfig(merged.at)
	// The result is stored with the package, where there is nothing to inherit from.
	merged.spec.Inherit = false
	return merged
}

func (c *Cluster) setConfig(own, shared *ownDocument[api.ConfigSpec]) (usesShared bool) {
	config := inherited(own, shared)
	if config == nil {
		return false
	}
	c.Config, c.ConfigAt = config.spec, config.at.Key("spec")
	c.Report.Add(&config.report)
	switch {
	case c.Config.Inherit && config.cluster == "":
		c.Report.Error("nothing-to-inherit", c.ConfigAt.Key("inherit"), "this config has no metadata.name, so it is the one that others inherit from; name its cluster, or remove this")
	case c.Config.Inherit:
		c.Report.Error("nothing-to-inherit", c.ConfigAt.Key("inherit"), "the input has no %s without a metadata.name to inherit from; pass that file with -f too, or remove this", api.ConfigKind)
	case config == own && shared != nil && !own.at.Path("spec.inherit").Written():
		c.Report.Note("the shared config at %s was set aside for the cluster's own at %s; "+
			"set spec.inherit: true in that one to use both, or false to silence this note", shared.at, own.at)
	}
	return config != own
}

// Pool returns the config of a pool with nodePoolDefaults under it, and its place. The config need not list the pool.
func (c *Cluster) Pool(name string) (api.Pool, yamldoc.Place) {
	own, at := c.Config.NodePools[name], c.PoolAt(name)
	if defaults := c.ConfigAt.Key("nodePoolDefaults"); defaults.IsMap() {
		var merged api.Pool
		at = overlay(defaults, at)
		decodeOwn(at, &merged)
		own.NodePool, own.NodeClass = merged.NodePool, merged.NodeClass
	}
	return own, at
}

// PoolAt is the place of a pool's own entry.
func (c *Cluster) PoolAt(name string) yamldoc.Place { return c.ConfigAt.Key("nodePools").Key(name) }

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
