package nodepool

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// stoppingLimit stops a pool when it is zero. Every Karpenter heeds it, kops never sets it, and it is in no hash.
const stoppingLimit = "cpu"

// withLaunchesStopped returns the pool's config with a limit under which no instance fits.
func (b *builder) withLaunchesStopped(fromGroup *unstructured.Unstructured, at input.Place) map[string]any {
	config := runtime.DeepCopyJSON(b.config.NodePool)
	if replicas, said := config["replicas"]; replicas != nil || !said && kube.SpecOf(fromGroup)["replicas"] != nil {
		b.Errorf(at, "this pool is static, so it launches as many nodes as its minSize or replicas say; remove this, and lower that number instead")
		return config
	}
	return merge(config, map[string]any{"limits": map[string]any{stoppingLimit: "0"}})
}
