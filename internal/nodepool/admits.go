package nodepool

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
)

// admits reports whether a pool's requirements let a label have a value.
func admits(requirements []any, key, value string) bool {
	return !slices.ContainsFunc(requirements, func(r any) bool {
		return text(r, "key") == key && !holds(text(r, "operator"), items(r, "values"), value)
	})
}

func holds(operator string, values []any, value string) bool {
	// The CRD sees to it that a bound is a number, and only numbers are compared with one.
	number, _ := strconv.Atoi(value)
	bound := 0
	if len(values) > 0 {
		bound, _ = strconv.Atoi(text(values[0]))
	}
	listed := slices.Contains(values, any(value))
	return map[string]bool{
		"In": listed, "NotIn": !listed, "Exists": true,
		"Gt": number > bound, "Gte": number >= bound, "Lt": number < bound, "Lte": number <= bound,
	}[operator]
}

func constrains(requirements []any, key string) bool {
	return slices.ContainsFunc(requirements, func(r any) bool { return text(r, "key") == key })
}

// listedTypes returns the instance types that requirements name, or none if they leave the choice open.
func listedTypes(requirements []any) []string {
	var types []string
	for _, r := range requirements {
		if text(r, "key") == corev1.LabelInstanceTypeStable && text(r, "operator") == "In" {
			for _, value := range items(r, "values") {
				types = append(types, text(value))
			}
		}
	}
	return types
}

// ruledOut says why none of the listed types can be launched, or returns "".
func ruledOut(requirements []any) (reason string) {
	for _, name := range slices.Backward(listedTypes(requirements)) {
		labels := labelsOfType(name)
		keys := slices.Sorted(maps.Keys(labels))
		i := slices.IndexFunc(keys, func(key string) bool { return !admits(requirements, key, labels[key]) })
		if i < 0 {
			return ""
		}
		reason = keys[i] + " rules out " + name
	}
	return reason
}

var typeName = regexp.MustCompile(`^(([a-z]+)(\d+)[a-z-]*)\.((\d*)(x)large|[\w-]+)$`)

// labelsOfType returns the labels that an instance type's name gives away.
func labelsOfType(name string) map[string]string {
	labels := map[string]string{corev1.LabelInstanceTypeStable: name, corev1.LabelArchStable: architectureOf(name)}
	parts := typeName.FindStringSubmatch(name)
	if parts == nil {
		return labels
	}
	labels[awsv1.LabelInstanceFamily], labels[awsv1.LabelInstanceCategory] = parts[1], parts[2]
	labels[awsv1.LabelInstanceGeneration], labels[awsv1.LabelInstanceSize] = parts[3], parts[4]
	// In the general families a large has 2 CPUs, and an xlarge 4.
	if generation, _ := strconv.Atoi(parts[3]); generation >= 3 && slices.Contains([]string{"c", "m", "r", "t"}, parts[2]) {
		switch multiple, _ := strconv.Atoi(parts[5]); {
		case parts[4] == "large":
			labels[awsv1.LabelInstanceCPU] = "2"
		case parts[6] == "x":
			labels[awsv1.LabelInstanceCPU] = strconv.Itoa(4 * max(multiple, 1))
		}
	}
	return labels
}
