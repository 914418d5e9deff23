package state

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// readPods reads the pods, with what explains those that wait. With the name of a node or a pod, it reads no others.
func (r *reader) readPods(ctx context.Context) {
	var selected fields.Set
	switch namespace, name, hasNamespace := strings.Cut(r.sources.Pod, "/"); {
	case r.sources.Node != "":
		r.readPodsWith(ctx, fields.Set{"spec.nodeName": r.nodeNamed(r.sources.Node)})
		return
	case hasNamespace:
		selected = fields.Set{"metadata.namespace": namespace, "metadata.name": name}
	case r.sources.Pod != "":
		selected = fields.Set{"metadata.name": r.sources.Pod}
	}
	r.readPodsWith(ctx, selected)
	r.readWaiting(ctx)
}

// readRunningPods reads every pod, with the volumes that tie it to a zone and the budgets that protect it, for the impact of a change.
func (r *reader) readRunningPods(ctx context.Context) {
	parallel.Do(
		func() { r.readPodsWith(ctx, nil) },
		func() { r.Volumes = fromKube(ctx, r, clusterReader.volumes) },
		func() { r.PDBs = fromKube(ctx, r, clusterReader.pdbs) },
	)
}

func (r *reader) readPodsWithoutNode(ctx context.Context) {
	r.readPodsWith(ctx, fields.Set{"spec.nodeName": ""})
}

// readBlockers reads what can keep Karpenter from removing a node.
func (r *reader) readBlockers(ctx context.Context) {
	parallel.Do(
		func() { r.PDBs = fromKube(ctx, r, clusterReader.pdbs) },
		func() { r.DisruptionBlockers = fromKube(ctx, r, clusterReader.disruptionBlockers) },
	)
}

// readPodsWith reads the pods that have some values in their fields.
func (r *reader) readPodsWith(ctx context.Context, selected fields.Set) {
	r.Pods = fromKube(ctx, r, func(k clusterReader, ctx context.Context) (Pods, error) {
		pods, options := Pods{ByNode: map[string][]*corev1.Pod{}}, metav1.ListOptions{FieldSelector: selected.AsSelector().String()}
		err := kubeapi.Each(ctx, k.Client, options, k.CoreV1().Pods("").List, func(pod *corev1.Pod) {
			if node := pod.Spec.NodeName; node != "" {
				pods.ByNode[node] = append(pods.ByNode[node], slim(pod))
			} else if podutil.IsActive(pod) {
				if pods.Waiting = append(pods.Waiting, slimWaiting(pod)); podutil.IsProvisionable(pod) {
					pods.Unschedulable++
				}
			}
		})
		return pods, err
	})
}

// nodeNamed returns the name of the Node that goes by a name of its own, of its NodeClaim or of its instance.
// If there is none it returns "", which selects the pods that wait for a node.
func (r *reader) nodeNamed(name string) string {
	for _, claim := range r.Claims.Value {
		if claim.Name == name && claim.Status.ProviderID != "" {
			name = LastSegment(claim.Status.ProviderID)
		}
	}
	for _, node := range r.Nodes.Value {
		if node.Name == name || LastSegment(node.Spec.ProviderID) == name {
			return node.Name
		}
	}
	return ""
}

// slim keeps what Karpenter's rules read of a pod, so that the page that it came in can be freed.
// Each volume that it keeps names a PersistentVolumeClaim.
func slim(pod *corev1.Pod) *corev1.Pod {
	kept := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
		},
		Spec: corev1.PodSpec{
			NodeName: pod.Spec.NodeName, NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
			TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, StartTime: pod.Status.StartTime},
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		kept.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	for _, volume := range pod.Spec.Volumes {
		claim := volume.PersistentVolumeClaim
		// An ephemeral volume goes with its pod, so it ties down only a pod that waits.
		if volume.Ephemeral != nil && pod.Spec.NodeName == "" {
			claim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name + "-" + volume.Name}
		}
		if claim != nil {
			kept.Spec.Volumes = append(kept.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		}
	}
	if value, ok := pod.Annotations[karpv1.DoNotDisruptAnnotationKey]; ok {
		kept.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: value}
	}
	// One container stands for them all, with what the scheduler reserves: sidecars and requests of the whole pod included.
	kept.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resource.PodRequests(pod, resource.PodResourcesOptions{})}}}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			kept.Status.Conditions = []corev1.PodCondition{condition}
		}
	}
	return kept
}

// slimWaiting also keeps what explains why a pod waits.
func slimWaiting(pod *corev1.Pod) *corev1.Pod {
	kept, spec := slim(pod), pod.Spec
	kept.UID, kept.Status.Conditions, kept.Status.NominatedNodeName = pod.UID, pod.Status.Conditions, pod.Status.NominatedNodeName
	kept.Spec.Affinity, kept.Spec.TopologySpreadConstraints, kept.Spec.SchedulingGates = spec.Affinity, spec.TopologySpreadConstraints, spec.SchedulingGates
	return kept
}

// readWaiting reads what explains the pods that wait for Karpenter. If there are none, it makes no call.
func (r *reader) readWaiting(ctx context.Context) {
	r.SchedulingEvents.Err, r.Volumes.Err = r.Pods.Err, r.Pods.Err
	unschedulable := lists.Filter(r.Pods.Value.Waiting, podutil.IsProvisionable)
	if len(unschedulable) == 0 {
		return
	}
	parallel.Do(
		func() { r.SchedulingEvents = fromKube(ctx, r, clusterReader.schedulingEvents) },
		func() {
			if slices.ContainsFunc(unschedulable, func(pod *corev1.Pod) bool { return len(pod.Spec.Volumes) > 0 }) {
				r.Volumes = fromKube(ctx, r, clusterReader.volumes)
			}
		},
	)
}

var schedulingReasons = []string{events.FailedScheduling, events.Nominated, events.InsufficientCapacityError, events.NoCompatibleInstanceTypes}

// schedulingEvents has all that is left of a launch that found no capacity, since Karpenter deletes its claim at once.
func (k clusterReader) schedulingEvents(ctx context.Context) (found []Event, err error) {
	options := metav1.ListOptions{FieldSelector: "source=karpenter,involvedObject.kind!=Node"}
	err = kubeapi.Each(ctx, k.Client, options, k.CoreV1().Events("").List, func(event *corev1.Event) {
		if slices.Contains(schedulingReasons, event.Reason) {
			found = append(found, Event{event.InvolvedObject, event.Reason, event.Message, event.LastTimestamp.Time})
		}
	})
	return found, err
}

func (k clusterReader) volumes(ctx context.Context) (Volumes, error) {
	found := Volumes{map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}, map[string]*storagev1.StorageClass{}}
	// Claims come first, so that the volume of each one that is bound had its chance to be seen.
	claims, err := kubeapi.List[corev1.PersistentVolumeClaim](ctx, k.Client, metav1.ListOptions{}, k.CoreV1().PersistentVolumeClaims("").List)
	if err != nil {
		return found, err
	}
	for _, claim := range claims {
		found.Claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	volumes, err := kubeapi.List[corev1.PersistentVolume](ctx, k.Client, metav1.ListOptions{}, k.CoreV1().PersistentVolumes().List)
	if err != nil {
		return found, err
	}
	for _, volume := range volumes {
		found.Volumes[volume.Name] = volume
	}
	classes, err := kubeapi.List[storagev1.StorageClass](ctx, k.Client, metav1.ListOptions{}, k.StorageV1().StorageClasses().List)
	for _, class := range classes {
		found.Classes[class.Name] = class
	}
	return found, err
}
