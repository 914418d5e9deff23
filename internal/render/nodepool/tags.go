package nodepool

import (
	"maps"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// kops-controller labels a node from the instance's tags under this prefix.
const nodeTemplateTag = "k8s.io/cluster-autoscaler/node-template/"

const nameTag = "Name"

// tags returns those that kops puts on the group's instances, less those that must not be on Karpenter's.
func (b *builder) tags(labels map[string]string, taints []corev1.Taint) map[string]string {
	cluster := b.decided.Cluster
	tags := map[string]string{nameTag: b.group.Name + "." + cluster.Name}
	b.addCloudLabels(tags, cluster.Spec.CloudLabels, cluster.At.Spec("cloudLabels"))
	b.addCloudLabels(tags, b.group.Spec.CloudLabels, b.group.At.Spec("cloudLabels"))
	for key, value := range labels {
		tags[nodeTemplateTag+"label/"+key] = value
	}
	for _, taint := range taints {
		tags[nodeTemplateTag+"taint/"+taint.Key] = taint.Value + ":" + string(taint.Effect)
	}
	maps.Copy(tags, map[string]string{clusterTag: cluster.Name, GroupTag: b.group.Name, "k8s.io/role/node": "1"})
	return tags
}

func (b *builder) addCloudLabels(tags, labels map[string]string, at input.Place) {
	nth := ptr.Deref(b.decided.Cluster.Spec.CloudProvider.AWS.NodeTerminationHandler, kops.NodeTerminationHandlerSpec{})
	for key, value := range labels {
		switch {
		case key == ptr.Deref(nth.ManagedASGTag, "aws-node-termination-handler/managed") && b.ours:
			b.Warnf(at.Key(key), "left off Karpenter's instances, or the node termination handler would drain them too; set it only on groups with an ASG")
		case isKarpenterTag(key):
			b.Warnf(at.Key(key), "left off Karpenter's instances, since Karpenter keeps this key for itself; remove it")
		default:
			tags[key] = value
		}
	}
}

// launchTemplateName is empty for a group that has none. kops deletes every other launch template that has
// this name as its Name tag, and Karpenter gives its launch templates the tags of their class.
func launchTemplateName(decided *resolve.Decisions, group *input.Group) string {
	if group.IsKarpenterManaged() {
		return ""
	}
	return group.Name + "." + decided.Cluster.Name
}

func (b *builder) setsNameTag() bool {
	_, onCluster := b.decided.Cluster.Spec.CloudLabels[nameTag]
	_, onGroup := b.group.Spec.CloudLabels[nameTag]
	_, inConfig := kube.Entries(b.config.NodeClass, "tags")[nameTag]
	return onCluster || onGroup || inConfig
}

func isKarpenterTag(key string) bool {
	for _, pattern := range awsv1.RestrictedTagPatterns {
		if pattern.MatchString(key) {
			return true
		}
	}
	return strings.HasPrefix(key, "kubernetes.io/cluster")
}
