package update

import (
	"context"
	"fmt"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// A handover ends a move from extend to standalone mode. The patches are given back only once
// our own objects hold the same fields, so that no setting is ever missing.
type handover struct {
	// wait is the reason for which it cannot be done yet, if there is one.
	wait    string
	client  *state.Client
	patcher []*kube.Object
}

// findHandover returns nil if no patch waits to be given back.
func (r *run) findHandover(ctx context.Context) (*handover, error) {
	if r.next.Mode != addons.Standalone {
		return nil, nil
	}
	if r.leavesExtendMode() {
		return &handover{wait: "the cluster does not run the standalone package yet"}, nil
	}
	if pending, err := r.folder.HandingOver(ctx); err != nil || !pending {
		return nil, err
	}
	if len(kube.OfAddon(r.delivery.shipped, names.PatcherAddon)) > 0 || len(r.delivery.kops) > 0 {
		return &handover{wait: "the last `kops update cluster` was in extend mode"}, nil
	}
	h := &handover{}
	if err := h.inspect(ctx, r); err != nil {
		h.wait = fmt.Sprintf("this needs the cluster's API: %v", err)
	}
	return h, nil
}

func (h *handover) inspect(ctx context.Context, r *run) (err error) {
	if h.client, err = r.Connect(r.cluster.Name); err != nil {
		return err
	}
	if _, err := h.client.Wirings(ctx); err != nil {
		return err
	}
	ours, err := h.client.Ours(ctx)
	if err != nil {
		return err
	}
	h.patcher = kube.OfAddon(ours, names.PatcherAddon)
	for _, object := range kube.OfKind(r.next.objects, kube.Deployment, kube.NodePool, kube.NodeClass) {
		if kube.Find(ours, object) == nil {
			h.wait = "the control plane has not applied our " + kube.Name(object) + " yet"
		}
	}
	return nil
}

func (h *handover) describe() []string {
	const change = "remove the patcher of extend mode, and give its patches back"
	switch {
	case h == nil:
		return nil
	case h.wait != "":
		return []string{change + " (in a later run: " + h.wait + ")"}
	default:
		return []string{change}
	}
}

func (h *handover) finish(ctx context.Context, folder *store.Folder, log *report.Writer) error {
	if h == nil || h.wait != "" {
		return nil
	}
	if err := h.client.Delete(ctx, h.patcher); err != nil {
		return err
	}
	patched, err := h.client.Patched(ctx)
	if err != nil {
		return err
	}
	if err := h.client.GiveBack(ctx, patched); err != nil {
		return err
	}
	// Neither is in the cluster as kops has recorded it, so it must apply them if they come again.
	if err := h.client.Forget(ctx, []string{store.KarpenterAddon, names.PatcherAddon.Name()}); err != nil {
		return err
	}
	log.Line("Removed the patcher, and gave its patches back")
	return folder.EndHandover(ctx)
}
