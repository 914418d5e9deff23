package resolve

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Placement is what the controller's pod says of where it runs: all of that if the controller is ours, and else what to patch in.
type Placement struct {
	PodLabels, PodAnnotations map[string]string
	NodeSelector              map[string]string
	Tolerations               []corev1.Toleration
	Affinity                  *corev1.Affinity
	Resources                 *corev1.ResourceRequirements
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

func (r *resolver) resolvePlacement() {
	config, at := r.Cluster.Config.Controller, r.Cluster.ConfigAt.Key("controller")
	p := &r.Controller.Placement
	if r.Controller.Ours {
		*p = ControlPlanePlacement()
		r.addTolerations(config.Tolerations, at.Key("tolerations"))
		r.addNodeSelector(config.NodeSelector, at.Key("nodeSelector"))
	} else {
		p.PodLabels = map[string]string{}
		// Server-side apply gives each of these whole to one owner.
		for key, given := range map[string]int{"tolerations": len(config.Tolerations), "nodeSelector": len(config.NodeSelector)} {
			if given > 0 {
				r.refuseKopsField(at.Key(key))
			}
		}
	}
	r.addPodLabels(config.PodLabels, at.Key("podLabels"))
	p.PodAnnotations = config.PodAnnotations
	r.reportAll(at.Key("podAnnotations"), apivalidation.ValidateAnnotations(config.PodAnnotations, nil))
	r.resolveAffinity(ptr.Deref(config.Affinity.DeepCopy(), corev1.Affinity{}), at.Key("affinity"))
}

// reportAll passes on what Kubernetes's own validation has found, and reports whether that is nothing.
func (r *resolver) reportAll(at input.Locator, errs field.ErrorList) bool {
	for _, err := range errs {
		r.Errorf(at, "%s", err.ErrorBody())
	}
	return len(errs) == 0
}

func (r *resolver) addTolerations(tolerations []corev1.Toleration, at input.Place) {
	for i, toleration := range tolerations {
		if r.checkToleration(toleration, at.Index(i)) && !slices.Contains(r.Controller.Tolerations, toleration) {
			r.Controller.Tolerations = append(r.Controller.Tolerations, toleration)
		}
	}
}

func (r *resolver) addNodeSelector(selector map[string]*string, at input.Place) {
	for key, value := range selector {
		if value == nil {
			delete(r.Controller.NodeSelector, key)
		} else if r.reportAll(at.Key(key), metavalidation.ValidateLabels(map[string]string{key: *value}, nil)) {
			r.Controller.NodeSelector[key] = *value
		}
	}
}

func (r *resolver) addPodLabels(labels map[string]string, at input.Place) {
	for key, value := range labels {
		switch ours, selects := selectorLabels()[key]; {
		case selects && value != ours:
			r.Errorf(at.Key(key), "the Deployment finds its pods by this label, which must stay %q; remove it", ours)
		case selects:
		case key == "kops.k8s.io/managed-by" && !r.Controller.Ours:
			r.refuseKopsField(at.Key(key))
		case r.reportAll(at.Key(key), metavalidation.ValidateLabels(map[string]string{key: value}, nil)):
			r.Controller.PodLabels[key] = value
		}
	}
}

// resolveAffinity adds ours to the user's, which it may change.
func (r *resolver) resolveAffinity(affinity corev1.Affinity, at input.Place) {
	if !r.checkNodeAffinity(affinity.NodeAffinity, at.Key("nodeAffinity")) {
		affinity.NodeAffinity = nil
	}
	if pods := affinity.PodAffinity; pods != nil {
		r.completePodTerms(pods.RequiredDuringSchedulingIgnoredDuringExecution, pods.PreferredDuringSchedulingIgnoredDuringExecution, at.Key("podAffinity"))
	}
	nodes, apart := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	r.completePodTerms(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution, at.Key("podAntiAffinity"))

	if r.Controller.Ours {
		onePerNode := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: selectorLabels()}}
		apart.RequiredDuringSchedulingIgnoredDuringExecution = with(apart.RequiredDuringSchedulingIgnoredDuringExecution, onePerNode)
		affinity.PodAntiAffinity = &apart
		if _, pinned := r.Controller.NodeSelector[nodelabels.RoleLabelControlPlane20]; !pinned {
			affinity.NodeAffinity = offOwnNodes(nodes)
		}
	} else {
		if nodes.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			r.refuseKopsField(at.Key("nodeAffinity").Key(requiredKey))
		}
		if len(apart.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
			r.refuseKopsField(at.Key("podAntiAffinity").Key(requiredKey))
		}
	}
	if affinity != (corev1.Affinity{}) {
		r.Controller.Affinity = &affinity
	}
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

// completePodTerms follows the chart, where a term that has no labelSelector is about the controller's own pods.
func (r *resolver) completePodTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm, at input.Place) {
	terms := map[*corev1.PodAffinityTerm]input.Place{}
	for i := range required {
		terms[&required[i]] = at.Key(requiredKey).Index(i)
	}
	for i := range preferred {
		r.checkWeight(preferred[i].Weight, at.Key(preferredKey).Index(i))
		terms[&preferred[i].PodAffinityTerm] = at.Key(preferredKey).Index(i).Key("podAffinityTerm")
	}
	for term, at := range terms {
		if term.LabelSelector == nil {
			term.LabelSelector = &metav1.LabelSelector{MatchLabels: selectorLabels()}
		}
		r.checkPodTerm(*term, at)
	}
}
