package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Patcher finds a patcher that is suspended, fails, or does not run.
func Patcher(p *check.Pass, s *state.State) error {
	if s.Patcher.Value == nil {
		return check.OrNotApplicable(s.Patcher.Err)
	}
	switch f := patcherFault(p, s, patchConflicts(s)); {
	case f == nil:
	case ptr.Deref(s.Patcher.Value.Spec.Suspend, false):
		p.Report(*f)
	default:
		p.ReportAfter(p.MinAge, *f)
	}
	return nil
}

// patcherFault returns what is wrong with the patcher, however young.
func patcherFault(p *check.Pass, s *state.State, conflicts []diff.Conflict) *check.Finding {
	patcher := s.Patcher.Value
	object := check.ObjectOf("CronJob", patcher)
	f := &check.Finding{Code: "patcher-failing", Object: object, Since: patcher.CreationTimestamp.Time}
	success := "It has never succeeded."
	if last := patcher.Status.LastSuccessfulTime; last != nil {
		f.Since, success = last.Time, fmt.Sprintf("It last succeeded %s ago.", p.Age(last.Time))
	}
	f.Evidence = []string{success, "Until it does, changes to the config do not reach kops's Deployment and pools."}
	switch job, failure := lastFailure(patcher.Jobs); {
	case ptr.Deref(patcher.Spec.Suspend, false):
		f.Summary = object.String() + " is suspended"
		f.Fixes = []check.Fix{p.KubectlOn("Resume it:", "patch", object, "-p", `{"spec":{"suspend":false}}`)}
	case len(conflicts) > 0:
		return nil // each run fails on them, and they are reported
	case job != nil && !failure.LastTransitionTime.Time.Before(f.Since):
		f.Summary = object.String() + " is failing"
		f.Evidence = append([]string{fmt.Sprintf("Job %s failed %s ago (%s: %s).", job.Name, p.Age(failure.LastTransitionTime.Time), failure.Reason, failure.Message)}, f.Evidence...)
		f.Fixes = []check.Fix{p.Kubectl("Read what it printed:", "-n", patcher.Namespace, "logs", "job/"+job.Name)}
	case missedRuns(p, patcher.Spec.Schedule, f.Since):
		f.Summary = object.String() + " does not finish its runs"
		f.Fixes = []check.Fix{p.KubectlOn("See whether its pods are made, placed and given their image:", "describe", object)}
	default:
		return nil
	}
	return f
}

func lastFailure(jobs []*batchv1.Job) (failed *batchv1.Job, last batchv1.JobCondition) {
	for _, job := range jobs {
		for _, condition := range job.Status.Conditions {
			if condition.Type == batchv1.JobFailed && condition.Status == corev1.ConditionTrue && (failed == nil || condition.LastTransitionTime.After(last.LastTransitionTime.Time)) {
				failed, last = job, condition
			}
		}
	}
	return failed, last
}

// missedRuns reports whether a third run has come due since a time, so that two have had their chance.
func missedRuns(p *check.Pass, schedule string, since time.Time) bool {
	runs, err := cron.ParseStandard(schedule)
	return err != nil || runs.Next(runs.Next(runs.Next(since.UTC()))).Before(p.Now)
}

// patchConflicts returns the fields that other managers keep from the patcher, once it has the published patches.
func patchConflicts(s *state.State) []diff.Conflict {
	live, err := liveObjects(s)
	if err != nil || !s.IsDelivered(s.Package()) {
		return nil
	}
	return diff.PatchConflicts(s.Package(), live)
}

// comparePatches finds the published patches that are not in force, and says why.
func comparePatches(p *check.Pass, s *state.State, live []*kube.Object) error {
	conflicts, patcher := patchConflicts(s), s.Patcher.Value
	if patcher == nil {
		return s.Patcher.Err // or it is reported as missing
	}
	fault, arrived := patcherFault(p, s, conflicts), patchesArrived(live)
	for _, patch := range s.Package().PendingPatches(live) {
		object, have := check.ObjectOf(patch.GetKind(), patch), kube.Find(live, patch)
		differences := kube.ComparePatch(have, patch)
		blocking := lists.Filter(conflicts, func(conflict diff.Conflict) bool { return conflict.Object == kube.IDOf(patch) })
		switch success := patcher.Status.LastSuccessfulTime; {
		case len(blocking) > 0:
			p.Report(conflicted(p, s, object, blocking))
		case fault != nil && p.Old(fault.Since): // it is reported as the cause
		case success == nil || !success.After(arrived):
			p.Report(check.Finding{
				Code: "patch-pending", Object: object, Since: arrived, Summary: "The patch of " + object.String() + " is pending", Fixes: Repatch(p, s),
				Evidence: []string{
					"It differs in " + display.Series(kube.Paths(differences)) + ".",
					"The patcher has the patch, and has not finished a run since it arrived. It runs every two minutes.",
				},
			})
		default:
			reportDifferences(p, patch, have, differences, "The patcher sets it again on its next run.", Repatch(p, s))
		}
	}
	return nil
}

// patchesArrived returns when the patcher's ConfigMap was last written.
func patchesArrived(live []*kube.Object) (last time.Time) {
	for _, entry := range cmp.Or(kube.Named(live, kube.ConfigMap, names.Patcher), &kube.Object{}).GetManagedFields() {
		if entry.Time != nil {
			last = disruption.Latest(last, entry.Time.Time)
		}
	}
	return last
}

func conflicted(p *check.Pass, s *state.State, object check.Object, conflicts []diff.Conflict) check.Finding {
	f := check.Finding{Code: "patch-conflict", Object: object, Summary: "Another manager blocks our patch of " + object.String()}
	for _, conflict := range conflicts {
		f.Evidence = append(f.Evidence, conflict.String()+".")
	}
	f.Evidence = append(f.Evidence, "The patcher takes no field by force, so none of the patch is applied, now or after later changes to the config.")
	command := conflicts[0].TakeBack(func(args ...string) string {
		return p.Commands.Kubectl(append([]string{"-n", names.Namespace}, args...)...)
	})
	switch {
	case slices.ContainsFunc(conflicts, diff.Conflict.WithKops):
		f.Fixes = []check.Fix{p.Apply("kops now sets that field, so publish a package without it. If your config sets it, take it out first.")}
	case command == "":
		f.Fixes = []check.Fix{{Text: "Settle the conflict with kops first, and then run doctor again."}}
	default:
		text := "Apply the whole patch by force, which takes the field back. To keep the value that it has now, publish that first."
		if object.Kind != kube.Deployment {
			text += " A change to a pool's template or to a class replaces the nodes."
		}
		f.Fixes = Restore(p, s, check.Fix{Text: text, Command: command})
	}
	return f
}
