package api

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Resources are those of the controller's container.
type Resources struct {
	// Requests default to 500m of cpu and 1Gi of memory. In extend mode, kops sets those two.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// Limits default to 1Gi of memory, or to the request if that is more. A limit of 0 means none. In extend mode, kops sets that one.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// PodDisruptionBudget configures the controller's PodDisruptionBudget.
type PodDisruptionBudget struct {
	// MaxUnavailable is a number of pods, or a percentage. The default is 1.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// A Relabeling is a step of Prometheus's relabeling, as in a ServiceMonitor.
type Relabeling struct {
	// Action is what the step does, such as drop or labelmap. The default is replace.
	Action string `json:"action,omitempty"`
	// SourceLabels are the labels whose values are joined and matched.
	SourceLabels []string `json:"sourceLabels,omitempty"`
	// Separator joins those values. The default is a semicolon.
	Separator *string `json:"separator,omitempty"`
	// Regex is matched against the joined values. The default matches all.
	Regex string `json:"regex,omitempty"`
	// TargetLabel is the label that gets the result.
	TargetLabel string `json:"targetLabel,omitempty"`
	// Replacement is the result, in which $1 is the first group of the regex.
	Replacement *string `json:"replacement,omitempty"`
	// Modulus is for the action hashmod.
	Modulus uint32 `json:"modulus,omitempty"`
}
