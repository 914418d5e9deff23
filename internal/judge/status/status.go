// Package status says how a cluster's Karpenter stands. It judges nothing, which is doctor's job, and is a pure function of a State.
package status

import (
	"cmp"
	"io"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Report is the outcome of one run. Its JSON form is versioned, and docs/status.md describes it.
// A pointer or Pools is nil if that part is unknown, and NotSeen then says why.
type Report struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Cluster    string    `json:"cluster"`
	Context    string    `json:"context,omitempty"`
	Time       time.Time `json:"time"`

	KopsVersion *string     `json:"kopsVersion"`
	Package     *Package    `json:"package"`
	Controller  *Controller `json:"controller"`
	Queue       *Queue      `json:"queue"`
	Revisions   Revisions   `json:"revisions"`
	// UpToDate says whether nothing is pending.
	UpToDate    *bool    `json:"upToDate"`
	Pending     []string `json:"pending"`
	HeldBack    []string `json:"heldBack"`
	Paused      []string `json:"paused"`
	WaitingPods *int     `json:"waitingPods"`
	Pools       []Pool   `json:"pools"`
	NotSeen     []string `json:"notSeen"`

	commands shell.Commands
}

// Package describes the one that is published. It is zero if there is none.
type Package struct {
	Mode             addons.Mode `json:"mode,omitempty"`
	Delivery         string      `json:"delivery,omitempty"`
	KopsVersion      string      `json:"kopsVersion,omitempty"`
	KarpenterVersion string      `json:"karpenterVersion,omitempty"`
}

// The values of Package.Delivery.
const (
	byChannel    = "channel"
	byCopy       = "channel-copy"
	byAdditional = "additional-objects"
	byOthers     = "external"
)

// Controller is Karpenter's Deployment.
type Controller struct {
	Installed bool   `json:"installed"`
	Image     string `json:"image,omitempty"`
	Replicas  int32  `json:"replicas"`
	Available int32  `json:"available"`
	Updated   int32  `json:"updated"`
}

// Queue is the interruption queue. Name is empty if there is meant to be none.
type Queue struct {
	Name   string `json:"name,omitempty"`
	Exists bool   `json:"exists"`
	// InUse says whether the controller is told to read it.
	InUse    *bool `json:"inUse"`
	Waiting  int   `json:"waiting"`
	InFlight int   `json:"inFlight"`
}

// Revisions names the one at each stage of the delivery. It is empty where there is none.
type Revisions struct {
	Published *string `json:"published"`
	Shipped   *string `json:"shipped"`
	Live      *string `json:"live"`
}

// Of describes a State that was read with state.ForStatus.
func Of(s *state.State, now time.Time) *Report {
	progress := plan.ProgressOf(s, now)
	r := &Report{
		APIVersion: api.Version, Kind: "StatusReport", Cluster: string(s.Cluster), Context: s.Commands.Context, Time: now.UTC().Truncate(time.Second),
		Pending: append([]string{}, progress.Pending...), HeldBack: append([]string{}, progress.HeldBack...), NotSeen: []string{},
		Paused:   append([]string{}, s.DescribePauses()...),
		commands: s.Commands,
	}
	r.KopsVersion = known(r, s.Spec.Value.KopsVersion, s.Spec.Err)
	r.Package = known(r, packageOf(s), s.Published.Err)
	r.Controller = known(r, controllerOf(s.Controller.Value), s.Controller.Err)
	r.Queue = known(r, queueOf(s), s.Queue.Err)
	shipped := s.ShippedRevision
	if s.Spec.Value.ChannelCopy != "" {
		shipped = s.CopyRevision
	}
	r.Revisions = Revisions{known(r, s.Folder.Value.Revision, s.Published.Err), known(r, shipped.Value, shipped.Err), known(r, s.LiveRevision.Value, s.LiveRevision.Err)}
	if r.UpToDate = known(r, true, progress.Unknown...); len(r.Pending) > 0 {
		r.UpToDate = new(false)
	}
	r.WaitingPods = known(r, s.Pods.Value.Unschedulable, s.Pods.Err)
	r.addPools(s)
	return r
}

// known returns a value, or notes why it is unknown and returns nil.
func known[T any](r *Report, value T, unknown ...error) *T {
	for _, err := range unknown {
		if err != nil && !slices.Contains(r.NotSeen, err.Error()) {
			r.NotSeen = append(r.NotSeen, err.Error())
		}
	}
	if cmp.Or(unknown...) != nil {
		return nil
	}
	return &value
}

func packageOf(s *state.State) Package {
	published := s.Published.Value
	if published == nil {
		return Package{}
	}
	p := Package{Mode: published.Mode, Delivery: byAdditional, KopsVersion: published.KopsVersion, KarpenterVersion: published.KarpenterVersion}
	switch spec := s.Spec.Value; {
	case published.External():
		p.Delivery = byOthers
	case spec.ChannelCopy != "":
		p.Delivery = byCopy
	case spec.ListsChannel():
		p.Delivery = byChannel
	}
	return p
}

func controllerOf(d *state.Controller) Controller {
	if d == nil {
		return Controller{}
	}
	return Controller{
		Installed: true, Image: kube.ControllerContainerOf(d.Spec.Template.Spec).Image,
		Replicas: ptr.Deref(d.Spec.Replicas, 1), Available: d.Status.AvailableReplicas, Updated: d.Status.UpdatedReplicas,
	}
}

func queueOf(s *state.State) Queue {
	var q Queue
	q.Name, _ = s.QueueName() // its error is also the queue's
	if setting := cmp.Or(s.Controller.Value, &state.Controller{}).Queue; s.Controller.Err == nil && setting.Err == nil {
		q.InUse = new(q.Name != "" && setting.Value == q.Name)
	}
	if queue := s.Queue.Value; queue != nil {
		q.Exists, q.Waiting, q.InFlight = true, queue.Depths[0].Waiting, queue.Depths[0].InFlight
	}
	return q
}

// WriteJSON writes the report for a program to read.
func (r *Report) WriteJSON(w io.Writer) error {
	return display.WriteJSON(w, r)
}
