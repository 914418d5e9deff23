// Package display has what all our reports word or print alike.
package display

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
)

// Count reads "1 pool" or "2 pools".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins items with commas, and only counts those after the first few.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// OneLine keeps a text from the cluster from steering the terminal, or passing for a line of ours.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}

// WriteJSON writes a report for a program to read.
func WriteJSON(w io.Writer, report any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// Span gives a duration in the largest unit of which it has at least two.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return Count(int(d/day), "day")
	case d >= 2*time.Hour:
		return Count(int(d/time.Hour), "hour")
	case d >= 2*time.Minute:
		return Count(int(d/time.Minute), "minute")
	}
	return Count(int(max(d, 0)/time.Second), "second")
}

// Time gives a time to the minute, in UTC.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Series reads "a, b and c", and only counts the names after the first five.
func Series(names []string) string {
	const most = 5
	if n := len(names); n > 1 && n <= most {
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return List(names, most)
}

// The reads "the pool a" or "the pools a and b".
func The(noun string, names []string) string {
	if len(names) > 1 && strings.HasSuffix(noun, "s") {
		noun += "es"
	} else if len(names) > 1 {
		noun += "s"
	}
	return "the " + noun + " " + Series(names)
}

// Paragraph wraps a text at 100 columns, with a lead before its first line and as much space before the others.
func Paragraph(lead, text string) string {
	const width = 100
	wrapped := wordwrap.WrapString(OneLine(text), uint(width-len(lead)))
	return lead + strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(lead))) + "\n"
}

// PreviewOnly ends the output of a command that was run without --yes.
const PreviewOnly = "Nothing was changed. Run the command again with --yes to make these changes."
