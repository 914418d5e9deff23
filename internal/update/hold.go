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
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// settleTime is how long a delivered change is given to take effect if the cluster cannot be asked:
// the control plane's next pass, the patcher's next run, and a rollout.
const settleTime = 10 * time.Minute

// findHold returns the reason for which nothing may be revoked yet, or "".
// A controller that has lost its queue, its role or a permission that a pool needs launches no node.
// So what an earlier package needed counts as in use until there is evidence that it is not.
func (r *run) findHold(ctx context.Context) (string, error) {
	if !r.revokes() {
		return "", nil
	}
	if err := r.findRetirement(ctx); err != nil {
		return "", err
	}
	if reason := r.stillDelivered(); reason != "" {
		r.retirement.Since = time.Time{}
		return reason, nil
	}
	if r.retirement.Since.IsZero() {
		r.retirement.Since = r.Now().UTC()
	}
	used, err := r.stillUsed(ctx)
	switch {
	case len(used) > 0:
		// A later run may have no way to ask.
		r.retirement.Needs, r.retirement.Since = r.outdated(r.retirement.Needs, used), time.Time{}
		return fmt.Sprintf("the cluster still uses %s", used[0]), nil
	case err == nil, len(r.retirement.Needs) == 0:
		return "", nil
	case r.retirement.Lingers || !errors.Is(err, state.ErrNoContext):
		return fmt.Sprintf("the cluster may still use %s, and cannot be asked: %v", r.retirement.Needs[0], err), nil
	case r.Now().Sub(r.retirement.Since) < settleTime:
		return fmt.Sprintf("with no kubeconfig to ask it, the cluster is given %.0f minutes, until %s, to stop using %s",
			settleTime.Minutes(), r.retirement.Since.Add(settleTime).Format("15:04:05 MST"), r.retirement.Needs[0]), nil
	}
	return "", nil
}

// findRetirement adds to the stored retirement all that the state store still shows of earlier packages.
func (r *run) findRetirement(ctx context.Context) (err error) {
	if r.retirement, err = r.folder.Retirement(ctx); err != nil {
		return err
	}
	t, d := &r.retirement, r.delivery
	replaced := r.outdated(r.last.needs())
	if len(replaced) > 0 {
		t.Since = time.Time{}
	}
	t.Needs = r.outdated(t.Needs, replaced, state.NeedsOf(d.shipped), state.NeedsOf(d.shippedPatches), state.NeedsOf(d.kops))
	dropped := kube.Filter(slices.Concat(r.last.objects, d.shipped), func(o *kube.Object) bool {
		return kube.Find(r.next.objects, o) == nil && !slices.Contains(r.next.KopsPools, o.GetName())
	})
	t.Lingers = t.Lingers || len(r.outdated(state.ClassNeeds(dropped))) > 0
	return nil
}

// stillDelivered says what the control plane reads that has an outdated need, or returns "".
func (r *run) stillDelivered() string {
	d := r.delivery
	if old := r.outdated(r.underKops(d.shipped), r.underKops(d.shippedPatches), state.NeedsOf(d.kops)); len(old) > 0 {
		return fmt.Sprintf("what the last `kops update cluster` shipped uses %s", old[0])
	}
	if r.staleMirror != "" && len(r.retirement.Needs) > 0 {
		return fmt.Sprintf("the cluster reads %s, which may still use %s", r.staleMirror, r.retirement.Needs[0])
	}
	return ""
}

// stillUsed asks the cluster. It leaves out what no package of ours has named: to wait for that would be for ever.
func (r *run) stillUsed(ctx context.Context) ([]state.Need, error) {
	client, err := r.Connect(r.cluster.Name)
	if err != nil {
		return nil, err
	}
	live, err := client.Needs(ctx)
	cluster := names.Cluster(r.cluster.Name)
	named := slices.Concat(r.retirement.Needs,
		state.Wiring{Queue: cluster.Queue(), Role: cluster.Role()}.Needs(), state.Wiring{Role: cluster.KopsRole()}.Needs())
	return slices.DeleteFunc(r.outdated(live), func(need state.Need) bool { return !slices.Contains(named, need) }), err
}

// underKops returns what objects need once kops has applied its addon, which it does by force.
func (r *run) underKops(objects []*kube.Object) []state.Need {
	w := state.WiringOf(objects)
	if state.WiringOf(r.delivery.kops).Queue != "" {
		w.Queue = ""
	}
	return append(w.Needs(), state.ClassNeeds(objects)...)
}

// outdated returns the needs that the next package does without.
func (r *run) outdated(needs ...[]state.Need) []state.Need {
	kept := append(r.next.needs(), state.Wiring{Queue: r.next.InterruptionQueue}.Needs()...)
	if r.next.Mode == addons.Extend {
		kept = slices.Concat(kept, state.NeedsOf(r.delivery.kops), state.Wiring{Role: names.Cluster(r.cluster.Name).KopsRole()}.Needs())
	}
	var old []state.Need
	for _, need := range slices.Concat(needs...) {
		if !slices.Contains(kept, need) && !slices.Contains(old, need) {
			old = append(old, need)
		}
	}
	return old
}
