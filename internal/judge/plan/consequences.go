package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A forecast says what the next package changes, and what may not go ahead because of that.
type forecast struct {
	Decision
	report    *diff.Report
	impact    *impact.Report
	handEdits []string
}

// comparePackages says what the next package changes in the last.
func comparePackages(s *Situation) (f forecast) {
	if s.delivers() {
		// A package that cannot be compared must not stop the update that replaces it: the report says why.
		f.report = diff.CompareParsed(s.Last, s.Next)
		// Publishing applies no edit to kops's spec, and the user data that it carries is real, and is compared.
		f.report.Notes = slices.DeleteFunc(f.report.Notes, func(note diff.Note) bool { return note.Code == diff.UnrecordedSpec })
	}
	if s.LastIsGuess {
		f.NotSeen = append(f.NotSeen, "The package that was in force, which is damaged. The changes above are against the newest whole one, if there is any.")
	}
	return f
}

// consequences corrects the comparison of the packages by what kops will write, and by what the cluster really has.
func consequences(s *Situation) forecast {
	if s.Reviewed == s.NextRevision {
		return forecast{}
	}
	f := comparePackages(s)
	f.report = cmp.Or(f.report, &diff.Report{Compared: []string{s.Next.Cluster}})
	doubts := doubts(s, f.report)
	if s.Coming.Err == nil { // what kops will write takes the place of what its spec suggests
		f.report.Effects = slices.DeleteFunc(f.report.Effects, func(e diff.Effect) bool { return slices.Contains(diff.UpToKops, e.Code) })
	}
	switch live, unseen := s.ObjectsWithKops(); {
	case unseen != nil:
		f.NotSeen = append(f.NotSeen, fmt.Sprintf("The cluster: %v.\nSo its nodes, hand edits, pools that others have made, and a second Karpenter would not show.", unseen))
		f.doubtPools(s)
		f.addEffects(effectsOfKops(s)...)
	case len(s.Next.AssumedFacts) == 0: // or the user data is a stand-in
		f.impact = impactOf(s, live, f.holdAgainst(s, live), doubts)
	}
	if f.impact != nil && f.impact.NodesKnown {
		f.report.Effects = slices.DeleteFunc(f.report.Effects, func(e diff.Effect) bool {
			return e.Consequence == diff.ReplacesNodes || e.Consequence == diff.DeletesNodes || e.Consequence == diff.InPlace && !f.impact.Empty()
		})
		return f
	}
	for _, pool := range kube.SortedKeys(doubts) {
		f.addEffects(diff.Effect{Code: "up-to-kops", Consequence: diff.ReplacesNodes, May: true, Pool: pool, Reason: doubts[pool]})
	}
	f.addEffects(lists.Map(droppedPoolsOfKops(s), diff.PoolRemoved)...)
	return f
}

// effectsOfKops compares kops's pools as it will make them with those that it has made, which stand in for a cluster that was not seen.
func effectsOfKops(s *Situation) []diff.Effect {
	var made []*kube.Object
	for _, object := range lists.Filter(s.Bootstrap.Value.KopsAddon, kube.IsPoolOrClass) {
		applied, err := kube.AsApplied(object)
		if err != nil {
			applied = object // the forecast then says that it cannot be read
		}
		made = append(made, applied)
	}
	arrival := diff.Arrival{Next: &contents.Package{Metadata: s.Next.Metadata}, Live: made, KopsNext: s.KopsAddonToCome(), KopsAnew: true}
	return arrival.Forecast().Effects
}

// doubtPools takes back the "in place" of each pool that may be in the cluster already, in a form that no package shows.
func (f *forecast) doubtPools(s *Situation) {
	known := append(kube.NamesOfKind(s.Last.Objects, kube.NodePool), s.Last.KopsPools...)
	for _, pool := range kube.NamesOfKind(s.Next.Objects, kube.NodePool) {
		if s.LastIsGuess || !slices.Contains(known, pool) {
			f.addEffects(diff.Effect{
				Code: "cluster-unseen", Consequence: diff.ReplacesNodes, May: true, Pool: pool,
				Reason: "the cluster was not seen, and a pool or class of this name that it has already would be overwritten",
			})
		}
	}
}

// holdAgainst adds what the package does to the live objects, which may have been edited or made by others.
// It returns the pools and classes as they will be.
func (f *forecast) holdAgainst(s *Situation, live []*kube.Object) []*kube.Object {
	changesWay := s.Last.External() != s.Next.External() || len(s.Delivery.NotStaged) > 0 && (s.Delivery.ByChannel || len(s.Bootstrap.Value.Staged) == 0)
	onItsWay := !s.NeedsPublish && (len(s.Delivery.NotApplied(s.Applied.Value)) > 0 || s.AwaitsOthers() != "")
	arrival := diff.Arrival{
		Last: s.Last, Next: s.Next, Live: live, OneAddon: !s.Delivery.ByChannel, Restores: s.restores(),
		AllAnew:  changesWay || onItsWay || s.Delivery.External && s.NeedsPublish || s.LastIsGuess,
		KopsLast: s.Bootstrap.Value.KopsAddon, KopsNext: state.KopsObjects(s.Next, s.KopsAddonToCome()),
		KopsAnew: !s.KopsAddonApplied() || s.Coming.Err == nil && s.Coming.Value.KopsAddonHash != s.Bootstrap.Value.Hashes[store.KarpenterAddon],
	}.Forecast()
	dropped := droppedPools(s)
	// A pool that kops or an earlier run has handed to us was announced then.
	announced := slices.Concat(kube.NamesOfKind(slices.Concat(s.Last.Objects, s.Bootstrap.Value.KopsAddon), kube.NodePool), s.Last.KopsPools)
	var effects []diff.Effect
	var costs []string
	for _, effect := range arrival.Effects {
		switch {
		case effect.Consequence == diff.DeletesNodes && !effect.Takeover && !slices.Contains(dropped, effect.Pool):
			continue // nothing prunes it
		case effect.Consequence == diff.Rejected && !s.delivers() && !s.kopsHasChanges():
			if effect.Code != diff.PatchConflict { // that has a warning of its own
				f.warn("rejected", "%s", effect)
			}
			continue
		case effect.Takeover && effect.Consequence != diff.InPlace && s.NeedsPublish && !s.Adopt && !slices.Contains(announced, effect.Pool):
			costs = append(costs, effect.String())
		}
		effects = append(effects, effect)
	}
	f.addEffects(effects...)
	if len(costs) > 0 {
		f.refuse("takes-over-pool", "this takes over objects that someone else has made, at a cost:\n  %s\n"+
			"Make the config match them, give our pool another name, or pass --adopt", strings.Join(costs, "\n  "))
	}
	f.handEdits = handEdits(s, arrival.HandEdits)
	return arrival.After
}

// handEdits describes the edits that will be undone. An object that has yet to get what was last delivered differs for that reason, and is left out.
func handEdits(s *Situation, edits []diff.HandEdit) (lines []string) {
	last, err := s.DeliveryOf(s.Last)
	earlier := state.WantedObjects(s.Last, s.Bootstrap.Value.KopsAddon)
	arrived := func(object *kube.Object) bool { return err != nil || s.HasArrived(s.Last, last, object) }
	for _, gap := range s.Gaps {
		if s.restores() && gap.Wanted != nil && (gap.Live == nil || gap.Deleting()) && kube.Find(earlier, gap.Wanted) != nil && arrived(kube.Find(earlier, gap.Wanted)) {
			lines = append(lines, kube.IDOf(gap.Wanted).String()+" was deleted, and will be made again")
		}
	}
	for _, edit := range edits {
		i := slices.IndexFunc(earlier, func(o *kube.Object) bool { return kube.IDOf(o) == edit.Object })
		if i < 0 || s.delivers() && kube.IsOurs(earlier[i]) || arrived(earlier[i]) {
			lines = append(lines, edit.String())
		}
	}
	return lines
}

// addEffects puts effects on pools in the report, in place of any that says a pool's nodes are not touched.
// It leaves out one whose consequence the comparison of the packages has found already.
func (f *forecast) addEffects(effects ...diff.Effect) {
	report := f.report
	compared := slices.Clone(report.Effects)
	for _, effect := range effects {
		if slices.ContainsFunc(compared, func(e diff.Effect) bool {
			return e.Pool == effect.Pool && e.Consequence == effect.Consequence && e.Consequence != diff.InPlace && (!e.May || effect.May)
		}) {
			continue
		}
		effect.Clusters, report.Changed = report.Compared, report.Compared
		report.Effects = append(slices.DeleteFunc(report.Effects, func(e diff.Effect) bool { return e.Pool == effect.Pool && e.Consequence == diff.InPlace }), effect)
	}
	slices.SortStableFunc(report.Effects, func(a, b diff.Effect) int {
		return slices.Index(diff.Consequences, a.Consequence) - slices.Index(diff.Consequences, b.Consequence)
	})
}
