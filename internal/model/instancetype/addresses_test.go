package instancetype

import (
	"testing"

	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
)

func TestSizesByAddressesAgreeWithKarpentersTable(t *testing.T) {
	judged := 0
	for name, limits := range instancetype.Limits {
		pods := limits.Interface*(limits.IPv4PerInterface-1) + 2
		few, many := FewAddresses.MatchString(name), ManyAddresses.MatchString(name)
		if (few && pods > 110) || (many && pods < 110) || (MostPods(name) > 0 && pods > MostPods(name)) {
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
