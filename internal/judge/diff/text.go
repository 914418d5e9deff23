package diff

import (
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/term"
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

type textWriter struct {
	strings.Builder
	report *Report
	colour bool
}

func (r *Report) text(colour bool) string {
	r = r.condensed()
	w := &textWriter{report: r, colour: colour}
	w.line(w.paint(bold, r.headline(printable)+"."))
	for _, failure := range r.Failures {
		w.line("\n" + w.paint(red, "Not compared: "+printable(failure.Cluster)))
		for line := range strings.SplitSeq(failure.Error, "\n") {
			w.line("  " + printable(line))
		}
	}
	w.effects()
	for _, section := range r.sections() {
		w.line("\n" + w.paint(bold, "Details"+w.in(" in ", section.clusters)+":"))
		for _, change := range section.changes {
			for _, line := range change.lines() {
				w.line(w.paint(lineStyles[line[0]], line))
			}
		}
	}
	for _, note := range r.Notes {
		w.line("\n" + withSubjects(note.Text, note.Subjects, printable) + "." + w.in("\n  in ", note.Clusters))
	}
	return w.String()
}

func (w *textWriter) effects() {
	heading := ""
	for _, effect := range w.report.Effects {
		if effect.words() != heading {
			heading = effect.words()
			w.line("\n" + w.paint(bold+";"+effect.Consequence.style(), heading))
		}
		w.line("  " + effect.explain(printable) + w.in("\n    in ", effect.Clusters))
	}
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

func (w *textWriter) paint(style, text string) string {
	if !w.colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (w *textWriter) line(text string) { w.WriteString(text + "\n") }

func (w *textWriter) in(lead string, clusters []string) string {
	return w.report.where(lead, clusters, "", math.MaxInt, printable)
}
