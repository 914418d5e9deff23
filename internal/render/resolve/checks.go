package resolve

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// checkClusterAutoscaler notices kops's cluster-autoscaler beside Karpenter. Neither knows of the nodes that the other has launched.
func checkClusterAutoscaler(c *input.Cluster, pools Pools, report *problem.Report) {
	autoscaler := c.Spec.ClusterAutoscaler
	if autoscaler == nil || !ptr.Deref(autoscaler.Enabled, false) || len(pools.Groups)+len(pools.MadeByKops) == 0 {
		return
	}
	scaled := slices.DeleteFunc(slices.Clone(c.Groups), func(g *input.Group) bool {
		return !g.Spec.Role.HasNode() || g.IsKarpenterManaged() || !ptr.Deref(g.Spec.Autoscale, true) ||
			ptr.Deref(g.Spec.MaxSize, KopsDefaultSize) <= ptr.Deref(g.Spec.MinSize, KopsDefaultSize)
	})
	// A group with taints is for pods of its own, so the two may share the cluster on purpose.
	untainted := lists.Filter(scaled, func(g *input.Group) bool { return len(g.Spec.Taints) == 0 })
	rivals := lists.Map(untainted, (*input.Group).GetName)
	const turnOff = "set spec.clusterAutoscaler.enabled to false, update the cluster, " +
		"and then run `kubectl -n kube-system delete deployment cluster-autoscaler`, since kops leaves it running"
	switch {
	case len(rivals) > 0:
		report.Warn("two-autoscalers", c.At.Spec("clusterAutoscaler.enabled"),
			"cluster-autoscaler still scales %s, so a pending pod can get one node from it and another from Karpenter; "+
				"once Karpenter launches nodes, set autoscale: false on each such group, or turn cluster-autoscaler off: %s", strings.Join(rivals, ", "), turnOff)
	case len(scaled) == 0:
		report.Note("cluster-autoscaler is on and has no group left to scale; %s", turnOff)
	}
}

// notInIdentifier matches a character that AWS takes in no name, id, ARN or host. A value that has one names nothing.
var notInIdentifier = regexp.MustCompile("[${}<>%`\"]")

// checkIdentifiers checks the fields of kops's spec that we copy into a package as the name of something, and do not parse.
func checkIdentifiers(c *input.Cluster, groupsWithPools []*Group, report *problem.Report) {
	places := []yamldoc.Place{c.At.Spec("networking.egressProxy").Path("httpProxy.host")}
	for _, path := range []string{
		"configBase", "configStore.base", "assets.containerRegistry", "assets.containerProxy", "iam.permissionsBoundary",
		"serviceAccountIssuerDiscovery.discoveryStore", "kubeAPIServer.serviceAccountIssuer",
	} {
		places = append(places, c.At.Spec(path))
	}
	for _, subnet := range c.At.Spec("networking.subnets").Items() {
		places = append(places, subnet.Key("id"))
	}
	for _, g := range groupsWithPools {
		for _, path := range []string{"image", "machineType", "iam.profile", "securityGroupOverride", "rootVolume.encryptionKey"} {
			places = append(places, g.At.Spec(path))
		}
		places = slices.Concat(places, g.At.Spec("additionalSecurityGroups").Items(), g.At.Spec("mixedInstancesPolicy.instances").Items())
	}
	for _, at := range places {
		name := at.Text()[strings.LastIndex(at.Text(), "@")+1:] // before that, a proxy may have its password
		if character := notInIdentifier.FindString(name); character != "" {
			report.Error("bad-name", at, "%q names nothing, since no such name has a %s in it; correct it", name, character)
		}
	}
}
