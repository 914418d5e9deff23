package drift

import (
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// restarted is a hash that no NodePool has.
const restarted = "restarted"

// Restart returns the annotations with which a NodeClaim no longer matches its NodePool. Karpenter then replaces it as it does any drifted node.
func Restart() map[string]string {
	return map[string]string{karpv1.NodePoolHashAnnotationKey: restarted}
}

// IsRestarted reports whether a NodeClaim has them.
func IsRestarted(claim *karpv1.NodeClaim) bool {
	return claim.Annotations[karpv1.NodePoolHashAnnotationKey] == restarted
}

// RestartWithAnnotation has a NodeClaim restarted once its EC2NodeClass has this hash. A Karpenter with a new hash version
// gives each claim the hash that its class has by then, and so would take an old node for a new one.
const RestartWithAnnotation = names.Manager + "/restart-with-class"
