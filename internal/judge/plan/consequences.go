package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// A forecast says what the next package changes, and what may not go ahead because of that.
type forecast struct {
	Decision
	report    *diff.Report
	handEdits []diff.HandEdit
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

// consequences corrects the comparison of the packages by what the cluster really has.
func consequences(s *Situation) forecast {
	f := comparePackages(s)
	switch live, unseen := s.LiveObjects(); {
	case unseen != nil:
		f.NotSeen = append(f.NotSeen, fmt.Sprintf("The cluster: %v.\nSo hand edits, pools that others have made, and a second Karpenter would not show.", unseen))
		f.doubtPools(s)
	case len(s.Next.AssumedFacts) == 0: // or the user data is a stand-in
		f.holdAgainst(s, live)
	}

	if report := f.report; report != nil {
		for _, consequence := range s.FailOn {
			if report.Has(consequence) || len(report.Failures) > 0 {
				f.refuse(FailedOn, "refused because of --fail-on %s: that applies, or may; nothing was changed", consequence.Flag())
			}
		}
	}
	return f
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
func (f *forecast) holdAgainst(s *Situation, live []*kube.Object) {
	changesWay := s.Last.External() != s.Next.External() || len(s.Delivery.NotStaged) > 0 && (s.Delivery.ByChannel || len(s.Bootstrap.Value.Staged) == 0)
	rollout := diff.Rollout{Last: s.Last, Next: s.Next, Live: live, OneAddon: !s.Delivery.ByChannel, AllAnew: changesWay || s.Delivery.External && s.NeedsPublish || s.LastIsGuess}.Forecast()
	dropped := droppedPools(s)
	// A pool that kops or an earlier run has handed to us was announced then.
	announced := slices.Concat(kube.NamesOfKind(slices.Concat(s.Last.Objects, s.Bootstrap.Value.KopsAddon), kube.NodePool), s.Last.KopsPools)
	var effects []diff.Effect
	var costs []string
	for _, effect := range rollout.Effects {
		switch {
		case effect.Consequence == diff.DeletesNodes && !effect.Takeover && !slices.Contains(dropped, effect.Pool):
			continue // nothing prunes it
		case effect.Consequence == diff.Rejected && !s.delivers() && effect.Code != diff.PatchConflict:
			f.warn("rejected", "%s", effect.Effect)
		case effect.Takeover && effect.Consequence != diff.InPlace && s.NeedsPublish && !s.Adopt && !slices.Contains(announced, effect.Pool):
			costs = append(costs, effect.String())
		}
		effects = append(effects, effect.Effect)
	}
	f.addEffects(effects...)
	if len(costs) > 0 {
		f.refuse("takes-over-pool", "this takes over objects that someone else has made, at a cost:\n  %s\n"+
			"Make the config match them, give our pool another name, or pass --adopt", strings.Join(costs, "\n  "))
	}
	if s.delivers() {
		f.handEdits = rollout.HandEdits
	}
}

// addEffects puts effects on pools in the report, in place of any that says a pool's nodes are not touched.
// It leaves out one whose consequence the comparison of the packages has found already.
func (f *forecast) addEffects(effects ...diff.Effect) {
	report := f.report
	if report == nil {
		return
	}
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
