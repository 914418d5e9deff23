package diff

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// selectors are the fields of a class that Karpenter resolves in AWS and checks against each instance.
var selectors = []struct {
	field, reason string
	// canGrow is set if an instance needs to match only one term, so that another term drifts nothing.
	canGrow bool
}{
	{"amiSelectorTerms", "the image changes, so all nodes are replaced, unless the new terms select the same image", false},
	{"securityGroupSelectorTerms", "the security groups change, so all nodes are replaced, unless the new terms select the same groups", false},
	{"subnetSelectorTerms", "the nodes in a subnet that is no longer selected are replaced", true},
	{"capacityReservationSelectorTerms", "the nodes in a reservation that is no longer selected are replaced", true},
}

// poolDrift says whether the change in a NodePool makes Karpenter replace its nodes.
func poolDrift(before, after *object) []Effect {
	if reflect.DeepEqual(before.get("spec"), after.get("spec")) {
		return nil
	}
	if effects := hashDrift(before, after); len(effects) > 0 {
		return effects
	}
	narrowed, err := narrowedRequirements(before, after)
	if err != nil {
		return unreadableSpecEffect(err)
	}
	if len(narrowed) == 0 {
		return nil
	}
	return []Effect{{Code: "requirements-narrow", Consequence: ReplacesNodes, May: true, Reason: "the nodes that do not meet the narrower requirements are replaced", Subjects: narrowed}}
}

// classDrift says whether the change in an EC2NodeClass makes Karpenter replace the nodes of a pool that uses it.
func classDrift(before, after *object) []Effect {
	if reflect.DeepEqual(before.get("spec"), after.get("spec")) {
		return nil
	}
	if before == nil || after == nil || before.patch != after.patch {
		return []Effect{{Code: "class-unseen", Consequence: ReplacesNodes, May: true, Reason: "only one of the packages holds the pool's class"}}
	}
	var effects []Effect
	if was := before.get("spec", "userData"); userdata.IsStandIn(kube.Text(was)) != userdata.IsStandIn(kube.Text(after.get("spec", "userData"))) {
		effects = []Effect{{Code: "user-data-unseen", Consequence: ReplacesNodes, May: true, Reason: "one package has only a stand-in for the user data, so that cannot be compared"}}
		after = &object{id: after.id, fields: drift.With(after.fields, was, "spec", "userData")}
	}
	if hashed := hashDrift(before, after); len(hashed) > 0 {
		return hashed
	}
	ofImage, imageIsJudged := pinnedImageDrift(before, after)
	effects = append(effects, ofImage...)
	for _, selector := range selectors {
		if imageIsJudged && selector.field == "amiSelectorTerms" {
			continue
		}
		terms := func(o *object) any { return map[string]any{selector.field: o.get("spec", selector.field)} }
		drifts := func(f Field) bool { return !selector.canGrow || kube.Entries(f.Old) != nil }
		if slices.ContainsFunc(compareFields(terms(before), terms(after)), drifts) {
			effects = append(effects, Effect{Code: "selector-changes", Consequence: ReplacesNodes, May: true, Reason: selector.reason, Subjects: []string{"spec." + selector.field}})
		}
	}
	return effects
}

// hashDrift asks Karpenter's own hash, and names the fields that change it.
func hashDrift(before, after *object) []Effect {
	kind, oldSpec, newSpec := after.id.Kind, kube.Entries(before.get("spec")), kube.Entries(after.get("spec"))
	oldHash, oldErr := drift.Hash(kind, before.get("spec"))
	newHash, newErr := drift.Hash(kind, after.get("spec"))
	if err := cmp.Or(oldErr, newErr); err != nil {
		return unreadableSpecEffect(err)
	}
	if oldHash == newHash {
		return nil
	}
	causes := drift.Fields(kind, oldSpec, newSpec)
	return []Effect{{Code: "hash-changes", Consequence: ReplacesNodes, Reason: "Karpenter's hash of the " + kind + " changes", Subjects: causes}}
}

func unreadableSpecEffect(err error) []Effect {
	return []Effect{{Code: "unreadable-spec", Consequence: ReplacesNodes, May: true, Reason: "this release cannot read the spec, so it cannot tell", Subjects: []string{err.Error()}}}
}

// narrowedRequirements returns the labels for which a node can meet the old requirements and fail the new.
func narrowedRequirements(before, after *object) ([]string, error) {
	requirementsOf := func(pool *object) []any { return kube.Items(pool.get("spec", "template", "spec", "requirements")) }
	all := slices.Concat(requirementsOf(before), requirementsOf(after))
	if len(instancetype.ParseRequirements(all)) < len(all) {
		return nil, errors.New("a requirement that sets a bound lacks its value")
	}
	was, is := instancetype.Requirements(requirementsOf(before)), instancetype.Requirements(requirementsOf(after))
	for key, value := range kube.Entries(before.get("spec", "template", "metadata", "labels")) {
		was.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, kube.Text(value)))
	}
	edges := valuesThatTellApart(all)
	return lists.Filter(kube.SortedKeys(is), func(key string) bool {
		lost := func(value string) bool { return was.Get(key).Has(value) && !is.Get(key).Has(value) }
		mayLack := allowsMissingLabel(was, key) && !slices.Contains(onEveryNode, key)
		return slices.ContainsFunc(slices.Concat(edges, was.Get(key).Values()), lost) || (mayLack && !allowsMissingLabel(is, key))
	}), nil
}

// valuesThatTellApart returns enough values to tell any two of the requirements apart:
// those that they name, the neighbours of each number, and one that none names.
func valuesThatTellApart(requirements []any) []string {
	values := []string{"not a label value"}
	for _, requirement := range requirements {
		for _, value := range kube.Items(requirement, "values") {
			values = append(values, kube.Text(value))
			if n, err := strconv.Atoi(kube.Text(value)); err == nil {
				values = append(values, strconv.Itoa(n-1), strconv.Itoa(n+1))
			}
		}
	}
	return values
}

// onEveryNode has labels that Karpenter gives each node, whatever its instance type.
var onEveryNode = []string{
	corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelInstanceTypeStable, karpv1.CapacityTypeLabelKey,
	awsv1.LabelInstanceCPU, awsv1.LabelInstanceMemory, awsv1.LabelInstanceFamily,
}

// allowsMissingLabel reports whether a node without the label meets the requirements.
func allowsMissingLabel(requirements scheduling.Requirements, key string) bool {
	return !requirements.Has(key) || kube.AllowsAbsence(requirements.Get(key))
}
