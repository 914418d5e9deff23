package doctor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/doctor/snapshot"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// live returns the objects that we may ship or patch, or why they cannot be held against the state store.
func (c *checker) live() ([]*unstructured.Unstructured, error) {
	objects := slices.Clone(c.Labelled.Value)
	if controller := c.Controller.Value; controller != nil && kube.Find(objects, controller.Raw) == nil {
		objects = append(objects, controller.Raw)
	}
	for _, pool := range c.Pools.Value {
		objects = append(objects, pool.Raw)
	}
	for _, class := range c.Classes.Value {
		objects = append(objects, class.Raw)
	}
	return objects, errors.Join(c.Published.Err, c.Bootstrap.Err, c.Applied.Err, c.Labelled.Err, c.Controller.Err, c.Pools.Err, c.Classes.Err)
}

// objects finds what was changed or deleted after it was applied. kops does not notice, since the addon's hash is the same.
func (c *checker) objects() error {
	published := c.Published.Value
	if published == nil {
		return orNotApplicable(c.Published.Err)
	}
	live, err := c.live()
	if err != nil || !c.delivered() {
		return orNotApplicable(err)
	}
	for _, want := range published.Objects {
		if kind := want.GetKind(); kind != kube.NodePool && kind != kube.NodeClass && !slices.Contains(snapshot.LabelledKinds, kind) {
			continue
		}
		c.compare(want, kube.Find(live, want), "kops applies an addon once, and does not undo later changes.", c.reapply(c.carrier(want.GetLabels()[names.AddonLabel])))
	}
	if c.Patcher.Value == nil || c.patcherFault() != nil || !c.old(lastApplied(live, "ConfigMap", names.Patcher)) {
		return c.Patcher.Err
	}
	for _, patch := range published.Patches {
		if have := kube.Find(live, patch); have != nil && patch.Object["spec"] != nil {
			c.compare(patch, have, "The patcher does not take a field from another manager.", c.runPatcher())
		}
	}
	return nil
}

func (c *checker) compare(want, have *unstructured.Unstructured, why string, fix Fix) {
	object := objectOf(want.GetKind(), want)
	f := Finding{Code: objectDiffers, Object: object, Summary: object.String() + " is missing", Fixes: []Fix{fix}}
	f.Evidence = []string{"The published package has it, and the cluster does not.", why}
	if have != nil {
		var fields []string
		for _, field := range []string{"spec", "data", "rules", "subjects"} {
			fields = append(fields, differences(field, want.Object[field], have.Object[field])...)
		}
		if len(fields) == 0 {
			return
		}
		f.Summary, f.Evidence[0] = object.String()+" is not as it was published", "It differs in "+listed(fields)+"."
	}
	c.add(f)
}

// lastApplied returns when a live object was last written.
func lastApplied(live []*unstructured.Unstructured, kind, name string) time.Time {
	var last time.Time
	for _, object := range kube.OfKind(live, kind) {
		for _, entry := range object.GetManagedFields() {
			if object.GetName() == name && entry.Time != nil {
				last = latest(last, entry.Time.Time)
			}
		}
	}
	return last
}

func (c *checker) leftovers() error {
	published := c.Published.Value
	live, err := c.live()
	if published != nil && err == nil && !c.delivered() {
		return orNotApplicable(c.Surplus.Err) // the running controller may still need what the next one does not
	}
	var objects, patches []*unstructured.Unstructured
	unwanted, fix := "Nothing is published for this cluster.", Fix{"Remove all that is ours." + thenYes, c.onCluster("kops-karpenter", "delete")}
	if published != nil {
		objects, patches = published.Objects, published.Patches
		unwanted, fix = "The published package does not have it.", c.update("Remove it.")
	}
	for _, resource := range c.Surplus.Value {
		c.add(Finding{
			Code: leftBehind, Object: Object{Kind: awsKinds[resource.Kind], Name: resource.Name}, Fixes: []Fix{fix},
			Summary: fmt.Sprintf("Our %s %s is left behind in AWS", resource.Kind, resource.Name), Evidence: []string{unwanted},
		})
	}
	if err != nil {
		return errors.Join(err, c.Surplus.Err)
	}
	for _, object := range live {
		switch {
		case object.GetDeletionTimestamp() != nil && !c.old(object.GetDeletionTimestamp().Time):
		case kube.IsOurs(object) && len(object.GetOwnerReferences()) == 0 && kube.Find(objects, object) == nil:
			c.add(c.leftObject(object, unwanted))
		case slices.ContainsFunc(object.GetManagedFields(), isOurPatch) && kube.Find(patches, object) == nil:
			c.add(c.leftPatch(object, unwanted))
		}
	}
	return c.Surplus.Err
}

var awsKinds = map[string]string{
	cloud.KindQueue: "Queue", cloud.KindRule: "Rule", cloud.KindRole: "IAMRole", cloud.KindInlinePolicy: "IAMPolicy", cloud.KindManagedPolicy: "IAMPolicy",
}

func isOurPatch(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == names.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
}

func (c *checker) leftObject(live *unstructured.Unstructured, unwanted string) Finding {
	object := objectOf(live.GetKind(), live)
	f := Finding{
		Code: leftBehind, Object: object, Summary: "Our " + object.String() + " is left behind",
		Evidence: []string{fmt.Sprintf("It has the label %s=%s.", names.ManagedByLabel, names.Manager), unwanted},
		Fixes:    []Fix{{"Delete it:", c.kubectlOn("delete", object)}},
	}
	switch object.Kind {
	case kube.NodePool:
		f.Fixes[0].Text = "Delete it once its work has somewhere to go. That drains and terminates all of its nodes:"
	case kube.Deployment:
		f.Fixes[0].Text = "Delete it once it has no nodes left, since nothing else will remove them:"
	}
	return f
}

func (c *checker) leftPatch(live *unstructured.Unstructured, unwanted string) Finding {
	object := objectOf(live.GetKind(), live)
	empty := compactJSON(map[string]any{"apiVersion": live.GetAPIVersion(), "kind": object.Kind, "metadata": map[string]string{"name": object.Name, "namespace": object.Namespace}})
	return Finding{
		Code: leftBehind, Object: object, Summary: "Our patch of " + object.String() + " is left behind",
		Evidence: []string{"Some of its fields belong to the manager " + names.Manager + ".", unwanted},
		Fixes: []Fix{{"Give the fields back. If they are part of a pool's template or of a class, that replaces the nodes:",
			shell("echo", empty) + " | " + c.kubectl("apply", "--server-side", "--field-manager="+names.Manager, "-f", "-")}},
	}
}
