package state

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/karpenter/pkg/events"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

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
