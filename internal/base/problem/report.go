package problem

import "fmt"

// A Locator knows a place in the input.
type Locator interface {
	Locate() Location
}

// A Location is a place in the input. For a flag, Field alone is set.
type Location struct {
	File  string
	Line  int
	Field string
	// Hint is a likely cause of any problem here. It is added to the message.
	Hint string
}

// Locate makes a Location a Locator.
func (l Location) Locate() Location { return l }

// At returns a problem about a place in the input.
func At(code Code, at Locator, format string, args ...any) Problem {
	l := at.Locate()
	p := Problem{Code: code, File: l.File, Line: l.Line, Field: l.Field, Message: fmt.Sprintf(format, args...)}
	if l.Hint != "" {
		p.Message += " (" + l.Hint + ")"
	}
	return p
}

// A Report collects problems, so that the user sees them all at once. The zero value is empty.
type Report struct {
	Errors   List
	Warnings List
}

// Error records something that stops the render.
func (r *Report) Error(code Code, at Locator, format string, args ...any) {
	r.Errors = append(r.Errors, At(code, at, format, args...))
}

// Warn records a choice of the user's that looks wrong, and may be deliberate.
func (r *Report) Warn(code Code, at Locator, format string, args ...any) {
	r.Warnings = append(r.Warnings, At(code, at, format, args...))
}

// Add copies in the problems of another report.
func (r *Report) Add(other *Report) {
	r.Errors = append(r.Errors, other.Errors...)
	r.Warnings = append(r.Warnings, other.Warnings...)
}

// Failed reports whether there is an error.
func (r *Report) Failed() bool { return len(r.Errors) > 0 }
