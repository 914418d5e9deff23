package generator_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

func TestTheAssumedKopsIsTheOldestThatRunsTheKubernetes(t *testing.T) {
	for kubernetes, want := range map[string]string{"1.30.1": "1.34.2", "1.35.7": "1.35.2", "1.36.4": "1.36.2", "1.37.0": "1.37.0"} {
		for _, extend := range []bool{false, true} {
			result, err := generate(setup{extend: extend, edits: []string{"1.34.3", kubernetes}}.sources()[:1], nil)
			check(t, err)
			equal(t, result.Package.KopsVersion, want)
		}
	}
}

func TestAKubernetesThatKarpenterDoesNotSupport(t *testing.T) {
	for _, c := range []struct {
		name, kops, kubernetes string
		extend                 bool
		want                   string
	}{
		{"the default cluster of kops 1.35", "1.35.2", "1.35.7", true, "warning"},
		{"after the advised upgrade of kops", "1.36.2", "1.35.7", true, "nothing"},
		{"in the advised standalone mode", "1.35.2", "1.35.7", false, "nothing"},
		{"too old for the controller of kops", "1.34.2", "1.25.0", true, "warning"},
		{"too old for ours", "1.34.2", "1.25.0", false, "error"},
		{"too new for the controller of kops", "1.37.0", "1.38.0", true, "warning"},
		{"too new for ours", "1.37.0", "1.38.0", false, "error"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, err := setup{extend: c.extend, kops: c.kops, edits: []string{"1.34.3", c.kubernetes}, flags: withInterruption}.generate()
			aboutVersion := func(p generator.Problem) bool { return p.Field == "spec.kubernetesVersion" }
			got := "nothing"
			switch {
			case err != nil && slices.ContainsFunc(asProblems(t, err), aboutVersion):
				got = "error"
			case err != nil:
				t.Fatal(err)
			case slices.ContainsFunc(result.Warnings, aboutVersion):
				got = "warning"
			}
			equal(t, got, c.want)
		})
	}
}

func asProblems(t *testing.T, err error) generator.Problems {
	t.Helper()
	problems, ok := errors.AsType[generator.Problems](err)
	if !ok {
		t.Fatalf("want problems, got %v", err)
	}
	return problems
}
