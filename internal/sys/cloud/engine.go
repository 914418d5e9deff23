package cloud

import (
	"context"
	"errors"
	"io"
	"strings"

	"k8s.io/kops/upup/pkg/fi"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// This file offers a Plan as tasks for kops's engine, which package cloudup hands to a program of the user's.

// An engineRun is what our tasks share in one pass through kops's engine. They run one at a time, so it needs no lock.
type engineRun struct {
	cluster names.Cluster
	want    *contents.Resources
	// revokes is set if the tasks also narrow and delete.
	revokes bool
	connect func(*fi.CloudupContext) (*Clients, error)

	// These are made as the engine runs.
	clients *Clients
	plan    *Plan
}

// AddTasks adds the tasks for the wanted resources to a model. They call connect when the engine starts.
// They narrow and delete only if revoke is set.
func AddTasks(model *fi.CloudupModelBuilderContext, cluster names.Cluster, want *contents.Resources,
	lifecycle fi.Lifecycle, revoke bool, connect func(*fi.CloudupContext) (*Clients, error)) error {
	if err := validate(cluster, want); err != nil {
		return err
	}
	run := &engineRun{cluster: cluster, want: want, revokes: revoke, connect: connect}
	var previous *KarpenterResource
	for _, name := range taskNames(want) {
		previous = &KarpenterResource{Name: &name, Lifecycle: lifecycle, run: run, previous: previous}
		model.AddTask(previous)
	}
	return nil
}

// prepare makes a trial plan, so that a conflict or a denied read stops the engine before any task has written.
func (r *engineRun) prepare(c *fi.CloudupContext) (err error) {
	_, dryRun := c.Target.(*fi.CloudupDryRunTarget)
	if !c.Target.DefaultCheckExisting() {
		if dryRun {
			return nil // `kops get assets` reads no cloud.
		}
		return errors.New("the Karpenter tasks only run against AWS itself; for Terraform, use the module in the package's terraform folder")
	}
	if r.clients, err = r.connect(c); err != nil {
		return err
	}
	_, plannedByKops := r.kopsTasks(c.AllTasks())
	trial, err := NewPlan(c.Context(), r.clients, r.cluster, r.want, plannedByKops...)
	if err != nil {
		return err
	}
	// kops's tasks change the role that we measure, so the plan that counts is made after them.
	r.plan = nil
	if dryRun || len(plannedByKops) == 0 {
		r.plan = trial
	}
	return nil
}

// kopsTasks returns those of kops's tasks that ours wait for, and the names of the role and the queue that they make.
func (r *engineRun) kopsTasks(all map[string]fi.CloudupTask) (tasks []fi.CloudupTask, planned []string) {
	role, queue := r.cluster.KopsRole(), r.cluster.KopsQueue()
	for key, name := range map[string]string{"IAMRole/" + role: role, "IAMRolePolicy/" + role: role, "SQS/" + queue: queue} {
		if task, ok := all[key]; ok {
			tasks, planned = append(tasks, task), append(planned, name)
		}
	}
	return tasks, planned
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

	run      *engineRun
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
	if err := c.Context().Err(); err != nil {
		return err
	}
	return fi.CloudupDefaultDeltaRunMethod(t, c)
}

// Find returns the resource as AWS has it, or nil if it does not exist.
func (t *KarpenterResource) Find(c *fi.CloudupContext) (_ *KarpenterResource, err error) {
	if r := t.run; r.plan == nil {
		if r.plan, err = NewPlan(c.Context(), r.clients, r.cluster, r.want); err != nil {
			return nil, err
		}
	}
	actual, plan := *t, t.run.plan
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
	return runSteps(c.Context(), t.run.clients, io.Discard, t.run.plan.grants[*t.Name]...)
}

// FindDeletions returns, in order, the writes that narrow and delete.
func (t *KarpenterResource) FindDeletions(c *fi.CloudupContext) ([]fi.CloudupDeletion, error) {
	// Under any other lifecycle the grants were only checked, so it is not safe to revoke.
	writes := t.Lifecycle == fi.LifecycleSync || t.Lifecycle == fi.LifecycleWarnIfInsufficientAccess
	if *t.Name != cleanupTask || t.run.plan == nil || !t.run.revokes || !writes {
		return nil, nil
	}
	return lists.Map(t.run.plan.revokes, func(s *step) fi.CloudupDeletion { return deletion{c.Context(), t, s} }), nil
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
	return d.step.run(d.ctx, d.task.run.clients, io.Discard)
}
