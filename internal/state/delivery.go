package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// ListsChannel reports whether spec.addons lists our channel, or a copy. If not, a package travels as additional objects.
func (s Spec) ListsChannel() bool { return store.OurChannelIn(s.Channels) != "" }

// AppliedListsChannel reports whether it did so at the last `kops update cluster`.
func (s Spec) AppliedListsChannel() bool { return store.OurChannelIn(s.AppliedChannels) != "" }

// A Delivery says how far a package has come on its way into the cluster. There are three ways:
//
//	by the channel:         published -> applied by the control plane
//	as additional objects:  published -> staged -> shipped by `kops update cluster` -> applied by the control plane
//	externally:             published -> applied by someone else, which only State.NotLive can tell
type Delivery struct {
	ByChannel, External bool
	// Additional is what our part of the additional objects should be. It is empty if they do not deliver.
	Additional []*kube.Object
	// NotStaged and NotShipped name the objects in which the additional objects, and kops's copy of them, differ from that.
	NotStaged, NotShipped []string
	// ShipsLater names the objects that kops has yet to ship, and for which the cluster does not wait, as after `rollout pause`.
	// They are not in NotShipped.
	ShipsLater []string
	// Hashes has the hash that the control plane records for each addon that carries the package, once it has applied it.
	Hashes map[string]string
}

// applyOrder ranks kinds; any other has rank 0. A class must not come last: kops trims the end of the manifest,
// and user data that lost a final newline would replace every node.
var applyOrder = map[string]int{kube.CRD: -1, kube.NodeClass: 1, kube.NodePool: 2}

func inApplyOrder(objects []*kube.Object) []*kube.Object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *kube.Object) int { return cmp.Compare(applyOrder[a.GetKind()], applyOrder[b.GetKind()]) })
}

// DeliveryOf returns the delivery of a package, which need not be published yet.
func (s *State) DeliveryOf(p *contents.Package) (Delivery, error) {
	if err := cmp.Or(s.Spec.Err, s.Bootstrap.Err); err != nil {
		return Delivery{}, err
	}
	bootstrap := s.Bootstrap.Value
	d := Delivery{ByChannel: s.Spec.Value.ListsChannel() && !p.External(), External: p.External(), Hashes: map[string]string{}}
	if d.ByChannel {
		for _, spec := range p.Channel {
			d.Hashes[*spec.Name] = spec.ManifestHash
		}
	} else if !d.External {
		crds, err := p.CRDs()
		if err != nil {
			return d, err
		}
		d.Additional = inApplyOrder(store.Marked(slices.Concat(crds, p.Objects)))
		d.Hashes[store.AdditionalAddon] = bootstrap.Hashes[store.AdditionalAddon]
	}
	d.NotStaged, d.NotShipped = differing(d.Additional, bootstrap.Staged), differing(d.Additional, bootstrap.Shipped)
	if live, unseen := s.LiveObjects(); unseen == nil && len(d.Additional) > 0 && len(d.NotStaged) == 0 && len(bootstrap.Shipped) > 0 {
		for _, want := range p.Objects {
			if name := kube.Name(want); slices.Contains(d.NotShipped, name) && !waitsFor(want, kube.Find(live, want), kube.Find(bootstrap.Shipped, want)) {
				d.ShipsLater = append(d.ShipsLater, name)
			}
		}
		d.NotShipped = lists.Without(d.NotShipped, d.ShipsLater)
	}
	return d, nil
}

// waitsFor reports whether the cluster lacks a part of a wanted object because kops has not shipped that. It does not if the object
// was deleted by hand, or edited in a field that kops ships as it is wanted. live and shipped are nil if there is no such object.
func waitsFor(want, live, shipped *kube.Object) bool {
	if live == nil {
		return shipped == nil
	}
	paths := func(have, want *kube.Object) []string { return kube.Paths(kube.Compare(have, want)) }
	var editedByHand []string
	if shipped != nil {
		editedByHand = lists.Without(paths(live, shipped), paths(shipped, want))
	}
	return len(lists.Without(paths(live, want), editedByHand)) > 0
}

// differing names the objects that only one side has, or that the two have differently.
// If there are none, it names those that are out of order.
func differing(want, have []*kube.Object) []string {
	changed := slices.Concat(
		lists.Filter(want, func(object *kube.Object) bool {
			found := kube.Find(have, object)
			return found == nil || !kube.Equal(found, object)
		}),
		lists.Filter(have, func(object *kube.Object) bool { return kube.Find(want, object) == nil }),
	)
	if len(changed) == 0 {
		for i, object := range have {
			if i >= len(want) || kube.IDOf(want[i]) != kube.IDOf(object) {
				changed = append(changed, object)
			}
		}
	}
	return kube.Names(changed)
}

// IsShipped reports whether kops has nothing of ours left to ship.
func (d Delivery) IsShipped() bool { return len(d.NotShipped)+len(d.ShipsLater) == 0 }

// AwaitsKops reports whether the cluster waits for a change of the additional objects, which only a run of kops brings.
func (d Delivery) AwaitsKops() bool { return !d.ByChannel && len(d.NotStaged)+len(d.NotShipped) > 0 }

// Carrier names the addon in which the objects of one of ours travel.
func (d Delivery) Carrier(addon names.Addon) string {
	if d.ByChannel {
		return addon.Name()
	}
	return store.AdditionalAddon
}

// NotApplied names the addons of which the control plane has yet to apply this version.
func (d Delivery) NotApplied(applied map[string]Applied) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Hashes)), func(addon string) bool {
		return !d.AwaitsKops() && d.Hashes[addon] != "" && applied[addon].Hash == d.Hashes[addon]
	})
}

// KopsAddonApplied reports whether the control plane has applied kops's Karpenter addon as kops last wrote it, if there is one.
func (s *State) KopsAddonApplied() bool {
	hash := s.Bootstrap.Value.Hashes[store.KarpenterAddon]
	return hash == "" || s.Applied.Value[store.KarpenterAddon].Hash == hash
}

// HasArrived reports whether the cluster has been given a wanted object, and any patch of it, in the present version.
// Until then it differs as a matter of course. After that, someone has changed it.
func (s *State) HasArrived(p *contents.Package, d Delivery, wanted *kube.Object) bool {
	arrived := func(addon names.Addon) bool {
		if d.External {
			return s.IsDelivered(p)
		}
		return s.Applied.Err == nil && !slices.Contains(d.NotApplied(s.Applied.Value), d.Carrier(addon))
	}
	if kube.IsOurs(wanted) {
		// All additional objects travel in one addon, so one that waits to be shipped says nothing about the others.
		if len(d.Additional) > 0 && !slices.Contains(d.NotShipped, kube.Name(wanted)) {
			d.NotStaged, d.NotShipped = nil, nil
		}
		return arrived(kube.AddonOf(wanted))
	}
	return s.KopsAddonApplied() && (kube.Find(p.Patches, wanted) == nil || arrived(names.PatcherAddon))
}

// IsDelivered reports whether the whole of a package is seen to have been applied.
func (s *State) IsDelivered(p *contents.Package) bool {
	if p.External() {
		missing, unseen := s.NotLive(p)
		return unseen == nil && len(missing) == 0
	}
	d, err := s.DeliveryOf(p)
	return err == nil && len(d.NotApplied(s.Applied.Value)) == 0
}

// NotLive names the objects of a package that the cluster lacks, or has in another version. The CRDs are not read.
func (s *State) NotLive(p *contents.Package) ([]string, error) {
	live, unseen := s.LiveObjects()
	if unseen != nil {
		return nil, unseen
	}
	digest := contents.ManifestsDigest(p.Files)
	return kube.Names(lists.Filter(p.Objects, func(want *kube.Object) bool {
		have := kube.Find(live, want)
		if have == nil {
			return true
		}
		if applied, known := have.GetAnnotations()[contents.DigestAnnotation]; known {
			return applied != digest
		}
		return len(kube.Compare(have, want)) > 0 // it was applied without the kustomization
	})), nil
}
