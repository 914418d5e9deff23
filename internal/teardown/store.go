package teardown

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// stopDelivery keeps the control plane from making again what we delete.
func (p *plan) stopDelivery(s *found) {
	if mirror := s.cluster.Mirror(); mirror != "" {
		p.refuse("the control plane reads your copy of the channel, %s, and would make our objects again; "+
			"take it out of spec.addons, update the cluster and roll the control plane first", mirror)
	}
	if s.folder.Serving() {
		p.add(func(ctx context.Context) error { return s.folder.Withdraw(ctx, time.Now()) }, "Empty the channel %s", s.folder.ChannelURL())
	}
	if len(s.additional.Ours) > 0 {
		p.add(func(ctx context.Context) error { return s.additional.Store(ctx, nil) }, "Remove our %d objects from %s", len(s.additional.Ours), s.additional.URL())
	}
	if len(s.shipped) > 0 {
		command := s.cluster.KopsUpdate(p.KeepAWS)
		p.add(func(context.Context) error {
			return fmt.Errorf("not done yet: kops still ships our objects, and could make them again; first run %s", command)
		}, "Stop here until you have run %s", command)
	}
	// Before anything is deleted, so that an update can always bring it back.
	if len(s.applied) > 0 {
		p.add(func(ctx context.Context) error { return s.client.Forget(ctx, s.applied) }, "Remove kops's record of the addon %s", list(s.applied))
	}
}

func (p *plan) removePackage(s *found) {
	c := s.cluster
	listed := c.ListsChannel() || c.AppliedListsChannel()
	left := s.leftPools()
	if s.folder.Package != nil || s.unusedFiles > 0 || s.handingOver || !slices.Equal(left, s.folder.LeftPools()) || listed && !s.folder.Exists() {
		p.add(func(ctx context.Context) error {
			if s.handingOver {
				if err := s.folder.EndHandover(ctx); err != nil {
					return err
				}
			}
			if err := s.folder.SetRetirement(ctx, store.Retirement{}); err != nil {
				return err
			}
			if err := s.folder.Clear(ctx, time.Now(), left...); err != nil {
				return err
			}
			return s.folder.Sweep(ctx)
		}, "Remove the published package with its config. The empty channel stays, for any control plane that lists it")
	}
	if c.ListsChannel() {
		p.next = append(p.next, report.Step{
			Why:     "If you will not use it again, take the channel out of spec.addons. The control plane reads it until its next roll:",
			Command: c.Command("kops edit cluster"),
		})
	}
}

// leftPools names the pools that stay in the cluster, as they all do without its API.
func (s *found) leftPools() []string {
	if s.client != nil {
		return nil
	}
	pools := kube.OfKind(slices.Concat(s.packaged, s.additional.Ours, s.shipped), kube.NodePool)
	return slices.Compact(slices.Sorted(slices.Values(append(objectNames(pools), s.folder.LeftPools()...))))
}
