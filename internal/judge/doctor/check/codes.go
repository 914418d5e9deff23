package check

import (
	"errors"
	"fmt"
	"slices"
)

// A Code names a kind of finding. Scripts rely on these values, so none of them may change.
type Code string

// Codes lists every code.
var Codes []Code

// ParseCodes returns the named codes, or an error for each name that is none.
func ParseCodes(names []string) ([]Code, error) {
	var codes []Code
	var errs []error
	for _, name := range names {
		if codes = append(codes, Code(name)); !slices.Contains(Codes, Code(name)) {
			errs = append(errs, fmt.Errorf("%q is not the code of a finding; a report gives each finding's code in square brackets", name))
		}
	}
	return codes, errors.Join(errs...)
}

// NewCode adds a code to the list.
func NewCode(name Code) Code {
	Codes = append(Codes, name)
	return name
}
