package diff

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// A Rollout is a package on its way into a cluster.
type Rollout struct {
	// Last is the package that is published. It is empty or nil if there is none.
	Last, Next *contents.Package
	// Live has the cluster's NodePools and EC2NodeClasses, whoever made them, and any other of Next's objects that exist.
	// They need their managedFields: a field that has no manager is taken to stay.
	Live []*kube.Object
	// OneAddon says that kops delivers all the objects as one addon, as it does its additional objects.
	OneAddon bool
	// AllAnew says that kops applies every addon, changed or not, as when the way of delivery changes.
	AllAnew bool
}

// A Forecast is what a Rollout does to the live objects.
type Forecast struct {
	// Effects are those on nodes, the gravest first. Each takeover has one, even if that is only InPlace.
	Effects   []LiveEffect
	HandEdits []HandEdit
}

// A LiveEffect is an effect on one live pool.
type LiveEffect struct {
	Effect
	// Takeover is set if it comes of applying our object over someone else's.
	Takeover bool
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
	case e.Lines != nil:
		text = "is another text than ours"
	case e.Old == nil:
		text = fmt.Sprintf("lacks %s, which will be put back", show(e.New))
	case e.New == nil:
		text = fmt.Sprintf("has %s, which will be removed", show(e.Old))
	}
	return printable(fmt.Sprintf("%s: %s %s", e.Object, strings.TrimSuffix(e.Path, "[]"), text))
}

// Forecast says what happens when kops applies the package and the patcher its patches. It changes none of its input.
func (r Rollout) Forecast() Forecast {
	if r.Last == nil {
		r.Last = &contents.Package{}
	}
	var forecast Forecast
	before, after := map[kube.ID]*object{}, map[kube.ID]*object{}
	takenOver, rejections := map[kube.ID]bool{}, map[kube.ID][]Effect{}
	for _, live := range r.Live {
		id := kube.IDOf(live)
		before[id] = newObject(live, false)
		after[id], rejections[id] = before[id], r.unsupported(live)
		switch ours, patch := kube.Find(r.Next.Objects, live), kube.Find(r.Next.Patches, live); {
		case ours != nil && !kube.IsOurs(live):
			after[id], takenOver[id] = afterApply(live, ours, false), true
		case ours != nil && (r.AllAnew || r.reapplies(ours)):
			after[id] = afterApply(live, ours, false)
			forecast.HandEdits = append(forecast.HandEdits, r.handEdits(live, before[id], after[id])...)
		case patch != nil && kube.IsPoolOrClass(patch):
			// The patcher does not force, so it undoes no edit. It is refused instead.
			var fields []string
			for _, conflict := range conflictsOf(live, patch) {
				fields = append(fields, conflict.Path)
			}
			if len(fields) > 0 {
				rejections[id] = []Effect{{Consequence: Rejected, Reason: ConflictReason, Subjects: unique(fields)}}
			} else {
				after[id] = afterApply(live, patch, true)
			}
		case ours == nil && kube.IsOurs(live) && live.GetDeletionTimestamp() == nil && id == nodePoolID(id.Name):
			after[id] = nil
		}
	}

	for _, id := range sortedIDs(before) {
		if id != nodePoolID(id.Name) {
			continue
		}
		add := func(takeover bool, effects ...Effect) {
			for _, effect := range effects {
				effect.Pool = id.Name
				forecast.Effects = append(forecast.Effects, LiveEffect{effect, takeover})
			}
		}
		if after[id] == nil {
			add(false, poolRemoved)
			continue
		}
		class := nodeClassID(after[id].className())
		ofPool, ofClass := append(poolEffects(before[id], after[id]), rejections[id]...), rejections[class]
		// Another class changes the pool's own hash, so only the same one needs a look.
		if before[id].className() == class.Name {
			ofClass = append(classDrift(before[class], after[class]), ofClass...)
		}
		ofController := r.liveVersionDrift(before[nodeClassID(before[id].className())])
		add(takenOver[id], ofPool...)
		add(takenOver[class], ofClass...)
		add(false, ofController...)
		if len(ofPool)+len(ofClass)+len(ofController) == 0 && (takenOver[id] || takenOver[class]) {
			add(true, Effect{Consequence: InPlace, Reason: "ours takes the place of what is in the cluster, and no node drifts"})
		}
	}
	slices.SortStableFunc(forecast.Effects, func(a, b LiveEffect) int { return a.rank() - b.rank() })
	return forecast
}

// reapplies reports whether kops will apply an object again, which it does only when the manifest of its addon changes.
func (r Rollout) reapplies(ours *kube.Object) bool {
	if r.OneAddon {
		return !slices.EqualFunc(r.Last.Objects, r.Next.Objects, kube.Equal)
	}
	manifest := contents.ManifestFile(kube.AddonOf(ours))
	return r.Last.Files[manifest] == nil || !slices.Equal(r.Last.Files[manifest], r.Next.Files[manifest])
}

// handEdits returns the fields that the next package changes in a live object, and that the last one would change too.
func (r Rollout) handEdits(live *kube.Object, before, after *object) []HandEdit {
	changes := func(to *object) []Field {
		return slices.DeleteFunc(compareFields(before.fields, to.fields), func(f Field) bool {
			return strings.HasPrefix(f.Path, "metadata.") || strings.HasPrefix(f.Path, "status")
		})
	}
	fields := changes(after)
	if last := kube.Find(r.Last.Objects, live); last != nil {
		sinceLast := changes(afterApply(live, last, false))
		fields = slices.DeleteFunc(fields, func(f Field) bool {
			return !slices.ContainsFunc(sinceLast, func(other Field) bool {
				// The members of a set share their path.
				return f.Path == other.Path && (!strings.HasSuffix(f.Path, "[]") || reflect.DeepEqual(f, other))
			})
		})
	}
	edits := make([]HandEdit, len(fields))
	for i, field := range fields {
		edits[i] = HandEdit{before.id, field}
	}
	return edits
}
