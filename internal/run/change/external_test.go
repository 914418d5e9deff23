package change_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const (
	externalOn  = "{delivery: external, interruption: {enabled: true}}"
	externalOff = "{delivery: external, interruption: {enabled: false}}"
)

// kustomized returns what kustomize builds from the package that `render` now writes.
func (w *world) kustomized() []*kube.Object {
	files := filesys.MakeFsInMemory()
	for name, content := range w.Render(stored).Files {
		cloudtest.Must(0, files.WriteFile("/"+name, content))
	}
	built := cloudtest.Must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/"))
	return cloudtest.Must(kube.Parse(cloudtest.Must(built.AsYaml())))
}

// sync does the work of a delivery tool. The objects get the managers that are named.
func (w *world) sync(managers ...string) {
	for _, object := range w.kustomized() {
		if object.GetKind() == kube.Deployment {
			object.Object["status"] = map[string]any{"replicas": int64(1), "updatedReplicas": int64(1), "availableReplicas": int64(1)}
		}
		setManagers(object, managers...)
		if object.GetKind() != kube.CRD {
			w.api.Put(object)
		}
	}
	w.connect()
}

func setManagers(object *kube.Object, managers ...string) {
	var entries []metav1.ManagedFieldsEntry
	for _, manager := range managers {
		fields := `{"f:metadata":{"f:annotations":{"f:` + contents.DigestAnnotation + `":{}}}}`
		if manager != "argocd" {
			fields = `{"f:spec":{}}`
		}
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(fields)})
	}
	object.SetManagedFields(entries)
}

func TestTheKustomizationAddsOnlyAnnotations(t *testing.T) {
	for _, extend := range []bool{false, true} {
		w := newSerialWorld(t, "1.36.2", false, extend)
		w.update(externalOn)
		want, built := cloudtest.Must(w.Render(on).Objects()), w.kustomized()
		if len(built) != len(want) {
			t.Fatalf("kustomize builds %d objects, and kops would get %d", len(built), len(want))
		}
		for _, object := range built {
			original, annotations := kube.Find(want, object), object.GetAnnotations()
			takesNodes := slices.Contains([]string{kube.CRD, kube.NodePool, kube.NodeClass}, object.GetKind())
			if annotations[contents.DigestAnnotation] == "" || (annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled") != takesNodes {
				t.Errorf("%s has the annotations %v", kube.Name(object), annotations)
			}
			if object.SetAnnotations(original.GetAnnotations()); !kube.Equal(object, original) {
				t.Errorf("%s is not what kops would get", kube.Name(object))
			}
		}
	}
}

func TestExternalDeliveryShipsNothing(t *testing.T) {
	for _, byChannel := range []bool{false, true} {
		w := newSerialWorld(t, "1.36.2", byChannel, false)
		w.update(externalOn, "kops-karpenter render", "!kops update cluster", "!rolling-update")
		w.expectQueue(true)
		w.UpdateCluster("1.36.2")
		w.runs()
		if w.api.Get(kube.Deployment, "karpenter") != nil || w.Read(additional) != "" {
			t.Fatal("kops has delivered the package")
		}
		w.update(stored, "Nothing to publish", "kops-karpenter render")
		w.sync()
		w.update(stored, "No changes", "!Next")
	}
}

func TestRevokingWaitsForOthersToDeliver(t *testing.T) {
	w := newStandaloneWorld(t, false)
	w.update(externalOn)
	w.sync()

	w.options.Kube = noKubeconfig
	w.options.Kube.CloudOnly = true
	w.update(externalOff, "Nothing is deleted or narrowed", "with a kubeconfig")
	w.wait(48 * time.Hour)
	w.update(stored, "was not seen")
	w.connect()
	w.update(stored, "the cluster still uses the queue")
	if _, err := w.options.UpdateAndWait(t.Context(), w.Open(), w.Renderer(nil)); err == nil || !strings.Contains(err.Error(), "your delivery tool to apply") {
		t.Fatalf("got %v", err)
	}
	w.expectQueue(true)

	w.sync()
	cloudtest.Must(w.options.UpdateAndWait(t.Context(), w.Open(), w.Renderer(nil)))
	w.expectQueue(false)
}

func TestAPackageThatOthersHaveYetToApplyKeepsItsQueue(t *testing.T) {
	w := newStandaloneWorld(t, false)
	w.update(externalOff)
	w.sync()
	w.update(externalOn)
	w.update("{delivery: external, interruption: {enabled: false}, controller: {replicas: 2}}", "does not have this package's")
	w.expectQueue(true)
	w.sync()
	w.update(stored)
	w.expectQueue(false)
}

func TestMovesBetweenKopsAndOthersDeleteNothing(t *testing.T) {
	for _, byChannel := range []bool{false, true} {
		w := newSerialWorld(t, "1.36.2", byChannel, false)
		deliver := func() { w.UpdateCluster("1.36.2"); w.runs() }
		w.update(on)
		deliver()

		w.update(externalOn, "!deletes nodes", "!replaces nodes", "!restarts controller", "!delete --ignore-not-found")
		deliver()
		if w.api.Get(kube.NodePool, "workers") == nil || strings.Contains(w.Read(additional), "workers") {
			t.Fatal("the pool is gone, or kops still ships it")
		}
		w.sync("kops", "autoscaler")
		w.update(stored, "No changes")
		w.sync("kops", "argocd")
		w.update(stored, "have the field manager kops, which no longer applies")

		w.sync("kops", "argocd")
		w.update("{delivery: kops}", "Stop whatever has applied", "!deletes nodes", "!replaces nodes", "!field manager")
		if recorded := w.api.Recorded(); len(recorded) > 0 {
			t.Fatalf("kops would skip %v", recorded)
		}
		w.update(stored, "!field manager")
		deliver()
		pool := w.api.Get(kube.NodePool, "workers")
		setManagers(pool, "kops", "argocd")
		w.api.Put(pool)
		w.update(stored, "have the field manager argocd, which no longer applies")
		if deleted := w.deleted(); len(deleted) > 0 {
			t.Fatalf("it deleted %v", deleted)
		}
	}
}

func TestTheChannelPrunesNoPoolThatOthersHaveApplied(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update(externalOn)
	w.refuses(w.Render(on), "others have applied the manifests until now")
	w.sync()
	pool := w.api.Get(kube.NodePool, "workers")
	pool.SetName("from-git")
	w.api.Put(pool)
	w.refuses(w.Render(on), "this drops the NodePool from-git")
}

func TestDeleteLeavesTheObjectsToThoseWhoDeliverThem(t *testing.T) {
	w := newStandaloneWorld(t, false)
	w.update(externalOn)
	w.sync()
	w.options.AllowPoolDeletion = true
	w.expectRefusal(w.delete, "delete --cascade=foreground nodepool/workers\n")
	w.api.Remove(kube.IsOurs)
	if err := w.delete(); err != nil || w.Published() != nil || w.resources() > 0 {
		t.Fatalf("got %v, and %d resources are left", err, w.resources())
	}
}

func TestApplyDoesNotWaitForOthers(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", false, false)
	w.connect()
	w.expectApply("1.36.2", externalOn, "kops published")
	w.expect("Others apply the manifests", "kops-karpenter render")
	w.sync()
	w.expectApply("1.36.2", externalOff, "kops published")
	w.expectQueue(true)
	w.sync()
	w.expectApply("1.36.2", stored, "kops")
	w.expect(statetest.Name + " has the package")
	w.expectQueue(false)
}

func TestApplyKeepsKopsFromDeletingTheRoleBeforeOthersDeliver(t *testing.T) {
	w := newSerialWorld(t, "1.35.2", false, true)
	w.runs()
	w.Extend = false
	w.Save()
	if events, err := w.apply("1.35.2", externalOn); events != "published" || err == nil || !strings.Contains(err.Error(), "before kops runs") {
		t.Fatalf("got %q and %v\n%s", events, err, &w.output)
	}
	w.sync()
	w.expectApply("1.35.2", stored, "kops")
}
