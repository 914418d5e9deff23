package poolcheck

import (
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	corev1 "k8s.io/api/core/v1"
)

func TestNoTypeInKarpentersTableIsRefused(t *testing.T) {
	in := func(key, value string) any {
		return map[string]any{"key": key, "operator": "In", "values": []any{value}}
	}
	for name := range instancetype.Limits {
		family, size, _ := strings.Cut(name, ".")
		for _, requirements := range [][]any{
			{in(corev1.LabelInstanceTypeStable, name)},
			{in(awsv1.LabelInstanceFamily, family), in(awsv1.LabelInstanceSize, size)},
		} {
			var found findings
			if (choices{}).judge(requirements, nil, &found); len(found) > 0 {
				t.Errorf("%s: %v", name, found)
			}
		}
	}
	if len(instancetype.Limits) < 1000 {
		t.Errorf("the table has only %d types", len(instancetype.Limits))
	}
}
