package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/kops/upup/pkg/fi"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// A run is what the tasks of one pass through kops's engine share. They run one at a time, so it needs no lock.
type run struct {
	cluster  names.Cluster
	want     *contents.Resources
	progress io.Writer
	plan     *Plan
	// revokes is set if the tasks also narrow and delete.
	revokes bool

	// connect is set when the engine is somebody else's, and the plan is made as it runs.
	connect func(*fi.CloudupContext) (*Clients, error)
	clients *Clients
	// failure is the first error in an engine of our own, and refusal is the error of the plan's BeforeWrite.
	failure, refusal error
}

// AddTasks adds the tasks for the wanted resources to a model. They call connect when the engine starts.
// They narrow and delete only if revoke is set.
func AddTasks(model *fi.CloudupModelBuilderContext, cluster names.Cluster, want *contents.Resources,
	lifecycle fi.Lifecycle, revoke bool, connect func(*fi.CloudupContext) (*Clients, error)) error {
	if err := validate(cluster, want); err != nil {
		return err
	}
	r := &run{cluster: cluster, want: want, progress: io.Discard, revokes: revoke, connect: connect}
	r.addTasks(model, lifecycle)
	return nil
}

func (r *run) addTasks(model *fi.CloudupModelBuilderContext, lifecycle fi.Lifecycle) {
	var previous *KarpenterResource
	for _, name := range taskNames(r.want) {
		previous = &KarpenterResource{Name: &name, Lifecycle: lifecycle, run: r, previous: previous}
		model.AddTask(previous)
	}
}

// run puts the plan through an engine of its own.
func (p *Plan) run(ctx context.Context, progress io.Writer, revoke bool) error {
	if progress == nil {
		progress = io.Discard
	}
	r := &run{cluster: p.cluster, want: p.want, progress: progress, plan: p, revokes: revoke}
	if p.BeforeWrite != nil {
		ctx = context.WithValue(ctx, beforeWriteKey{}, r.permitWrite(ctx))
	}
	model := &fi.CloudupModelBuilderContext{Tasks: map[string]fi.CloudupTask{}}
	r.addTasks(model, fi.LifecycleSync)

	engine, err := fi.NewCloudupContext(ctx, fi.DeletionProcessingModeDeleteIncludingDeferred, directTarget{}, nil, nil, nil, nil, nil, model.Tasks)
	if err != nil {
		return err
	}
	var options fi.RunTasksOptions
	options.InitDefaults()
	err = engine.RunTasks(options)
	return cmp.Or(r.refusal, r.failure, err)
}

// permitWrite hides the caller's error from the step, which might take it for one that a wait can cure.
func (r *run) permitWrite(ctx context.Context) func(call string) error {
	return func(call string) error {
		if err := r.plan.BeforeWrite(ctx); err != nil {
			r.refusal = fmt.Errorf("stopped before %s: %w", call, err)
			return errors.New("the write was not permitted")
		}
		return nil
	}
}

// stopAtFirstFailure hides a failure from an engine of our own, and skips the tasks after it. kops's engine would retry
// the task for ten minutes, even once the context is cancelled, and each step has already waited for what time can cure.
// Another program's engine has to be told, or it would report success.
func (r *run) stopAtFirstFailure(ctx context.Context, task func() error) error {
	if r.connect != nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		return task()
	}
	if r.failure == nil {
		r.failure = task()
	}
	return nil
}

// prepare makes a trial plan, so that a conflict or a denied read stops the engine before any task has written.
func (r *run) prepare(c *fi.CloudupContext) (err error) {
	if r.connect == nil {
		return nil
	}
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
	trial, err := newPlan(c.Context(), r.clients, r.cluster, r.want, plannedByKops)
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

func (r *run) currentPlan(c *fi.CloudupContext) (plan *Plan, err error) {
	if r.plan == nil {
		r.plan, err = newPlan(c.Context(), r.clients, r.cluster, r.want, nil)
	}
	return r.plan, err
}

// kopsTasks returns those of kops's tasks that ours wait for, and the names of the role and the queue that they make.
func (r *run) kopsTasks(all map[string]fi.CloudupTask) (tasks []fi.CloudupTask, planned []string) {
	role, queue := r.cluster.KopsRole(), r.cluster.KopsQueue()
	for key, name := range map[string]string{"IAMRole/" + role: role, "IAMRolePolicy/" + role: role, "SQS/" + queue: queue} {
		if task, ok := all[key]; ok {
			tasks, planned = append(tasks, task), append(planned, name)
		}
	}
	return tasks, planned
}

// directTarget lets each task write for itself. kops's own target for that needs a whole awsup.AWSCloud.
type directTarget struct{}

func (directTarget) Finish(map[string]fi.CloudupTask) error { return nil }
func (directTarget) DefaultCheckExisting() bool             { return true }
