package update

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

func (r *run) preview(out *report.Writer, changed bool) {
	if !changed {
		out.Line("No changes: AWS and the published package of %s are up to date.", r.cluster.Name)
		return
	}
	r.previewPackage(out)
	out.Section("Additional objects", r.delivery.describe())
	var changes []string
	for _, change := range r.changes {
		changes = append(changes, change.String())
	}
	if r.hold != "" && r.awaitsGrants() {
		changes = append(changes, fmt.Sprintf("Terraform takes away as it grants, and %s. The direct target would wait.", r.hold))
	} else if r.hold != "" {
		changes = append(changes, fmt.Sprintf("Nothing is deleted or narrowed until a later run: %s.", r.hold))
	}
	out.Section(fmt.Sprintf("AWS (account %s, %s)", r.next.AccountID, r.next.Region), changes)
	out.Section("In the cluster", r.handover.describe())
}

func (p *publication) previewPackage(out *report.Writer) {
	if !p.differs {
		return
	}
	// A package that cannot be compared must not stop the update that replaces it: the report says why.
	changes := diff.ComparePairs([]diff.Pair{{Name: p.next.Cluster, Old: p.folder.Package, New: p.next.Package}})
	out.Section("Publish at "+p.folder.ChannelURL(), []string{strings.TrimSpace(changes.String())})
}

// warn tells of what is wrong now, or soon will be.
func (r *run) warn(ctx context.Context) error {
	c := r.cluster
	for _, warning := range r.plan.Warnings {
		r.log.Warn("%s", warning)
	}
	if !r.folder.Exists() && c.AppliedListsChannel() && c.Mirror() == "" {
		r.log.Warn("spec.addons lists %s, which does not exist yet; from kops 1.36 that fails validation and blocks rolling updates", c.ChannelURL())
	}
	if len(c.Overridden) > 0 {
		r.log.Warn("the files differ from the state store in %s; nodes boot with what kops has applied, so store them with `kops replace`", strings.Join(c.Overridden, ", "))
	}
	staying := kube.Filter(slices.Concat(r.last.objects, r.delivery.shipped), func(o *kube.Object) bool { return kube.Find(r.next.objects, o) != nil })
	stale, err := c.StaleClasses(ctx, staying)
	if err != nil {
		return err
	}
	slices.SortFunc(stale, func(a, b nodepool.StaleClass) int { return strings.Compare(a.Class, b.Class) })
	for _, class := range slices.Compact(stale) {
		switch class.State {
		case nodepool.CannotBoot:
			r.log.Warn("%s: no new node can boot from the EC2NodeClass %s until the new user data reaches the cluster", class.Reason, class.Class)
		case nodepool.Outdated:
			r.log.Warn("%s: new nodes of the EC2NodeClass %s boot, and the old ones stay until the new user data reaches the cluster", class.Reason, class.Class)
		}
	}
	if len(kube.OfKind(r.next.objects, kube.NodeClass)) == 0 {
		return nil
	}
	if r.unapplied, err = c.Unapplied(ctx); len(r.unapplied) > 0 {
		r.log.Warn("kops has yet to apply the edits to %s, which can make the user data in this package stale; run this command again after %s", strings.Join(r.unapplied, ", "), r.kopsUpdate())
	}
	return err
}

func (r *run) kopsIsBehind() bool {
	c := r.cluster
	return store.RunsKarpenter(c.Spec) != store.RunsKarpenter(c.Completed) || newerLine(r.next.KopsVersion, c.KopsVersion)
}
