package poolcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// checkSize finds a minSize or maxSize that does not mean for a pool what it means for an ASG.
func checkSize(p pool) (found []finding) {
	replicas, limits, karpenter := p.spec["replicas"], kube.Entries(p.spec, "limits"), p.decided.Karpenter.Version
	if _, said := p.Config["replicas"]; replicas != nil && !said {
		found = append(found, warning("static-pool", "replicas", "minSize makes a static pool of exactly %v nodes, not a floor; remove it for a pool that scales", replicas))
	}
	if limits["nodes"] != nil && limits["cpu"] == nil && limits["memory"] == nil && replicas == nil && !karpenter.AtLeast(release.NodeLimitSince) {
		found = append(found, warning("limit-ignored", `limits["nodes"]`,
			"Karpenter %s does not count nodes when it schedules, so this does not cap the pool; set nodePool.limits.cpu or memory too", karpenter.Short()))
	}
	return found
}

// leastOfANode is what the smallest instance has of each resource that has no domain.
var leastOfANode = map[string]string{"nodes": "1", "cpu": "1", "memory": "256Mi", "pods": "1", "ephemeral-storage": "1Gi"}

// checkLimits finds a limit on a resource that no node has, and one under which no node fits.
func checkLimits(p pool) (found []finding) {
	for name, value := range kube.Entries(p.spec, "limits") {
		at := fmt.Sprintf("limits[%q]", name)
		least, known := leastOfANode[name]
		switch limit, err := resource.ParseQuantity(fmt.Sprint(value)); {
		case name == nodepool.StoppingLimit && p.Wanted.Stopped():
		case !known && !strings.Contains(name, "/") && !strings.HasPrefix(name, "hugepages-"):
			found = append(found, rejection("unknown-resource", at,
				"no node has this resource, so the limit would never apply; %s", problem.Suggest(name, slices.Collect(maps.Keys(leastOfANode)))))
		case err == nil && known && limit.Cmp(resource.MustParse(least)) < 0:
			found = append(found, warning("limit-below-node", at, "with a limit of %v on %s no node is ever launched; raise it, or give it a unit", value, name))
		}
	}
	return found
}
