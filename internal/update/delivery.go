package update

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// A delivery takes a package to the control plane: by the channel if spec.addons lists it, and else as additional objects.
type delivery struct {
	byChannel  bool
	additional *store.Additional
	// want is our part of the additional objects, which is none if the channel delivers.
	want    []*kube.Object
	differs bool
	// shipped is our part as the last `kops update cluster` found it, and kops is kops's own addon of that time.
	shipped, shippedPatches, kops []*kube.Object
}

// applyOrder ranks kinds; any other has rank 0. A class must not come last: kops trims the end of the manifest,
// and user data that lost a final newline would replace every node.
var applyOrder = map[string]int{kube.CRD: -1, kube.NodeClass: 1, kube.NodePool: 2}

func newDelivery(ctx context.Context, c *state.Cluster, next parsed) (*delivery, error) {
	d := &delivery{byChannel: c.ListsChannel()}
	if err := d.read(ctx, c); err != nil {
		return nil, err
	}
	if twice := kube.Filter(next.objects, func(o *kube.Object) bool { return kube.Find(d.additional.Others, o) != nil }); len(twice) > 0 {
		return nil, fmt.Errorf("%s already has %s, and the two would overwrite each other; remove yours from that file, which deletes nothing in the cluster",
			d.additional.URL(), strings.Join(kube.Names(twice), ", "))
	}
	if !d.byChannel {
		d.want = slices.SortedStableFunc(slices.Values(store.Marked(next.objects)), func(a, b *kube.Object) int {
			return cmp.Compare(applyOrder[a.GetKind()], applyOrder[b.GetKind()])
		})
	}
	d.differs = !sameObjects(d.want, d.additional.Ours)
	return d, nil
}

func (d *delivery) read(ctx context.Context, c *state.Cluster) (err error) {
	if d.additional, err = c.Additional(ctx); err != nil {
		return err
	}
	if d.shipped, err = c.ShippedObjects(ctx); err != nil {
		return err
	}
	if d.shippedPatches, err = state.PatchesIn(d.shipped); err != nil {
		return err
	}
	addon, err := c.KopsAddon(ctx)
	if err != nil {
		return err
	}
	d.kops, err = kube.Parse(addon)
	return err
}

// sameObjects compares as JSON, in which a number is the same however it was parsed.
func sameObjects(a, b []*kube.Object) bool {
	return slices.EqualFunc(a, b, func(a, b *kube.Object) bool {
		textA, errA := json.Marshal(a.Object)
		textB, errB := json.Marshal(b.Object)
		return errA == nil && errB == nil && slices.Equal(textA, textB)
	})
}

func (d *delivery) awaitsKops() bool { return !sameObjects(d.want, d.shipped) }

func (d *delivery) describe() []string {
	switch {
	case !d.differs:
		return nil
	case d.byChannel:
		return []string{fmt.Sprintf("remove our %d objects from %s, since spec.addons lists the channel; they stay in the cluster", len(d.additional.Ours), d.additional.URL())}
	default:
		return []string{fmt.Sprintf("write our %d objects to %s, since spec.addons does not list the channel", len(d.want), d.additional.URL())}
	}
}

func (d *delivery) store(ctx context.Context, log *report.Writer) error {
	if !d.differs {
		return nil
	}
	if err := d.additional.Store(ctx, d.want); err != nil {
		return err
	}
	log.Line("Updated our part of %s", d.additional.URL())
	return nil
}

func (r *run) findStaleMirror() string {
	mirror := r.cluster.Mirror()
	if mirror == "" || r.differs {
		return mirror
	}
	revision, err := store.RevisionAt(mirror)
	if err != nil {
		r.log.Warn("cannot read %s, which the cluster lists, so it counts as out of date: %v", mirror, err)
	}
	if revision == r.folder.Revision() {
		return ""
	}
	return mirror
}
