package poolcheck

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// checkSize finds a minSize or maxSize that does not mean for a pool what it means for an ASG.
func checkSize(p pool, found *findings) {
	replicas, limits, karpenter := p.spec["replicas"], kube.Entries(p.spec, "limits"), p.decided.Karpenter.Version
	if _, said := p.Config["replicas"]; replicas != nil && !said {
		found.warn("static-pool", "replicas", "minSize makes a static pool of exactly %v nodes, not a floor; remove it for a pool that scales", replicas)
	}
	if limits["nodes"] != nil && limits["cpu"] == nil && limits["memory"] == nil && replicas == nil && !karpenter.AtLeast(release.NodeLimitSince) {
		found.warn("limit-ignored", `limits["nodes"]`,
			"Karpenter %s does not count nodes when it schedules, so this does not cap the pool; set nodePool.limits.cpu or memory too", karpenter.Short())
	}
}

// leastOfANode is what the smallest instance has of each resource that has no domain.
var leastOfANode = map[string]string{"nodes": "1", "cpu": "1", "memory": "256Mi", "pods": "1", "ephemeral-storage": "1Gi"}

// checkLimits finds a limit on a resource that no node has, and one under which no node fits.
func checkLimits(p pool, found *findings) {
	for name, value := range kube.Entries(p.spec, "limits") {
		at := fmt.Sprintf("limits[%q]", name)
		least, known := leastOfANode[name]
		switch limit, err := resource.ParseQuantity(fmt.Sprint(value)); {
		case name == nodepool.StoppingLimit && p.Wanted.Stopped():
		case !known && !strings.Contains(name, "/") && !strings.HasPrefix(name, "hugepages-"):
			advice := problem.Suggest(name, slices.Collect(maps.Keys(leastOfANode)))
			if strings.Contains(strings.ToLower(name), "gpu") {
				advice = `did you mean "` + nodegroup.GPUTaintKey + `"?`
			}
			found.reject("unknown-resource", at, "no node has this resource, so the limit would never apply; %s", advice)
		case err != nil || !known:
		case limit.IsZero():
			found.warn("limit-zero", at, "with a limit of 0 on %s no node is ever launched; if that is meant, remove it and give the pool `launch: false`", name)
		case limit.Cmp(resource.MustParse(least)) < 0:
			found.cannotWork("limit-below-node", at, neverLaunched+"none fits in a limit of %v on %s; raise it, or give it a unit", value, name)
		default:
			if smallest, needs := smallestOver(limit, name, instancetype.RequirementsOf(p.spec)); needs != "" {
				found.cannotWork("limit-below-node", at, neverLaunched+"even the pool's smallest type, %s, is over this limit; raise it to %s, or allow smaller types", smallest, needs)
			}
		}
	}
}

// smallestOver returns the smallest type that the requirements admit, and its size, if that is sure to be over a limit on cpu or memory.
func smallestOver(limit resource.Quantity, name string, requirements scheduling.Requirements) (smallest, size string) {
	label, unit, most := awsv1.LabelInstanceCPU, "", limit.AsApproximateFloat64()
	switch name {
	case "cpu":
	case "memory":
		// Karpenter counts less than a type has: 7.5% less by default.
		const leastShare = 0.85
		label, unit, most = awsv1.LabelInstanceMemory, "Mi", most/(1<<20)/leastShare
	default:
		return "", ""
	}
	least := math.Inf(1)
	for t := range instancetype.Admitted(requirements) {
		amount, _ := strconv.ParseFloat(t.Labels[label], 64) // it is 0 where the name does not tell
		if amount <= most {
			return "", ""
		} else if amount < least {
			smallest, size, least = t.Name, t.Labels[label]+unit, amount
		}
	}
	return smallest, size
}
