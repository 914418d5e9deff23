package cloud

import (
	"context"
	"strings"

	"k8s.io/kops/upup/pkg/fi"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const (
	// All policies are one task, since a statement can move from one to another.
	policiesTask = "policies"
	// The last task holds the deletions.
	cleanupTask = "cleanup"
)

func taskName(kind, name string) string { return kind + "/" + name }

// taskNames is the order of creation. The role may use a queue's key before the queue does,
// and a queue lets a rule in before the rule sends to it.
func taskNames(want *contents.Resources) []string {
	var tasks []string
	for _, role := range want.Roles {
		tasks = append(tasks, taskName(KindRole, role.Name))
	}
	tasks = append(tasks, policiesTask)
	for _, queue := range want.Queues {
		tasks = append(tasks, taskName(KindQueue, queue.Name))
	}
	for _, rule := range want.Rules {
		tasks = append(tasks, taskName(KindRule, rule.Name))
	}
	for _, target := range want.Targets {
		tasks = append(tasks, taskName(KindTarget, targetName(target)))
	}
	return append(tasks, cleanupTask)
}

// KarpenterResource is the task for one of our resources. kops shows the name of this type in its reports.
//
// It stands in for kops's own awstasks, which find queues and rules by prefix and never update them,
// and which write each policy without regard to the others.
type KarpenterResource struct {
	Name      *string
	Lifecycle fi.Lifecycle
	// Settings is the text of the fields that differ. Find fills it in, for kops to compare and show.
	Settings fi.Resource

	run      *run
	previous *KarpenterResource
}

var _ interface {
	fi.HasName
	fi.HasLifecycle
	fi.CloudupHasDependencies
	fi.CloudupProducesDeletions
	fi.TaskPreRun[fi.CloudupSubContext]
} = (*KarpenterResource)(nil)

// GetName implements fi.HasName.
func (t *KarpenterResource) GetName() *string { return t.Name }

// GetLifecycle implements fi.HasLifecycle.
func (t *KarpenterResource) GetLifecycle() fi.Lifecycle { return t.Lifecycle }

// SetLifecycle implements fi.HasLifecycle.
func (t *KarpenterResource) SetLifecycle(lifecycle fi.Lifecycle) { t.Lifecycle = lifecycle }

// GetDependencies puts our tasks in one line, behind those of kops that make what ours refer to.
func (t *KarpenterResource) GetDependencies(tasks map[string]fi.CloudupTask) []fi.CloudupTask {
	if t.previous != nil {
		return []fi.CloudupTask{t.previous}
	}
	ofKops, _ := t.run.kopsTasks(tasks)
	return ofKops
}

// PreRun is the one place where an error stops the engine at once, and is not retried.
func (t *KarpenterResource) PreRun(c *fi.CloudupContext) error {
	if t.previous != nil || t.Lifecycle == fi.LifecycleIgnore {
		return nil
	}
	return t.run.prepare(c)
}

// Run implements fi.Task.
func (t *KarpenterResource) Run(c *fi.CloudupContext) error {
	return t.run.stopAtFirstFailure(c.Context(), func() error { return fi.CloudupDefaultDeltaRunMethod(t, c) })
}

// Find returns the resource as AWS has it, or nil if it does not exist.
func (t *KarpenterResource) Find(c *fi.CloudupContext) (*KarpenterResource, error) {
	plan, err := t.run.currentPlan(c)
	if err != nil {
		return nil, err
	}
	actual := *t
	if len(plan.grants[*t.Name]) == 0 {
		return &actual, nil
	}
	var have, want strings.Builder
	for _, change := range plan.Changes {
		if change.task() != *t.Name {
			continue
		}
		if change.Action == Create && *t.Name != policiesTask {
			return nil, nil
		}
		want.WriteString(lines(Change{Action: change.Action, Kind: change.Kind, Name: change.Name}.String()))
		for _, f := range change.Fields {
			have.WriteString(lines(f.Name + ": " + f.Old))
			want.WriteString(lines(f.Name + ": " + f.New))
		}
	}
	actual.Settings, t.Settings = fi.NewStringResource(have.String()), fi.NewStringResource(want.String())
	return &actual, nil
}

func (c Change) task() string {
	if c.Kind == KindInlinePolicy || c.Kind == KindManagedPolicy {
		return policiesTask
	}
	return taskName(c.Kind, c.Name)
}

// CheckChanges has nothing to add: the plan has checked all resources together.
func (*KarpenterResource) CheckChanges(_, _, _ *KarpenterResource) error { return nil }

// Render creates or widens the resource.
func (t *KarpenterResource) Render(c *fi.CloudupContext, _, _, _ *KarpenterResource) error {
	steps := t.run.plan.grants[*t.Name]
	for i := range steps {
		if err := steps[i].run(c.Context(), t.run.plan.clients, t.run.progress); err != nil {
			return err
		}
	}
	return nil
}

// FindDeletions returns, in order, the writes that narrow and delete.
func (t *KarpenterResource) FindDeletions(c *fi.CloudupContext) ([]fi.CloudupDeletion, error) {
	// Under any other lifecycle the grants were only checked, so it is not safe to revoke.
	writes := t.Lifecycle == fi.LifecycleSync || t.Lifecycle == fi.LifecycleWarnIfInsufficientAccess
	if *t.Name != cleanupTask || t.run.plan == nil || !t.run.revokes || !writes {
		return nil, nil
	}
	var deletions []fi.CloudupDeletion
	for i := range t.run.plan.revokes {
		deletions = append(deletions, deletion{c.Context(), t, &t.run.plan.revokes[i]})
	}
	return deletions, nil
}

type deletion struct {
	ctx  context.Context
	task *KarpenterResource
	step *step
}

func (d deletion) TaskName() string { return fi.TypeNameForTask(d.task) }
func (d deletion) Item() string     { return d.step.what }

// DeferDeletion leaves revoking to --prune, since the running controller needs the old resources until it is replaced.
func (d deletion) DeferDeletion() bool { return true }

func (d deletion) Delete(fi.CloudupTarget) error {
	return d.step.run(d.ctx, d.task.run.plan.clients, d.task.run.progress)
}
