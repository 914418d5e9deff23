package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// settleTime is how long a published change is given to reach the controller if the cluster cannot be asked:
// the control plane's next pass, the patcher's next run, and a rollout.
const settleTime = 10 * time.Minute

// findHold returns the reason for which nothing may be revoked yet, or "".
// A controller that has lost its queue or its role fails, and then no node is launched.
func (r *run) findHold(ctx context.Context) (string, error) {
	if !r.revokes() {
		return "", nil
	}
	d := r.delivery
	if old := r.outdated(r.underKops(kube.WiringOf(d.shipped)), r.underKops(kube.WiringOf(d.shippedPatches)), kube.WiringOf(d.kops)); old != "" {
		return "the last `kops update cluster` gave the controller " + old, nil
	}
	previous, err := r.previous(ctx)
	if err != nil {
		return "", err
	}
	running, err := r.runningWirings(ctx, previous)
	if err == nil {
		if old := r.outdated(running...); old != "" {
			return "the running controller uses " + old, nil
		}
		return "", nil
	}
	if !errors.Is(err, kube.ErrNoContext) {
		r.log.Warn("cannot ask the cluster what its controller uses, so the state store decides: %v", err)
	}
	return r.channelHold(previous), nil
}

func (r *run) previous(ctx context.Context) (contents, error) {
	p, err := r.folder.Previous(ctx)
	if err != nil {
		return contents{}, err
	}
	return parse(p)
}

// runningWirings leaves out a queue that no package of ours has named: to wait for that would be for ever.
func (r *run) runningWirings(ctx context.Context, previous contents) ([]kube.Wiring, error) {
	client, err := r.Connect(r.cluster.Name)
	if err != nil {
		return nil, err
	}
	wirings, err := client.Wirings(ctx)
	named := []string{names.Cluster(r.cluster.Name).Queue(), r.last.InterruptionQueue, previous.InterruptionQueue}
	for i, w := range wirings {
		if !slices.Contains(named, w.Queue) {
			wirings[i].Queue = ""
		}
	}
	return wirings, err
}

// channelHold goes by the packages that the channel has held within settleTime.
func (r *run) channelHold(previous contents) string {
	if !r.delivery.byChannel && !r.cluster.AppliedListsChannel() {
		return ""
	}
	recent := []kube.Wiring{r.underKops(r.last.wiring())}
	if r.Now().Sub(r.folder.Since()) < settleTime {
		recent = append(recent, r.underKops(previous.wiring()))
	}
	if old := r.outdated(recent...); old != "" {
		return fmt.Sprintf("the controller may use %s for up to %.0f minutes after the channel has changed", old, settleTime.Minutes())
	}
	return ""
}

// underKops returns what is left of a wiring once kops has applied its addon, which it does by force.
func (r *run) underKops(w kube.Wiring) kube.Wiring {
	if queue := kube.WiringOf(r.delivery.kops).Queue; queue != "" {
		w.Queue = queue
	}
	return w
}

// outdated names the first queue or role among wirings that the next package does without.
func (r *run) outdated(wirings ...kube.Wiring) string {
	cluster := names.Cluster(r.cluster.Name)
	otherRole := cluster.Role()
	if r.next.Mode == addons.Standalone {
		otherRole = cluster.KopsRole()
	}
	for _, w := range wirings {
		if w.Queue != "" && w.Queue != r.next.InterruptionQueue {
			return "the queue " + w.Queue
		}
		if w.Role == otherRole {
			return "the role " + w.Role
		}
	}
	return ""
}
