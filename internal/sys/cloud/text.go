package cloud

import (
	"encoding/json"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// policyText is the same for two spellings of one policy, since AWS does not return what it was given.
func policyText(text string) string {
	if policy, err := iam.Parse(text); err == nil {
		return policy.Canonical()
	}
	return text
}

// patternText is the same for two event patterns that differ only in layout.
func patternText(text string) string {
	var pattern any
	if json.Unmarshal([]byte(text), &pattern) != nil {
		return text
	}
	return jsondoc.Indented(pattern)
}
