package impact

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
)

// fateWords has what is said of the nodes of each fate, the gravest first.
var fateWords = []struct {
	fate  Fate
	words string
}{
	{Deleted, "will be deleted"},
	{Replaced, "will be replaced"},
	{Released, "had drifted and will now be replaced"},
	{MayBeReplaced, "may be replaced"},
	{Restored, "had drifted and will now stay"},
	{StillDrifted, "had drifted and will be replaced anyway"},
}

// Summary gives the verdict in one line.
func (r *Report) Summary() string {
	if !r.NodesKnown {
		return "It is not known what happens to nodes and pods."
	}
	var nodes, pods int
	var parts []string
	for _, pool := range r.Pools {
		nodes += pool.Nodes
	}
	for _, f := range fateWords {
		if n := r.Count(f.fate); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, f.words))
		}
	}
	summary := "Of Karpenter's " + display.Count(nodes, "node") + ", " + strings.Join(parts, "; ") + "."
	if nodes == 0 {
		summary = "Karpenter has no node to replace or delete."
	} else if len(parts) == 0 {
		summary = "Of Karpenter's " + display.Count(nodes, "node") + ", none will be replaced or deleted."
	}
	if r.Going > 0 {
		summary += " That leaves out " + display.Count(r.Going, "node") + " that Karpenter is deleting already, which no change can stop."
	}
	for _, stranded := range r.Stranded {
		pods += len(stranded.Pods)
	}
	if pods > 0 {
		summary += " No pool could take " + display.Count(pods, "running pod") + " afterwards."
	} else if !r.PodsKnown {
		summary += " It is not known whether every running pod keeps a pool."
	}
	return summary
}

// WriteText writes the summary, and the first few of each kind of detail, for the top of a preview.
func (r *Report) WriteText(w io.Writer) error { return r.write(w, 3) }

// WriteDetails writes the summary and every detail.
func (r *Report) WriteDetails(w io.Writer) error { return r.write(w, math.MaxInt) }

func (r *Report) write(w io.Writer, most int) error {
	var text strings.Builder
	// section writes the first lines of one kind, and counts the others.
	section := func(label, noun string, lines []string) {
		for _, line := range lines[:min(len(lines), most)] {
			text.WriteString(display.Paragraph(fmt.Sprintf("  %-10s", label), line))
		}
		if len(lines) > most {
			text.WriteString(display.Paragraph(fmt.Sprintf("  %-10s", ""), fmt.Sprintf("and %s; --details has them all", display.Count(len(lines)-most, "more "+noun))))
		}
	}
	var pools, stranded, killed, blocking []string
	for _, pool := range slices.SortedStableFunc(slices.Values(r.Pools), gravestFirst) {
		if len(pool.Claims)+pool.Surplus > 0 {
			pools = append(pools, pool.describe(most))
		}
		for _, hold := range pool.Holds {
			if hold.KilledAfter != "" {
				killed = append(killed, hold.Describe(pool.Name))
			} else {
				blocking = append(blocking, hold.Describe(pool.Name))
			}
		}
	}
	for _, s := range r.Stranded {
		stranded = append(stranded, fmt.Sprintf("%s, %s (%s). %s.", s.Workload, display.Count(len(s.Pods), "pod"), s.Outcome, strings.ToUpper(s.Reason[:1])+s.Reason[1:]))
	}
	text.WriteString(display.Paragraph("", r.Summary()))
	section("Pool", "pool", pools)
	section("Stranded", "workload", stranded)
	section("Killed", "workload", killed)
	section("Blocking", "workload", blocking)
	section("Unknown", "question", r.Unknown)
	for _, note := range r.Notes {
		text.WriteString(display.Paragraph(fmt.Sprintf("  %-10s", "Note"), note.Text))
		fmt.Fprintf(&text, "%14s%s\n", "", display.OneLine(note.Command))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func gravestFirst(a, b Pool) int {
	for _, f := range fateWords {
		if order := b.Count(f.fate) - a.Count(f.fate); order != 0 {
			return order
		}
	}
	return 0
}

// describe reads "web: 2 of 5 nodes will be replaced, since the image changes to ami-1. Pace: 1 node at a time."
func (p Pool) describe(mostReasons int) string {
	var sentences []string
	for _, f := range fateWords {
		var reasons []string
		if f.fate == Deleted && p.Surplus > 0 {
			reasons = []string{"the static pool shrinks"}
		}
		for _, claim := range p.Claims {
			if claim.Fate == f.fate && !slices.Contains(reasons, claim.Reason) {
				reasons = append(reasons, claim.Reason)
			}
		}
		if len(reasons) > 0 {
			sentences = append(sentences, fmt.Sprintf("%d of %s %s: %s.", p.Count(f.fate), display.Count(p.Nodes, "node"), f.words, display.List(reasons, mostReasons)))
		}
	}
	if p.Pace != "" {
		sentences = append(sentences, "Pace: "+p.Pace+".")
	}
	return p.Name + ": " + strings.Join(sentences, " ")
}

// Describe says in a sentence what the hold does in a pool.
func (h Hold) Describe(pool string) string {
	nodes := display.Count(len(h.Nodes), "node") + " of " + pool
	switch {
	case h.KilledAfter != "":
		return fmt.Sprintf("%s, on %s, at most %s into the drain: terminationGracePeriod overrides %s.", h.Workload, nodes, h.KilledAfter, h.By)
	case h.Workload == "":
		return fmt.Sprintf("The annotation %s on the Node keeps %s: %s.", h.By, nodes, display.Series(h.Nodes))
	}
	return fmt.Sprintf("%s keeps %s for now, through %s.", h.Workload, nodes, h.By)
}
