package nodepool

import (
	"iter"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

var boundOperators = []corev1.NodeSelectorOperator{corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte}

// parseRequirements reads each requirement as Karpenter does. It leaves out what the CRD rejects, and Karpenter would panic on.
func parseRequirements(requirements []any) []*scheduling.Requirement {
	var parsed []*scheduling.Requirement
	for _, r := range requirements {
		operator := corev1.NodeSelectorOperator(kube.Text(r, "operator"))
		var values []string
		for _, value := range kube.Items(r, "values") {
			values = append(values, kube.Text(value))
		}
		var minValues *int
		if least, set := kube.Lookup(r, "minValues").(int64); set {
			minValues = new(int(least))
		}
		if len(values) > 0 || !slices.Contains(boundOperators, operator) {
			parsed = append(parsed, scheduling.NewRequirementWithFlexibility(kube.Text(r, "key"), operator, minValues, values...))
		}
	}
	return parsed
}

// combined intersects the requirements that have the same key.
func combined(requirements []any) scheduling.Requirements {
	return scheduling.NewRequirements(parseRequirements(requirements)...)
}

// admits reports whether a pool's requirements let a label have a value.
func admits(requirements []any, key, value string) bool {
	return combined(requirements).Get(key).Has(value)
}

func constrains(requirements []any, key string) bool { return combined(requirements).Has(key) }

// listedValues returns the values to which requirements confine a label, or none if they leave the choice open.
func listedValues(requirements scheduling.Requirements, key string) []string {
	if r := requirements.Get(key); r.Operator() == corev1.NodeSelectorOpIn {
		return sortedSet(r.Values())
	}
	return nil
}

// listedTypes returns the instance types that requirements name, or none if they leave the choice open.
func listedTypes(requirements []any) []string {
	return listedValues(combined(requirements), corev1.LabelInstanceTypeStable)
}

// isTypeLabel reports whether a label follows from the instance type. The architecture does too, but also concerns the image.
func isTypeLabel(key string) bool {
	return key == corev1.LabelInstanceTypeStable || strings.HasPrefix(key, "karpenter.k8s.aws/instance-") && key != awsv1.LabelInstanceTenancy
}

// mayMeet is false only if the type surely fails a requirement.
func (t instanceType) mayMeet(requirements scheduling.Requirements) bool {
	for key, r := range requirements {
		if value, sure := t.labels[key]; sure && (value == "" && !kube.AllowsAbsence(r) || value != "" && !r.Has(value)) {
			return false
		}
	}
	return true
}

// admittedTypes yields each type that may meet the requirements, whether it is known or may be newer than this release.
func admittedTypes(requirements scheduling.Requirements) iter.Seq[instanceType] {
	return func(yield func(instanceType) bool) {
		for t := range candidates(requirements) {
			if t.mayMeet(requirements) && !yield(t) {
				return
			}
		}
	}
}

// candidates starts from the names that the requirements give, if any, so that most pools need no list of all types.
func candidates(requirements scheduling.Requirements) iter.Seq[instanceType] {
	names, families := listedValues(requirements, corev1.LabelInstanceTypeStable), listedValues(requirements, awsv1.LabelInstanceFamily)
	var types []instanceType
	for _, name := range names {
		if t, exists := mayExist(name); exists {
			types = append(types, t)
		}
	}
	if names != nil {
		return slices.Values(types)
	}
	for _, category := range listedValues(requirements, awsv1.LabelInstanceCategory) {
		if families == nil && knownSizes()[category] == nil {
			types = append(types, typesOfNewCategory(category)...)
		}
	}
	for _, family := range families {
		types = append(types, typesOfFamily(family, listedValues(requirements, awsv1.LabelInstanceSize)...)...)
	}
	if families != nil {
		return slices.Values(types)
	}
	return func(yield func(instanceType) bool) {
		for _, list := range []func() []instanceType{knownTypes, futureTypes, func() []instanceType { return types }} {
			for _, t := range list() {
				if !yield(t) {
					return
				}
			}
		}
	}
}

func admitsAnyType(requirements scheduling.Requirements) bool {
	for range admittedTypes(requirements) {
		return true
	}
	return false
}

// admittedNames lists the instance types that may meet the requirements, without the stand-ins for future ones.
func admittedNames(requirements []any) []string {
	var names []string
	for t := range admittedTypes(combined(requirements)) {
		if !t.future {
			names = append(names, t.name)
		}
	}
	return names
}
