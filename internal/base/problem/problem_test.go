package problem

import (
	"errors"
	"fmt"
	"testing"
)

func TestHasFindsACodeInAnyErrorThatHoldsIt(t *testing.T) {
	var report Report
	report.Error("first", Location{File: "a.yaml", Line: 3, Field: "spec"}, "it is %d", 1)
	report.Error("wanted", Location{Field: "--flag"}, "it is %d", 2)
	if got, want := report.Errors.Error(), "a.yaml:3: spec: it is 1\n--flag: it is 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for name, err := range map[string]error{
		"alone":     New("wanted", "no"),
		"wrapped":   fmt.Errorf("cluster: %w", New("wanted", "no")),
		"joined":    errors.Join(errors.New("other"), New("first", "no"), New("wanted", "no")),
		"in a list": fmt.Errorf("cluster: %w", report.Errors),
	} {
		if !Has(err, "wanted") || Has(err, "no") {
			t.Errorf("%s: Has goes by something other than the code", name)
		}
	}
	if Has(nil, "wanted") || Has(errors.New("wanted"), "wanted") {
		t.Error("an error that is no problem has a code")
	}
}
