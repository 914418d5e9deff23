package poolcheck

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// choices are what a pool's class has for its requirements to choose from.
type choices struct {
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

// choicesIn returns what is the same for each pool of a cluster.
func choicesIn(decided *resolve.Decisions) choices {
	return choices{
		region:           decided.Account.Region,
		relaxesMinValues: slices.ContainsFunc(decided.Controller.Env, func(v api.EnvVar) bool { return v.Name == "MIN_VALUES_POLICY" && v.Value != "Strict" }),
		countsAllValues:  !decided.Karpenter.Version.AtLeast(release.MinValuesOfAdmittedSince),
	}
}

// choices returns what the pool's class has to choose from.
func (p pool) choices() choices {
	o := choicesIn(p.decided)
	if p.Class.Final == nil || kube.Text(p.spec, "template", "spec", "nodeClassRef", "name") != p.Wanted.Class.Name {
		o.reservations = true // The class is someone else's, so it may have them.
		return o
	}
	spec, subnets := kube.SpecOf(p.Class.Final), p.Wanted.Group.Subnets()
	if terms := kube.Items(spec, "subnetSelectorTerms"); !reflect.DeepEqual(terms, kube.Items(kube.SpecOf(p.Class.FromGroup), "subnetSelectorTerms")) {
		subnets = subnetsByID(terms, p.decided.Cluster.Spec.Networking.Subnets)
	}
	o.zones, o.images, o.reservations = nodegroup.ZonesOf(subnets), imagesOf(p.Class, spec), len(kube.Items(spec, "capacityReservationSelectorTerms")) > 0
	return o
}

const requirementsField = "template.spec.requirements"

func requirementsIn(spec map[string]any) []any {
	return kube.Items(spec, "template", "spec", "requirements")
}

// checkRequirements finds why a pool gets no node, or none for some of the pods that it is meant for.
func checkRequirements(p pool, found *findings) {
	if p.Wanted.Stopped() {
		return
	}
	o, requirements, own := p.choices(), requirementsIn(p.spec), instancetype.RequirementsOf(p.Config)
	// Our own requirement on the architecture only repeats the image's, and so the image is to blame for what it rules out.
	if arch := o.images.soleArchitecture(); arch != "" && instancetype.AreChosenBy(own) && !own.Has(corev1.LabelArchStable) {
		requirements = slices.DeleteFunc(slices.Clone(requirements), func(r any) bool {
			return kube.Text(r, "key") == corev1.LabelArchStable && reflect.DeepEqual(kube.Items(r, "values"), []any{arch})
		})
	}
	// import lifts that requirement from a pool that had none. Such a pool never asked for the other architecture.
	if p.Wanted.Config.Imported.Until != "" {
		requirements = slices.DeleteFunc(slices.Clone(requirements), func(r any) bool {
			return kube.Text(r, "key") == corev1.LabelArchStable && kube.Text(r, "operator") == "Exists" && kube.Lookup(r, "minValues") == nil
		})
	}
	o.judge(requirements, kube.Entries(p.spec, "template", "metadata", "labels"), found)
}

// reservedDomain matches the domains in which a user makes up no label.
var reservedDomain = regexp.MustCompile(`(^|\.)(kubernetes\.io|k8s\.io|k8s\.aws|amazonaws\.com)$|karpenter`)

// checkRequirementKeys finds a key that has the name of one of Karpenter's labels in another domain. Karpenter takes it for a label of the user's.
func checkRequirementKeys(p pool, found *findings) {
	split := func(key string) (domain, name string) {
		domain, name, _ = strings.Cut(key, "/")
		return domain, strings.ToLower(strings.ReplaceAll(name, "-", ""))
	}
	for i, requirement := range requirementsIn(p.spec) {
		key := kube.Text(requirement, "key")
		domain, name := split(key)
		if karpv1.WellKnownLabels.Has(key) || karpv1.NormalizedLabels[key] != "" || !reservedDomain.MatchString(domain) {
			continue
		}
		for _, known := range slices.Sorted(maps.Keys(karpv1.WellKnownLabels)) {
			if _, knownName := split(known); knownName == name {
				found.warn("lookalike-key", fmt.Sprintf("%s[%d].key", requirementsField, i),
					"Karpenter does not know %s, so it only labels the nodes with it, and chooses no instance by it; write %s", key, known)
			}
		}
	}
}

// judge finds each way in which no node, or not every node that they ask for, can meet a pool's requirements and labels.
func (o choices) judge(requirements []any, labels map[string]any, found *findings) {
	each := instancetype.ParseRequirements(requirements)
	for key := range labels {
		each = append(each, scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, kube.Text(labels, key)))
	}
	all := scheduling.NewRequirements(each...)
	contradicted := lists.Filter(each, func(r *scheduling.Requirement) bool {
		return !kube.AllowsAbsence(r) && all.Get(r.Key).Operator() == corev1.NodeSelectorOpDoesNotExist
	})
	for _, r := range contradicted {
		found.cannotWork("requirements-contradict", requirementsField,
			"no node can meet all that the pool's requirements and labels say of %s, since they leave it no value; remove one of them", r.Key)
	}
	if len(contradicted) > 0 {
		return
	}
	switch inReach, reason := o.checkReach(all, found), whyNoType(all); {
	case reason != "":
		found.cannotWork("no-instance-type", requirementsField, neverLaunched+"%s", reason)
	case !instancetype.AnyAdmitted(o.images.confine(all)):
		found.cannotWork("no-image-for-architecture", requirementsField,
			neverLaunched+"%s and these admit no %s instance; %s", o.images.subject(), o.images.soleArchitecture(), o.images.adviceToAdd())
	case inReach:
		for _, message := range unknownValues(all) {
			found.warn("unknown-value", requirementsField, "%s", message)
		}
		o.images.missingArchitecture(all, found)
		o.tooFewValues(o.images.confine(all), found)
	}
}

// values returns those that a label can have, for the labels that do not follow from the instance type.
func (o choices) values() map[string][]string {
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

// checkReach finds a requirement that none of those values meets, and reports whether there is none.
func (o choices) checkReach(all scheduling.Requirements, found *findings) bool {
	before := len(*found)
	for key, values := range o.values() {
		if !slices.ContainsFunc(values, all.Get(key).Has) {
			found.cannotWork("requirement-out-of-reach", requirementsField,
				neverLaunched+"the requirement on %s cannot be met: "+outOfReachBecause[key], key, strings.Join(values, ", "))
		}
	}
	return len(*found) == before
}

// whyNoType says why no instance type meets the requirements, or returns "".
func whyNoType(all scheduling.Requirements) string {
	if !all.Get(awsv1.LabelInstanceMemory).HasIntersection(scheduling.NewRequirement(awsv1.LabelInstanceMemory, karpv1.NodeSelectorOpGte, strconv.Itoa(instancetype.LeastMebibytes))) {
		return fmt.Sprintf("%s counts MiB, and no instance has under %d; write 8192 for 8 GiB", awsv1.LabelInstanceMemory, instancetype.LeastMebibytes)
	}
	if instancetype.AnyAdmitted(all) {
		return ""
	}
	// Only the requirements without which some type would do are to blame.
	blamed := maps.Clone(all)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if delete(blamed, key); instancetype.AnyAdmitted(blamed) {
			blamed[key] = all[key]
		}
	}
	if unknown := unknownValues(blamed); len(unknown) > 0 {
		return unknown[0]
	}
	listed := instancetype.ListedValues(blamed, corev1.LabelInstanceTypeStable)
	if listed != nil {
		delete(blamed, corev1.LabelInstanceTypeStable)
	}
	switch keys := slices.Sorted(maps.Keys(blamed)); {
	case listed != nil:
		return fmt.Sprintf("the requirement on %s rules out %s; loosen it, or list other types", strings.Join(keys, " with "), strings.Join(listed, ", "))
	case len(keys) == 1:
		return fmt.Sprintf("no instance type meets the requirement on %s; loosen it", keys[0])
	default:
		return fmt.Sprintf("no instance type meets the requirements on %s at once; loosen one of them", strings.Join(keys, " and "))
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
		unknown := slices.DeleteFunc(instancetype.ListedValues(all, key), func(value string) bool { return instancetype.MayHave(key, value) })
		if len(unknown) > 0 {
			found = append(found, fmt.Sprintf("no instance has %s as its %s; write a value such as %s", strings.Join(unknown, " or "), key, namedLabels[key]))
		}
	}
	return found
}

// tooFewValues finds each minValues that the instance types of the pool cannot reach between them.
func (o choices) tooFewValues(all scheduling.Requirements, found *findings) {
	if o.relaxesMinValues {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		least := all[key].MinValues()
		if least == nil {
			continue
		}
		if most := o.mostValues(all, key, *least); most < *least {
			found.cannotWork("too-few-values", requirementsField,
				neverLaunched+"minValues asks for %d values of %s, and the pool's instances have at most %d; remove it, or allow more", *least, key, most)
		}
	}
}

// mostValues returns an upper bound on the values that a label has among the admitted instances. It stops counting at enough.
func (o choices) mostValues(all scheduling.Requirements, key string, enough int) int {
	if values, known := o.values()[key]; known {
		return len(slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !o.countsAllValues && !all[key].Has(value) }))
	}
	switch {
	case !karpv1.WellKnownLabels.Has(key):
		return 0 // Karpenter counts the values that instance types have, and none has a label of the user's.
	case !instancetype.IsTypeLabel(key) && key != corev1.LabelArchStable:
		return enough
	}
	values := map[string]bool{}
	for t := range instancetype.Admitted(all) {
		switch value, sure := t.Labels[key]; {
		case len(values) >= enough, t.Future && (!sure || key == corev1.LabelInstanceTypeStable || key == awsv1.LabelInstanceFamily):
			return enough
		case !sure:
			values[t.Name] = true
		case value != "":
			values[value] = true
		}
	}
	return len(values)
}
