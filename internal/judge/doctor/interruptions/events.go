package interruptions

import (
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// sampleEvent returns an event with the given detail, as AWS would send it in an account.
func sampleEvent(e release.Event, account names.Account, detail release.Detail) map[string]any {
	resource := account.ARN("ec2", "instance/"+release.SampleInstance)
	if e.Source == "aws.health" {
		resource = release.SampleInstance
	}
	return map[string]any{
		"version": "0", "id": "00000000-0000-0000-0000-000000000000", "time": "2026-01-01T00:00:00Z", "source": e.Source, "detail-type": e.DetailType,
		"account": account.ID, "region": account.Region, "resources": []any{resource}, "detail": detail,
	}
}

// patternFor matches every event of a kind. Karpenter drops those that it has no use for.
func patternFor(e release.Event) string {
	return check.JSON(map[string]any{"source": []string{e.Source}, "detail-type": []string{e.DetailType}})
}
