package drift

import (
	"reflect"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// allowed asks Karpenter's own code how many of 100 nodes may go.
func allowed(t *testing.T, budgets []any, reason karpv1.DisruptionReason, at time.Time) int {
	t.Helper()
	var pool karpv1.NodePool
	if err := kube.Convert(budgets, &pool.Spec.Disruption.Budgets); err != nil {
		t.Fatal(err)
	}
	return pool.MustGetAllowedDisruptions(clocktesting.NewFakeClock(at), 100, reason)
}

func TestAPauseHoldsOnlyDrift(t *testing.T) {
	own, now := Budgets(kube.KindNamed(kube.NodePool).Object("a")), time.Now()
	if drifted, empty := allowed(t, Paused(own), karpv1.DisruptionReasonDrifted, now), allowed(t, Paused(own), karpv1.DisruptionReasonEmpty, now); drifted != 0 || empty != 10 {
		t.Errorf("got %d and %d, want 0 and Karpenter's default of 10", drifted, empty)
	}
	if !reflect.DeepEqual(Resumed(Paused(own)), own) || !reflect.DeepEqual(Resumed(OneAtATime(own, now)), own) || !reflect.DeepEqual(Resumed(own), own) {
		t.Error("to resume does not give the pool's own budgets back")
	}
}

func TestOneAtATimeClosesByItself(t *testing.T) {
	for _, day := range []string{"2026-12-31T23:58:30Z", "2028-02-29T10:00:00Z", "2027-06-15T12:00:00+09:00"} {
		now, _ := time.Parse(time.RFC3339, day)
		budgets := OneAtATime([]any{map[string]any{"nodes": "50%"}}, now.Add(3*time.Minute))
		for after, want := range map[time.Duration]int{0: 1, 90 * time.Second: 1, 3*time.Minute + time.Second: 0, 300 * 24 * time.Hour: 0} {
			if got := allowed(t, budgets, karpv1.DisruptionReasonDrifted, now.Add(after)); got != want {
				t.Errorf("%s after %s: got %d, want %d", after, day, got, want)
			}
		}
	}
}
