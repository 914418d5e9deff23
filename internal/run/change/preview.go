package change

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
)

// preview says what a plan would do.
func preview(p *plan.Plan) *page {
	out := &page{}
	if p.Next.Empty() {
		var lines []string
		for i, step := range p.ShownSteps() {
			lines = append(lines, fmt.Sprintf("%d. %s", i+1, step.Text))
		}
		out.section("To remove kops-karpenter from "+string(p.Cluster), lines...)
		return out
	}
	verdict(out, p)
	if facts := p.Next.Facts; facts.UpgradingTo != "" {
		out.line("All pools are paused until the workers get Kubernetes %s.\n", facts.UpgradingTo)
	} else if len(facts.PausedPools) > 0 {
		out.line("Paused, until `kops-karpenter rollout resume`: %s.\n", display.Series(facts.PausedPools))
	}
	out.section("Store", p.Spec.Value.Unstored...)
	if p.Kops != nil {
		out.section("kops", describeKops(p)...)
	}
	if p.IsFirst && len(p.Refusals) == 0 && !isCopy(p) {
		out.line("%s\n", describeFirstPackage(p))
	}
	if p.Consequences != nil && p.NeedsPublish {
		out.section("Publish at "+p.Folder.Value.ChannelURL, describeConsequences(p))
	} else if p.Consequences != nil && len(p.Consequences.Effects) > 0 {
		out.section("Consequences", describeConsequences(p))
	}
	out.section("Hand edits that this undoes", p.HandEdits...)
	out.section("Delete from the cluster", kube.Names(p.Pruned())...)
	unclosed := texts(p.Unclosed())
	out.section("The cluster is not as its package says", unclosed...)
	if step := p.Step(plan.RecordTarget); step != nil && step.Text != "" {
		out.section("Switch the target", step.Text)
	}
	if step := p.Step(plan.Stage); step != nil {
		out.section("Additional objects", step.Text)
	}
	later := "a later run"
	if p.Waits {
		later = "a later step"
	}
	changes := texts(p.AWSChanges)
	if p.Hold != "" && !p.AwaitsTerraform() {
		changes = append(changes, fmt.Sprintf("Nothing is deleted or narrowed until %s: %s.", later, p.Hold))
	}
	out.section(fmt.Sprintf("AWS (account %s, %s)", p.Next.AccountID, p.Next.Region), changes...)
	if step := cmp.Or(p.Step(plan.RemovePatches), p.Step(plan.Restrain)); step != nil && step.HeldBy != "" {
		out.section("In the cluster", step.Text+" (in "+later+": "+step.HeldBy+")")
	} else if step != nil {
		out.section("In the cluster", step.Text)
	}
	if step := p.Step(plan.ReleaseFields); step != nil && step.Text != "" {
		out.section("To end the move between kops and external delivery", step.Text)
	}
	switch pending := p.PendingEdits(); {
	case p.Refused() || isCopy(p):
	case len(pending) > 0:
		out.line("kops has yet to apply the edits to %s. `%s` shows what they do.\n", display.Series(pending), p.Commands.Ours("apply"))
	case p.Settled() && p.RunsKops && p.Target == plan.Terraform:
		out.line("The state store, our AWS resources and the published package of %s are up to date.\n", p.Cluster)
	case p.Settled() && p.RunsKops:
		out.line("No changes: kops, AWS and the published package of %s are up to date.", p.Cluster)
	case p.Settled():
		out.line("No changes: AWS and the published package of %s are up to date.", p.Cluster)
	case len(unclosed) == 0 && len(p.ShownSteps())+len(p.AWSChanges)+len(p.HandEdits)+len(p.Pruned()) == 0 && len(p.Gaps) > 0 && (p.Kops == nil || p.Kops.NothingToDo):
		out.section("Nothing to publish, but the cluster has yet to get all of the package", texts(p.Gaps)...)
	}
	out.section("Not seen", p.NotSeen...)
	return out
}

// verdict says what happens to the nodes and pods, unless nothing at all changes.
func verdict(out *page, p *plan.Plan) {
	if p.Impact == nil || p.Impact.Empty() && !p.Changes() {
		return
	}
	write := p.Impact.WriteText
	if p.Details {
		write = p.Impact.WriteDetails
	}
	_ = write(out) // a page takes every write
	out.line("")
}

// describeKops lists the first few resources that kops changes. Its own text can run to thousands of lines, and holds secrets.
func describeKops(p *plan.Plan) []string {
	const most = 10
	switch changes := p.Kops.Changes; {
	case p.Kops.NothingToDo:
		return nil
	case p.Details && p.Kops.Text != "":
		return []string{strings.TrimSpace(p.Kops.Text)}
	case len(changes) == 0:
		return []string{"It has changes to make. Pass --details to see them."}
	case len(changes) > most:
		return append(changes[:most:most], fmt.Sprintf("and %d more. Pass --details to see kops's own text.", len(changes)-most))
	default:
		return changes
	}
}

// isCopy reports whether the plan comes from MakeCopy, which knows no cluster.
func isCopy(p *plan.Plan) bool { return p.Cluster == "" }

// describeFirstPackage says which mode the Cluster's spec implies, since no flag chooses it.
func describeFirstPackage(p *plan.Plan) string {
	if p.Next.ShipsController() {
		return fmt.Sprintf("Nothing is published yet. The package installs Karpenter %s (standalone mode), since spec.karpenter.enabled is not true.", p.Next.KarpenterVersion)
	}
	return fmt.Sprintf("Nothing is published yet. The package adds to the Karpenter %s that kops installs (extend mode).", p.Next.KarpenterVersion)
}

func describeConsequences(p *plan.Plan) string {
	// "No changes" is kept for when there are none at all.
	switch damage := p.Folder.Value.Damage; {
	case !p.Consequences.Empty() || len(p.Consequences.Effects) > 0:
		const linesOfDetail = 15 // with the rest, that fills a screen
		if brief, shortened := p.Consequences.Brief(linesOfDetail); shortened && !p.Details {
			return brief + "\nPass --details to see each object and field that changes."
		}
		return strings.TrimSpace(p.Consequences.String())
	case damage == nil:
		return "A new revision, with the same objects and AWS resources."
	case damage.NewestInForce:
		return "The objects and AWS resources of revision " + damage.NewestRevision + ", which was in force."
	default:
		return "The objects and AWS resources of revision " + damage.NewestRevision + ". This undoes any change that was published after it."
	}
}

// A page collects the lines of a text, which is then written at once.
type page struct{ strings.Builder }

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// section prints a title, its items and a blank line, or nothing if there are no items.
func (p *page) section(title string, items ...string) {
	if len(items) == 0 {
		return
	}
	p.line("%s:", title)
	for line := range strings.SplitSeq(strings.Join(items, "\n"), "\n") {
		p.line("%s", strings.TrimRight("  "+line, " "))
	}
	p.line("")
}

func (p *page) nextSteps(steps []plan.Advice) {
	if len(steps) > 0 {
		p.line("Next:")
	}
	for i, step := range steps {
		p.line("  %d. %s", i+1, step.Text)
		if step.Command != "" {
			p.line("       %s", step.Command)
		}
	}
}
