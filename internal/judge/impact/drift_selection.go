package impact

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// Karpenter's reasons for the drift of a node from what its class selects.
const (
	imageDrift         = "AMIDrift"
	subnetDrift        = "SubnetDrift"
	securityGroupDrift = "SecurityGroupDrift"
)

// selectionDrift compares an instance with the images, subnets and security groups that its class will select.
func selectionDrift(before, after *version, m *disruption.Machine, instances state.Part[map[string]state.Instance]) []verdict {
	selected, instance := after.selected, instances.Value[m.InstanceID()]
	check := func(field, karpentersReason string, known, same bool, difference string) verdict {
		switch {
		case known && same:
		case known:
			return verdict{reason: difference}
		case slices.Contains(cloud.ChangedTerms(before.class, after.class), field):
			return verdict{reason: fmt.Sprintf("the EC2NodeClass changes in spec.%s, and %s", field, whyNotCompared(cmp.Or(selected.Err, instances.Err))), may: true}
		case driftedFor(m, karpentersReason):
			return verdict{reason: "Karpenter reports " + karpentersReason}
		}
		return verdict{}
	}
	image := imageFor(m.Claim, selected.Images)
	ofImage := check(cloud.ImageTerms, imageDrift, len(selected.Images) > 0 && m.Claim.Status.ImageID != "",
		image == m.Claim.Status.ImageID, "the image changes to "+cmp.Or(image, "one for another architecture"))

	subnets := lists.Map(selected.Subnets, func(subnet awsv1.Subnet) string { return subnet.ID })
	ofSubnet := check(cloud.SubnetTerms, subnetDrift, len(subnets) > 0 && instance.SubnetID != "",
		slices.Contains(subnets, instance.SubnetID), "the EC2NodeClass no longer selects "+instance.SubnetID)
	if zone := m.Claim.Labels[corev1.LabelTopologyZone]; zone != "" && len(subnets) > 0 && !slices.Contains(placement.Zones(selected.Subnets), zone) {
		ofSubnet = verdict{reason: "the EC2NodeClass has no subnet in " + zone + " any more"}
	}

	groups := lists.Set(lists.Map(selected.SecurityGroups, func(group awsv1.SecurityGroup) string { return group.ID }))
	ofGroups := check(cloud.SecurityGroupTerms, securityGroupDrift, len(groups) > 0 && len(instance.SecurityGroups) > 0,
		slices.Equal(groups, lists.Set(instance.SecurityGroups)), "the security groups change to "+display.Series(groups))
	return []verdict{ofImage, ofSubnet, ofGroups}
}

func whyNotCompared(err error) string {
	if err != nil {
		return "what they select could not be compared with the instances: " + err.Error()
	}
	return "it is not known what they will select"
}

// imageFor returns the first of the images that suits a node's instance type, or "".
func imageFor(claim *karpv1.NodeClaim, images []awsv1.AMI) string {
	has := scheduling.NewLabelRequirements(claim.Labels)
	return lists.First(images, func(image awsv1.AMI) bool {
		return has.IsCompatible(scheduling.NewNodeSelectorRequirements(image.Requirements...))
	}).ID
}

// reservationDrift doubts a node in a capacity reservation when the terms that select those change.
func reservationDrift(before, after *version, m *disruption.Machine) verdict {
	const field = "capacityReservationSelectorTerms"
	if m.Claim.Labels[awsv1.LabelCapacityReservationID] == "" || reflect.DeepEqual(kube.SpecOf(before.class)[field], kube.SpecOf(after.class)[field]) {
		return verdict{}
	}
	return verdict{reason: "the EC2NodeClass changes in spec." + field + ", and it is not known which reservations they will select", may: true}
}
