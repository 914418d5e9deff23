package lab

import (
	"strings"

	"github.com/google/go-cmp/cmp"
)

// NoError ends the test if there is an error.
func (l *Lab) NoError(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("%v", err)
	}
}

// Equal ends the test unless two values are the same.
func (l *Lab) Equal(what string, want, got any) {
	l.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		l.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains ends the test unless a text has every part.
func (l *Lab) Contains(text string, parts ...string) {
	l.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			l.t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// Edited replaces the first of old in a text. It ends the test if there is none, since the test would then show nothing.
func (l *Lab) Edited(text, old, replacement string) string {
	l.t.Helper()
	l.Contains(text, old)
	return strings.Replace(text, old, replacement, 1)
}
