package doctor

import (
	"fmt"
	"strings"
)

// otherAutoscalers finds a cluster-autoscaler that runs beside Karpenter's pools.
func (c *checker) otherAutoscalers() error {
	if c.Pools.Err != nil || len(c.Pools.Value) == 0 {
		return orNotApplicable(c.Pools.Err)
	}
	for _, id := range c.Neighbors.Value.Autoscalers {
		namespace, name, _ := strings.Cut(id, "/")
		object := Object{"Deployment", namespace, name}
		c.add(Finding{
			Code: autoscalerRunning, Object: object, Summary: "cluster-autoscaler runs beside Karpenter",
			Evidence: []string{
				fmt.Sprintf("%s has replicas.", object),
				"Neither knows of the nodes that the other is launching, so a pending pod that fits both gets a node from each.",
			},
			Fixes: []Fix{
				{"Set spec.clusterAutoscaler.enabled to false and update the cluster. Then remove it, since kops leaves it running:", c.kubectlOn("delete", object)},
				{Text: fmt.Sprintf("If it scales groups for other pods on purpose, pass --ignore %s.", autoscalerRunning)},
			},
		})
	}
	return c.Neighbors.Err
}
