package nodepool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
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

func (f ownedField) placeIn(at input.Place) input.Place {
	for _, key := range f.path {
		at = at.Key(key)
	}
	return at
}

var kopsOwned = map[string][]ownedField{
	PoolKind: {
		owned("replicas", "minSize"),
		owned("limits.nodes", "maxSize"),
		// The CRD makes this map atomic, so even a new key would conflict with kops's.
		owned("template.metadata.labels", "nodeLabels"),
		owned("template.spec.requirements", "machineType or mixedInstancesPolicy"),
		owned("template.spec.taints", "taints"),
		{[]string{"template", "spec", "nodeClassRef"}, needsStandalone},
	},
	ClassKind: {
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
func (b *builder) ownedByKops(o *Object) []ownedField {
	fields := slices.Clone(kopsOwned[o.fromGroup.GetKind()])
	addEach := func(keys []string, path, groupField string) {
		for _, key := range keys {
			field := owned(path, groupField)
			field.path = append(field.path, key)
			fields = append(fields, field)
		}
	}
	spec := kube.SpecOf(o.fromGroup)
	addEach(slices.Collect(maps.Keys(kube.Entries(spec, "tags"))), "tags", "cloudLabels")
	addEach(slices.Collect(maps.Keys(b.kubelet.KubeReserved)), "kubelet.kubeReserved", "kubelet.kubeReserved")
	addEach(slices.Collect(maps.Keys(b.kubelet.SystemReserved)), "kubelet.systemReserved", "kubelet.systemReserved")
	if b.kubelet.MaxPods != nil {
		fields = append(fields, owned("kubelet.maxPods", "kubelet.maxPods"))
	}
	return fields
}

// makePatch keeps of the configured object what kops does not set: the config, and our corrections unless it turns those off.
func (b *builder) makePatch(o *Object) {
	o.Patch = o.Configured.DeepCopy()
	if !ptr.Deref(b.config.Corrections, true) {
		o.Patch.Object["spec"] = merge(nil, o.config)
		completeDisruption(kube.SpecOf(o.Patch))
	}
	for _, field := range b.ownedByKops(o) {
		unstructured.RemoveNestedField(kube.SpecOf(o.Patch), field.path...)
		if field.isSetIn(o.config) {
			b.Errorf(field.placeIn(o.configAt), "kops %s owns this field; %s%s", b.decided.Kops.Version.Short(), field.fix, b.wayAround(o, field))
		}
	}
	dropEmptyMaps(o.Patch.Object)
}

// wayAround says how to have an object of ours in the place of kops's, where that would take the field.
func (b *builder) wayAround(o *Object, field ownedField) string {
	switch {
	case field.fix == needsStandalone || field.path[0] == "instanceProfile":
		return ""
	case o.fromGroup.GetKind() == PoolKind:
		return fmt.Sprintf(", or give this pool another name and `instanceGroup: %s`, which makes it a NodePool of ours on kops's EC2NodeClass. "+
			"To stop kops's own pool then, add `%[1]s: {launch: false}`", b.group.Name)
	default:
		return fmt.Sprintf(", or write this under a pool with another name and `instanceGroup: %s`, which then gets an EC2NodeClass of ours", b.group.Name)
	}
}

// withoutDefaultsThatKopsOwns returns the config of a pool of kops's, less what it could never take from nodePoolDefaults.
func (b *builder) withoutDefaultsThatKopsOwns(pool *resolve.Pool) map[string]any {
	config, own := runtime.DeepCopyJSON(b.config.NodePool), b.decided.Cluster.Config.NodePools[pool.Name].NodePool
	var dropped []string
	for _, field := range kopsOwned[PoolKind] {
		if field.isSetIn(config) && !field.isSetIn(own) {
			unstructured.RemoveNestedField(config, field.path...)
			dropped = append(dropped, strings.Join(field.path, "."))
		}
	}
	// A pool that launches nothing has no use for them.
	if len(dropped) > 0 && ptr.Deref(b.config.Launch, true) {
		b.decided.Notes = append(b.decided.Notes, fmt.Sprintf("kops makes the pool %s, which therefore does not take these fields of nodePoolDefaults: %s", pool.Name, strings.Join(dropped, ", ")))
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
func Patches(pools []*Pool, name string) []*unstructured.Unstructured {
	patches := []*unstructured.Unstructured{kube.KindNamed(ClassKind).Object(name), kube.KindNamed(PoolKind).Object(name)}
	for _, pool := range pools {
		for i, object := range []*Object{pool.Class, pool.Pool} {
			if object.Patch != nil && object.Patch.GetName() == name {
				patches[i] = object.Patch
			}
		}
	}
	return patches
}
