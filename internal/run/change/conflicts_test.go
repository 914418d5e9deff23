package change_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

func TestAFieldThatAnotherManagerHoldsIsNamed(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(withPool)
	w.runs()
	w.update(stored, "!the patcher can change nothing")

	pool := w.api.Get(kube.NodePool, "workers")
	pool.Object["spec"] = map[string]any{"disruption": map[string]any{"consolidateAfter": "1h"}}
	pool.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl-patch", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:disruption":{"f:consolidateAfter":{}}}}`)}})
	w.api.Put(pool)
	const warning = "warning: the patcher can change nothing in NodePool workers, since spec.disruption.consolidateAfter is 1h, set by the manager kubectl-patch, and our patch says "
	w.update(stored, warning+"7m", "kops-karpenter apply")
	w.update("{nodePools: {workers: {nodePool: {disruption: {consolidateAfter: 8m}}}}}", warning+"8m")
	w.update("{nodePools: {workers: {nodePool: {disruption: {consolidateAfter: 1h}}}}}", "!the patcher can change nothing")
}
