package controller

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// Placement is what the controller's pod says of where it runs: all of that if the controller is ours, and else what to patch in.
type Placement struct {
	PodLabels, PodAnnotations map[string]string
	NodeSelector              map[string]string
	Tolerations               []corev1.Toleration
	Affinity                  *corev1.Affinity
}

// ControlPlanePlacement is where the controller runs by default, whether we ship it or kops does.
func ControlPlanePlacement() Placement {
	return Placement{
		PodLabels:    selectorLabels(),
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux", nodelabels.RoleLabelControlPlane20: ""},
		Tolerations: []corev1.Toleration{
			{Key: nodelabels.RoleLabelControlPlane20, Operator: corev1.TolerationOpExists},
			{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
		},
	}
}

// selectorLabels are those by which the Deployment, the Service and the budget find the controller's pods.
func selectorLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/instance": names.Controller, "app.kubernetes.io/name": names.Controller}
}

func decidePlacement(in Given, report *problem.Report) Placement {
	config, at := in.Cluster.Config.Controller, in.Cluster.ConfigAt.Key("controller")
	p := Placement{PodLabels: map[string]string{}}
	if in.Ours {
		p = ControlPlanePlacement()
		for i, toleration := range config.Tolerations {
			if checkToleration(toleration, at.Key("tolerations").Index(i), report) {
				p.Tolerations = with(p.Tolerations, toleration)
			}
		}
		for key, value := range config.NodeSelector {
			if value == nil {
				delete(p.NodeSelector, key)
			} else if checkLabel(key, *value, at.Key("nodeSelector").Key(key), report) {
				p.NodeSelector[key] = *value
			}
		}
	}
	// Server-side apply gives each of these whole to one owner.
	for key, given := range map[string]int{"tolerations": len(config.Tolerations), "nodeSelector": len(config.NodeSelector)} {
		if given > 0 && !in.Ours {
			refuseKopsField(at.Key(key), report)
		}
	}
	maps.Copy(p.PodLabels, readPodLabels(in, at.Key("podLabels"), report))
	p.PodAnnotations = config.PodAnnotations
	reportAll(at.Key("podAnnotations"), apivalidation.ValidateAnnotations(config.PodAnnotations, nil), report)
	_, pinned := p.NodeSelector[nodelabels.RoleLabelControlPlane20]
	p.Affinity = decideAffinity(in, pinned, at.Key("affinity"), report)
	return p
}

// reportAll passes on what Kubernetes's own validation has found, and reports whether that is nothing.
func reportAll(at problem.Locator, errs field.ErrorList, report *problem.Report) bool {
	for _, err := range errs {
		report.Error("bad-value", at, "%s", err.ErrorBody())
	}
	return len(errs) == 0
}

func checkLabel(key, value string, at problem.Locator, report *problem.Report) bool {
	return reportAll(at, metavalidation.ValidateLabels(map[string]string{key: value}, nil), report)
}

// readPodLabels returns the user's labels, less those that the pod must have anyway.
func readPodLabels(in Given, at yamldoc.Place, report *problem.Report) map[string]string {
	labels := map[string]string{}
	for key, value := range in.Cluster.Config.Controller.PodLabels {
		switch ours, selects := selectorLabels()[key]; {
		case selects && value != ours:
			report.Error("conflicting-fields", at.Key(key), "the Deployment finds its pods by this label, which must stay %q; remove it", ours)
		case selects:
		case key == "kops.k8s.io/managed-by" && !in.Ours:
			refuseKopsField(at.Key(key), report)
		case checkLabel(key, value, at.Key(key), report):
			labels[key] = value
		}
	}
	return labels
}

// decideAffinity returns the user's affinity with ours added, or nil if there is none.
func decideAffinity(in Given, pinnedToControlPlane bool, at yamldoc.Place, report *problem.Report) *corev1.Affinity {
	affinity := ptr.Deref(in.Cluster.Config.Controller.Affinity.DeepCopy(), corev1.Affinity{})
	if !checkNodeAffinity(affinity.NodeAffinity, at.Key("nodeAffinity"), report) {
		affinity.NodeAffinity = nil
	}
	if pods := affinity.PodAffinity; pods != nil {
		completePodTerms(pods.RequiredDuringSchedulingIgnoredDuringExecution, pods.PreferredDuringSchedulingIgnoredDuringExecution,
			at.Key("podAffinity"), report)
	}
	nodes, apart := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	completePodTerms(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution,
		at.Key("podAntiAffinity"), report)

	if in.Ours {
		onePerNode := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: selectorLabels()}}
		apart.RequiredDuringSchedulingIgnoredDuringExecution = with(apart.RequiredDuringSchedulingIgnoredDuringExecution, onePerNode)
		affinity.PodAntiAffinity = &apart
		if !pinnedToControlPlane {
			affinity.NodeAffinity = offOwnNodes(nodes)
		}
	} else {
		if nodes.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			refuseKopsField(at.Key("nodeAffinity").Key(requiredKey), report)
		}
		if len(apart.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
			refuseKopsField(at.Key("podAntiAffinity").Key(requiredKey), report)
		}
	}
	if affinity != (corev1.Affinity{}) {
		return &affinity
	}
	return nil
}

// offOwnNodes keeps the controller off the nodes that it launches. There it could remove its own node, and nothing would launch another.
func offOwnNodes(affinity corev1.NodeAffinity) *corev1.NodeAffinity {
	required := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i, term := range required.NodeSelectorTerms {
		required.NodeSelectorTerms[i].MatchExpressions = with(term.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = &required
	return &affinity
}

// with appends an item, unless the list has it.
func with[T any](list []T, item T) []T {
	if slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(other, item) }) {
		return list
	}
	return append(list, item)
}

// completePodTerms checks the terms, and points one that has no labelSelector at the controller's own pods, as the chart does.
func completePodTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm, at yamldoc.Place, report *problem.Report) {
	terms := map[*corev1.PodAffinityTerm]yamldoc.Place{}
	for i := range required {
		terms[&required[i]] = at.Key(requiredKey).Index(i)
	}
	for i := range preferred {
		checkWeight(preferred[i].Weight, at.Key(preferredKey).Index(i), report)
		terms[&preferred[i].PodAffinityTerm] = at.Key(preferredKey).Index(i).Key("podAffinityTerm")
	}
	for term, at := range terms {
		if term.LabelSelector == nil {
			term.LabelSelector = &metav1.LabelSelector{MatchLabels: selectorLabels()}
		}
		checkPodTerm(*term, at, report)
	}
}

// The checks below find what the API server would refuse, and the control plane would then retry each minute for good.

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
