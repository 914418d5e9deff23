package poolcheck

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// subnetsByID returns the subnets of the cluster that terms select, or nil unless each term is the id of one.
func subnetsByID(terms []any, all []kops.ClusterSubnetSpec) []kops.ClusterSubnetSpec {
	var subnets []kops.ClusterSubnetSpec
	for _, term := range terms {
		i := slices.IndexFunc(all, func(subnet kops.ClusterSubnetSpec) bool { return subnet.ID != "" && subnet.ID == kube.Text(term, "id") })
		if i < 0 {
			return nil
		}
		subnets = append(subnets, all[i])
	}
	return subnets
}

// variable matches what a template or a shell would have replaced.
var variable = regexp.MustCompile(`\$\{[^}]*\}|\{\{.*\}\}|^\$[A-Z_]+$`)

// checkSelectorVariables finds a variable that is left in a selector, which then matches nothing.
func checkSelectorVariables(c class, found *findings) {
	check := func(at string, texts ...string) {
		if i := slices.IndexFunc(texts, variable.MatchString); i >= 0 {
			found.cannotWork("variable-in-selector", at, "%q matches nothing in AWS, since nothing fills in its variable; write the value", texts[i])
		}
	}
	for _, list := range []string{"amiSelectorTerms", "subnetSelectorTerms", "securityGroupSelectorTerms", "capacityReservationSelectorTerms"} {
		for i, term := range kube.Items(c.spec, list) {
			for field := range kube.Entries(term) {
				check(fmt.Sprintf("%s[%d].%s", list, i, field), kube.Text(term, field))
			}
			for key := range kube.Entries(term, "tags") {
				check(fmt.Sprintf("%s[%d].tags[%q]", list, i, key), key, kube.Text(term, "tags", key))
			}
		}
	}
}

// tagsOfKops returns the tags that kops is sure to give a subnet or a security group that it makes.
func tagsOfKops(decided *resolve.Decisions, name string) map[string]string {
	tags := map[string]string{"Name": name, nodegroup.ClusterTag: decided.Cluster.Name, decided.Name.OwnershipTag(): "owned"}
	maps.Copy(tags, decided.Cluster.Spec.CloudLabels)
	return tags
}

// selects reports whether a term that has only tags or a name matches a resource. As in EC2, a value may have wildcards.
func selects(term any, tags map[string]string) bool {
	wanted := kube.Entries(term, "tags")
	if name := kube.Text(term, "name"); name != "" {
		wanted = map[string]any{"Name": name}
	}
	for key := range wanted {
		value, has := tags[key]
		if matches, _ := path.Match(kube.Text(wanted, key), value); !has || !matches {
			return false
		}
	}
	return len(wanted) > 0
}

// checkSecurityGroupTerms finds a term that also gives nodes the control plane's security group, and with it the way to etcd.
func checkSecurityGroupTerms(c class, found *findings) {
	name := "masters." + c.decided.Cluster.Name
	for i, term := range kube.Items(c.spec, "securityGroupSelectorTerms") {
		if selects(term, tagsOfKops(c.decided, name)) {
			found.warn("selects-too-much", fmt.Sprintf("securityGroupSelectorTerms[%d]", i), "this selects the control plane's security group %s, "+
				"which lets a node reach etcd; for that of the nodes alone, write {tags: {Name: %s}}", name, c.decided.Name.NodeSecurityGroup())
		}
	}
}

// checkSubnetTerms finds a term that also takes the utility subnets, which are for load balancers and NAT gateways.
func checkSubnetTerms(c class, found *findings) {
	cluster, g := c.decided.Cluster, c.Wanted.Group
	for i, term := range kube.Items(c.spec, "subnetSelectorTerms") {
		var utility []string
		for _, subnet := range cluster.Spec.Networking.Subnets {
			tags := tagsOfKops(c.decided, subnet.Name+"."+cluster.Name)
			if subnet.ID != "" {
				tags = map[string]string{c.decided.Name.OwnershipTag(): "shared"}
			}
			if subnet.Type == kops.SubnetTypeUtility && ptr.Deref(cluster.Spec.Networking.TagSubnets, true) && !slices.Contains(g.Spec.Subnets, subnet.Name) &&
				selects(term, tags) && strings.ContainsAny(cmp.Or(kube.Text(term, "tags", "Name"), "*"), "*?") {
				utility = append(utility, subnet.Name)
			}
		}
		if len(utility) > 0 {
			found.warn("selects-too-much", fmt.Sprintf("subnetSelectorTerms[%d]", i), "this selects the utility subnets too (%s), "+
				"where a node without a public address cannot reach the internet; add the tag SubnetType: Private", strings.Join(utility, ", "))
		}
	}
}
