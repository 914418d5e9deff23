package resolve

import (
	"cmp"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// checkQueueIsUnshared looks for another cluster of the input that reads the user's queue.
// Karpenter deletes each message that it receives, even one about an instance that is not its own.
func (r *resolver) checkQueueIsUnshared(at input.Place) {
	const harm = "each would delete the other's events; give each cluster a queue of its own, or leave this out"
	ours, _ := parseQueue(r.Cluster.Config.Interruption.Queue.Existing, r.Account.Region)
	account := cmp.Or(r.Facts.Known.AccountID, ours.AccountID)
	for _, other := range r.Cluster.Fleet {
		if other == r.Cluster {
			continue
		}
		name, on := names.Cluster(other.Name), ptr.Deref(r.interruptionFlag(other), false)
		theirs, _ := parseQueue(cmp.Or(other.Config.Interruption.Queue.Existing, name.Queue()), r.Account.Region)
		reads := on && theirs.Resource == ours.Resource || name.KopsQueue() == ours.Resource
		if !reads || regionOf(other, &input.Report{}) != r.Account.Region {
			continue
		}
		switch otherAccount := cmp.Or(r.flags.AccountID, other.Facts.AccountID, theirs.AccountID); {
		case account == "" || otherAccount == "":
			r.Warnf(at, "if the cluster %s is in the same account, it reads this queue too, and %s", other.Name, harm)
			return
		case account == otherAccount:
			r.Errorf(at, "the cluster %s reads this queue too, and %s", other.Name, harm)
			return
		}
	}
}
