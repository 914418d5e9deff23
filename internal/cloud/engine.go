package cloud

import (
	"cmp"
	"context"
	"errors"
	"io"

	"k8s.io/kops/upup/pkg/fi"

	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// A run is what the tasks of one pass through kops's engine share. They run one at a time, so it needs no lock.
type run struct {
	cluster  names.Cluster
	want     *contents.Resources
	progress io.Writer
	plan     *Plan

	// connect is set when the engine is somebody else's, and the plan is made as it runs.
	connect func(*fi.CloudupContext) (*Clients, error)
	clients *Clients
	// failure is the first error in an engine of our own.
	failure error
}

// AddTasks adds the tasks for the wanted resources to a model. They call connect when the engine starts.
func AddTasks(model *fi.CloudupModelBuilderContext, cluster names.Cluster, want *contents.Resources,
	lifecycle fi.Lifecycle, connect func(*fi.CloudupContext) (*Clients, error)) error {
	if err := validate(cluster, want); err != nil {
		return err
	}
	r := &run{cluster: cluster, want: want, progress: io.Discard, connect: connect}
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
	r := &run{cluster: p.cluster, want: p.want, progress: progress, plan: p}
	model := &fi.CloudupModelBuilderContext{Tasks: map[string]fi.CloudupTask{}}
	r.addTasks(model, fi.LifecycleSync)

	deletions := fi.DeletionProcessingModeIgnore
	if revoke {
		deletions = fi.DeletionProcessingModeDeleteIncludingDeferred
	}
	engine, err := fi.NewCloudupContext(ctx, deletions, directTarget{}, nil, nil, nil, nil, nil, model.Tasks)
	if err != nil {
		return err
	}
	var options fi.RunTasksOptions
	options.InitDefaults()
	err = engine.RunTasks(options)
	return cmp.Or(r.failure, err)
}

// guard keeps a failure from an engine of our own, which would retry it for ten minutes, and skips the tasks after it.
// Each step has already waited for whatever time can cure.
func (r *run) guard(task func() error) error {
	if r.connect != nil {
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
	promised := r.promisedBy(c.AllTasks())
	trial, err := newPlan(c.Context(), r.clients, r.cluster, r.want, promised)
	if err != nil {
		return err
	}
	// kops's tasks change the role that we measure, so the plan that counts is made after them.
	r.plan = nil
	if dryRun || len(promised) == 0 {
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

// kopsResources maps the keys of the kops tasks that ours wait for to the names of what they make.
func (r *run) kopsResources() map[string]string {
	role, queue := r.cluster.KopsRole(), r.cluster.KopsQueue()
	return map[string]string{"IAMRole/" + role: role, "IAMRolePolicy/" + role: role, "SQS/" + queue: queue}
}

func (r *run) kopsTasks(tasks map[string]fi.CloudupTask) []fi.CloudupTask {
	var found []fi.CloudupTask
	for key := range r.kopsResources() {
		if task, ok := tasks[key]; ok {
			found = append(found, task)
		}
	}
	return found
}

func (r *run) promisedBy(tasks map[string]fi.CloudupTask) []string {
	var promised []string
	for key, name := range r.kopsResources() {
		if _, ok := tasks[key]; ok {
			promised = append(promised, name)
		}
	}
	return promised
}

// directTarget lets each task write for itself. kops's own target for that needs a whole awsup.AWSCloud.
type directTarget struct{}

func (directTarget) Finish(map[string]fi.CloudupTask) error { return nil }
func (directTarget) DefaultCheckExisting() bool             { return true }
