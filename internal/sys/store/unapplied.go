package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/util/pkg/reflectutils"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// Unapplied names what has been edited since the last `kops update cluster --yes`.
//
// kops counts the edits of a Cluster, but keeps no copy of a group as it was applied. For a group
// this sees only what it adds to or changes in the kubelet's settings, labels and taints.
func (c *Cluster) Unapplied(ctx context.Context) ([]string, error) {
	if c.Rehearsal != nil {
		return nil, nil
	}
	if c.Completed == nil {
		return []string{"Cluster " + c.Name}, nil
	}
	var edited []string
	if c.Spec.Generation > c.Completed.Generation || RunsKarpenter(c.Spec) != RunsKarpenter(c.Completed) ||
		!IsSubset(c.Spec.Spec.Kubelet, c.Completed.Spec.Kubelet) {
		edited = append(edited, "Cluster "+c.Name)
	}
	applied, err := parallel.Calls(c.Groups, func(group *kops.InstanceGroup) (bool, error) { return c.groupApplied(ctx, group) })
	for i, group := range c.Groups {
		if !applied[i] {
			edited = append(edited, "InstanceGroup "+group.Name)
		}
	}
	return edited, err
}

func (c *Cluster) groupApplied(ctx context.Context, group *kops.InstanceGroup) (bool, error) {
	if group.Spec.Role != kops.InstanceGroupRoleNode {
		return true, nil
	}
	path := c.groupFile(group.Name, nodeConfigFile)
	data, err := c.kopsFile(ctx, path)
	if err != nil || data == nil {
		return false, err
	}
	var config struct{ KubeletConfig kops.KubeletConfigSpec }
	if err := yaml.Unmarshal(data, &config); err != nil {
		return false, fmt.Errorf("%s: %w", path.Path(), err)
	}
	want := &kops.KubeletConfigSpec{NodeLabels: maps.Clone(group.Spec.NodeLabels)}
	if group.Spec.Kubelet != nil {
		reflectutils.JSONMergeStruct(want, group.Spec.Kubelet)
	}
	want.Taints = slices.Concat(want.Taints, group.Spec.Taints)
	want.AnonymousAuth = nil // the cluster's setting can overrule the group's
	return IsSubset(want, config.KubeletConfig), nil
}

// IsSubset reports whether whole has every value that part sets, as JSON shows them.
func IsSubset(part, whole any) bool {
	var values [2]any
	return kube.Convert([]any{part, whole}, &values) == nil && subset(values[0], values[1])
}

func subset(part, whole any) bool {
	switch part := part.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for key, value := range part {
			if !subset(value, fields[key]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return lists.All(part, func(item any) bool {
			return slices.ContainsFunc(items, func(other any) bool { return subset(item, other) })
		})
	default:
		return part == whole
	}
}
