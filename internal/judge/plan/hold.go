package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const (
	// settleTime is how long --cloudonly gives a delivered change to take effect:
	// the control plane's next pass, the patcher's next run, and a rollout.
	settleTime = 10 * time.Minute
	// tokenLifetime is that of the controller's projected token. The kubelet renews it within this time.
	tokenLifetime = 24 * time.Hour
)

// A hold keeps what an earlier package needed from being revoked.
type hold struct {
	// reason is empty if nothing is held back.
	reason string
	// retirement has those needs.
	retirement store.Retirement
	// needsCluster is set if only a look at the cluster can end the hold.
	needsCluster bool
}

// findHold finds the reason for which nothing may be revoked yet, if there is one.
// A controller that has lost its queue, its role or a permission that a pool needs launches no node.
// So what an earlier package needed counts as in use until there is evidence that it is not.
func findHold(s *Situation) (h hold) {
	if !s.revokes() {
		return h
	}
	h.retirement = findRetirement(s)
	h.needsCluster = h.retirement.OfDroppedClass || h.retirement.Incomplete || s.Next.External() || len(s.Resources.Value.RevokedIssuers) > 0
	if h.reason = stillDelivered(s, &h.retirement); h.reason != "" {
		h.retirement.UndeliveredSince = time.Time{}
		return h
	}
	h.reason = cmp.Or(stillUsed(s, &h.retirement), issuerStillUsed(s), kopsStillAttaches(s))
	return h
}

// findRetirement adds to the stored retirement all that the state store and AWS still show of earlier packages.
func findRetirement(s *Situation) store.Retirement {
	r, bootstrap := s.Folder.Value.Retirement, s.Bootstrap.Value
	stored, replaced := outdated(s, r.Needs), outdated(s, needsOf(s.Last))
	r.Needs = outdated(s, stored, replaced, revokedNeeds(s),
		release.NeedsOf(bootstrap.Shipped), release.NeedsOf(bootstrap.ShippedPatches), release.NeedsOf(bootstrap.KopsAddon))
	if len(replaced) > 0 || len(r.Needs) > len(stored) {
		r.UndeliveredSince = time.Time{}
	}
	dropped := lists.Filter(slices.Concat(s.Last.Objects, bootstrap.Shipped), func(o *kube.Object) bool {
		return kube.Find(s.Next.Objects, o) == nil && !slices.Contains(s.Next.KopsPools, o.GetName())
	})
	r.OfDroppedClass = r.OfDroppedClass || len(outdated(s, release.ClassNeeds(dropped...))) > 0
	r.Incomplete = r.Incomplete || s.LastIsGuess || !s.Folder.Value.Exists
	return r
}

// revokedNeeds returns our queue, our role and our policy on the control plane's, if they are to be deleted. These wait even if no file remembers them.
func revokedNeeds(s *Situation) []release.Need {
	var needs []release.Need
	for _, change := range s.Resources.Value.Changes {
		switch {
		case change.Action != cloud.Delete:
		case change.Kind == cloud.KindQueue && change.Name == s.Cluster.Queue():
			needs = append(needs, release.Need{Kind: release.NeedQueue, Name: change.Name})
		case change.Kind == cloud.KindRole:
			needs = append(needs, release.Need{Kind: release.NeedRole, Name: change.Name})
		case change.Kind == cloud.KindManagedPolicy && change.Name == s.Cluster.ManagedPolicyPrefix()+names.ControlPlanePolicy:
			needs = append(needs, release.Need{Kind: release.NeedInstanceRole})
		}
	}
	return needs
}

// stillDelivered says what the control plane reads that has an outdated need, or returns "".
func stillDelivered(s *Situation, r *store.Retirement) string {
	bootstrap := s.Bootstrap.Value
	if old := outdated(s, effectiveNeeds(s, bootstrap.Shipped), effectiveNeeds(s, bootstrap.ShippedPatches), release.NeedsOf(bootstrap.KopsAddon)); len(old) > 0 {
		return fmt.Sprintf("what the last `kops update cluster` shipped uses %s", old[0])
	}
	if copyIsStale(s) && !r.Empty() {
		return fmt.Sprintf("the cluster reads %s, which may still use %s", s.Spec.Value.ChannelCopy, firstRetired(r))
	}
	return ""
}

// effectiveNeeds returns the needs of our objects or patches, less our queue where kops sets its own, which wins.
func effectiveNeeds(s *Situation, objects []*kube.Object) []release.Need {
	needs := release.NeedsOf(objects)
	if slices.ContainsFunc(release.NeedsOf(s.Bootstrap.Value.KopsAddon), isQueue) {
		return slices.DeleteFunc(needs, isQueue)
	}
	return needs
}

// copyIsStale reports whether the cluster lists a copy of the channel that is not known to have the next package.
func copyIsStale(s *Situation) bool {
	return s.Spec.Value.ChannelCopy != "" && (s.CopyRevision.Err != nil || s.CopyRevision.Value != s.NextRevision)
}

// stillUsed says what the cluster uses, or may use, of the retirement. It returns "" if that is seen to be nothing.
func stillUsed(s *Situation, r *store.Retirement) string {
	if r.UndeliveredSince.IsZero() {
		r.UndeliveredSince = s.Now.UTC()
	}
	live, unseen := liveNeeds(s)
	// A value that no package of ours has named was set by someone else, and to wait for it would be for ever.
	named := append(slices.Clone(r.Needs), release.Need{Kind: release.NeedQueue, Name: s.Cluster.Queue()},
		release.Need{Kind: release.NeedRole, Name: s.Cluster.Role()}, release.Need{Kind: release.NeedRole, Name: s.Cluster.KopsRole()}, release.Need{Kind: release.NeedInstanceRole})
	used := slices.DeleteFunc(outdated(s, live), func(need release.Need) bool { return !r.Incomplete && !slices.Contains(named, need) })
	switch settled := r.UndeliveredSince.Add(settleTime); {
	case len(used) > 0:
		r.Needs, r.UndeliveredSince = outdated(s, r.Needs, used), time.Time{}
		return fmt.Sprintf("the cluster still uses %s", used[0])
	case unseen == nil && !r.Empty():
		return s.AwaitsOthers() // until they have applied this package, they may still apply an earlier one
	case r.Empty():
		return ""
	case !errors.Is(unseen, kubeapi.ErrCloudOnly) || r.OfDroppedClass || r.Incomplete || s.Next.External(): // others deliver in their own time
		return fmt.Sprintf("the cluster may still use %s, and was not seen: %v", firstRetired(r), unseen)
	case s.Now.Before(settled):
		return fmt.Sprintf("with --cloudonly, the cluster is given %.0f minutes, until %s, to stop using %s",
			settleTime.Minutes(), settled.Format("15:04:05 MST"), firstRetired(r))
	}
	return ""
}

func firstRetired(r *store.Retirement) string {
	if len(r.Needs) == 0 {
		return "what a package needed that can no longer be read"
	}
	return r.Needs[0].String()
}

// liveNeeds returns those of the running controller, of the patches that the patcher has yet to apply, and of the
// classes that we have made or patched. A class that is being deleted counts, since its finalizer has work to do in AWS.
func liveNeeds(s *Situation) ([]release.Need, error) {
	live, unseen := s.LiveObjects()
	patches, unreadable := contents.PatchesIn(live)
	classes := lists.Filter(live, func(class *kube.Object) bool { return kube.IsOurs(class) || kube.IsPatched(class) })
	return slices.Concat(s.Running.Value.Needs, effectiveNeeds(s, patches), release.ClassNeeds(classes...)), cmp.Or(unseen, s.Running.Err, unreadable)
}

// issuerStillUsed says why the controller may still have a token from an OIDC issuer that the role would stop trusting.
func issuerStillUsed(s *Situation) string {
	revoked := s.Resources.Value.RevokedIssuers
	if len(revoked) == 0 {
		return ""
	}
	if unseen := cmp.Or(s.ControlPlane.Err, s.Running.Err); unseen != nil {
		return fmt.Sprintf("the control plane may still sign tokens as %s, and was not seen: %v", revoked[0], unseen)
	}
	var rolled time.Time
	for _, server := range s.ControlPlane.Value.APIServers {
		if server.Issuer == "" || slices.Contains(revoked, strings.TrimSuffix(server.Issuer, "/")) || slices.Contains(revoked, server.Issuer) {
			return fmt.Sprintf("an API server still signs tokens as %s; roll the control plane", revoked[0])
		}
		if server.Since.After(rolled) {
			rolled = server.Since
		}
	}
	switch oldestPod := s.Running.Value.OldestPod; {
	case len(s.ControlPlane.Value.APIServers) == 0:
		return fmt.Sprintf("no kube-apiserver pod shows that the control plane has stopped signing tokens as %s", revoked[0])
	case !oldestPod.IsZero() && oldestPod.Before(rolled) && s.Now.Before(rolled.Add(tokenLifetime)):
		return fmt.Sprintf("Karpenter was started before the control plane had rolled, and may have a token from %s for a day; to end that now, run `%s`",
			revoked[0], s.kubectl("rollout", "restart", "deployment/"+names.Controller))
	}
	return ""
}

// outdated returns the needs that the next package does without, each once.
func outdated(s *Situation, needs ...[]release.Need) []release.Need {
	kept := append(needsOf(s.Next), release.Need{Kind: release.NeedQueue, Name: s.Next.InterruptionQueue})
	if s.Next.PatchesController() {
		kept = append(slices.Concat(kept, release.NeedsOf(s.Bootstrap.Value.KopsAddon)), release.Need{Kind: release.NeedRole, Name: s.Cluster.KopsRole()})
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
