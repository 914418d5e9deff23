// Package placement says which NodePool can launch a node for a pod, with the requirement code of Karpenter's scheduler.
// doctor asks that about the pods that wait, and a preview about those that run.
package placement

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Needs say where a pod may go by its selector, node affinity, tolerations and volumes, whatever its size.
type Needs struct {
	// Selector has one alternative for each term of the required node affinity.
	Selector    Alternatives
	Tolerations []corev1.Toleration
	Volumes     []Alternatives
	// NamesNode is set if the pod asks for a node by name, and LocalVolume if one of its volumes does. No new node helps then.
	NamesNode, LocalVolume bool
}

// Alternatives are met if any one of them is. There is at least one.
type Alternatives []scheduling.Requirements

// The reasons why no node can mount a pod's volume.
var (
	errVolumeMissing = errors.New("a PersistentVolumeClaim of its, or that claim's volume, is missing or being deleted")
	errVolumeUnbound = errors.New("a PersistentVolumeClaim of its has to be bound first")
)

// A Reader gives the same Needs to all pods that ask for the same, so that a workload is matched once.
type Reader struct {
	volumes state.Volumes
	known   map[string]*Needs
}

// NewReader returns a Reader for the pods of a cluster that has these volumes.
func NewReader(volumes state.Volumes) *Reader { return &Reader{volumes, map[string]*Needs{}} }

// NeedsOf returns a pod's. A volume that no node can mount is left out of them, and the error says why.
func (r *Reader) NeedsOf(pod *corev1.Pod) (_ *Needs, unmountable error) {
	var terms []corev1.NodeSelectorTerm
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	key := Fingerprint(corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}) + termsKey(terms)
	var volumes [][]corev1.NodeSelectorTerm
	for _, volume := range pod.Spec.Volumes {
		terms, err := r.volumeTerms(types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
		if err != nil {
			unmountable = err
		} else if len(terms) > 0 {
			volumes, key = append(volumes, terms), key+termsKey(terms)
		}
	}
	if r.known[key] == nil {
		needs := &Needs{Selector: alternativesOf(pod.Spec.NodeSelector, terms), Tolerations: pod.Spec.Tolerations}
		byField := len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return term.MatchFields == nil })
		needs.NamesNode = byField || lists.All(needs.Selector, namesNodes)
		for _, terms := range volumes {
			volume := alternativesOf(nil, terms)
			needs.Volumes, needs.LocalVolume = append(needs.Volumes, volume), needs.LocalVolume || lists.All(volume, namesNodes)
		}
		r.known[key] = needs
	}
	return r.known[key], unmountable
}

// volumeTerms returns where the volume of a PersistentVolumeClaim is, or where it may be made.
func (r *Reader) volumeTerms(name types.NamespacedName) (terms []corev1.NodeSelectorTerm, _ error) {
	claim := r.volumes.Claims[name]
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil, errVolumeMissing
	}
	if claim.Spec.VolumeName != "" {
		volume := r.volumes.Volumes[claim.Spec.VolumeName]
		if volume == nil || volume.DeletionTimestamp != nil {
			return nil, errVolumeMissing
		}
		if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			terms = affinity.Required.NodeSelectorTerms
		}
		return terms, nil
	}
	class := r.volumes.Classes[ptr.Deref(claim.Spec.StorageClassName, "")]
	if class == nil || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		return nil, errVolumeUnbound
	}
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, label := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, isIn(label.Key, label.Values...))
		}
		terms = append(terms, term)
	}
	return terms, nil
}

// ShunsKarpenter reports whether the pod runs only on nodes that belong to no NodePool.
func (n *Needs) ShunsKarpenter() bool {
	return lists.All(n.Selector, func(r scheduling.Requirements) bool {
		return r.Get(karpv1.NodePoolLabelKey).Operator() == corev1.NodeSelectorOpDoesNotExist
	})
}

// Selects reports whether a node that exists has the labels that the pod selects, and no taint that keeps it out.
func (n *Needs) Selects(node *corev1.Node) bool {
	return n.Selector.metBy(node) && len(n.untolerated(node.Spec.Taints)) == 0
}

// Allows reports whether the pod selects a node that exists, and could mount its volumes there.
func (n *Needs) Allows(node *corev1.Node) bool {
	return n.Selects(node) && !slices.ContainsFunc(n.Volumes, func(volume Alternatives) bool { return !volume.metBy(node) })
}

func (a Alternatives) metBy(node *corev1.Node) bool {
	return slices.ContainsFunc(a, func(r scheduling.Requirements) bool { return hasLabels(node.Labels, r) })
}

// untolerated returns the taints that keep the pod out. Those that only express a preference do not, in the end.
func (n *Needs) untolerated(taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule || scheduling.Taints{taint}.Tolerates(n.Tolerations) == nil
	})
}

func hasLabels(labels map[string]string, wanted scheduling.Requirements) bool {
	for key, requirement := range wanted {
		if value, has := labels[key]; has && !requirement.Has(value) || !has && !kube.AllowsAbsence(requirement) {
			return false
		}
	}
	return true
}

func namesNodes(r scheduling.Requirements) bool {
	return r.Get(corev1.LabelHostname).Operator() == corev1.NodeSelectorOpIn
}

// Fingerprint returns a text that is the same for equal specs.
func Fingerprint(spec corev1.PodSpec) string {
	data, _ := spec.Marshal() // the wire form sorts its maps, and cannot fail
	return string(data)
}

func termsKey(terms []corev1.NodeSelectorTerm) string {
	data, _ := (&corev1.NodeSelector{NodeSelectorTerms: terms}).Marshal() // plain data cannot fail to encode
	return "\x00" + string(data)
}

// ebsZoneLabel is another name for a node's zone. Karpenter learns that as it starts, so its library does not know.
const ebsZoneLabel = "topology.ebs.csi.aws.com/zone"

// alternativesOf returns one alternative for each term, each with all the labels.
func alternativesOf(labels map[string]string, terms []corev1.NodeSelectorTerm) Alternatives {
	if len(terms) == 0 {
		terms = make([]corev1.NodeSelectorTerm, 1)
	}
	var found Alternatives
	for _, term := range terms {
		expressions := slices.Clone(term.MatchExpressions)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			expressions = append(expressions, isIn(key, labels[key]))
		}
		for i := range expressions {
			if expressions[i].Key == ebsZoneLabel {
				expressions[i].Key = corev1.LabelTopologyZone
			}
		}
		found = append(found, scheduling.NewNodeSelectorRequirements(expressions...))
	}
	return found
}

func isIn(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// Requests returns what the scheduler reserves for a pod of the State, which keeps that in one container.
func Requests(pod *corev1.Pod) corev1.ResourceList { return pod.Spec.Containers[0].Resources.Requests }
