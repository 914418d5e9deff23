package snapshot

import (
	"bytes"
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

func fromKube[T any](ctx context.Context, earlier error, read func(context.Context) (T, error)) Part[T] {
	return after(earlier, kubeSource, func() (T, error) { return read(ctx) })
}

// readKubernetes fills in each part, with unreachable if that is set.
func (g *gatherer) readKubernetes(ctx context.Context, unreachable error) {
	k := g.kube
	if unreachable != nil {
		g.Applied = Part[map[string]Applied]{Err: unreachable}
	}
	jobs := []func(){
		func() {
			// A claim is marked as deleted before its Node goes, so in this order a normal removal never looks like a lost Node.
			g.Nodes = fromKube(ctx, unreachable, k.nodes)
			g.Claims = fromKube(ctx, unreachable, k.claims)
			if g.Node != "" {
				g.Pods = fromKube(ctx, unreachable, g.podsOfNode)
			}
		},
		func() { g.PDBs = fromKube(ctx, unreachable, k.pdbs) },
		func() { g.Pools = fromKube(ctx, unreachable, k.pools) },
		func() { g.Classes = fromKube(ctx, unreachable, k.classes) },
		func() { g.Verdicts = fromKube(ctx, unreachable, k.verdicts) },
	}
	if g.Node == "" {
		jobs = append(jobs,
			func() {
				g.Pods = fromKube(ctx, unreachable, func(ctx context.Context) (Pods, error) { return k.pods(ctx, "") })
			},
			func() { g.Handlers = fromKube(ctx, unreachable, k.handlers) },
			func() { g.Patcher = fromKube(ctx, unreachable, k.patcher) },
			func() { g.Labelled = fromKube(ctx, unreachable, k.labelled) },
		)
	}
	parallel(jobs...)
}

func (k *kubeReader) nodes(ctx context.Context) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	err := pages(ctx, k, metav1.ListOptions{}, k.CoreV1().Nodes().List, func(page *corev1.NodeList) error {
		for _, node := range page.Items {
			node.Status.Images = nil
			node.ManagedFields = slices.DeleteFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
				return entry.FieldsV1 == nil || !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(karpv1.DoNotDisruptAnnotationKey))
			})
			nodes = append(nodes, &node)
		}
		return nil
	})
	return nodes, err
}

func (k *kubeReader) claims(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	claims, err := list[karpv1.NodeClaim](ctx, k, metav1.ListOptions{}, customList[karpv1.NodeClaimList](k, kindNamed(kube.NodeClaim).Resource))
	// Karpenter leaves the claims of another cloud's classes alone.
	return slices.DeleteFunc(claims, func(claim *karpv1.NodeClaim) bool {
		return claim.Spec.NodeClassRef == nil || claim.Spec.NodeClassRef.Kind != kube.NodeClass
	}), err
}

func (k *kubeReader) pdbs(ctx context.Context) ([]*policyv1.PodDisruptionBudget, error) {
	return list[policyv1.PodDisruptionBudget](ctx, k, metav1.ListOptions{}, k.PolicyV1().PodDisruptionBudgets("").List)
}

func kindNamed(name string) kube.Kind {
	return kube.Kinds[slices.IndexFunc(kube.Kinds, func(kind kube.Kind) bool { return kind.Name == name })]
}

func (k *kubeReader) objects(ctx context.Context, kind kube.Kind, selector string) ([]*unstructured.Unstructured, error) {
	namespace := ""
	if kind.Namespaced {
		namespace = names.Namespace
	}
	return list[unstructured.Unstructured](ctx, k, metav1.ListOptions{LabelSelector: selector}, k.dynamic.Resource(kind.Resource).Namespace(namespace).List)
}

func (k *kubeReader) pools(ctx context.Context) ([]Pool, error) {
	objects, err := k.objects(ctx, kindNamed(kube.NodePool), "")
	if err != nil {
		return nil, err
	}
	pools := make([]Pool, len(objects))
	for i, object := range objects {
		pools[i] = Pool{&karpv1.NodePool{}, object}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pools[i].NodePool); err != nil {
			return nil, err
		}
	}
	return pools, nil
}

// classes reads just two fields, since the rest of the schema differs between Karpenter's releases.
func (k *kubeReader) classes(ctx context.Context) ([]Class, error) {
	objects, err := k.objects(ctx, kindNamed(kube.NodeClass), "")
	if err != nil {
		return nil, err
	}
	classes := make([]Class, len(objects))
	for i, object := range objects {
		var typed struct {
			Spec struct {
				Reservations []any `json:"capacityReservationSelectorTerms"`
			} `json:"spec"`
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
			return nil, err
		}
		classes[i] = Class{object, typed.Status.Conditions, len(typed.Spec.Reservations) > 0}
	}
	return classes, nil
}

// LabelledKinds are the kinds in Snapshot.Labelled.
var LabelledKinds = []string{
	"CronJob", kube.Deployment, "PodDisruptionBudget", "ServiceMonitor", "Service", "ConfigMap",
	"RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole", "ServiceAccount",
}

func (k *kubeReader) labelled(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, kind := range LabelledKinds {
		objects, err := k.objects(ctx, kindNamed(kind), names.ManagedByLabel+"="+names.Manager)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (k *kubeReader) patcher(ctx context.Context) (*Patcher, error) {
	cronJob, err := get(ctx, k, names.Patcher, k.BatchV1().CronJobs(names.Namespace).Get)
	if cronJob == nil || err != nil {
		return nil, err
	}
	jobs, err := list[batchv1.Job](ctx, k, metav1.ListOptions{}, k.BatchV1().Jobs(names.Namespace).List)
	return &Patcher{cronJob, slices.DeleteFunc(jobs, func(job *batchv1.Job) bool { return !metav1.IsControlledBy(job, cronJob) })}, err
}

// verdicts reads Karpenter's events, which cover what it decides by simulation and nothing else records.
func (k *kubeReader) verdicts(ctx context.Context) (map[string]string, error) {
	verdicts, times := map[string]string{}, map[string]time.Time{}
	options := metav1.ListOptions{FieldSelector: "involvedObject.kind=" + kube.NodeClaim}
	err := pages(ctx, k, options, k.CoreV1().Events(metav1.NamespaceDefault).List, func(page *corev1.EventList) error {
		for _, event := range page.Items {
			claim := event.InvolvedObject.Name
			if (event.Reason == events.DisruptionBlocked || event.Reason == events.Unconsolidatable) && !event.LastTimestamp.Time.Before(times[claim]) {
				verdicts[claim], times[claim] = event.Message, event.LastTimestamp.Time
			}
		}
		return nil
	})
	return verdicts, err
}
