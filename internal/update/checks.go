package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/release"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// checkCluster refuses a package that was not rendered for the cluster as it is now.
func (r *run) checkCluster(ctx context.Context, aws *cloud.Clients, p *addons.Package) error {
	c := r.cluster
	if p.Cluster != c.Name {
		return fmt.Errorf("the package is for %s, not for %s", p.Cluster, c.Name)
	}
	if c.Completed == nil {
		return fmt.Errorf("kops has not made %s yet; run %s first", c.Name, r.kopsUpdate())
	}
	if err := checkPublishable(p); err != nil {
		return err
	}
	account, err := c.Account(ctx, aws)
	if err != nil {
		return err
	}
	var errs []error
	if p.AccountID != account || p.Region != aws.Region {
		errs = append(errs, fmt.Errorf("the package is for account %s in %s, but %s is in account %s in %s", p.AccountID, p.Region, c.Name, account, aws.Region))
	}
	if runs := store.RunsKarpenter(c.Spec); runs != (p.Mode == addons.Extend) {
		errs = append(errs, fmt.Errorf("the package is for %s mode, but spec.karpenter.enabled is %t in the state store; "+
			"store the spec with `kops replace`, or render from the state store", p.Mode, runs))
	}
	if newerLine(c.KopsVersion, p.KopsVersion) {
		errs = append(errs, fmt.Errorf("the package is for kops %s, but kops %s has updated the cluster, and the two would fight; "+
			"render for %[2]s", p.KopsVersion, c.KopsVersion))
	}
	return errors.Join(errs...)
}

// newerLine reports whether a is of a later minor version than b.
func newerLine(a, b string) bool {
	versionA, errA := release.Parse(a)
	versionB, errB := release.Parse(b)
	return errA == nil && errB == nil && !versionB.AtLeast(versionA.Line())
}

func (r *run) kopsUpdate() store.Commands { return r.cluster.KopsUpdate(r.Target == Terraform) }

// checkMode refuses to go from standalone to extend mode: kops skips an addon that it has applied before,
// and nothing would prune our controller's objects. A move that has not reached the cluster can be called off.
func (r *run) checkMode(ctx context.Context) error {
	if r.last.Mode != addons.Standalone || r.next.Mode != addons.Extend {
		return nil
	}
	moving, err := r.folder.HandingOver(ctx)
	delivered := r.cluster.AppliedListsChannel() || len(kube.OfKind(r.delivery.shipped, kube.Deployment)) > 0
	if err != nil || moving && !delivered {
		return err
	}
	return fmt.Errorf("spec.karpenter.enabled is true, but the cluster has our standalone package, and an update cannot give the controller back to kops; "+
		"turn kops's addon off again, or keep a copy of your config, run %s, remove our package with `%s`, and then update with the config",
		r.kopsUpdate(), r.cluster.Command("kops-karpenter delete"))
}

// droppedPools names the pools that are ours now, and that neither we nor kops will have.
func (p *publication) droppedPools() []string {
	before := poolNames(p.liveObjects)
	kept := poolNames(p.next.objects)
	if _, prunes := p.next.Files[contents.ManifestFile(names.Pools)]; prunes {
		// A pool that we once left to kops keeps our labels until kops applies it.
		before = append(before, p.last.KopsPools...)
	} else {
		kept = append(kept, p.next.KopsPools...)
	}
	slices.Sort(before)
	return slices.DeleteFunc(slices.Compact(before), func(name string) bool { return slices.Contains(kept, name) })
}

func poolNames(objects []*kube.Object) []string {
	var pools []string
	for _, pool := range kube.OfKind(objects, kube.NodePool) {
		pools = append(pools, pool.GetName())
	}
	return pools
}

func (p *publication) checkPools(allowed bool) error {
	if dropped := p.droppedPools(); len(dropped) > 0 && !allowed {
		return fmt.Errorf("this drops the NodePool %s, and Karpenter deletes every node of a pool that goes; "+
			"keep the group in the input, or pass --allow-pool-deletion", strings.Join(dropped, ", "))
	}
	return nil
}

// checkPatches refuses to lose track of a patch: its fields stay until an empty one gives them back.
// A move to standalone mode has its own way of doing that, and the patch of a pool goes with the pool.
func (p *publication) checkPatches() error {
	if p.next.Mode != addons.Extend {
		return nil
	}
	lost := kube.Names(kube.Filter(p.livePatches, func(patch *kube.Object) bool {
		stays := patch.GetKind() == kube.Deployment || slices.Contains(p.next.KopsPools, patch.GetName())
		return stays && setsFields(patch) && kube.Find(p.next.patches, patch) == nil
	}))
	if len(lost) == 0 {
		return nil
	}
	slices.Sort(lost)
	return fmt.Errorf("this package has no patch for %s, so the fields of the last one would stay for good; "+
		"render with --name and --state, or with the published %s, to get the empty patch that gives them back",
		strings.Join(slices.Compact(lost), ", "), addons.FactsFile)
}

func setsFields(patch *kube.Object) bool {
	return patch.Object["spec"] != nil || len(patch.GetLabels()) > 0 || len(patch.GetAnnotations()) > 0
}

func (r *run) checkUserData(ctx context.Context) error {
	stale, err := r.cluster.StaleClasses(ctx, r.next.objects)
	if err != nil {
		return err
	}
	stale = slices.DeleteFunc(stale, func(class nodepool.StaleClass) bool {
		if class.State == nodepool.Unverified {
			r.log.Warn("the user data of the EC2NodeClass %s may be stale: %s", class.Class, class.Reason)
		}
		return class.State == nodepool.Unverified
	})
	if len(stale) == 0 {
		return nil
	}
	fix := fmt.Sprintf("the last run of kops did not finish, or left this group out: run %s first", r.kopsUpdate())
	if r.Target == Elsewhere {
		fix = "kops has changed it since the package was rendered: render again"
	}
	if unbootable := stale.In(nodepool.CannotBoot); len(unbootable) > 0 {
		return fmt.Errorf("no node could boot from the EC2NodeClass %s, whose user data does not match what kops has for the group; %s", strings.Join(unbootable, ", "), fix)
	}
	return fmt.Errorf("the user data of the EC2NodeClass %s is outdated, so its old nodes would not be replaced; %s", strings.Join(stale.In(nodepool.Outdated), ", "), fix)
}

// awaitsGrants reports whether AWS lacks something that the package needs, and that this run does not make.
func (r *run) awaitsGrants() bool {
	return r.Target != Direct && slices.ContainsFunc(r.changes, func(change cloud.Change) bool { return !change.Deferred })
}

// lessExtraTags drops the removal of tags, since a Terraform provider adds its own.
func lessExtraTags(changes []cloud.Change) []cloud.Change {
	var kept []cloud.Change
	for _, change := range changes {
		fields := slices.DeleteFunc(slices.Clone(change.Fields), func(f cloud.Field) bool { return strings.HasPrefix(f.Name, "tag ") && f.New == "" })
		if len(fields) > 0 || len(change.Fields) == 0 {
			change.Fields = fields
			kept = append(kept, change)
		}
	}
	return kept
}

func (r *run) checkGranted() error {
	if r.Target == Elsewhere && r.awaitsGrants() {
		return errors.New("AWS lacks what this package needs, and the controller would fail without it; " +
			"apply the package's Terraform module first, or use `kops-karpenter update`")
	}
	return nil
}
