package impact

import (
	"cmp"
	"fmt"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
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

// selectionChecks compare an instance with the images, subnets and security groups that its class will select.
func selectionChecks(selected cloud.Selection, changed []string, instances state.Part[map[string]state.Instance]) []driftCheck {
	// check asks compare, which says how the instance differs and whether that is known.
	check := func(field, karpentersReason string, compare func(*disruption.Machine, state.Instance) (string, bool)) driftCheck {
		return func(m *disruption.Machine) verdict {
			difference, known := compare(m, instances.Value[m.InstanceID()])
			switch {
			case known:
				return verdict{reason: difference}
			case slices.Contains(changed, field):
				return verdict{reason: fmt.Sprintf("the EC2NodeClass changes in spec.%s, and %s", field, whyNotCompared(cmp.Or(selected.Err, instances.Err))), may: true}
			case driftedFor(m, karpentersReason):
				return verdict{reason: "Karpenter reports " + karpentersReason}
			}
			return verdict{}
		}
	}
	subnets, groups := sets.New[string](), sets.New[string]()
	for _, subnet := range selected.Subnets {
		subnets.Insert(subnet.ID)
	}
	for _, group := range selected.SecurityGroups {
		groups.Insert(group.ID)
	}
	zones := placement.Zones(selected.Subnets)
	return []driftCheck{
		check(cloud.ImageTerms, imageDrift, func(m *disruption.Machine, _ state.Instance) (string, bool) {
			image := imageFor(m.Claim, selected.Images)
			return unless(image == m.Claim.Status.ImageID, "the image changes to "+cmp.Or(image, "one for another architecture")),
				len(selected.Images) > 0 && m.Claim.Status.ImageID != ""
		}),
		check(cloud.SubnetTerms, subnetDrift, func(m *disruption.Machine, instance state.Instance) (string, bool) {
			if zone := m.Claim.Labels[corev1.LabelTopologyZone]; zone != "" && zones != nil && !slices.Contains(zones, zone) {
				return "the EC2NodeClass has no subnet in " + zone + " any more", true
			}
			return unless(subnets.Has(instance.SubnetID), "the EC2NodeClass no longer selects "+instance.SubnetID), len(subnets) > 0 && instance.SubnetID != ""
		}),
		check(cloud.SecurityGroupTerms, securityGroupDrift, func(_ *disruption.Machine, instance state.Instance) (string, bool) {
			return unless(groups.Equal(sets.New(instance.SecurityGroups...)), "the security groups change to "+display.Series(sets.List(groups))),
				len(groups) > 0 && len(instance.SecurityGroups) > 0
		}),
	}
}

func unless(same bool, difference string) string {
	if same {
		return ""
	}
	return difference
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
	for _, image := range images {
		if has.IsCompatible(scheduling.NewNodeSelectorRequirements(image.Requirements...)) {
			return image.ID
		}
	}
	return ""
}

// reservationCheck doubts the nodes in a capacity reservation when the terms that select those change.
func reservationCheck(live, next *kube.Object) driftCheck {
	const field = "capacityReservationSelectorTerms"
	terms := func(class *kube.Object) *kube.Object {
		return &kube.Object{Object: map[string]any{field: kube.SpecOf(class)[field]}}
	}
	changed := !kube.Equal(terms(live), terms(next))
	return func(m *disruption.Machine) verdict {
		if changed && m.Claim.Labels[awsv1.LabelCapacityReservationID] != "" {
			return verdict{reason: "the EC2NodeClass changes in spec." + field + ", and it is not known which reservations they will select", may: true}
		}
		return verdict{}
	}
}
