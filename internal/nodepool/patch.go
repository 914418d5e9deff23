package nodepool

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	spec := specOf(o.fromGroup)
	addEach(slices.Collect(maps.Keys(entries(spec, "tags"))), "tags", "cloudLabels")
	addEach(slices.Collect(maps.Keys(b.kubelet.KubeReserved)), "kubelet.kubeReserved", "kubelet.kubeReserved")
	addEach(slices.Collect(maps.Keys(b.kubelet.SystemReserved)), "kubelet.systemReserved", "kubelet.systemReserved")
	if b.kubelet.MaxPods != nil {
		fields = append(fields, owned("kubelet.maxPods", "kubelet.maxPods"))
	}
	return fields
}

// makePatch keeps of the configured object what kops does not set: the config, and our corrections.
func (b *builder) makePatch(o *Object) {
	o.Patch = o.Configured.DeepCopy()
	spec := specOf(o.Patch)
	for _, field := range b.ownedByKops(o) {
		unstructured.RemoveNestedField(spec, field.path...)
		if _, set, _ := unstructured.NestedFieldNoCopy(o.config, field.path...); set {
			at := o.configAt
			for _, key := range field.path {
				at = at.Key(key)
			}
			b.Errorf(at, "kops %s owns this field; %s", b.decided.Kops.Version.Short(), field.fix)
		}
	}
	dropEmptyMaps(o.Patch.Object)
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

// EmptyPatches give back the fields of earlier patches to a pool of kops's.
func EmptyPatches(name string) []*unstructured.Unstructured {
	empty := func(apiVersion, kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}}
	}
	return []*unstructured.Unstructured{empty("karpenter.k8s.aws/v1", ClassKind), empty("karpenter.sh/v1", PoolKind)}
}
