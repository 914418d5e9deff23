package nodepool

import (
	"testing"

	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
)

func TestSizesByAddressesAgreeWithKarpentersTable(t *testing.T) {
	judged := 0
	for name, limits := range instancetype.Limits {
		pods := limits.Interface*(limits.IPv4PerInterface-1) + 2
		few, many := fewAddresses.MatchString(name), manyAddresses.MatchString(name)
		if (few && pods > defaultMaxPods) || (many && pods < defaultMaxPods) {
			t.Errorf("%s holds %d pods", name, pods)
		}
		if few || many {
			judged++
		}
	}
	if judged < 500 {
		t.Errorf("only %d types are judged", judged)
	}
}
