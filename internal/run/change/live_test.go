package change_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
)

// addByHand puts a package's pool and class in the cluster as someone else's.
func (w *world) addByHand(spec string, edit func(class *kube.Object)) {
	for _, object := range kube.OfKind(cloudtest.Must(w.Render(spec).Objects()), kube.NodePool, kube.NodeClass) {
		object.SetLabels(nil)
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl", Operation: metav1.ManagedFieldsOperationUpdate}})
		if object.GetKind() == kube.NodeClass {
			edit(object)
		}
		w.api.Put(object)
	}
	w.connect()
}

func TestATakeoverThatReplacesNodesNeedsAdopt(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.addByHand(off, func(class *kube.Object) {
		cloudtest.Must(0, unstructured.SetNestedField(class.Object, "#!/bin/sh", "spec", "userData"))
	})
	w.addNode("workers")
	w.refuses(w.Render(off), "--adopt")
	w.expect("1 will be replaced", "!the pool is new")
	w.options.Adopt = true
	w.update(off, "1 will be replaced")
	w.options.Adopt = false
	w.update(on) // it has been announced, and refusing would no longer prevent it
}

func TestATakeoverThatKeepsTheNodesNeedsNoFlag(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.addByHand(off, func(*kube.Object) {})
	w.options.FailOn = []diff.Consequence{diff.ReplacesNodes}
	w.update(off, "!"+string(diff.ReplacesNodes), "!Not seen")
}

func TestAPoolIsNotCalledNewWithoutALookAtTheCluster(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.options.FailOn = []diff.Consequence{diff.ReplacesNodes}
	w.expectRefusal(func() error {
		err := w.tryUpdate(off)
		if !problem.Has(err, plan.FailedOn) {
			t.Errorf("got %v", err)
		}
		return err
	}, "replaces-nodes")
	w.expect("Not seen", "!the pool is new", "!No changes")
	w.connect()
	w.update(off, "the pool is new", "!Not seen")
}

func TestAHandEditThatWillBeUndoneIsListed(t *testing.T) {
	const limited = "{nodePools: {workers: {nodePool: {limits: {cpu: '100'}, weight: %d}}}}"
	w := newStandaloneWorld(t, true)
	w.update(fmt.Sprintf(limited, 1))
	w.runs()
	pool := w.api.Get(kube.NodePool, "workers")
	cloudtest.Must(0, unstructured.SetNestedField(pool.Object, "400", "spec", "limits", "cpu"))
	w.api.Put(pool)
	w.update(stored, "differs in spec.limits.cpu", "!Hand edits") // kops applies nothing again, so the edit stays
	w.update(fmt.Sprintf(limited, 2), "Hand edits", "spec.limits.cpu is", "400")
}

func TestASecondControllerIsNotInstalled(t *testing.T) {
	const theirs = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: autoscaler, namespace: infra},
  spec: {replicas: %d, template: {spec: {containers: [{name: c, image: mirror.example.com/a:1, env: [{name: KARPENTER_SERVICE, value: a}]}]}}}}`
	w := newStandaloneWorld(t, true)
	w.connect()
	w.api.Add(fmt.Sprintf(theirs, 2))
	w.refuses(w.Render(off), "infra/autoscaler")
	w.api.Add(fmt.Sprintf(theirs, 0))
	w.update(off, "!infra/autoscaler")

	w.runs()
	w.api.Add(fmt.Sprintf(theirs, 1))
	w.update(on, "warning: the cluster runs a second Karpenter") // to refuse now would only keep ours out of date
}

func TestAPoolThatOnlyTheClusterShowsIsGuarded(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update(off)
	w.runs()
	pool := w.api.Get(kube.NodePool, "workers")
	pool.SetName("copied-by-hand")
	w.api.Put(pool)
	w.refuses(w.Render(on), "drops the NodePool copied-by-hand")
}

func TestAChangeOfDeliveryUndoesHandEditsToo(t *testing.T) {
	w := newStandaloneWorld(t, false)
	w.update(off)
	w.UpdateCluster("1.36.2")
	w.runs()
	class := w.api.Get(kube.NodeClass, "workers")
	cloudtest.Must(0, unstructured.SetNestedField(class.Object, "#!/bin/sh", "spec", "userData"))
	w.api.Put(class)
	w.addNode("workers")
	w.Channel, w.options.FailOn = true, []diff.Consequence{diff.ReplacesNodes}
	w.Save()
	w.refuses(w.Render(stored), "replaces-nodes")
	w.expect("Hand edits", "spec.userData")
}

func TestSomeoneElsesControllerInOurPlaceNeedsAdopt(t *testing.T) {
	const controller = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: kube-system, labels: {app.kubernetes.io/managed-by: %s}}}"
	w := newStandaloneWorld(t, true)
	w.connect()
	w.options.Yes = false
	w.api.Add(fmt.Sprintf(controller, "kops"))
	w.update(off)
	w.api.Add(fmt.Sprintf(controller, "Helm"))
	w.refuses(w.Render(off), "--adopt")
	w.options.Adopt = true
	w.update(off)
}
