package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const (
	// settleTime is how long --cloudonly gives a delivered change to take effect:
	// the control plane's next pass, the patcher's next run, and a rollout.
	settleTime = 10 * time.Minute
	// tokenLifetime is that of the controller's projected token. The kubelet renews it within this time.
	tokenLifetime = 24 * time.Hour
)

// findHold finds the reason for which nothing may be revoked yet, if there is one.
// A controller that has lost its queue, its role or a permission that a pool needs launches no node.
// So what an earlier package needed counts as in use until there is evidence that it is not.
func (p *planner) findHold() {
	if !p.revokes() {
		return
	}
	p.findRetirement()
	p.holdNeedsCluster = p.retirement.OfDroppedClass || p.retirement.Incomplete || p.next.External() || len(p.Resources.Value.RevokedIssuers) > 0
	if p.hold = p.stillDelivered(); p.hold != "" {
		p.retirement.UndeliveredSince = time.Time{}
		return
	}
	p.hold = cmp.Or(p.stillUsed(), p.issuerStillUsed(), p.kopsStillAttaches())
}

// findRetirement adds to the stored retirement all that the state store and AWS still show of earlier packages.
func (p *planner) findRetirement() {
	p.retirement = p.Folder.Value.Retirement
	r, bootstrap := &p.retirement, p.Bootstrap.Value
	stored, replaced := p.outdated(r.Needs), p.outdated(needsOf(p.last))
	r.Needs = p.outdated(stored, replaced, p.revokedNeeds(),
		release.NeedsOf(bootstrap.Shipped), release.NeedsOf(bootstrap.ShippedPatches), release.NeedsOf(bootstrap.KopsAddon))
	if len(replaced) > 0 || len(r.Needs) > len(stored) {
		r.UndeliveredSince = time.Time{}
	}
	dropped := kube.Filter(slices.Concat(p.last.Objects, bootstrap.Shipped), func(o *kube.Object) bool {
		return kube.Find(p.next.Objects, o) == nil && !slices.Contains(p.next.KopsPools, o.GetName())
	})
	r.OfDroppedClass = r.OfDroppedClass || len(p.outdated(release.ClassNeeds(dropped...))) > 0
	r.Incomplete = r.Incomplete || p.lastIsGuess || !p.Folder.Value.Exists
}

// revokedNeeds returns our queue, our role and our policy on the control plane's, if they are to be deleted. These wait even if no file remembers them.
func (p *planner) revokedNeeds() []release.Need {
	var needs []release.Need
	for _, change := range p.Resources.Value.Changes {
		switch {
		case change.Action != cloud.Delete:
		case change.Kind == cloud.KindQueue && change.Name == p.Cluster.Queue():
			needs = append(needs, release.Need{Kind: release.NeedQueue, Name: change.Name})
		case change.Kind == cloud.KindRole:
			needs = append(needs, release.Need{Kind: release.NeedRole, Name: change.Name})
		case change.Kind == cloud.KindManagedPolicy && change.Name == p.Cluster.ManagedPolicyPrefix()+names.ControlPlanePolicy:
			needs = append(needs, release.Need{Kind: release.NeedInstanceRole})
		}
	}
	return needs
}

// stillDelivered says what the control plane reads that has an outdated need, or returns "".
func (p *planner) stillDelivered() string {
	bootstrap := p.Bootstrap.Value
	if old := p.outdated(p.effectiveNeeds(bootstrap.Shipped), p.effectiveNeeds(bootstrap.ShippedPatches), release.NeedsOf(bootstrap.KopsAddon)); len(old) > 0 {
		return fmt.Sprintf("what the last `kops update cluster` shipped uses %s", old[0])
	}
	if p.copyIsStale() && !p.retirement.Empty() {
		return fmt.Sprintf("the cluster reads %s, which may still use %s", p.Spec.Value.ChannelCopy, p.firstRetired())
	}
	return ""
}

// effectiveNeeds returns the needs of our objects or patches, less our queue where kops sets its own, which wins.
func (p *planner) effectiveNeeds(objects []*kube.Object) []release.Need {
	needs := release.NeedsOf(objects)
	if slices.ContainsFunc(release.NeedsOf(p.Bootstrap.Value.KopsAddon), isQueue) {
		return slices.DeleteFunc(needs, isQueue)
	}
	return needs
}

// copyIsStale reports whether the cluster lists a copy of the channel that is not known to have the next package.
func (p *planner) copyIsStale() bool {
	return p.Spec.Value.ChannelCopy != "" && (p.CopyRevision.Err != nil || p.CopyRevision.Value != p.revision)
}

// stillUsed says what the cluster uses, or may use, of the retirement. It returns "" if that is seen to be nothing.
func (p *planner) stillUsed() string {
	r := &p.retirement
	if r.UndeliveredSince.IsZero() {
		r.UndeliveredSince = p.Now.UTC()
	}
	live, unseen := p.liveNeeds()
	// A value that no package of ours has named was set by someone else, and to wait for it would be for ever.
	named := append(slices.Clone(r.Needs), release.Need{Kind: release.NeedQueue, Name: p.Cluster.Queue()},
		release.Need{Kind: release.NeedRole, Name: p.Cluster.Role()}, release.Need{Kind: release.NeedRole, Name: p.Cluster.KopsRole()}, release.Need{Kind: release.NeedInstanceRole})
	used := slices.DeleteFunc(p.outdated(live), func(need release.Need) bool { return !r.Incomplete && !slices.Contains(named, need) })
	switch settled := r.UndeliveredSince.Add(settleTime); {
	case len(used) > 0:
		r.Needs, r.UndeliveredSince = p.outdated(r.Needs, used), time.Time{}
		return fmt.Sprintf("the cluster still uses %s", used[0])
	case unseen == nil && !r.Empty():
		return p.awaitsOthers() // until they have applied this package, they may still apply an earlier one
	case r.Empty():
		return ""
	case !errors.Is(unseen, state.ErrCloudOnly) || r.OfDroppedClass || r.Incomplete || p.next.External(): // others deliver in their own time
		return fmt.Sprintf("the cluster may still use %s, and was not seen: %v", p.firstRetired(), unseen)
	case p.Now.Before(settled):
		return fmt.Sprintf("with --cloudonly, the cluster is given %.0f minutes, until %s, to stop using %s",
			settleTime.Minutes(), settled.Format("15:04:05 MST"), p.firstRetired())
	}
	return ""
}

func (p *planner) firstRetired() string {
	if len(p.retirement.Needs) == 0 {
		return "what a package needed that can no longer be read"
	}
	return p.retirement.Needs[0].String()
}

// liveNeeds returns those of the running controller, of the patches that the patcher has yet to apply, and of the
// classes that we have made or patched. A class that is being deleted counts, since its finalizer has work to do in AWS.
func (p *planner) liveNeeds() ([]release.Need, error) {
	live, unseen := p.LiveObjects()
	patches, unreadable := contents.PatchesIn(live)
	classes := kube.Filter(live, func(class *kube.Object) bool { return kube.IsOurs(class) || kube.IsPatched(class) })
	return slices.Concat(p.Running.Value.Needs, p.effectiveNeeds(patches), release.ClassNeeds(classes...)), cmp.Or(unseen, p.Running.Err, unreadable)
}

// issuerStillUsed says why the controller may still have a token from an OIDC issuer that the role would stop trusting.
func (p *planner) issuerStillUsed() string {
	revoked := p.Resources.Value.RevokedIssuers
	if len(revoked) == 0 {
		return ""
	}
	if unseen := cmp.Or(p.ControlPlane.Err, p.Running.Err); unseen != nil {
		return fmt.Sprintf("the control plane may still sign tokens as %s, and was not seen: %v", revoked[0], unseen)
	}
	var rolled time.Time
	for _, server := range p.ControlPlane.Value.APIServers {
		if server.Issuer == "" || slices.Contains(revoked, strings.TrimSuffix(server.Issuer, "/")) || slices.Contains(revoked, server.Issuer) {
			return fmt.Sprintf("an API server still signs tokens as %s; roll the control plane", revoked[0])
		}
		if server.Since.After(rolled) {
			rolled = server.Since
		}
	}
	switch oldestPod := p.Running.Value.OldestPod; {
	case len(p.ControlPlane.Value.APIServers) == 0:
		return fmt.Sprintf("no kube-apiserver pod shows that the control plane has stopped signing tokens as %s", revoked[0])
	case !oldestPod.IsZero() && oldestPod.Before(rolled) && p.Now.Before(rolled.Add(tokenLifetime)):
		return fmt.Sprintf("Karpenter was started before the control plane had rolled, and may have a token from %s for a day; to end that now, run `%s`",
			revoked[0], p.kubectl("rollout", "restart", "deployment/"+names.Controller))
	}
	return ""
}

// outdated returns the needs that the next package does without, each once.
func (p *planner) outdated(needs ...[]release.Need) []release.Need {
	kept := append(needsOf(p.next), release.Need{Kind: release.NeedQueue, Name: p.next.InterruptionQueue})
	if p.next.PatchesController() {
		kept = append(slices.Concat(kept, release.NeedsOf(p.Bootstrap.Value.KopsAddon)), release.Need{Kind: release.NeedRole, Name: p.Cluster.KopsRole()})
	}
	var old []release.Need
	for _, need := range slices.Concat(needs...) {
		if !slices.Contains(kept, need) && !slices.Contains(old, need) {
			old = append(old, need)
		}
	}
	return old
}

func needsOf(p *contents.Package) []release.Need {
	return append(release.NeedsOf(p.Objects), release.NeedsOf(p.Patches)...)
}

func isQueue(need release.Need) bool { return need.Kind == release.NeedQueue }

func isRole(need release.Need) bool { return need.Kind == release.NeedRole }
