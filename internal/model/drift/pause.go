package drift

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// This file has the disruption budgets with which a rollout is paused. They are for drift alone,
// so Karpenter goes on launching, consolidating and handling interruptions.

// IsPaused reports whether the facts have a pool paused.
func IsPaused(facts api.FactsSpec, pool string) bool {
	return facts.UpgradingTo != "" || slices.Contains(facts.PausedPools, pool)
}

func budget(nodes string) map[string]any {
	return map[string]any{"nodes": nodes, "reasons": []any{string(karpv1.DisruptionReasonDrifted)}}
}

// Budgets returns those of a NodePool, or of a patch of one. Where it has none, that is Karpenter's default.
func Budgets(pool *kube.Object) []any {
	if budgets, set := kube.Lookup(pool.Object, "spec", "disruption", "budgets").([]any); set {
		return slices.Clone(budgets)
	}
	return []any{map[string]any{"nodes": "10%"}}
}

// SetBudgets gives a NodePool, or a patch of one, other budgets.
func SetBudgets(pool *kube.Object, budgets []any) *kube.Object {
	_ = unstructured.SetNestedSlice(pool.Object, budgets, "spec", "disruption", "budgets") // the CRD has admitted its parents
	return pool
}

// Paused returns some budgets with a pause.
func Paused(budgets []any) []any { return append(slices.Clip(budgets), budget("0")) }

// almostAYear is how long a budget lasts that starts on a date. Were it a whole year, last year's would still be in force.
const almostAYear = "8000h"

// OneAtATime returns some budgets that let one drifted node go at a time, until a pause begins by itself.
// So a command that is killed while it lets a node through leaves the pool paused.
func OneAtATime(budgets []any, until time.Time) []any {
	pause := budget("0")
	pause["schedule"], pause["duration"] = until.UTC().Format("4 15 2 1 *"), almostAYear
	return append(slices.Clip(budgets), budget("1"), pause)
}

// Resumed returns some budgets without what Paused or OneAtATime has added.
func Resumed(budgets []any) []any {
	switch last := len(budgets) - 1; {
	case last >= 0 && reflect.DeepEqual(budgets[last], budget("0")):
		return budgets[:last]
	case last >= 1 && reflect.DeepEqual(budgets[last-1], budget("1")) && kube.Text(budgets[last], "duration") == almostAYear:
		return budgets[:last-1]
	}
	return budgets
}
