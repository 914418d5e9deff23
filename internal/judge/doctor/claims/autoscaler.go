package claims

import (
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// OtherAutoscalers finds a cluster-autoscaler that runs beside Karpenter's pools.
func OtherAutoscalers(p *check.Pass, s *state.State) error {
	if s.Pools.Err != nil || len(s.Pools.Value) == 0 {
		return check.OrNotApplicable(s.Pools.Err)
	}
	for _, id := range s.Neighbors.Value.Autoscalers {
		namespace, name, _ := strings.Cut(id, "/")
		object := check.Object{Kind: "Deployment", Namespace: namespace, Name: name}
		p.Report(check.Finding{
			Code: autoscalerRunning, Object: object, Summary: "cluster-autoscaler runs beside Karpenter",
			Evidence: []string{
				fmt.Sprintf("%s has replicas.", object),
				"Neither knows of the nodes that the other is launching, so a pending pod that fits both gets a node from each.",
			},
			Fixes: []check.Fix{
				p.KubectlOn("Set spec.clusterAutoscaler.enabled to false and update the cluster. Then remove it, since kops leaves it running:", "delete", object),
				{Text: fmt.Sprintf("If it scales groups for other pods on purpose, pass --ignore %s.", autoscalerRunning)},
			},
		})
	}
	return s.Neighbors.Err
}
