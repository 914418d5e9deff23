package resolve

import (
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// The checks in this file find what the API server would refuse, and the control plane would then retry each minute for good.

const (
	requiredKey  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredKey = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (r *resolver) checkToleration(t corev1.Toleration, at input.Place) bool {
	exists := t.Operator == corev1.TolerationOpExists
	switch {
	case !exists && t.Operator != "" && t.Operator != corev1.TolerationOpEqual:
		r.Errorf(at.Key("operator"), "%q is not an operator of a toleration; %s", t.Operator, input.Suggest(string(t.Operator), []string{"Equal", "Exists"}))
	case !exists && t.Key == "":
		r.Errorf(at.Key("key"), "name the taint, or set operator: Exists to tolerate every taint")
	case exists && t.Value != "":
		r.Errorf(at.Key("value"), "the operator Exists takes no value; remove one of the two")
	case t.Effect != "" && t.Effect != corev1.TaintEffectNoSchedule && t.Effect != corev1.TaintEffectPreferNoSchedule && t.Effect != corev1.TaintEffectNoExecute:
		r.Errorf(at.Key("effect"), "%q is not the effect of a taint; %s", t.Effect, input.Suggest(string(t.Effect), []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}))
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		r.Errorf(at.Key("tolerationSeconds"), "this needs effect: NoExecute; set that, or remove this")
	default:
		return t.Key == "" || r.reportAll(at, metavalidation.ValidateLabels(map[string]string{t.Key: t.Value}, nil))
	}
	return false
}

// checkNodeAffinity has the scheduler's own code read each term.
func (r *resolver) checkNodeAffinity(affinity *corev1.NodeAffinity, at input.Place) bool {
	if affinity == nil {
		return true
	}
	before := len(r.Errors)
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if len(required.NodeSelectorTerms) == 0 {
			r.Errorf(at.Key(requiredKey), "with no item in nodeSelectorTerms, no node matches; add one, or remove this")
		}
		for i, term := range required.NodeSelectorTerms {
			r.checkNodeTerm(term, at.Key(requiredKey).Key("nodeSelectorTerms").Index(i))
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		r.checkWeight(term.Weight, at.Key(preferredKey).Index(i))
		r.checkNodeTerm(term.Preference, at.Key(preferredKey).Index(i).Key("preference"))
	}
	return len(r.Errors) == before
}

func (r *resolver) checkNodeTerm(term corev1.NodeSelectorTerm, at input.Place) {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		r.Errorf(at, "an empty term matches no node; give it matchExpressions, or remove it")
	}
	if _, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}); err != nil {
		r.Errorf(at, "the scheduler cannot read this: %v", err)
	}
}

func (r *resolver) checkPodTerm(term corev1.PodAffinityTerm, at input.Place) {
	if term.TopologyKey == "" {
		r.Errorf(at.Key("topologyKey"), "this is missing; name a label of nodes, such as %s", corev1.LabelTopologyZone)
	} else {
		r.reportAll(at.Key("topologyKey"), metavalidation.ValidateLabelName(term.TopologyKey, nil))
	}
	var options metavalidation.LabelSelectorValidationOptions
	r.reportAll(at.Key("labelSelector"), metavalidation.ValidateLabelSelector(term.LabelSelector, options, nil))
	r.reportAll(at.Key("namespaceSelector"), metavalidation.ValidateLabelSelector(term.NamespaceSelector, options, nil))
}

func (r *resolver) checkWeight(weight int32, term input.Place) {
	if weight < 1 || weight > 100 {
		r.Errorf(term.Key("weight"), "give a weight from 1 to 100")
	}
}
