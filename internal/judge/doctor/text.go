package doctor

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

// shownPerCode keeps a fault that hits a thousand nodes from burying the others.
const shownPerCode = 5

// WriteText writes the report for a person to read.
func (r *Report) WriteText(w io.Writer) error {
	var t text
	title := "Cluster " + r.Cluster
	if r.Context != "" {
		title += ", through the context " + r.Context
	}
	t.paragraph("", title)
	for _, pause := range r.Paused {
		t.paragraph("PAUSED: ", pause)
	}
	if e := cmp.Or(r.Node, r.Pod); e != nil {
		t.section("", e.Summary)
		t.bullets(e.Details)
		t.said = e.Details
	}
	t.findings(r.Findings)
	t.otherPods(r.OtherPods)
	for _, unchecked := range r.NotChecked {
		t.section("NOT CHECKED: ", strings.Join(unchecked.Checks, ", "))
		t.bullets([]string{unchecked.Reason})
	}
	t.heldBack(r)
	t.WriteString("\n")
	if r.Node == nil && r.Pod == nil {
		t.areas(r)
	}
	t.paragraph("", r.verdict())
	_, err := io.WriteString(w, t.String())
	return err
}

func (r *Report) verdict() string {
	verdict := "No problems found"
	if len(r.Findings) > 0 {
		verdict = display.Count(len(r.Findings), "problem") + " found"
	}
	var leftOut []string
	if r.Ignored > 0 {
		leftOut = append(leftOut, fmt.Sprintf("%d ignored", r.Ignored))
	}
	young := 0
	for _, n := range r.HeldBack {
		young += n
	}
	if young > 0 {
		leftOut = append(leftOut, fmt.Sprintf("%d too young to report", young))
	}
	if len(leftOut) > 0 {
		verdict += " (" + strings.Join(leftOut, ", ") + ")"
	}
	if len(r.NotChecked) > 0 {
		return verdict + ", but not everything was checked."
	}
	return verdict + "."
}

type text struct {
	strings.Builder
	said []string // what no finding need repeat
}

func (t *text) findings(all []check.Finding) {
	for _, findings := range lists.GroupBy(all, func(f check.Finding) check.Code { return f.Code }) {
		shown := min(len(findings), shownPerCode)
		for _, f := range findings[:shown] {
			t.finding(f)
		}
		if rest := lists.Map(findings[shown:], func(f check.Finding) string { return f.Object.Name }); len(rest) > 0 {
			t.section("", fmt.Sprintf("... and %d more [%s], on %s. `-o json` has them all.", len(rest), findings[0].Code, display.Series(rest)))
		}
	}
}

func (t *text) finding(f check.Finding) {
	t.section("PROBLEM: ", fmt.Sprintf("%s [%s]", f.Summary, f.Code))
	t.bullets(lists.Without(f.Evidence, t.said))
	for _, fix := range f.Fixes {
		t.paragraph("  Fix: ", fix.Text)
		if fix.Command != "" {
			t.WriteString("         " + display.OneLine(fix.Command) + "\n")
		}
	}
}

func (t *text) otherPods(others []check.OtherPods) {
	if len(others) > 0 {
		t.section("NOT KARPENTER'S: ", "some pods wait for reasons that no new node would remove")
	}
	for _, other := range others {
		t.bullets([]string{display.Count(other.Count, "pod") + ": " + other.Reason + "."})
	}
}

func (t *text) heldBack(r *Report) {
	if len(r.HeldBack) == 0 {
		return
	}
	counts := lists.Map(slices.Sorted(maps.Keys(r.HeldBack)), func(code check.Code) string { return fmt.Sprintf("%d [%s]", r.HeldBack[code], code) })
	flags := "--min-age=0"
	if r.Node == nil && r.Pod == nil {
		flags += " --idle-age=0"
	}
	t.section("TOO YOUNG: ", strings.Join(counts, ", ")+". Each number counts findings that may pass by themselves. To see them now, add "+flags+".")
}

func (t *text) areas(r *Report) {
	for _, area := range slices.Compact(lists.Map(r.Checks, func(result Result) string { return result.Area })) {
		inArea := func(name string) bool {
			return slices.ContainsFunc(r.Checks, func(result Result) bool { return result.Area == area && result.Name == name })
		}
		problems := len(lists.Filter(r.Findings, func(f check.Finding) bool { return inArea(f.Check) }))
		complete := !slices.ContainsFunc(r.NotChecked, func(g Unchecked) bool { return slices.ContainsFunc(g.Checks, inArea) })
		state := "ok"
		switch {
		case problems > 0 && !complete:
			state = display.Count(problems, "problem") + ", and not fully checked"
		case problems > 0:
			state = display.Count(problems, "problem")
		case !complete:
			state = "not fully checked"
		}
		t.paragraph(fmt.Sprintf("%-15s", area), state)
	}
}

func (t *text) bullets(lines []string) {
	for _, line := range lines {
		t.paragraph("  - ", line)
	}
}

func (t *text) paragraph(lead, body string) { t.WriteString(display.Paragraph(lead, body)) }

// section is a paragraph after an empty line.
func (t *text) section(lead, body string) { t.WriteString("\n" + display.Paragraph(lead, body)) }
