package diff

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// comparePools finds what happens to the nodes of each pool.
func (c *comparison) comparePools() {
	before, after := c.before.pools(), c.after.pools()
	was, is := c.before.Package, c.after.Package
	everyPool := ControllerDrift(karpenterOf(was), karpenterOf(is), containerOf(was), containerOf(is))
	var ids []kube.ID
	drifts := map[kube.ID]bool{}
	for _, pool := range lists.Set(before, after) {
		first := len(c.effects)
		var specEdits []Field
		switch {
		case !slices.Contains(after, pool):
			c.effect(c.removedPoolEffect(pool))
		case !slices.Contains(before, pool):
			c.effect(c.addedPoolEffect(pool))
		default:
			c.effect(everyPool...)
			specEdits = c.compareKeptPool(pool)
		}
		own := slices.Compact([]kube.ID{nodePoolID(pool), c.before.classOf(pool), c.after.classOf(pool)})
		for _, id := range own {
			drifts[id] = drifts[id] || len(c.effects) > first
		}
		if len(c.effects) == first {
			c.reportPoolInPlace(specEdits, own)
		}
		for i := first; i < len(c.effects); i++ {
			c.effects[i].Pool = pool
		}
		ids = append(ids, own...)
	}
	if !slices.ContainsFunc(before, func(pool string) bool { return slices.Contains(after, pool) }) {
		for _, effect := range everyPool {
			effect.May = true // it still reaches any pools that the user applied by other means
			c.effect(effect)
		}
	}
	// Pools may share a class, so its change is recorded only once the effects on all of them are known.
	for _, id := range ids {
		if change, differs := c.objectChange(id, drifts[id]); differs {
			c.change(change, true)
		}
		c.forget(id)
	}
}

func (s *side) classOf(pool string) kube.ID {
	// kops names a class as it names the pool.
	return nodeClassID(cmp.Or(s.objects[nodePoolID(pool)].className(), pool))
}

func (o *object) className() string {
	return kube.Text(o.get("spec", "template", "spec", "nodeClassRef", "name"))
}

func (c *comparison) addedPoolEffect(pool string) Effect {
	if kopsRenderedNoPools := c.before.PoolAddon() == names.Pools; kopsRenderedNoPools && slices.Contains(c.after.KopsPools, pool) {
		return Effect{Code: "kops-takes-pool", Consequence: ReplacesNodes, May: true, Reason: "kops starts to render the pool, over any of this name that you made yourself"}
	}
	return Effect{Code: "pool-added", Consequence: InPlace, Reason: "the pool is new"}
}

// PoolRemoved is the effect of removing a pool.
func PoolRemoved(pool string) Effect {
	return Effect{Code: "pool-removed", Consequence: DeletesNodes, Pool: pool, Reason: "the pool is removed, and all its nodes go with it"}
}

func (c *comparison) removedPoolEffect(pool string) Effect {
	wePrune := c.after.PoolAddon() == names.Pools
	switch wasKops := slices.Contains(c.before.KopsPools, pool); {
	case wasKops && c.after.Mode == addons.Extend && !wePrune:
		return Effect{Code: "kops-pool-removed", Consequence: DeletesNodes, Reason: "kops no longer renders the pool, and prunes it with all its nodes"}
	// A package that was rendered without the history lacks the emptied addon with which `update` prunes the last added pool.
	case !wasKops && (c.after.PoolAddon() != "" || c.before.PoolAddon() == names.AddedPools || c.after.Empty()):
		return PoolRemoved(pool)
	default:
		return Effect{Code: "pool-left-behind", Consequence: InPlace, Reason: "the pool leaves the package, but nothing prunes it: it stays, with its nodes"}
	}
}

// compareKeptPool finds the effects on a pool that both sides have. It returns the edits to kops's spec that bear on it.
func (c *comparison) compareKeptPool(pool string) []Field {
	before, after := c.versions(nodePoolID(pool))
	if after.patch && !before.patch && c.before.PoolAddon() == names.AddedPools {
		c.effect(Effect{Code: "pool-pruned-in-passing", Consequence: DeletesNodes, May: true, Reason: "the pool passes to kops, and our channel prunes it unless kops has applied it first"})
	}
	if before.patch != after.patch {
		c.effect(Effect{Code: "pool-changes-owner", Consequence: ReplacesNodes, May: true, Reason: "the pool passes between kops and this package, and the two may render it differently"})
		return nil
	}
	c.effect(poolEffects(before, after)...)

	// Another class changes the pool's own hash, so only the same one needs a look.
	if id := c.after.classOf(pool); id == c.before.classOf(pool) {
		c.effect(classDrift(c.versions(id))...)
		return c.compareKopsSpec(pool, id)
	}
	return nil
}

// poolEffects says what the change in a NodePool does to its nodes.
func poolEffects(before, after *object) []Effect {
	was, is := before.get("spec", "replicas"), after.get("spec", "replicas")
	return slices.Concat(immutableChanges(before, after), replicaEffects("spec.replicas", was, is), poolDrift(before, after))
}

// replicaEffects judges the field that sets a pool's replicas. Each value is an int64, or nil for a dynamic pool.
func replicaEffects(field string, before, after any) []Effect {
	was, wasStatic := before.(int64)
	is, isStatic := after.(int64)
	switch {
	case wasStatic != isStatic:
		return []Effect{{
			Code: "static-or-dynamic", Consequence: Rejected, Subjects: []string{field},
			Reason: "the API server does not let a pool change between static and dynamic; make a new pool",
		}}
	case is < was:
		return []Effect{{Code: "static-pool-shrinks", Consequence: DeletesNodes, Reason: "the static pool shrinks", Subjects: []string{field + " " + transition(was, is)}}}
	}
	return nil
}

func (c *comparison) reportPoolInPlace(specEdits []Field, ids []kube.ID) {
	fields := slices.Clone(specEdits)
	for _, id := range ids {
		change, _ := c.objectChange(id, false)
		fields = append(fields, change.Fields...)
	}
	if len(fields) > 0 {
		c.effect(Effect{Code: "no-drift", Consequence: InPlace, Reason: "no node drifts", Subjects: paths(fields)})
	}
}

func transition(before, after any) string { return fmt.Sprintf("%v to %v", before, after) }
