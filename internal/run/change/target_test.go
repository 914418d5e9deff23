package change_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const (
	targetRecord   = "addons/kops-karpenter/target.yaml"
	withDeadLetter = "{interruption: {enabled: true, queue: {deadLetter: true}}}"
)

// refusal expects a command to be refused with a code before it writes anything, and returns the message.
func (w *world) refusal(code problem.Code, command func() error) string {
	w.t.Helper()
	var err error
	w.expectRefusal(func() error { err = command(); return err }, "")
	if !problem.Has(err, code) {
		w.t.Fatalf("got %v, want a refusal with the code %s", err, code)
	}
	return err.Error()
}

func (w *world) refusesUpdate(code problem.Code, spec string) string {
	w.t.Helper()
	return w.refusal(code, func() error { return w.tryUpdate(spec) })
}

// refusesApply also expects that kops has not run.
func (w *world) refusesApply(code problem.Code, spec string, flags ...string) string {
	w.t.Helper()
	return w.refusal(code, func() error {
		events, err := w.apply("1.36.2", spec, flags...)
		if events != "" {
			w.t.Errorf("this happened first: %s", events)
		}
		return err
	})
}

// terraformMakes makes the resources of a config as Terraform would, behind our back.
func (w *world) terraformMakes(spec string) {
	want := cloudtest.Must(contents.Parse(w.Render(spec))).Resources
	cloudtest.Must(0, cloudtest.Must(cloud.NewPlan(w.t.Context(), w.AWS, statetest.Name, &want)).Revoke(w.t.Context(), nil))
}

// deny has AWS deny an operation.
func (w *world) deny(denied string) {
	w.AWS = cloudtest.Intercept(w.AWS, func(operation string, send func() (any, error)) (any, error) {
		if operation == denied {
			return nil, cloudtest.Error("AccessDenied", "no")
		}
		return send()
	})
}

func TestApplyLeavesAClusterThatTerraformManagesAlone(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", false, true)
	w.SetKopsTarget(plan.Terraform)
	w.refusesApply("managed-by-terraform", on)
	w.options.SwitchTarget = true // That is about our own resources.
	w.refusesApply("managed-by-terraform", on)

	w.SetKopsTarget(plan.Direct)
	w.expectApply("1.36.2", on, "published kops")
	w.deny("DescribeAutoScalingGroups")
	w.refusesApply("not-known", on)
}

func TestTheTargetIsRememberedAndTheOtherRefused(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", false, true)
	w.SetKopsTarget(plan.Direct)
	out := t.TempDir()
	w.options.Target, w.options.Out = plan.Terraform, out
	w.update(on)
	w.terraformMakes(on)

	// From here on, the user gives neither --target nor --out.
	w.options.Target, w.options.Out = plan.Recorded, ""
	w.update(on, "Published", "!--target terraform")
	cloudtest.Must(0, os.RemoveAll(filepath.Join(out, statetest.Name)))
	if writes := w.countWrites(func() { w.update(withDeadLetter, "Wrote the package") }); writes > 0 {
		t.Errorf("it made %d writes, where only Terraform may make the queue", writes)
	}
	cloudtest.Must(os.Stat(filepath.Join(out, statetest.Name, "terraform", "main.tf")))

	w.options.Target = plan.Direct
	w.refusesUpdate("other-target", withDeadLetter)
	w.refusesApply("other-target", withDeadLetter)
	w.options.Kube.CloudOnly = true
	w.refusal("other-target", func() error { return w.options.Delete(t.Context(), w.Open()) })

	w.options.SwitchTarget = true
	w.update(withDeadLetter, "Switch the target", "creating queue")
	w.options.Target, w.options.SwitchTarget = plan.Terraform, false
	w.refusesUpdate("other-target", stored)
}

func TestOnAClusterThatTerraformManagesThatIsTheDefault(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	w.SetKopsTarget(plan.Terraform)
	w.options.Target, w.options.Out = plan.Recorded, t.TempDir()
	w.update(on, "Wrote the package")
	w.expectQueue(false)
}

func TestAdviceFollowsTheTargetOfKops(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	w.SetKopsTarget(plan.Terraform)
	w.update(on, "kops update cluster --name "+statetest.Name+" --state "+w.Dir+" --target terraform\n", "terraform apply")
	w.expectQueue(true) // Our own target is the direct one.
}

// An earlier release has recorded no target.
func TestResourcesThatMayBeTerraformsAreChangedOnlyOnceTheUserHasSaid(t *testing.T) {
	for name, doubt := range map[string]func(*world){
		"Terraform manages the cluster": func(w *world) { w.SetKopsTarget(plan.Terraform) },
		"the cluster cannot be seen":    func(w *world) { w.deny("DescribeAutoScalingGroups") },
		"the record is damaged":         func(w *world) { w.Write(targetRecord, "targ") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "1.36.2", true)
			w.update(on)
			cloudtest.Must(0, os.Remove(w.Path(targetRecord)))
			doubt(w)
			w.options.Target = plan.Recorded
			w.update(stored, "No changes")
			w.refusesUpdate("target-unknown", withDeadLetter)

			w.options.Target = plan.Direct
			w.update(stored)
			w.options.Target = plan.Recorded
			w.update(withDeadLetter, "creating queue")
		})
	}
}

func TestDeleteRemembersTerraformUntilThatHasDeletedOurResources(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.options.Target, w.options.Out = plan.Terraform, t.TempDir()
	w.terraformMakes(on)
	w.update(on)
	w.options.Target, w.options.Kube.CloudOnly = plan.Recorded, true
	remove := func() { cloudtest.Must(0, w.options.Delete(t.Context(), w.Open())) }
	remove()
	remove()
	w.expectQueue(true)

	w.terraformMakes(off)
	remove()
	if _, err := os.Stat(w.Path(targetRecord)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the record is left: %v", err)
	}
}
