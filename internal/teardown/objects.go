package teardown

import (
	"context"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// removeObjects removes the patcher or the controller, and waits until nothing uses our queue or role.
func (p *plan) removeObjects(s *found) {
	if s.client == nil {
		if s.folder.Package != nil {
			p.log.Warn("with --cloudonly our objects and patches stay in the cluster, and a controller that uses our queue or role will fail")
		}
		return
	}
	objects := kube.Filter(s.ours, func(o *kube.Object) bool { return o.GetKind() != kube.NodePool && o.GetKind() != kube.NodeClass })
	if len(objects) > 0 {
		p.add(func(ctx context.Context) error { return s.client.Delete(ctx, objects) }, "Delete %s", list(kube.Names(objects)))
	}
	patched := kube.Filter(s.patched, func(o *kube.Object) bool { return kube.Find(s.ours, o) == nil })
	if len(patched) > 0 {
		format := "Give back the patches of %s"
		if len(kube.OfKind(patched, kube.NodePool, kube.NodeClass)) > 0 {
			format += ". Karpenter replaces the nodes that no longer match their pool"
		}
		p.add(func(ctx context.Context) error { return giveBack(ctx, s.client) }, format, list(kube.Names(patched)))
	}
	if s.folder.Package != nil || len(objects)+len(patched) > 0 {
		p.add(func(ctx context.Context) error { return p.await(ctx, s.stillWired) }, "Wait until no controller uses our queue or role")
	}
}

// giveBack looks again, since the patcher has run until now.
func giveBack(ctx context.Context, client *state.Client) error {
	patched, err := client.Patched(ctx)
	if err != nil {
		return err
	}
	return client.GiveBack(ctx, kube.Filter(patched, func(o *kube.Object) bool { return o.GetDeletionTimestamp() == nil }))
}

func (s *found) stillWired(ctx context.Context) (string, error) {
	cluster := names.Cluster(s.cluster.Name)
	fed := s.metadata.InterruptionQueue // by our rules, and read by our leave
	if s.metadata.Mode == addons.Extend && fed == cluster.KopsQueue() {
		fed = ""
	}
	wirings, err := s.client.Wirings(ctx)
	for _, w := range wirings {
		if w.Queue != "" && (w.Queue == fed || w.Queue == cluster.Queue()) {
			return "the controller to stop using the queue " + w.Queue, nil
		}
		if w.Role == cluster.Role() {
			return "the controller to stop using the role " + w.Role, nil
		}
	}
	return "", err
}
