package history

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// Version is that of the history which this release writes. Earlier releases wrote none.
const Version = 2

// Of returns the history of a published package, which may be empty, for the next render.
func Of(published *contents.Package) api.History {
	var config api.Config
	_ = yaml.Unmarshal(published.Files[addons.ConfigFile], &config) // a render with the stored config reports what is wrong with it
	history := Upgrade(published.Facts, config.Spec, slices.Concat(published.Objects, published.Patches))
	history.Version = max(history.Version, Version)
	return history
}

// Upgrade returns the history in facts as this release would have written it. It is the one place that knows what earlier releases stored.
//
// Published has the objects and patches of the package that the facts are from, or is nil if they are not at hand. Without them,
// each pool of the config is taken to be published, and the render that follows cannot tell that it changes one.
// Facts that have no history at all keep the version 0.
func Upgrade(facts api.FactsSpec, config api.ConfigSpec, published []*kube.Object) api.History {
	history := facts.History
	history.NodePools, history.NodeClasses = maps.Clone(history.NodePools), maps.Clone(history.NodeClasses)
	if history.Version == 0 {
		history = withForms(facts, config, published)
	}
	// The hashes are made again from the objects, since a later Karpenter may make them in another way.
	for _, object := range published {
		forms := map[string]map[string]api.Form{kube.NodePool: history.NodePools, kube.NodeClass: history.NodeClasses}[object.GetKind()]
		if form, found := forms[object.GetName()]; found {
			forms[object.GetName()] = Describe(form, object.GetKind(), kube.SpecOf(object))
		}
	}
	return history
}

// withForms gives forms to a history from before they were recorded.
func withForms(facts api.FactsSpec, config api.ConfigSpec, published []*kube.Object) api.History {
	history := facts.History
	pools, classes := kube.NamesOfKind(published, kube.NodePool), kube.NamesOfKind(published, kube.NodeClass)
	switch groups := slices.Collect(maps.Keys(facts.InstanceGroups)); {
	case published != nil:
	case len(history.NodeConfigs)+len(history.Classes)+len(history.PatchedGroups) > 0 || history.PoolsBesideKops:
		pools = slices.AppendSeq(slices.Concat(groups, history.PatchedGroups), maps.Keys(config.NodePools))
		classes = slices.AppendSeq(slices.Concat(groups, history.PatchedGroups), maps.Keys(history.Classes))
		history.Version = Version
	default:
		// The first release wrote no history for a pool whose user data is the config's.
		pools = slices.DeleteFunc(groups, func(name string) bool {
			return config.NodePools[name].NodeClass["userData"] == nil && config.NodePoolDefaults.NodeClass["userData"] == nil
		})
		classes = pools
	}

	keeping := func(name string, defaults []Default) (form api.Form) {
		// An object of kops's was corrected if the config listed its pool. One of ours never asks for this default.
		if entry, listed := config.NodePools[name]; !listed || !ptr.Deref(entry.Corrections, true) || !slices.Contains(history.PatchedGroups, name) {
			defaults = append(defaults, Uncorrected)
		}
		for _, d := range defaults {
			form.Keeps = append(form.Keeps, string(d))
		}
		return form
	}
	history.NodePools, history.NodeClasses = map[string]api.Form{}, map[string]api.Form{}
	for _, name := range pools {
		defaults := []Default{Expiry, NoGPULabel, SubnetsByGroupTag, UnusedMachineType}
		if !slices.Contains(history.StartupTaints, name) {
			defaults = append(defaults, LastingTaints)
		}
		form := keeping(name, defaults)
		form.CannotWork = publishedSpec(published, name) // earlier releases published pools that cannot work
		history.NodePools[name] = form
	}
	for _, name := range classes {
		defaults := []Default{SubnetsByGroupTag, KubeletOnRootDisk, NoRoomForSwap, UnusedMachineType}
		if history.Classes[name].Revision < 2 {
			defaults = append(defaults, CheckedConfigHash, LaunchTemplateName)
		}
		history.NodeClasses[name] = keeping(name, defaults)
	}
	history.Classes, history.StartupTaints = nil, nil
	return history
}

// publishedSpec returns the SpecDigest of a published pool, or AnySpec if it is not at hand.
func publishedSpec(published []*kube.Object, name string) string {
	pool := kube.Named(published, kube.NodePool, name)
	if pool == nil {
		return AnySpec
	}
	class := kube.KindNamed(kube.NodeClass).Object(cmp.Or(kube.ClassOf(pool), name))
	return SpecDigest(kube.SpecOf(pool), kube.SpecOf(cmp.Or(kube.Find(published, class), class)))
}
