package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// Workload returns the controller's Deployment among objects, or else the patcher's CronJob.
func Workload(objects []*Object) *Object {
	return cmp.Or(Named(objects, Deployment, names.Controller), Named(objects, CronJob, names.Patcher))
}

// PodTemplate returns that of a Deployment or a CronJob. It reports false if the object, which may be nil, has none.
func PodTemplate(workload *Object) (template corev1.PodTemplateSpec, ok bool) {
	if workload == nil {
		return template, false
	}
	path := []string{"spec", "template"}
	if workload.GetKind() == CronJob {
		path = []string{"spec", "jobTemplate", "spec", "template"}
	}
	fields := Entries(workload.Object, path...)
	return template, fields != nil && Convert(fields, &template) == nil
}

// A FutureNode is a node as far as it is known before it runs.
type FutureNode struct {
	Labels map[string]string
	Taints []corev1.Taint
	// MayHave reports whether the node may have a label that is not in Labels.
	MayHave func(key string) bool
}

// Refuses says, by the scheduler's own matching, why a pod cannot run on the node. It returns "" if the pod can,
// provided that the node has what the pod asks of the labels in assumed.
func (n FutureNode) Refuses(pod corev1.PodSpec) (why string, assumed []string) {
	isUnknown := func(key string) bool {
		_, known := n.Labels[key]
		if !known && n.MayHave(key) {
			assumed = append(assumed, key)
			return true
		}
		return false
	}
	var reasons []string
	for _, key := range slices.Sorted(maps.Keys(pod.NodeSelector)) {
		if value, has := n.Labels[key]; !isUnknown(key) && (!has || value != pod.NodeSelector[key]) {
			reasons = append(reasons, fmt.Sprintf("lacks the label %s=%s", key, pod.NodeSelector[key]))
		}
	}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		if reason := n.refusesAffinity(pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, isUnknown); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	if taint, found := scheduling.FindMatchingUntoleratedTaint(klog.Background(), n.Taints, pod.Tolerations, keepsPodsOut, false); found {
		reasons = append(reasons, "has the taint "+taint.ToString()+", which the pod does not tolerate")
	}
	if len(reasons) > 0 {
		return strings.Join(reasons, " and "), nil
	}
	return "", assumed
}

func (n FutureNode) refusesAffinity(required *corev1.NodeSelector, isUnknown func(key string) bool) string {
	if required == nil {
		return ""
	}
	if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
		return fmt.Sprintf("cannot match a node affinity that is not valid (%v)", err)
	}
	node := &corev1.Node{}
	node.Labels = n.Labels
	for _, term := range required.NodeSelectorTerms {
		known := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool { return isUnknown(r.Key) })
		if len(known) == 0 && len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			return ""
		}
		selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: known}}}
		if matches, _ := scheduling.MatchNodeSelectorTerms(node, selector); matches { // it was read without an error above
			return ""
		}
	}
	return "does not match the node affinity"
}

// keepsPodsOut passes over the taints that only last until a node's drivers are ready.
func keepsPodsOut(taint *corev1.Taint) bool {
	return (taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute) && !strings.HasSuffix(taint.Key, "not-ready")
}

// AllowsAbsence reports whether a node without the label meets a requirement.
func AllowsAbsence(requirement interface {
	Operator() corev1.NodeSelectorOperator
}) bool {
	return requirement.Operator() == corev1.NodeSelectorOpNotIn || requirement.Operator() == corev1.NodeSelectorOpDoesNotExist
}
