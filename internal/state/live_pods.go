package state

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// readPods reads the pods, with what explains those that wait. With the name of a node or a pod, it reads no others.
func (r *reader) readPods(ctx context.Context) {
	if r.sources.Node != "" {
		r.Pods = after(r.unproved, kubeSource, func() (Pods, error) { return r.podsOfNode(ctx, r.sources.Node) })
		return
	}
	r.Pods = after(r.unproved, kubeSource, func() (Pods, error) { return r.client.pods(ctx, podSelector(r.sources.Pod)) })
	r.readWaiting(ctx)
}

// readRunningPods reads every pod, with the volumes that tie it to a zone and the budgets that protect it, for the impact of a change.
func (r *reader) readRunningPods(ctx context.Context) {
	parallel.Do(
		func() { r.Pods = after(r.unproved, kubeSource, func() (Pods, error) { return r.client.pods(ctx, "") }) },
		func() { r.Volumes = fromKube(ctx, r, clusterReader.volumes) },
		func() { r.PDBs = fromKube(ctx, r, clusterReader.pdbs) },
	)
}

func (r *reader) readPodsWithoutNode(ctx context.Context) {
	r.Pods = after(r.unproved, kubeSource, func() (Pods, error) { return r.client.podsOn(ctx, "") })
}

// readBlockers reads what can keep Karpenter from removing a node.
func (r *reader) readBlockers(ctx context.Context) {
	parallel.Do(
		func() { r.PDBs = fromKube(ctx, r, clusterReader.pdbs) },
		func() { r.DisruptionBlockers = fromKube(ctx, r, clusterReader.disruptionBlockers) },
	)
}

func (k clusterReader) pods(ctx context.Context, fieldSelector string) (Pods, error) {
	pods := Pods{ByNode: map[string][]*corev1.Pod{}}
	err := kubeapi.Pages(ctx, k.Client, metav1.ListOptions{FieldSelector: fieldSelector}, k.CoreV1().Pods("").List, func(page *corev1.PodList) error {
		for i := range page.Items {
			pod := &page.Items[i]
			if node := pod.Spec.NodeName; node != "" {
				pods.ByNode[node] = append(pods.ByNode[node], slim(pod))
			} else if podutil.IsActive(pod) {
				if pods.Waiting = append(pods.Waiting, slimWaiting(pod)); podutil.IsProvisionable(pod) {
					pods.Unschedulable++
				}
			}
		}
		return nil
	})
	return pods, err
}

// podSelector selects the pods of a NAME or NAMESPACE/NAME, or all if that is empty.
func podSelector(asked string) string {
	if namespace, name, found := strings.Cut(asked, "/"); found {
		return fields.AndSelectors(fields.OneTermEqualSelector("metadata.namespace", namespace), fields.OneTermEqualSelector("metadata.name", name)).String()
	} else if asked != "" {
		return fields.OneTermEqualSelector("metadata.name", asked).String()
	}
	return ""
}

// podsOfNode lists the pods of the one node that was asked about. If there is no such Node, it lists those that wait for one.
func (r *reader) podsOfNode(ctx context.Context, asked string) (Pods, error) {
	wanted := asked
	for _, claim := range r.Claims.Value {
		if claim.Name == asked && claim.Status.ProviderID != "" {
			wanted = LastSegment(claim.Status.ProviderID)
		}
	}
	name := ""
	if i := slices.IndexFunc(r.Nodes.Value, func(node *corev1.Node) bool {
		return node.Name == wanted || LastSegment(node.Spec.ProviderID) == wanted
	}); i >= 0 {
		name = r.Nodes.Value[i].Name
	}
	return r.client.podsOn(ctx, name)
}

// podsOn lists the pods of a node, or with no name those that wait for one.
func (k clusterReader) podsOn(ctx context.Context, node string) (Pods, error) {
	return k.pods(ctx, fields.OneTermEqualSelector("spec.nodeName", node).String())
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

// An Event is one of Karpenter's, about a pod, a NodeClaim or a NodePool.
type Event struct {
	Object          corev1.ObjectReference
	Reason, Message string
	Time            time.Time
}

// Volumes has what decides where a pod's volumes can be mounted.
type Volumes struct {
	Claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Volumes map[string]*corev1.PersistentVolume
	Classes map[string]*storagev1.StorageClass
}

// readWaiting reads what explains the pods that wait for Karpenter. If there are none, it makes no call.
func (r *reader) readWaiting(ctx context.Context) {
	r.SchedulingEvents.Err, r.Volumes.Err = r.Pods.Err, r.Pods.Err
	unschedulable := slices.DeleteFunc(slices.Clone(r.Pods.Value.Waiting), func(pod *corev1.Pod) bool { return !podutil.IsProvisionable(pod) })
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
func (k clusterReader) schedulingEvents(ctx context.Context) ([]Event, error) {
	var found []Event
	options := metav1.ListOptions{FieldSelector: "source=karpenter,involvedObject.kind!=Node"}
	err := kubeapi.Pages(ctx, k.Client, options, k.CoreV1().Events("").List, func(page *corev1.EventList) error {
		for _, event := range page.Items {
			if slices.Contains(schedulingReasons, event.Reason) {
				found = append(found, Event{event.InvolvedObject, event.Reason, event.Message, event.LastTimestamp.Time})
			}
		}
		return nil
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

// slimWaiting also keeps what explains why a pod waits.
func slimWaiting(pod *corev1.Pod) *corev1.Pod {
	kept, spec := slim(pod), pod.Spec
	kept.UID, kept.Status.Conditions, kept.Status.NominatedNodeName = pod.UID, pod.Status.Conditions, pod.Status.NominatedNodeName
	kept.Spec.Affinity, kept.Spec.TopologySpreadConstraints, kept.Spec.SchedulingGates = spec.Affinity, spec.TopologySpreadConstraints, spec.SchedulingGates
	return kept
}
