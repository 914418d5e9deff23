package instancetype

import (
	"iter"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

var boundOperators = []corev1.NodeSelectorOperator{corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte}

// ParseRequirements reads each requirement as Karpenter does. It leaves out what the CRD rejects, and Karpenter would panic on.
func ParseRequirements(requirements []any) []*scheduling.Requirement {
	var parsed []*scheduling.Requirement
	for _, r := range requirements {
		operator := corev1.NodeSelectorOperator(kube.Text(r, "operator"))
		values := lists.Map(kube.Items(r, "values"), func(value any) string { return kube.Text(value) })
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

// Requirements reads the requirements of a pool, and intersects those that have the same key.
func Requirements(requirements []any) scheduling.Requirements {
	return scheduling.NewRequirements(ParseRequirements(requirements)...)
}

// RequirementsOf is Requirements for the spec of a NodePool.
func RequirementsOf(spec map[string]any) scheduling.Requirements {
	return Requirements(kube.Items(spec, "template", "spec", "requirements"))
}

// ListedValues returns the values to which requirements confine a label, or none if they leave the choice open.
func ListedValues(requirements scheduling.Requirements, key string) []string {
	if r := requirements.Get(key); r.Operator() == corev1.NodeSelectorOpIn {
		return slices.Sorted(slices.Values(r.Values()))
	}
	return nil
}

// IsTypeLabel reports whether a label follows from the instance type. The architecture does too, but also concerns the image.
func IsTypeLabel(key string) bool {
	return key == corev1.LabelInstanceTypeStable || strings.HasPrefix(key, "karpenter.k8s.aws/instance-") && key != awsv1.LabelInstanceTenancy
}

// mayMeet is false only if the type surely fails a requirement.
func (t Type) mayMeet(requirements scheduling.Requirements) bool {
	for key, r := range requirements {
		if value, sure := t.Labels[key]; sure && (value == "" && !kube.AllowsAbsence(r) || value != "" && !r.Has(value)) {
			return false
		}
	}
	return true
}

// Admitted yields each type that may meet the requirements, whether it is known or may be newer than this release.
func Admitted(requirements scheduling.Requirements) iter.Seq[Type] {
	return func(yield func(Type) bool) {
		for t := range candidates(requirements) {
			if t.mayMeet(requirements) && !yield(t) {
				return
			}
		}
	}
}

// candidates starts from the names that the requirements give, if any, so that most pools need no list of all types.
func candidates(requirements scheduling.Requirements) iter.Seq[Type] {
	names, families := ListedValues(requirements, corev1.LabelInstanceTypeStable), ListedValues(requirements, awsv1.LabelInstanceFamily)
	var types []Type
	switch {
	case names != nil:
		return slices.Values(lookupAll(names))
	case families != nil:
		for _, family := range families {
			types = append(types, typesOfFamily(family, ListedValues(requirements, awsv1.LabelInstanceSize)...)...)
		}
		return slices.Values(types)
	}
	for _, category := range ListedValues(requirements, awsv1.LabelInstanceCategory) {
		// One stand-in serves for the types of a category that this release does not know.
		if knownSizes()[category] == nil && categoryName.MatchString(category) {
			types = append(types, Type{category: category, Labels: map[string]string{awsv1.LabelInstanceCategory: category}, Future: true})
		}
	}
	return func(yield func(Type) bool) {
		_ = lists.All(knownTypes(), yield) && lists.All(futureTypes(), yield) && lists.All(types, yield)
	}
}

// AnyAdmitted reports whether some type may meet the requirements.
func AnyAdmitted(requirements scheduling.Requirements) bool {
	for range Admitted(requirements) {
		return true
	}
	return false
}

// AdmittedNames lists the instance types that may meet the requirements, without the stand-ins for future ones.
func AdmittedNames(requirements scheduling.Requirements) []string {
	var names []string
	for t := range Admitted(requirements) {
		if !t.Future {
			names = append(names, t.Name)
		}
	}
	return names
}

// MayHave reports whether some type may have a value for a label.
func MayHave(key, value string) bool {
	switch key {
	case corev1.LabelArchStable:
		return slices.Contains(Architectures, value)
	case awsv1.LabelInstanceSize:
		return typeName.MatchString("m9." + value)
	default:
		return AnyAdmitted(scheduling.NewRequirements(scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, value)))
	}
}

// AreChosenBy reports whether requirements say anything of the instance type, but for its architecture.
func AreChosenBy(requirements scheduling.Requirements) bool {
	return slices.ContainsFunc(requirements.Keys().UnsortedList(), IsTypeLabel)
}

// NeedGPU reports whether every type that meets the requirements has a GPU.
func NeedGPU(requirements scheduling.Requirements) bool {
	for key, r := range requirements {
		if strings.HasPrefix(key, "karpenter.k8s.aws/instance-gpu-") && !kube.AllowsAbsence(r) {
			return true
		}
	}
	for t := range Admitted(requirements) {
		if !HasGPU(t.Name) {
			return false
		}
	}
	return AnyAdmitted(requirements)
}
