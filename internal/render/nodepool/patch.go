package nodepool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

const needsStandalone = "use standalone mode (spec.karpenter.enabled: false)"

// An ownedField is one that kops sets, or may, on the objects that it makes.
type ownedField struct {
	path []string
	fix  string
}

func owned(path, groupFields string) ownedField {
	return ownedField{strings.Split(path, "."), "set " + groupFields + " on the InstanceGroup"}
}

func (f ownedField) isSetIn(config map[string]any) bool {
	_, set, _ := unstructured.NestedFieldNoCopy(config, f.path...)
	return set
}

func (f ownedField) placeIn(at yamldoc.Place) yamldoc.Place {
	for _, key := range f.path {
		at = at.Key(key)
	}
	return at
}

var kopsOwned = map[string][]ownedField{
	kube.NodePool: {
		owned("replicas", "minSize"),
		owned("limits.nodes", "maxSize"),
		// The CRD makes this map atomic, so even a new key would conflict with kops's.
		owned("template.metadata.labels", "nodeLabels"),
		owned("template.spec.requirements", "machineType or mixedInstancesPolicy"),
		owned("template.spec.taints", "taints"),
		{[]string{"template", "spec", "nodeClassRef"}, needsStandalone},
	},
	kube.NodeClass: {
		owned("amiSelectorTerms", "image"),
		owned("associatePublicIPAddress", "associatePublicIp"),
		owned("blockDeviceMappings", "the root volume's fields"),
		owned("instanceProfile", "iam.profile"),
		owned("role", "iam.profile"),
		owned("securityGroupSelectorTerms", "securityGroupOverride or additionalSecurityGroups"),
		owned("subnetSelectorTerms", "subnets"),
		owned("userData", "hooks or fileAssets"),
		{[]string{"amiFamily"}, needsStandalone},
	},
}

// ownedByKops adds to kopsOwned the entries that kops makes for this group in maps that we share with it.
func ownedByKops(g *resolve.Group, fromGroup *kube.Object) []ownedField {
	fields := slices.Clone(kopsOwned[fromGroup.GetKind()])
	addEach := func(keys []string, path, groupField string) {
		for _, key := range keys {
			field := owned(path, groupField)
			field.path = append(field.path, key)
			fields = append(fields, field)
		}
	}
	spec := kube.SpecOf(fromGroup)
	addEach(slices.Collect(maps.Keys(kube.Entries(spec, "tags"))), "tags", "cloudLabels")
	addEach(slices.Collect(maps.Keys(g.Kubelet.KubeReserved)), "kubelet.kubeReserved", "kubelet.kubeReserved")
	addEach(slices.Collect(maps.Keys(g.Kubelet.SystemReserved)), "kubelet.systemReserved", "kubelet.systemReserved")
	if g.Kubelet.MaxPods != nil {
		fields = append(fields, owned("kubelet.maxPods", "kubelet.maxPods"))
	}
	return fields
}

// makePatch keeps of the configured object what kops does not set: the config and, if corrected is set, what the group gives beyond kops's own.
func (o *Object) makePatch(kops release.Kops, g *resolve.Group, corrected bool, report *problem.Report) {
	o.Patch = o.Configured.DeepCopy()
	if !corrected {
		o.Patch.Object["spec"] = mergeSpec(nil, o.Config)
	}
	for _, field := range ownedByKops(g, o.FromGroup) {
		unstructured.RemoveNestedField(kube.SpecOf(o.Patch), field.path...)
		if field.isSetIn(o.Config) {
			report.Error("owned-by-kops", field.placeIn(o.ConfigAt), "kops %s owns this field; %s%s", kops.Version.Short(), field.fix, field.wayAround(o.Patch.GetKind(), g.Name))
		}
	}
	dropEmptyMaps(o.Patch.Object)
}

// wayAround says how to have an object of ours in the place of kops's, where that would take the field.
func (f ownedField) wayAround(kind, group string) string {
	switch {
	case f.fix == needsStandalone || f.path[0] == "instanceProfile":
		return ""
	case kind == kube.NodePool:
		return fmt.Sprintf(", or give this pool another name and `instanceGroup: %s`, which makes it a NodePool of ours on kops's EC2NodeClass. "+
			"To stop kops's own pool then, add `%[1]s: {launch: false}`", group)
	default:
		return fmt.Sprintf(", or write this under a pool with another name and `instanceGroup: %s`, which then gets an EC2NodeClass of ours", group)
	}
}

// withoutDefaultsThatKopsOwns returns the config of a pool of kops's, less what it could never take from nodePoolDefaults.
func withoutDefaultsThatKopsOwns(decided *resolve.Decisions, pool *resolve.WantedPool, report *problem.Report) map[string]any {
	config, own := runtime.DeepCopyJSON(pool.Config.NodePool), decided.Cluster.Config.NodePools[pool.Name].NodePool
	var dropped []string
	for _, field := range kopsOwned[kube.NodePool] {
		if field.isSetIn(config) && !field.isSetIn(own) {
			unstructured.RemoveNestedField(config, field.path...)
			dropped = append(dropped, strings.Join(field.path, "."))
		}
	}
	// A pool that launches nothing has no use for them.
	if len(dropped) > 0 && !pool.Stopped() {
		report.Note("kops makes the pool %s, which therefore does not take these fields of nodePoolDefaults: %s", pool.Name, strings.Join(dropped, ", "))
	}
	return config
}

func dropEmptyMaps(fields map[string]any) {
	for key, value := range fields {
		if inner, ok := value.(map[string]any); ok {
			if dropEmptyMaps(inner); len(inner) == 0 {
				delete(fields, key)
			}
		}
	}
}

// Patches returns the patches to kops's class and pool of a name. An empty one takes back the fields of earlier ones.
func (s Set) Patches(name string) []*kube.Object {
	patches := []*kube.Object{kube.KindNamed(kube.NodeClass).Object(name), kube.KindNamed(kube.NodePool).Object(name)}
	for _, pool := range s.NodePools {
		for i, object := range []*Object{&pool.Class.Object, &pool.Object} {
			if object.Patch != nil && object.Patch.GetName() == name {
				patches[i] = object.Patch
			}
		}
	}
	return patches
}
