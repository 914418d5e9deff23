package diff

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// A Consequence is what a change does to a cluster, in the words of the report.
type Consequence string

// The consequences.
const (
	DeletesNodes       Consequence = "deletes nodes"
	ReplacesNodes      Consequence = "replaces nodes"
	StrandsPods        Consequence = "strands pods"
	Rejected           Consequence = "rejected"
	LosesInterruptions Consequence = "loses interruption handling"
	WidensIAM          Consequence = "widens IAM"
	NarrowsIAM         Consequence = "narrows IAM"
	RestartsController Consequence = "restarts controller"
	InPlace            Consequence = "in place"
)

// Consequences lists them all, the gravest first.
var Consequences = append([]Consequence{StrandsPods}, OfPackages...)

// OfPackages are those that two packages can show, without the cluster.
var OfPackages = []Consequence{
	DeletesNodes, ReplacesNodes, Rejected, LosesInterruptions, WidensIAM, NarrowsIAM, RestartsController, InPlace,
}

// ParseConsequences reads consequences by their words, in any case, with spaces or dashes between them.
func ParseConsequences(names []string, known []Consequence) ([]Consequence, error) {
	var parsed []Consequence
	var errs []error
	for _, name := range names {
		i := slices.IndexFunc(known, func(c Consequence) bool { return c.Flag() == Consequence(name).Flag() })
		if i < 0 {
			errs = append(errs, fmt.Errorf("%q is not a consequence; choose from %s", name, ConsequenceFlags(known)))
			continue
		}
		parsed = append(parsed, known[i])
	}
	return parsed, errors.Join(errs...)
}

// Flag spells the consequence so that a shell needs no quotes.
func (c Consequence) Flag() string {
	return strings.ToLower(strings.Join(strings.Fields(string(c)), "-"))
}

// ConsequenceFlags lists the consequences for a help text.
func ConsequenceFlags(known []Consequence) string {
	return strings.Join(lists.Map(known, Consequence.Flag), ", ")
}

// A Report says what differs between two sets of packages. What clusters have in common is in it once.
type Report struct {
	// Compared names every cluster on either side, and Changed those that have a change.
	Compared []string  `json:"compared"`
	Changed  []string  `json:"changed"`
	Failures []Failure `json:"failures"`
	Effects  []Effect  `json:"consequences"`
	Changes  []Change  `json:"changes"`
	Notes    []Note    `json:"notes"`
}

// The codes by which other packages treat an effect or a note in its own way.
const (
	// PatchConflict is the effect of a Conflict on a pool.
	PatchConflict problem.Code = "patch-conflict"
	// UnrecordedSpec is the note about groups for which an edit to kops's spec would pass unseen.
	UnrecordedSpec problem.Code = "unrecorded-spec"
)

// UpToKops has the codes of the effects that depend on what kops will write, so that no live object can confirm or refute them.
var UpToKops = []problem.Code{"user-data-will-change", "pool-changes-owner", "kops-takes-pool"}

// A Failure is a cluster that could not be compared.
type Failure struct {
	Cluster string `json:"cluster"`
	Error   string `json:"error"`
}

// An Effect is one consequence, with its cause.
type Effect struct {
	// Code names the cause, such as hash-changes. Programs go by it, since Reason may be reworded.
	Code        problem.Code `json:"code"`
	Consequence Consequence  `json:"consequence"`
	// May is set if the packages alone cannot settle it.
	May  bool   `json:"may"`
	Pool string `json:"pool,omitempty"`
	// Reason is our own prose. Whatever comes from a package goes in Subjects, which renderers quote.
	Reason   string   `json:"reason"`
	Subjects []string `json:"subjects,omitempty"`
	Clusters []string `json:"clusters"`
	// Takeover is set, in a Forecast, if it comes of applying our object over someone else's.
	Takeover bool `json:"-"`

	// otherPools have the same effect, in a condensed report.
	otherPools []string
}

// Cause returns the reason with its subjects.
func (e Effect) Cause() string { return withSubjects(e.Reason, e.Subjects, printable) }

// An Action is what happens to an object.
type Action string

// The actions.
const (
	Added   Action = "added"
	Removed Action = "removed"
	Changed Action = "changed"
)

// actionOf says what happens to something, given whether each side has it.
func actionOf(had, has bool) Action {
	switch {
	case !had:
		return Added
	case !has:
		return Removed
	}
	return Changed
}

// A Change is the difference in one object, AWS resource or file.
type Change struct {
	Action Action `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Summary stands in for fields that are too many, or that are not known.
	Summary  string   `json:"summary,omitempty"`
	Fields   []Field  `json:"fields,omitempty"`
	Clusters []string `json:"clusters"`
}

// A Field is one difference within an object. It has values, or for a text of several lines a line diff.
type Field struct {
	Path  string   `json:"path"`
	Old   any      `json:"old,omitempty"`
	New   any      `json:"new,omitempty"`
	Lines []string `json:"lines,omitempty"`
	// Clauses has the value in its parts, if that is a statement of a policy.
	Clauses []string `json:"clauses,omitempty"`
}

// A Note is something to know that is no change.
type Note struct {
	Code     problem.Code `json:"code"`
	Text     string       `json:"text"`
	Subjects []string     `json:"subjects,omitempty"`
	Clusters []string     `json:"clusters"`
}

// Empty reports whether every cluster was compared and none changes. Their bytes may still differ.
func (r *Report) Empty() bool { return len(r.Changed) == 0 && len(r.Failures) == 0 }

// Has reports whether any of the consequences applies, or may.
func (r *Report) Has(consequences ...Consequence) bool {
	return slices.ContainsFunc(r.Effects, func(e Effect) bool { return slices.Contains(consequences, e.Consequence) })
}

// Err returns an error that names each cluster that could not be compared, or nil.
func (r *Report) Err() error {
	errs := lists.Map(r.Failures, func(failure Failure) error { return fmt.Errorf("%s: %s", failure.Cluster, failure.Error) })
	return errors.Join(errs...)
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	return display.WriteJSON(w, struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		*Report
	}{api.Version, "Diff", r})
}
