package diff

import (
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// Terminal styles.
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
)

var lineStyles = map[byte]string{'+': green, '-': red, '~': yellow}

// WriteText writes the report for a person. It has colour if w is a terminal and NO_COLOR is not set.
func (r *Report) WriteText(w io.Writer) error {
	file, ok := w.(*os.File)
	_, err := io.WriteString(w, r.text(wantsColour(ok && term.IsTerminal(int(file.Fd())))))
	return err
}

// String returns the text, without colour.
func (r *Report) String() string { return r.text(false) }

func wantsColour(terminal bool) bool {
	return terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func (r *Report) text(colour bool) string {
	r = r.condensed()
	paint := func(style, text string) string {
		if !colour || style == "" {
			return text
		}
		return "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	in := func(lead string, clusters []string) string {
		return r.where(lead, clusters, "", math.MaxInt, printable)
	}

	lines := []string{paint(bold, r.headline(printable)+".")}
	for _, failure := range r.Failures {
		lines = append(lines, "", paint(red, "Not compared: "+printable(failure.Cluster)))
		for line := range strings.SplitSeq(failure.Error, "\n") {
			lines = append(lines, "  "+printable(line))
		}
	}
	for _, same := range lists.GroupBy(r.Effects, Effect.words) {
		lines = append(lines, "", paint(bold+";"+same[0].Consequence.style(), same[0].words()))
		for _, effect := range same {
			lines = append(lines, "  "+effect.explain(printable)+in("\n    in ", effect.Clusters))
		}
	}
	for _, changes := range r.sections() {
		lines = append(lines, "", paint(bold, "Details"+in(" in ", changes[0].Clusters)+":"))
		for _, line := range slices.Concat(lists.Map(changes, Change.lines)...) {
			lines = append(lines, paint(lineStyles[line[0]], line))
		}
	}
	for _, note := range r.Notes {
		lines = append(lines, "", withSubjects(note.Text, note.Subjects, printable)+"."+in("\n  in ", note.Clusters))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (c Consequence) style() string {
	switch c {
	case InPlace:
		return green
	case WidensIAM, NarrowsIAM, RestartsController:
		return yellow
	default:
		return red
	}
}
