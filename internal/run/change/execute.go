package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// An executor carries out a Plan on the systems from which its State was read.
type executor struct {
	*plan.Plan
	*state.Systems
	progress io.Writer
	// timeout bounds each wait for the cluster.
	timeout time.Duration
}

func (e *executor) log(format string, args ...any) { fmt.Fprintf(e.progress, format+"\n", args...) }

// execute takes the steps that are not held back, in order. If any actions are given, it takes only those.
func (e *executor) execute(ctx context.Context, only ...plan.Action) error {
	if e.AWS != nil {
		e.AWS.BeforeWrite = store.CheckLock
	}
	shown, total := 0, len(e.ShownSteps())
	for _, step := range e.Steps {
		if step.HeldBy != "" || len(only) > 0 && !slices.Contains(only, step.Action) {
			continue
		}
		if summary, _, _ := strings.Cut(step.Text, "\n"); summary != "" && e.Next.Empty() {
			shown++
			e.log("[%d/%d] %s", shown, total, summary)
		}
		if err := e.take(ctx, step); err != nil {
			if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
				err = cause
			}
			return fmt.Errorf("%w\nIt is safe to run the command again: it goes on from here", err)
		}
	}
	return nil
}

func (e *executor) take(ctx context.Context, step plan.Step) error {
	switch step.Action {
	case plan.Grant:
		return e.AWS.Grant(ctx, e.progress)
	case plan.Revoke:
		return e.AWS.Revoke(ctx, e.progress)
	case plan.WriteModule:
		// The whole package, since the module reads its policy files.
		return e.logged(step.Package.Write(e.PackageDir()), "Wrote the package, with its Terraform module, to %s", e.PackageDir())

	case plan.RecordTarget:
		return e.Folder.SetTarget(ctx, step.Target)
	case plan.RecordRetirement, plan.EndRetirement:
		return e.Folder.SetRetirement(ctx, step.Retirement)
	case plan.RecordAppliedSpec:
		return e.Folder.SetAppliedSpec(ctx, step.AppliedSpec)
	case plan.RecordPauses:
		return e.Folder.SetPauses(ctx, e.Pauses)
	case plan.LogChange:
		return e.logChange(ctx)
	case plan.ForgetChanges:
		return e.Folder.ForgetChanges(ctx)
	case plan.BeginHandover:
		return e.Folder.BeginHandover(ctx)
	case plan.EndHandover:
		return e.Folder.EndHandover(ctx)
	case plan.Publish:
		err := e.Folder.Publish(ctx, e.Next.Public())
		return e.logged(err, "Published revision %s at %s", e.Folder.Revision(), e.Folder.ChannelURL())
	case plan.CompleteHistory:
		return e.Folder.CompleteHistory(ctx)
	case plan.Withdraw:
		return e.Folder.Withdraw(ctx)
	case plan.Stage:
		return e.logged(e.Additional.Store(ctx, step.Objects), "Updated our part of %s", e.Additional.URL())
	case plan.Clear:
		return e.Folder.Clear(ctx, step.Names...)
	case plan.Sweep:
		return e.Folder.Sweep(ctx)

	case plan.DeleteObjects:
		return e.Cluster.Delete(ctx, step.Objects)
	case plan.DeletePools, plan.DeleteClasses:
		if err := e.Cluster.Delete(ctx, step.Objects); err != nil {
			return err
		}
		return e.await(ctx, step.Awaited)
	case plan.Prune:
		return e.logged(e.Cluster.Delete(ctx, step.Objects), "Deleted %s", display.Series(kube.Names(step.Objects)))
	case plan.Restrain:
		return e.restrain(ctx, step.Objects)
	case plan.HandBack:
		return e.handBack(ctx, step.Objects)
	case plan.AnnotateClaims:
		return e.Cluster.AnnotateClaims(ctx, step.Names, step.Annotations)
	case plan.Restore:
		return e.restore(ctx, step.Gaps)
	case plan.RemovePatches:
		return e.logged(e.removePatches(ctx), "Removed our patches")
	case plan.ReleaseFields:
		var err error
		for i, object := range step.Objects {
			err = errors.Join(err, e.Cluster.Release(ctx, object, step.Names[i]))
		}
		return err
	case plan.ForgetAddons:
		return e.Cluster.ForgetAddons(ctx, step.Names)

	case plan.StopForKops:
		return fmt.Errorf("not done yet: kops still ships our objects, and could make them again; first run %s", step.Names[0])
	case plan.AwaitInstances, plan.AwaitController:
		return e.await(ctx, step.Awaited)
	}
	return fmt.Errorf("the step %q has no code", step.Action)
}

func (e *executor) logged(err error, format string, args ...any) error {
	if err == nil {
		e.log(format, args...)
	}
	return err
}

// logChange stores kops's spec with the change, if kops is about to apply that, or is seen to have done so.
func (e *executor) logChange(ctx context.Context) (err error) {
	var specs []*kube.Object
	if e.Kops != nil || !e.RunsKops && e.Unapplied.Err == nil && len(e.PendingEdits()) == 0 {
		if specs, err = e.Stored().Specs(); err != nil {
			return err
		}
	}
	return e.Folder.LogChange(ctx, e.Logged(), specs)
}

// removePatches looks again, since the patcher has run until now.
func (e *executor) removePatches(ctx context.Context) error {
	live, err := e.Refresh(ctx).LiveObjects()
	if err != nil {
		return err
	}
	return e.Cluster.Unpatch(ctx, lists.Filter(live, func(o *kube.Object) bool { return kube.IsPatched(o) && o.GetDeletionTimestamp() == nil }))
}

const (
	pollInterval = 2 * time.Second
	// remindEvery is how often a wait that has not moved is shown again.
	remindEvery = time.Minute
)

// await reads the cluster until awaited, which says what it is waiting for, returns "".
func (e *executor) await(ctx context.Context, awaited func(*state.State) (string, error)) error {
	start := time.Now()
	var shown string
	var shownAt time.Time
	for pause := pollInterval / 16; ; pause = min(2*pause, pollInterval) {
		waiting, err := awaited(e.Refresh(ctx))
		switch {
		case err != nil || ctx.Err() != nil || waiting == "":
			return cmp.Or(context.Cause(ctx), err)
		case time.Since(start) >= e.timeout:
			return fmt.Errorf("after %s, still waiting for %s; `%s` may say why", e.timeout, waiting, e.Commands.Ours("doctor"))
		case waiting != shown || time.Since(shownAt) >= remindEvery:
			e.log("Waiting for %s", waiting)
			shown, shownAt = waiting, time.Now()
		}
		if err := parallel.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
