package controller

import (
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// The checks in this file find what the API server would refuse, and the control plane would then retry each minute for good.

const (
	requiredKey  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredKey = "preferredDuringSchedulingIgnoredDuringExecution"
)

func checkToleration(t corev1.Toleration, at yamldoc.Place, report *problem.Report) bool {
	exists := t.Operator == corev1.TolerationOpExists
	switch {
	case !exists && t.Operator != "" && t.Operator != corev1.TolerationOpEqual:
		report.Error("unknown-value", at.Key("operator"), "%q is not an operator of a toleration; %s", t.Operator,
			problem.Suggest(string(t.Operator), []string{"Equal", "Exists"}))
	case !exists && t.Key == "":
		report.Error("missing-field", at.Key("key"), "name the taint, or set operator: Exists to tolerate every taint")
	case exists && t.Value != "":
		report.Error("conflicting-fields", at.Key("value"), "the operator Exists takes no value; remove one of the two")
	case t.Effect != "" && t.Effect != corev1.TaintEffectNoSchedule && t.Effect != corev1.TaintEffectPreferNoSchedule && t.Effect != corev1.TaintEffectNoExecute:
		report.Error("unknown-value", at.Key("effect"), "%q is not the effect of a taint; %s", t.Effect,
			problem.Suggest(string(t.Effect), []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}))
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		report.Error("conflicting-fields", at.Key("tolerationSeconds"), "this needs effect: NoExecute; set that, or remove this")
	default:
		return t.Key == "" || checkLabel(t.Key, t.Value, at, report)
	}
	return false
}

// checkNodeAffinity has the scheduler's own code read each term.
func checkNodeAffinity(affinity *corev1.NodeAffinity, at yamldoc.Place, report *problem.Report) bool {
	if affinity == nil {
		return true
	}
	before := len(report.Errors)
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if len(required.NodeSelectorTerms) == 0 {
			report.Error("matches-nothing", at.Key(requiredKey), "with no item in nodeSelectorTerms, no node matches; add one, or remove this")
		}
		for i, term := range required.NodeSelectorTerms {
			checkNodeTerm(term, at.Key(requiredKey).Key("nodeSelectorTerms").Index(i), report)
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		checkWeight(term.Weight, at.Key(preferredKey).Index(i), report)
		checkNodeTerm(term.Preference, at.Key(preferredKey).Index(i).Key("preference"), report)
	}
	return len(report.Errors) == before
}

func checkNodeTerm(term corev1.NodeSelectorTerm, at yamldoc.Place, report *problem.Report) {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		report.Error("matches-nothing", at, "an empty term matches no node; give it matchExpressions, or remove it")
	}
	if _, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}); err != nil {
		report.Error("bad-value", at, "the scheduler cannot read this: %v", err)
	}
}

func checkPodTerm(term corev1.PodAffinityTerm, at yamldoc.Place, report *problem.Report) {
	if term.TopologyKey == "" {
		report.Error("missing-field", at.Key("topologyKey"), "this is missing; name a label of nodes, such as %s", corev1.LabelTopologyZone)
	} else {
		reportAll(at.Key("topologyKey"), metavalidation.ValidateLabelName(term.TopologyKey, nil), report)
	}
	var options metavalidation.LabelSelectorValidationOptions
	reportAll(at.Key("labelSelector"), metavalidation.ValidateLabelSelector(term.LabelSelector, options, nil), report)
	reportAll(at.Key("namespaceSelector"), metavalidation.ValidateLabelSelector(term.NamespaceSelector, options, nil), report)
}

func checkWeight(weight int32, term yamldoc.Place, report *problem.Report) {
	if weight < 1 || weight > 100 {
		report.Error("out-of-range", term.Key("weight"), "give a weight from 1 to 100")
	}
}
