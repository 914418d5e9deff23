package display

import (
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"
)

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

// Paragraph wraps a text at 100 columns, with a lead before its first line and as much space before the others.
func Paragraph(lead, text string) string {
	const width = 100
	wrapped := wordwrap.WrapString(OneLine(text), uint(width-len(lead)))
	return lead + strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(lead))) + "\n"
}
