package check

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
)

// A Finding is one problem.
type Finding struct {
	Code     Code     `json:"code"`
	Check    string   `json:"check"`
	Object   Object   `json:"object"`
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Fixes    []Fix    `json:"fixes"`
	// Pods counts the pods that wait for the same reason as the one in Object, that one included, or that will be killed.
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
	return kube.ID{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}.String()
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

// An Explanation is the state of one node or pod, in words.
type Explanation struct {
	Object  Object   `json:"object"`
	Summary string   `json:"summary"`
	Details []string `json:"details"`
}

// ObjectOf names a Kubernetes object of a kind.
func ObjectOf(kind string, o metav1.Object) Object {
	return Object{kind, o.GetNamespace(), o.GetName()}
}

// MachineObject names a machine by its Node, or else by its NodeClaim.
func MachineObject(m *disruption.Machine) Object {
	if m.Node != nil {
		return ObjectOf("Node", m.Node)
	}
	return ObjectOf("NodeClaim", m.Claim)
}

// OfPool returns " (pool NAME)", to follow the name of a machine.
func OfPool(m *disruption.Machine) string { return " (pool " + cmp.Or(m.PoolName(), "unknown") + ")" }

// Quoted gives a condition's reason and message.
func Quoted(condition metav1.Condition) string {
	if condition.Message == "" || condition.Message == condition.Reason {
		return condition.Reason
	}
	return condition.Reason + ": " + strings.TrimRight(condition.Message, ".")
}

// A Code names a kind of finding. Scripts rely on these values, so none of them may change.
type Code string
