package placement

import (
	"fmt"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
)

// GroupSelectedBy names the InstanceGroup by whose tag a class selects all its subnets, as kops's own classes do, or is empty.
func GroupSelectedBy(class *kube.Object) string {
	if terms := kube.Items(kube.SpecOf(class), "subnetSelectorTerms"); len(terms) == 1 {
		for key := range kube.Entries(terms[0], "tags") {
			if group, found := strings.CutPrefix(key, nodegroup.SubnetTag("")); found {
				return group
			}
		}
	}
	return ""
}

// LeftoverSubnets are those that a class still selects by a group's tag, in zones that the group no longer lists.
type LeftoverSubnets struct {
	Class, Group string
	IDs, Zones   []string
}

// LeftoverSubnetsOf returns those among the subnets that a class selects, given each group's zones. It is nil if there are none.
func LeftoverSubnetsOf(class *kube.Object, selected []awsv1.Subnet, groupZones map[string][]string) *LeftoverSubnets {
	left := &LeftoverSubnets{Class: class.GetName(), Group: GroupSelectedBy(class)}
	for _, subnet := range selected {
		if zones := groupZones[left.Group]; len(zones) > 0 && !slices.Contains(zones, subnet.Zone) && !slices.Contains(zones, "") {
			left.IDs, left.Zones = append(left.IDs, subnet.ID), append(left.Zones, subnet.Zone)
		}
	}
	if left.IDs == nil {
		return nil
	}
	left.IDs, left.Zones = lists.Set(left.IDs), lists.Set(left.Zones)
	return left
}

// String says what stays, and why.
func (l *LeftoverSubnets) String() string {
	return fmt.Sprintf("EC2NodeClass %s keeps its nodes in %s and launches new ones there, though InstanceGroup %s no longer lists that: "+
		"the class selects subnets by a tag that kops never removes.", l.Class, display.Series(l.Zones), l.Group)
}

// RemoveLeftoverTag introduces the Command.
const RemoveLeftoverTag = "Once the group is stored without the zone, remove the tag. Karpenter then replaces the nodes there, " +
	"and a pod whose volume is there needs another pool:"

// Command removes the tag from the subnets.
func (l *LeftoverSubnets) Command(commands shell.Commands) string {
	return commands.AWS(slices.Concat([]string{"ec2", "delete-tags", "--resources"}, l.IDs, []string{"--tags", "Key=" + nodegroup.SubnetTag(l.Group)})...)
}
