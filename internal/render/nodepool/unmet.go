package nodepool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// An offer is what a pool's class has for its requirements to choose from.
type offer struct {
	region string
	// zones is nil unless the zone of every subnet is known.
	zones  []string
	images images
	// reservations is set if the class selects capacity reservations.
	reservations bool
	// relaxesMinValues is set if the controller launches even where minValues cannot be met.
	relaxesMinValues bool
	// countsAllValues is set if it counts towards minValues even the zones and capacity types that the pool does not admit.
	countsAllValues bool
}

const neverLaunched = "no node is ever launched, since "

// unmet returns a message for each way in which no node, or not every node that they ask for, can meet a pool's requirements.
func (o offer) unmet(requirements []any, labels map[string]any) []string {
	each := parseRequirements(requirements)
	for key := range labels {
		each = append(each, scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, kube.Text(labels, key)))
	}
	all := scheduling.NewRequirements(each...)
	if found := contradictions(each, all); len(found) > 0 {
		return found
	}
	found, typesFail := o.outOfReach(all), noType(all)
	switch {
	case typesFail != "":
		return append(found, typesFail)
	case !admitsAnyType(o.images.confine(all)):
		return append(found, o.images.noneFits())
	case len(found) > 0:
		return found
	}
	return slices.Concat(unknownValues(all), o.images.lacking(all), o.tooFewValues(o.images.confine(all)))
}

func contradictions(each []*scheduling.Requirement, all scheduling.Requirements) []string {
	var found []string
	for _, r := range each {
		if !kube.AllowsAbsence(r) && all.Get(r.Key).Operator() == corev1.NodeSelectorOpDoesNotExist {
			found = append(found, fmt.Sprintf("no node can meet all that the pool's requirements and labels say of %s, since they leave it no value; remove one of them", r.Key))
		}
	}
	return sortedSet(found)
}

// values returns those that a label can have, for the labels that do not follow from the instance type.
func (o offer) values() map[string][]string {
	values := map[string][]string{
		corev1.LabelOSStable:        {string(corev1.Linux)},
		karpv1.CapacityTypeLabelKey: {karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot},
	}
	if o.reservations {
		values[karpv1.CapacityTypeLabelKey] = append(values[karpv1.CapacityTypeLabelKey], karpv1.CapacityTypeReserved)
	}
	if o.region != "" {
		values[corev1.LabelTopologyRegion] = []string{o.region}
	}
	if o.zones != nil {
		values[corev1.LabelTopologyZone] = o.zones
	}
	return values
}

var outOfReachBecause = map[string]string{
	corev1.LabelOSStable:        "kops's nodes run only %s; require that",
	karpv1.CapacityTypeLabelKey: "without capacityReservationSelectorTerms the class has only the capacity types %s; allow one of those",
	corev1.LabelTopologyRegion:  "the cluster is in %s; require that region, or none",
	corev1.LabelTopologyZone:    "the pool's subnets are only in %s; allow one of those zones, or add a subnet to the InstanceGroup",
}

func (o offer) outOfReach(all scheduling.Requirements) []string {
	var found []string
	for key, values := range o.values() {
		if !slices.ContainsFunc(values, all.Get(key).Has) {
			found = append(found, fmt.Sprintf(neverLaunched+"the requirement on %s cannot be met: "+outOfReachBecause[key], key, strings.Join(values, ", ")))
		}
	}
	slices.Sort(found)
	return found
}

// noType says why no instance type meets the requirements, or returns "".
func noType(all scheduling.Requirements) string {
	if !all.Get(awsv1.LabelInstanceMemory).HasIntersection(scheduling.NewRequirement(awsv1.LabelInstanceMemory, karpv1.NodeSelectorOpGte, strconv.Itoa(leastMebibytes))) {
		return fmt.Sprintf(neverLaunched+"%s counts MiB, and no instance has under %d; write 8192 for 8 GiB", awsv1.LabelInstanceMemory, leastMebibytes)
	}
	if admitsAnyType(all) {
		return ""
	}
	// Only the requirements without which some type would do are to blame.
	blamed := maps.Clone(all)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if delete(blamed, key); admitsAnyType(blamed) {
			blamed[key] = all[key]
		}
	}
	if unknown := unknownValues(blamed); len(unknown) > 0 {
		return neverLaunched + unknown[0]
	}
	listed := listedValues(blamed, corev1.LabelInstanceTypeStable)
	if listed != nil {
		delete(blamed, corev1.LabelInstanceTypeStable)
	}
	switch keys := slices.Sorted(maps.Keys(blamed)); {
	case listed != nil:
		return fmt.Sprintf(neverLaunched+"the requirement on %s rules out %s; loosen it, or list other types", strings.Join(keys, " with "), strings.Join(listed, ", "))
	case len(keys) == 1:
		return fmt.Sprintf(neverLaunched+"no instance type meets the requirement on %s; loosen it", keys[0])
	default:
		return fmt.Sprintf(neverLaunched+"no instance type meets the requirements on %s at once; loosen one of them", strings.Join(keys, " and "))
	}
}

// namedLabels are those whose values people misspell, each with a right one.
var namedLabels = map[string]string{
	corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: "m6i.large",
	awsv1.LabelInstanceFamily: "m6i", awsv1.LabelInstanceCategory: "m", awsv1.LabelInstanceSize: "2xlarge",
}

// unknownValues finds the listed values that no instance has.
func unknownValues(all scheduling.Requirements) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(namedLabels)) {
		unknown := slices.DeleteFunc(listedValues(all, key), func(value string) bool { return mayHave(key, value) })
		if len(unknown) > 0 {
			found = append(found, fmt.Sprintf("no instance has %s as its %s; write a value such as %s", strings.Join(unknown, " or "), key, namedLabels[key]))
		}
	}
	return found
}

func mayHave(key, value string) bool {
	switch key {
	case corev1.LabelArchStable:
		return slices.Contains(architectures, value)
	case awsv1.LabelInstanceSize:
		return typeName.MatchString("m9." + value)
	default:
		return admitsAnyType(scheduling.NewRequirements(scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, value)))
	}
}

// tooFewValues finds each minValues that the instance types of the pool cannot reach between them.
func (o offer) tooFewValues(all scheduling.Requirements) []string {
	if o.relaxesMinValues {
		return nil
	}
	var found []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		least := all[key].MinValues()
		if least == nil {
			continue
		}
		if most := o.mostValues(all, key, *least); most < *least {
			found = append(found, fmt.Sprintf(neverLaunched+"minValues asks for %d values of %s, and the pool's instances have at most %d; remove it, or allow more", *least, key, most))
		}
	}
	return found
}

// mostValues returns an upper bound on the values that a label has among the admitted instances. It stops counting at enough.
func (o offer) mostValues(all scheduling.Requirements, key string, enough int) int {
	if values, known := o.values()[key]; known {
		return len(slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !o.countsAllValues && !all[key].Has(value) }))
	}
	switch {
	case !karpv1.WellKnownLabels.Has(key):
		return 0 // Karpenter counts the values that instance types have, and none has a label of the user's.
	case !isTypeLabel(key) && key != corev1.LabelArchStable:
		return enough
	}
	values := map[string]bool{}
	for t := range admittedTypes(all) {
		switch value, sure := t.labels[key]; {
		case len(values) >= enough, t.future && (!sure || key == corev1.LabelInstanceTypeStable || key == awsv1.LabelInstanceFamily):
			return enough
		case !sure:
			values[t.name] = true
		case value != "":
			values[value] = true
		}
	}
	return len(values)
}
