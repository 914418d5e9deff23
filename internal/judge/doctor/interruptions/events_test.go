package interruptions

import (
	"slices"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

func TestOurRulesFilterOutNoSampleOfTheirEvent(t *testing.T) {
	for _, e := range release.Events {
		if len(e.Samples) == 0 {
			t.Errorf("%s has no sample, so doctor would find it delivered without a rule", e.Name)
		}
		for _, detail := range slices.Concat(e.Samples...) {
			if e.Filter == nil {
				continue
			}
			pattern := jsondoc.Line(map[string]any{"detail": e.Filter})
			if ok, err := matchEventPattern(pattern, sampleEvent(e, names.Account{}, detail)); !ok {
				t.Errorf("%s does not match %v (%v)", pattern, detail, err)
			}
		}
	}
}
