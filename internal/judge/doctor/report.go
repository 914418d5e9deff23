package doctor

import (
	"io"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
)

// A Report is the outcome of one run. Its JSON form is versioned, and docs/doctor.md describes it.
type Report struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Cluster    string    `json:"cluster"`
	Context    string    `json:"context,omitempty"`
	Time       time.Time `json:"time"`
	// Node or Pod is set when one was asked about.
	Pod      *Explanation `json:"pod,omitempty"`
	Node     *Explanation `json:"node,omitempty"`
	Findings []Finding    `json:"findings"`
	Ignored  int          `json:"ignored"`
	// HeldBack counts, by code, the findings that are too young to be reported.
	HeldBack   map[Code]int `json:"heldBack"`
	OtherPods  []OtherPods  `json:"otherPods"`
	NotChecked []Gap        `json:"notChecked"`
	Checks     []Result     `json:"checks"`
}

// A Finding is one problem.
type Finding struct {
	Code     Code     `json:"code"`
	Check    string   `json:"check"`
	Object   Object   `json:"object"`
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Fixes    []Fix    `json:"fixes"`
	// Pods counts the pods that wait for the same reason as the one in Object, that one included.
	Pods int `json:"pods,omitempty"`
	// Blocker is the other object that holds a node, or the pool that gives a pod none, if there is one.
	Blocker Object `json:"blocker,omitzero"`
	// Since is when the problem began, and Until when it ends by itself, where these are known.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// An Object is something in Kubernetes, AWS or the state store.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// A Fix is a step to take, with its shell command if it has one.
type Fix struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// OtherPods counts the pods that wait for one reason that is not Karpenter's.
type OtherPods struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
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

// An Explanation is the state of one node or pod, in words.
type Explanation struct {
	Object  Object   `json:"object"`
	Summary string   `json:"summary"`
	Details []string `json:"details"`
}

// WriteJSON writes the report for a program to read.
func (r *Report) WriteJSON(w io.Writer) error {
	return display.WriteJSON(w, r)
}
