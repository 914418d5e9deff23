package doctor

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

func (c *checker) patcher() error {
	if c.Patcher.Value == nil {
		return orNotApplicable(c.Patcher.Err)
	}
	switch f := c.patcherFault(c.conflicts()); {
	case f == nil:
	case ptr.Deref(c.Patcher.Value.Spec.Suspend, false):
		c.add(*f)
	default:
		c.addAfter(c.MinAge, *f)
	}
	return nil
}

// patcherFault returns what is wrong with the patcher, however young.
func (c *checker) patcherFault(conflicts []diff.Conflict) *Finding {
	p := c.Patcher.Value
	object := objectOf("CronJob", p)
	f := &Finding{Code: patcherFailing, Object: object, Since: p.CreationTimestamp.Time}
	success := "It has never succeeded."
	if last := p.Status.LastSuccessfulTime; last != nil {
		f.Since, success = last.Time, fmt.Sprintf("It last succeeded %s ago.", c.age(last.Time))
	}
	f.Evidence = []string{success, "Until it does, changes to the config do not reach kops's Deployment and pools."}
	switch job, failure := lastFailure(p.Jobs); {
	case ptr.Deref(p.Spec.Suspend, false):
		f.Summary = object.String() + " is suspended"
		f.Fixes = []Fix{{"Resume it:", c.kubectlOn("patch", object, "-p", `{"spec":{"suspend":false}}`)}}
	case len(conflicts) > 0:
		return nil // each run fails on them, and they are reported
	case job != nil && !failure.LastTransitionTime.Time.Before(f.Since):
		f.Summary = object.String() + " is failing"
		f.Evidence = append([]string{fmt.Sprintf("Job %s failed %s ago (%s: %s).", job.Name, c.age(failure.LastTransitionTime.Time), failure.Reason, failure.Message)}, f.Evidence...)
		f.Fixes = []Fix{{"Read what it printed:", c.kubectl("-n", p.Namespace, "logs", "job/"+job.Name)}}
	case c.missedRuns(p.Spec.Schedule, f.Since):
		f.Summary = object.String() + " does not finish its runs"
		f.Fixes = []Fix{{"See whether its pods are made, placed and given their image:", c.kubectlOn("describe", object)}}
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
func (c *checker) missedRuns(schedule string, since time.Time) bool {
	runs, err := cron.ParseStandard(schedule)
	return err != nil || runs.Next(runs.Next(runs.Next(since.UTC()))).Before(c.Now)
}

func (c *checker) runPatcher() Fix {
	job := names.Patcher + "-" + c.Now.Format("150405") // the Job of an earlier finding may still be there
	return Fix{"Wait for the patcher, or run it now:", c.kubectl("-n", names.Namespace, "create", "job", "--from=cronjob/"+names.Patcher, job)}
}
