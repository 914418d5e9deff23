package diff

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// An Arrival is a package on its way into a cluster.
type Arrival struct {
	// Last is the package that is published. It is empty or nil if there is none.
	Last, Next *contents.Package
	// Live has the cluster's NodePools and EC2NodeClasses, whoever made them, and any other of Next's objects that exist.
	// They need their managedFields: a field that has no manager is taken to stay.
	Live []*kube.Object
	// OneAddon says that kops delivers all the objects as one addon, as it does its additional objects.
	OneAddon bool
	// AllAnew says that kops applies every addon, changed or not, as when the way of delivery changes.
	AllAnew bool
	// KopsLast and KopsNext have the objects of kops's Karpenter addon, and KopsAnew says that kops applies that again.
	KopsLast, KopsNext []*kube.Object
	KopsAnew           bool
	// Restores says that every hand edit is undone, whoever has made it, as `apply` does.
	Restores bool
}

// A Forecast is what an Arrival does to the live objects.
type Forecast struct {
	// Effects are those on nodes, the gravest first. Each takeover has one, even if that is only InPlace.
	Effects   []Effect
	HandEdits []HandEdit
	// After has the pools and classes as they will be, the new ones included, less the pools of ours that leave the package.
	// They hold user data, so no report shows them.
	After []*kube.Object `json:"-"`
}

// A HandEdit is a change that someone made to an object of ours, and that the rollout undoes.
// Old is the live value and New the one to come. Either is nil if the field is not there.
type HandEdit struct {
	Object kube.ID
	Field
}

// String reads "NodePool workers: spec.limits.cpu is 200, and will be 100".
func (e HandEdit) String() string {
	text := fmt.Sprintf("is %s, and will be %s", show(e.Old), show(e.New))
	switch {
	case e.Lines != nil, reflect.DeepEqual(e.Old, e.New): // both values are hidden
		text = "has another value than ours, which will be put back"
	case e.Old == nil:
		text = fmt.Sprintf("lacks %s, which will be put back", show(e.New))
	case e.New == nil:
		text = fmt.Sprintf("has %s, which will be removed", show(e.Old))
	}
	return printable(fmt.Sprintf("%s: %s %s", e.Object, strings.TrimSuffix(e.Path, "[]"), text))
}

// Forecast says what happens when kops applies the package and the patcher its patches. It changes none of its input.
func (a Arrival) Forecast() Forecast {
	a.Last = cmp.Or(a.Last, &contents.Package{})
	var forecast Forecast
	outcomes := map[kube.ID]outcome{}
	for _, live := range a.Live {
		o := a.outcomeOf(live)
		outcomes[kube.IDOf(live)], forecast.HandEdits = o, append(forecast.HandEdits, o.handEdits...)
		if o.after != nil && kube.IsPoolOrClass(live) {
			forecast.After = append(forecast.After, &kube.Object{Object: o.after.fields})
		}
	}
	for _, wanted := range lists.Filter(slices.Concat(a.Next.Objects, a.KopsNext), kube.IsPoolOrClass) {
		if _, known := outcomes[kube.IDOf(wanted)]; !known && a.applies(wanted) {
			o := outcome{after: newObject(wanted, false)}
			o.apply(wanted, kube.Find(a.Next.Patches, wanted), names.Manager)
			outcomes[kube.IDOf(wanted)], forecast.After = o, append(forecast.After, &kube.Object{Object: o.after.fields})
		}
	}
	for _, pool := range kube.NamesOfKind(a.Live, kube.NodePool) {
		forecast.Effects = append(forecast.Effects, effectsOn(outcomes[nodePoolID(pool)], outcomes)...)
	}
	slices.SortStableFunc(forecast.Effects, func(a, b Effect) int { return a.rank() - b.rank() })
	return forecast
}

// An outcome is what an Arrival does to one live object.
type outcome struct {
	// after is nil if the object is pruned. It is worked out only for pools and classes.
	before, after *object
	takenOver     bool
	// problems are the reasons why the change is rejected, or cannot be foreseen.
	problems  []Effect
	handEdits []HandEdit
}

func (a Arrival) outcomeOf(live *kube.Object) outcome {
	o := outcome{before: newObject(live, false), problems: a.unsupported(live)}
	o.after = o.before
	ours, patch := kube.Find(a.Next.Objects, live), kube.Find(a.Next.Patches, live)
	wanted, last := cmp.Or(ours, kube.Find(a.KopsNext, live)), cmp.Or(kube.Find(a.Last.Objects, live), kube.Find(a.KopsLast, live))
	if wanted == nil && patch == nil && kube.IsOurs(live) && live.GetDeletionTimestamp() == nil && live.GetKind() == kube.NodePool {
		o.after = nil
	}
	if o.takenOver = ours != nil && !kube.IsOurs(live); o.takenOver || wanted != nil && a.applies(wanted) {
		if !o.takenOver {
			o.handEdits = a.handEdits(live, cmp.Or(last, wanted), wanted)
		}
		managers := kube.KopsManagers
		if a.Restores {
			managers = kube.ManagersOfSpec(live)
		}
		live = o.apply(live, wanted, managers...)
	}
	if patch == nil {
		return o
	}
	// The patcher does not force, so it undoes no edit. It is refused instead.
	var fields []string
	for _, conflict := range conflictsOf(live, patch) {
		if !a.Restores || conflict.WithKops() {
			fields = append(fields, conflict.Path)
		}
	}
	if len(fields) > 0 {
		o.problems = append(o.problems, Effect{Code: PatchConflict, Consequence: Rejected, Reason: "our patch sets fields that someone else has set", Subjects: lists.Set(fields)})
	} else {
		o.apply(live, patch, names.Manager)
	}
	return o
}

// apply works out a pool or a class after another object, which may be nil, is applied to it, and returns that.
func (o *outcome) apply(live, applied *kube.Object, managers ...string) *kube.Object {
	if applied == nil || !kube.IsPoolOrClass(live) {
		return live
	}
	after, err := kube.AfterApply(live, applied, managers...)
	if err != nil {
		o.problems = append(o.problems, unreadableSpecEffect(err)...)
		after = applied // so that whoever reads After cannot take it for unchanged
	}
	o.after = newObject(after, false)
	return after
}

// effectsOn returns what happens to the nodes of a pool, through the pool itself, its class or the controller.
func effectsOn(pool outcome, all map[kube.ID]outcome) []Effect {
	if pool.after == nil {
		return []Effect{PoolRemoved(pool.before.id.Name)}
	}
	var effects []Effect
	add := func(takeover bool, list []Effect) {
		for _, effect := range list {
			effect.Pool, effect.Takeover = pool.before.id.Name, takeover
			effects = append(effects, effect)
		}
	}
	class := all[nodeClassID(pool.after.className())]
	add(pool.takenOver, slices.Concat(poolEffects(pool.before, pool.after), pool.problems))
	// Another class changes the pool's own hash, so only the same one needs a look.
	if pool.before.className() == pool.after.className() {
		add(class.takenOver, classDrift(class.before, class.after))
	}
	add(class.takenOver, class.problems)
	if len(effects) == 0 && (pool.takenOver || class.takenOver) {
		add(true, []Effect{{Code: "taken-over", Consequence: InPlace, Reason: "ours takes the place of what is in the cluster, and no node drifts"}})
	}
	return effects
}

// applies reports whether an object gets applied. kops does that only when the manifest of its addon changes.
func (a Arrival) applies(wanted *kube.Object) bool {
	switch {
	case a.Restores:
		return true
	case kube.Find(a.Next.Objects, wanted) == nil:
		return a.KopsAnew
	case a.AllAnew:
		return true
	case a.OneAddon:
		return !slices.EqualFunc(a.Last.Objects, a.Next.Objects, kube.Equal)
	}
	manifest := contents.ManifestFile(kube.AddonOf(wanted))
	return a.Last.Files[manifest] == nil || !slices.Equal(a.Last.Files[manifest], a.Next.Files[manifest])
}

// handEdits returns the fields that the next object changes in the live one, and that the last one would change too.
func (a Arrival) handEdits(live, last, next *kube.Object) []HandEdit {
	undone := func(wanted *kube.Object, patches []*kube.Object) (fields []Field) {
		for _, d := range kube.ComparePatched(live, wanted, kube.Find(patches, live)) {
			if !slices.Equal(d.Managers, []string{names.Manager}) && (a.Restores || d.UndoneByKops()) && !strings.HasPrefix(d.Path, "metadata.") {
				inner := treeBuilder{}.compare(d.Path, d.Live, d.Wanted)
				// The path of a variable or a container has its name already.
				fields = append(fields, slices.DeleteFunc(inner, func(f Field) bool { return len(inner) > 1 && f.Path == d.Path+".name" })...)
			}
		}
		return fields
	}
	var edits []HandEdit
	sinceLast := undone(last, a.Last.Patches)
	for _, field := range undone(next, a.Next.Patches) {
		// The members of a set share their path.
		same := func(other Field) bool {
			return field.Path == other.Path && (!strings.HasSuffix(field.Path, "[]") || reflect.DeepEqual(field, other))
		}
		if slices.ContainsFunc(sinceLast, same) {
			edits = append(edits, HandEdit{kube.IDOf(live), field})
		}
	}
	return edits
}
