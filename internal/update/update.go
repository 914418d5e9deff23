// Package update brings AWS and the state store in line with a package.
//
// It grants in AWS, publishes, and only then revokes. Each run works out anew what is left to do,
// so one that is stopped anywhere is finished by the next.
package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// A Target says who makes the AWS resources.
type Target string

// The targets.
const (
	Direct    Target = "direct"
	Terraform Target = "terraform"
	// Elsewhere means that they must be there already.
	Elsewhere Target = ""
)

// Options say what a run may do.
type Options struct {
	// Yes makes the changes. Without it, a run only reads.
	Yes               bool
	AllowPoolDeletion bool
	Target            Target
	// Out is the folder under which the Terraform target writes the package.
	Out string
	// Connect is called only when something is to be taken from the running controller.
	Connect func(cluster string) (*state.Client, error)
	Now     func() time.Time

	Results, Progress io.Writer
}

// A run is one update of one cluster.
type run struct {
	Options
	*publication
	cluster  *state.Cluster
	delivery *delivery
	plan     *cloud.Plan
	changes  []cloud.Change
	// hold is the reason for which nothing may be revoked yet, if there is one.
	hold       string
	retirement store.Retirement
	handover   *handover
	// staleMirror is the copy of the channel that the cluster lists, unless it is known to have the next package.
	staleMirror string
	// unapplied lists the edits that kops has yet to apply, if they can make our user data stale.
	unapplied []string
	log       *report.Writer
}

// Run updates a cluster, and reports whether there was anything to change.
func Run(ctx context.Context, c *state.Cluster, p *addons.Package, o Options) (changed bool, err error) {
	aws, err := c.Connect(ctx)
	if err != nil {
		return false, err
	}
	r := &run{Options: o, cluster: c, log: report.To(o.Progress)}
	if err := r.prepare(ctx, aws, p); err != nil {
		return false, err
	}
	changed = r.differs || r.delivery.differs || len(r.changes) > 0 || r.handover != nil
	out := report.To(o.Results)
	r.preview(out, changed)
	if err := errors.Join(r.checkPools(o.AllowPoolDeletion), r.checkGranted()); err != nil {
		return false, err
	}
	if !o.Yes && changed {
		out.Line(report.PreviewOnly)
		return true, out.Err()
	}
	if o.Yes {
		if err := r.apply(ctx); err != nil {
			return false, report.Resumable(err)
		}
	}
	out.Steps(r.nextSteps(changed))
	return changed, out.Err()
}

// prepare reads and checks. It changes nothing.
func (r *run) prepare(ctx context.Context, aws *cloud.Clients, p *addons.Package) error {
	if err := r.checkCluster(ctx, aws, p); err != nil {
		return err
	}
	folder, err := r.cluster.Folder(ctx)
	if err != nil {
		return err
	}
	if r.publication, err = newPublication(ctx, folder, p); err != nil {
		return err
	}
	if r.delivery, err = newDelivery(ctx, r.cluster, r.next); err != nil {
		return err
	}
	if err := r.checkMode(ctx); err != nil {
		return err
	}
	r.alsoLive(r.delivery)
	if err := errors.Join(r.checkPatches(), r.checkUserData(ctx)); err != nil {
		return err
	}
	want, err := contents.ParseResources(p.Files)
	if err != nil {
		return err
	}
	if r.plan, err = cloud.NewPlan(ctx, aws, names.Cluster(p.Cluster), want); err != nil {
		return err
	}
	if r.changes = r.plan.Changes; r.Target != Direct {
		r.changes = lessExtraTags(r.changes)
	}
	r.staleMirror = r.findStaleMirror()
	if r.hold, err = r.findHold(ctx); err != nil {
		return err
	}
	if r.handover, err = r.findHandover(ctx); err != nil {
		return err
	}
	return r.warn(ctx)
}

func (r *run) apply(ctx context.Context) error {
	switch {
	case r.Target == Direct:
		if err := r.plan.Grant(ctx, r.Progress); err != nil {
			return err
		}
	case r.awaitsGrants():
		return r.writeModule()
	}
	// Before the package that shows the old needs is replaced.
	if err := r.folder.SetRetirement(ctx, r.retirement); err != nil {
		return err
	}
	if err := r.publish(ctx, r.Now(), r.log); err != nil {
		return err
	}
	if err := r.delivery.store(ctx, r.log); err != nil {
		return err
	}
	if err := r.revoke(ctx); err != nil {
		return err
	}
	if err := r.handover.finish(ctx, r.folder, r.log); err != nil {
		return err
	}
	return r.folder.Sweep(ctx)
}

func (r *run) revoke(ctx context.Context) error {
	switch {
	case r.hold != "" || r.Target == Elsewhere:
		return nil
	case r.Target == Terraform:
		return r.writeModule()
	}
	if err := r.plan.Revoke(ctx, r.Progress); err != nil {
		return err
	}
	return r.folder.SetRetirement(ctx, store.Retirement{})
}

func (r *run) revokes() bool { return len(r.changes) > 0 && r.plan.Revokes() }

func (r *run) packageDir() string { return filepath.Join(r.Out, r.cluster.Name) }

// writeModule writes the whole package, since the module reads its policy files.
func (r *run) writeModule() error {
	if err := r.next.Write(r.packageDir()); err != nil {
		return fmt.Errorf("writing the module: %w", err)
	}
	r.log.Line("Wrote the package, with its Terraform module, to %s", r.packageDir())
	return nil
}
