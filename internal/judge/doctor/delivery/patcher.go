package delivery

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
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
	f := &check.Finding{Code: patcherFailing, Object: object, Since: patcher.CreationTimestamp.Time}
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

// RunPatcher is the fix for a patch that the next run of the patcher applies.
func RunPatcher(p *check.Pass) check.Fix {
	job := names.Patcher + "-" + p.Now.Format("150405") // the Job of an earlier finding may still be there
	return p.Kubectl("Wait for the patcher, or run it now:", "-n", names.Namespace, "create", "job", "--from=cronjob/"+names.Patcher, job)
}
