package state

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

const kubeSource = "Kubernetes"

// A clusterReader turns the answers of the cluster's API into parts of the State.
type clusterReader struct{ *kubeapi.Client }

// fromKube reads a part of the cluster, if that has proved its identity.
func fromKube[T any](ctx context.Context, r *reader, read func(clusterReader, context.Context) (T, error)) Part[T] {
	return after(r.unproved, kubeSource, func() (T, error) { return read(r.client, ctx) })
}

// readObjects reads what we may have shipped or patched, and the controller's surroundings.
func (r *reader) readObjects(ctx context.Context) {
	parallel.Do(
		func() {
			r.Labelled = after(r.unproved, kubeSource, func() ([]*kube.Object, error) { return r.labelled(ctx) })
		},
		func() {
			r.OfKopsAddon = after(cmp.Or(r.unproved, r.Bootstrap.Err), kubeSource, func() ([]*kube.Object, error) { return r.ofKopsAddon(ctx) })
		},
		func() { r.Pools = fromKube(ctx, r, clusterReader.pools) },
		func() { r.Classes = fromKube(ctx, r, clusterReader.classes) },
		func() { r.Neighbors = fromKube(ctx, r, clusterReader.neighbors) },
		func() { r.ControlPlane = fromKube(ctx, r, clusterReader.controlPlane) },
		func() {
			r.Running = after(r.Controller.Err, kubeSource, func() (Running, error) { return r.client.running(ctx, r.Controller.Value) })
		},
	)
}

// ofKopsAddon asks for each object by its name, and so also finds one that has lost its labels.
func (r *reader) ofKopsAddon(ctx context.Context) ([]*kube.Object, error) {
	wanted := lists.Filter(r.Bootstrap.Value.KopsAddon, func(o *kube.Object) bool {
		return isReadable(o) && !kube.IsPoolOrClass(o) && o.GetKind() != kube.Deployment // those are read anyway
	})
	live, err := parallel.Calls(wanted, func(object *kube.Object) (*kube.Object, error) { return r.client.Object(ctx, object) })
	return lists.Filter(live, func(object *kube.Object) bool { return object != nil }), err
}

// readNodes reads the Nodes and then the claims. A claim is marked as deleted before its Node goes,
// so in this order a normal removal never looks like a lost Node.
func (r *reader) readNodes(ctx context.Context) {
	r.Nodes = fromKube(ctx, r, clusterReader.nodes)
	r.Claims = fromKube(ctx, r, clusterReader.claims)
}

// LiveObjects returns the objects in the cluster that we may ship or patch.
func (s *State) LiveObjects() ([]*kube.Object, error) {
	objects := slices.Clone(s.Labelled.Value)
	if controller := s.Controller.Value; controller != nil && kube.Find(objects, controller.Raw) == nil {
		objects = append(objects, controller.Raw)
	}
	for _, pool := range s.Pools.Value {
		objects = append(objects, pool.Raw)
	}
	for _, class := range s.Classes.Value {
		objects = append(objects, class.Raw)
	}
	return objects, cmp.Or(s.Controller.Err, s.Labelled.Err, s.Pools.Err, s.Classes.Err)
}

// nodes drops the bulk of each Node: its images, and the owners of all fields but do-not-disrupt.
func (k clusterReader) nodes(ctx context.Context) (nodes []*corev1.Node, err error) {
	err = kubeapi.Each(ctx, k.Client, metav1.ListOptions{}, k.CoreV1().Nodes().List, func(node *corev1.Node) {
		node.Status.Images = nil
		node.ManagedFields = slices.DeleteFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.FieldsV1 == nil || !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(karpv1.DoNotDisruptAnnotationKey))
		})
		nodes = append(nodes, node)
	})
	return nodes, err
}

func (k clusterReader) claims(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	claims, err := kubeapi.List[karpv1.NodeClaim](ctx, k.Client, metav1.ListOptions{}, kubeapi.CustomList[karpv1.NodeClaimList](k.Client, kube.KindNamed(kube.NodeClaim).Resource))
	// Karpenter leaves the claims of another cloud's classes alone.
	return slices.DeleteFunc(claims, func(claim *karpv1.NodeClaim) bool {
		return claim.Spec.NodeClassRef == nil || claim.Spec.NodeClassRef.Kind != kube.NodeClass
	}), kubeapi.IgnoreMissingCRD(kube.NodeClaim, err)
}

func (k clusterReader) pdbs(ctx context.Context) ([]*policyv1.PodDisruptionBudget, error) {
	return kubeapi.List[policyv1.PodDisruptionBudget](ctx, k.Client, metav1.ListOptions{}, k.PolicyV1().PodDisruptionBudgets("").List)
}

func (k clusterReader) objects(ctx context.Context, kind, selector string) ([]*kube.Object, error) {
	objects, err := kubeapi.List[kube.Object](ctx, k.Client, metav1.ListOptions{LabelSelector: selector}, k.Resource(kind).List)
	return objects, kubeapi.IgnoreMissingCRD(kind, err)
}

func (k clusterReader) pools(ctx context.Context) (pools []Pool, err error) {
	objects, err := k.objects(ctx, kube.NodePool, "")
	for _, object := range objects {
		pool := Pool{&karpv1.NodePool{}, object}
		pools, err = append(pools, pool), cmp.Or(err, kube.Convert(object.Object, pool.NodePool))
	}
	return pools, err
}

// classes reads just a few fields, since the rest of the schema differs between Karpenter's releases.
func (k clusterReader) classes(ctx context.Context) (classes []Class, err error) {
	objects, err := k.objects(ctx, kube.NodeClass, "")
	for _, object := range objects {
		class := Class{Raw: object}
		err = cmp.Or(err, kube.Convert(object.Object["status"], &class))
		classes = append(classes, class)
	}
	return classes, err
}

// labelled asks for a kind of spec.objects only if a package has had it, so that other users need no permission for it.
func (r *reader) labelled(ctx context.Context) ([]*kube.Object, error) {
	extraKinds := slices.Concat(cmp.Or(r.next, &contents.Package{}).Facts.History.ObjectKinds, r.Package().Facts.History.ObjectKinds)
	found, err := parallel.Calls(kube.ShippedWith(extraKinds), func(kind kube.Kind) ([]*kube.Object, error) {
		if kind.Name == kube.NodePool || kind.Name == kube.NodeClass {
			return nil, nil // these are read whole
		}
		return r.client.objects(ctx, kind.Name, names.ManagedByLabel+"="+names.Manager)
	})
	return slices.Concat(found...), err
}

func (k clusterReader) patcher(ctx context.Context) (*Patcher, error) {
	cronJob, err := kubeapi.Get(ctx, k.Client, names.Patcher, k.BatchV1().CronJobs(names.Namespace).Get)
	if cronJob == nil || err != nil {
		return nil, err
	}
	jobs, err := kubeapi.List[batchv1.Job](ctx, k.Client, metav1.ListOptions{}, k.BatchV1().Jobs(names.Namespace).List)
	return &Patcher{cronJob, slices.DeleteFunc(jobs, func(job *batchv1.Job) bool { return !metav1.IsControlledBy(job, cronJob) })}, err
}

// disruptionBlockers reads Karpenter's events, which cover what it decides by simulation and nothing else records.
func (k clusterReader) disruptionBlockers(ctx context.Context) (map[string]string, error) {
	disruptionBlockers, times := map[string]string{}, map[string]time.Time{}
	options := metav1.ListOptions{FieldSelector: "involvedObject.kind=" + kube.NodeClaim}
	err := kubeapi.Each(ctx, k.Client, options, k.CoreV1().Events(metav1.NamespaceDefault).List, func(event *corev1.Event) {
		claim := event.InvolvedObject.Name
		if (event.Reason == events.DisruptionBlocked || event.Reason == events.Unconsolidatable) && !event.LastTimestamp.Time.Before(times[claim]) {
			disruptionBlockers[claim], times[claim] = event.Message, event.LastTimestamp.Time
		}
	})
	return disruptionBlockers, err
}

// readNodesAtRisk reads the claims and, if the Plan could leave any without a pool, their instances.
func (r *reader) readNodesAtRisk(ctx context.Context) {
	r.Claims = fromKube(ctx, r, clusterReader.claims)
	if r.next.Empty() || r.MayPruneUnknownPools() {
		r.readInstances(ctx)
	}
}

// readImpact reads what it takes to tell what a change does to the nodes. The pods, which can be many, are read only if a pool or a class changes.
func (r *reader) readImpact(ctx context.Context) {
	addon := r.KopsAddonToCome()
	gaps, _ := r.Gaps(r.next, addon) // without the objects there is no impact to tell
	steps := []step{func(r *reader, ctx context.Context) { r.Nodes = fromKube(ctx, r, clusterReader.nodes) }}
	dropsPool := len(kube.OfKind(addon, kube.NodePool)) < len(kube.OfKind(r.Bootstrap.Value.KopsAddon, kube.NodePool))
	changes := slices.ContainsFunc(gaps, func(gap Gap) bool {
		return kube.IsPoolOrClass(gap.Object()) || gap.Object().GetKind() == kube.Deployment
	})
	if len(r.Claims.Value) > 0 && (dropsPool || changes) {
		steps = append(steps, (*reader).readRunningPods, (*reader).readInstances, (*reader).readSelected)
	}
	r.take(ctx, steps...)
}

func (r *reader) readSelected(ctx context.Context) {
	r.Selected = fromAWS(ctx, r, func(ctx context.Context) (map[string]cloud.Selection, error) {
		classes := kube.OfKind(WantedObjects(r.next, r.KopsAddonToCome()), kube.NodeClass)
		for i, class := range classes {
			if patch := kube.Find(r.next.Patches, class); patch != nil && kube.SpecOf(class) != nil {
				classes[i] = class.DeepCopy()
				maps.Copy(kube.SpecOf(classes[i]), kube.SpecOf(patch)) // each list of terms comes whole from one of the two
			}
		}
		live, _ := r.LiveObjects() // Gaps has seen to that
		return r.aws.Selected(ctx, live, classes), nil
	})
}

func (r *reader) readPatcher(ctx context.Context) {
	r.Patcher = fromKube(ctx, r, clusterReader.patcher)
}
