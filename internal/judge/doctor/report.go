package doctor

import (
	"io"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

// A Report is the outcome of one run. Its JSON form is versioned, and docs/doctor.md describes it.
type Report struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Cluster    string    `json:"cluster"`
	Context    string    `json:"context,omitempty"`
	Time       time.Time `json:"time"`
	// Node or Pod is set when one was asked about.
	Pod      *check.Explanation `json:"pod,omitempty"`
	Node     *check.Explanation `json:"node,omitempty"`
	Findings []check.Finding    `json:"findings"`
	Ignored  int                `json:"ignored"`
	// HeldBack counts, by code, the findings that are too young to be reported.
	HeldBack   map[check.Code]int `json:"heldBack"`
	OtherPods  []check.OtherPods  `json:"otherPods"`
	NotChecked []Gap              `json:"notChecked"`
	Checks     []Result           `json:"checks"`
}

// A Gap is one reason why some checks could not be made in full.
type Gap struct {
	Reason string   `json:"reason"`
	Checks []string `json:"checks"`
}

// A Result is the outcome of one check.
type Result struct {
	Area   string `json:"area"`
	Name   string `json:"name"`
	Status Status `json:"status"`
}

// Status says how a check ended. One that found a problem may also be named by a Gap.
type Status string

// The statuses.
const (
	OK            Status = "ok"
	Failed        Status = "failed"
	NotChecked    Status = "not-checked"
	NotApplicable Status = "not-applicable"
)

// WriteJSON writes the report for a program to read.
func (r *Report) WriteJSON(w io.Writer) error {
	return display.WriteJSON(w, r)
}
