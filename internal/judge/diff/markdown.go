package diff

import (
	"fmt"
	"io"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

const (
	// maxMarkdown is in bytes. GitHub takes 65,536 characters, and this leaves room for what a workflow adds.
	maxMarkdown = 64_000
	// No one name, line, object or list of errors may crowd out the rest.
	maxSpan         = 200
	maxLine         = 500
	maxBlock        = 12_000
	maxFailureBytes = 16_000
	maxClusterNames = 30
)

// WriteMarkdown writes the report for a pull request. What does not fit is left out, the least grave first.
// All text from packages is in code spans and blocks, where it cannot be markup, a link or a mention.
func (r *Report) WriteMarkdown(w io.Writer) error {
	r = r.condensed()
	m := &markdownWriter{report: r}
	m.WriteString("### " + r.headline(code) + "\n")
	m.totals()
	m.failures()
	m.effects()
	for _, note := range r.Notes {
		m.add("\n> " + withSubjects(note.Text, note.Subjects, code) + "." + m.in(" In ", note.Clusters, ".") + "\n")
	}
	for _, section := range r.sections() {
		m.section(section)
	}
	if m.omitted > 0 {
		m.WriteString("\n**" + display.Count(m.omitted, "item") + " did not fit.** Run the same diff with `-o text` or `-o json` to see all.\n")
	}
	_, err := io.WriteString(w, m.String())
	return err
}

type markdownWriter struct {
	strings.Builder
	report  *Report
	omitted int
}

// add writes a whole piece of Markdown, or none of it.
func (m *markdownWriter) add(piece string) {
	if m.Len()+len(piece) > maxMarkdown {
		m.omitted++
		return
	}
	m.WriteString(piece)
}

// totals counts the clusters of each consequence, so that none is hidden even if its lines do not fit.
func (m *markdownWriter) totals() {
	const fewEnoughToRead = 8
	if n := len(m.report.Effects); n == 0 || (n <= fewEnoughToRead && len(m.report.Compared) == 1) {
		return
	}
	m.WriteString("\n| Consequence | Clusters |\n|---|--:|\n")
	for _, same := range lists.GroupBy(m.report.Effects, Effect.words) {
		clusters := lists.Set(lists.Map(same, func(e Effect) []string { return e.Clusters })...)
		fmt.Fprintf(&m.Builder, "| %s | %d |\n", same[0].words(), len(clusters))
	}
}

func (m *markdownWriter) failures() {
	const maxError = 2_000
	for _, failure := range m.report.Failures {
		if m.Len() > maxFailureBytes {
			m.omitted++
			continue
		}
		m.add("\n**Not compared:** " + code(failure.Cluster) + "\n\n" + display.Fence("text", fit(strings.Split(failure.Error, "\n"), maxError)))
	}
}

func (m *markdownWriter) effects() {
	if len(m.report.Effects) > 0 {
		m.WriteString("\n")
	}
	for _, effect := range m.report.Effects {
		m.add("- **" + effect.words() + "**: " + effect.explain(code) + m.in("<br>in ", effect.Clusters, "") + "\n")
	}
}

func (m *markdownWriter) section(changes []Change) {
	clusters := changes[0].Clusters
	head := fmt.Sprintf("\n<details><summary>%s in %s</summary>\n\n", display.Count(len(changes), "change"), display.Count(len(clusters), "cluster")) +
		m.in("In ", clusters, "\n\n")
	const tail = "\n</details>\n"
	// A fence is longer than the longest run of backticks in it, which may be a whole line.
	room := maxMarkdown - m.Len() - len(head) - len(tail) - 3*maxLine
	var lines []string
	for _, change := range changes {
		block := fit(change.lines(), maxBlock)
		size := len(strings.Join(block, "\n")) + 1
		if size > room {
			m.omitted++
			continue
		}
		lines, room = append(lines, block...), room-size
	}
	if len(lines) > 0 {
		m.add(head + display.Fence("diff", lines) + tail)
	}
}

func (m *markdownWriter) in(lead string, clusters []string, end string) string {
	return m.report.where(lead, clusters, end, maxClusterNames, code)
}

// fit returns as many of the lines as there is room for.
func fit(lines []string, room int) []string {
	var kept []string
	for i, line := range lines {
		line = clip(printable(line), maxLine)
		if room -= len(line) + 1; room < 0 {
			return append(kept, "  ... "+display.Count(len(lines)-i, "line")+" more")
		}
		kept = append(kept, line)
	}
	return kept
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// code returns a code span that the text cannot end.
func code(text string) string {
	text = clip(printable(text), maxSpan)
	if strings.TrimSpace(text) == "" || strings.Contains(text, "`") {
		text = " " + text + " "
	}
	ticks := display.Backticks(text, 1)
	return ticks + text + ticks
}
