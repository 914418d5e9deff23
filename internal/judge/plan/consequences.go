package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// ErrFailOn is the refusal of a plan that has a consequence which --fail-on names.
var ErrFailOn = errors.New("refused because of --fail-on")

// delivers reports whether the control plane will get something new: another package, or the same by the other way.
func (p *planner) delivers() bool { return p.needsPublish || len(p.delivery.NotStaged) > 0 }

// comparePackages says what the next package changes in the last.
func (p *planner) comparePackages() {
	if p.delivers() {
		// A package that cannot be compared must not stop the update that replaces it: the report says why.
		p.Consequences = diff.CompareParsed(p.last, p.next)
		// Publishing applies no edit to kops's spec, and the user data that it carries is real, and is compared.
		p.Consequences.Notes = slices.DeleteFunc(p.Consequences.Notes, func(note diff.Note) bool { return note.Text == diff.UnrecordedSpec })
	}
	if p.lastIsGuess {
		p.NotSeen = append(p.NotSeen, "The package that was in force, which is damaged. The changes above are against the newest whole one, if there is any.")
	}
}

// findConsequences corrects the comparison of the packages by what the cluster really has.
func (p *planner) findConsequences() {
	p.comparePackages()
	switch live, unseen := p.LiveObjects(); {
	case unseen != nil:
		p.NotSeen = append(p.NotSeen, fmt.Sprintf("The cluster: %v.\nSo hand edits, pools that others have made, and a second Karpenter would not show.", unseen))
		p.doubtPools()
	case len(p.next.AssumedFacts) == 0: // or the user data is a stand-in
		p.forecast(live)
	}

	if report := p.Consequences; report != nil {
		for _, consequence := range p.FailOn {
			if report.Has(consequence) || len(report.Failures) > 0 {
				p.refuse("%w %s: that applies, or may; nothing was changed", ErrFailOn, consequence.Flag())
			}
		}
	}
}

// doubtPools takes back the "in place" of each pool that may be in the cluster already, in a form that no package shows.
func (p *planner) doubtPools() {
	known := append(kube.NamesOfKind(p.last.Objects, kube.NodePool), p.last.KopsPools...)
	for _, pool := range kube.NamesOfKind(p.next.Objects, kube.NodePool) {
		if p.lastIsGuess || !slices.Contains(known, pool) {
			p.addEffects(diff.Effect{
				Consequence: diff.ReplacesNodes, May: true, Pool: pool,
				Reason: "the cluster was not seen, and a pool or class of this name that it has already would be overwritten",
			})
		}
	}
}

func (p *planner) forecast(live []*kube.Object) {
	changesWay := p.last.External() != p.next.External() || len(p.delivery.NotStaged) > 0 && (p.delivery.ByChannel || len(p.Bootstrap.Value.Staged) == 0)
	forecast := diff.Rollout{Last: p.last, Next: p.next, Live: live, OneAddon: !p.delivery.ByChannel, AllAnew: changesWay || p.delivery.External && p.needsPublish || p.lastIsGuess}.Forecast()
	dropped := p.droppedPools()
	// A pool that kops or an earlier run has handed to us was announced then.
	announced := slices.Concat(kube.NamesOfKind(slices.Concat(p.last.Objects, p.Bootstrap.Value.KopsAddon), kube.NodePool), p.last.KopsPools)
	var effects []diff.Effect
	var costs []string
	for _, effect := range forecast.Effects {
		switch {
		case effect.Consequence == diff.DeletesNodes && !effect.Takeover && !slices.Contains(dropped, effect.Pool):
			continue // nothing prunes it
		case effect.Consequence == diff.Rejected && !p.delivers() && effect.Reason != diff.ConflictReason:
			p.warn("%s", effect.Effect)
		case effect.Takeover && effect.Consequence != diff.InPlace && p.needsPublish && !p.Adopt && !slices.Contains(announced, effect.Pool):
			costs = append(costs, effect.String())
		}
		effects = append(effects, effect.Effect)
	}
	p.addEffects(effects...)
	if len(costs) > 0 {
		p.refuse("this takes over objects that someone else has made, at a cost:\n  %s\n"+
			"Make the config match them, give our pool another name, or pass --adopt", strings.Join(costs, "\n  "))
	}
	if p.delivers() {
		p.HandEdits = forecast.HandEdits
	}
}

// addEffects puts effects on pools in the report, in place of any that says a pool's nodes are not touched.
// It leaves out one whose consequence the comparison of the packages has found already.
func (p *planner) addEffects(effects ...diff.Effect) {
	report := p.Consequences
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
