package diff

import (
	"fmt"
	"slices"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

var bounds = []corev1.NodeSelectorOperator{corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte}

// narrowedRequirements returns the labels for which a node can meet the old requirements and fail the new.
func narrowedRequirements(before, after *object) ([]string, error) {
	oldTemplate, err := nodeTemplate(before)
	if err != nil {
		return nil, err
	}
	newTemplate, err := nodeTemplate(after)
	if err != nil {
		return nil, err
	}
	was := scheduling.NewNodeSelectorRequirementsWithMinValues(oldTemplate.Spec.Requirements...)
	was.Add(scheduling.NewLabelRequirements(oldTemplate.Labels).Values()...)
	is := scheduling.NewNodeSelectorRequirementsWithMinValues(newTemplate.Spec.Requirements...)

	edges := valuesThatTellApart(slices.Concat(oldTemplate.Spec.Requirements, newTemplate.Spec.Requirements))
	var narrowed []string
	for _, key := range kube.SortedKeys(is) {
		lost := func(value string) bool { return was.Get(key).Has(value) && !is.Get(key).Has(value) }
		mayLack := allowsMissingLabel(was, key) && !slices.Contains(onEveryNode, key)
		if slices.ContainsFunc(slices.Concat(edges, was.Get(key).Values()), lost) || (mayLack && !allowsMissingLabel(is, key)) {
			narrowed = append(narrowed, key)
		}
	}
	return narrowed, nil
}

func nodeTemplate(pool *object) (*karpv1.NodeClaimTemplate, error) {
	var template karpv1.NodeClaimTemplate
	if err := jsondoc.Decode(compact(pool.get("spec", "template")), &template); err != nil {
		return nil, err
	}
	for _, requirement := range template.Spec.Requirements {
		// Karpenter takes the CRD's word for this, and panics.
		if slices.Contains(bounds, requirement.Operator) && len(requirement.Values) != 1 {
			return nil, fmt.Errorf("the requirement %s %s needs one value", requirement.Key, requirement.Operator)
		}
	}
	return &template, nil
}

// valuesThatTellApart returns enough values to tell any two of the requirements apart:
// those that they name, the neighbours of each number, and one that none names.
func valuesThatTellApart(requirements []karpv1.NodeSelectorRequirementWithMinValues) []string {
	values := []string{"not a label value"}
	for _, requirement := range requirements {
		for _, value := range requirement.Values {
			values = append(values, value)
			if n, err := strconv.Atoi(value); err == nil {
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
	return !requirements.Has(key) || scheduling.NewRequirements().IsCompatible(scheduling.NewRequirements(requirements.Get(key)))
}
