package generator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// This file has the checks for a controller that uses the control plane's instance role.

// checkInstanceRole refuses a pod that could land where it does not get that role.
func (d *draft) checkInstanceRole(pod corev1.PodSpec, groups []resolve.NodeGroup) {
	for _, group := range groups {
		hops := int64(1)
		if metadata := group.Spec.InstanceMetadata; metadata != nil {
			hops = ptr.Deref(metadata.HTTPPutResponseHopLimit, hops)
		}
		switch {
		case !group.IsControlPlane():
			d.report.Errorf(d.placedAt(), "with spec.iam.role: %s the controller has its rights only on the control plane, and it may land in %s; keep it on the control plane",
				api.RoleControlPlane, describe(group))
			return
		case !pod.HostNetwork && hops < 2:
			d.report.Errorf(d.placedAt(), "off the host's network the controller gets no credentials, since the metadata service of %s has a hop limit of 1; "+
				"keep hostNetwork, or raise instanceMetadata.httpPutResponseHopLimit of the group to 3 and roll it", describe(group))
			return
		}
	}
}

// checkKopsKeeps is no error, since kops fails on a listed policy that does not exist. So it is listed after the first update.
func (d *draft) checkKopsKeeps(policy contents.Policy) {
	if cluster := d.decided.Cluster; !slices.Contains(resolve.ControlPlanePolicies(cluster.Cluster), policy.Name) {
		d.report.Warnf(cluster.At.Spec("externalPolicies"), "each `kops update cluster` detaches our policy from the control plane's role, and Karpenter then fails until our next update; "+
			"once the first update has made the policy, list %s here under master (control-plane in v1alpha3)", d.decided.Account.IAMARN("policy"+policy.Path+policy.Name))
	}
}
