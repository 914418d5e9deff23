// Package report prints what the commands that change a cluster have to say.
package report

import (
	"fmt"
	"io"
	"strings"
)

// PreviewOnly ends a preview.
const PreviewOnly = "Nothing was changed. Run the command again with --yes to make these changes."

// Resumable explains an error that has stopped a command halfway.
func Resumable(err error) error {
	return fmt.Errorf("%w\nIt is safe to run the command again: it goes on from here", err)
}

// A Writer prints lines, and keeps the first error for the end.
type Writer struct {
	w   io.Writer
	err error
}

// To returns a Writer that prints to w.
func To(w io.Writer) *Writer { return &Writer{w: w} }

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Line prints one line.
func (w *Writer) Line(format string, args ...any) {
	if w.err == nil {
		_, w.err = fmt.Fprintf(w.w, format+"\n", args...)
	}
}

// Warn prints a warning.
func (w *Writer) Warn(format string, args ...any) { w.Line("warning: "+format, args...) }

// Section prints a title, its items and a blank line, or nothing if there are no items.
func (w *Writer) Section(title string, items []string) {
	if len(items) == 0 {
		return
	}
	w.Line("%s:", title)
	for _, item := range items {
		for line := range strings.SplitSeq(item, "\n") {
			w.Line("%s", strings.TrimRight("  "+line, " "))
		}
	}
	w.Line("")
}

// A Step is a thing for the user to do.
type Step struct {
	Why, Command string
}

// Steps prints what to do next.
func (w *Writer) Steps(steps []Step) {
	if len(steps) > 0 {
		w.Line("Next:")
	}
	for i, step := range steps {
		w.Line("  %d. %s", i+1, step.Why)
		if step.Command != "" {
			w.Line("       %s", step.Command)
		}
	}
}
