package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// live returns the objects that we may ship or patch, or why they cannot be held against the state store.
func (c *checker) live() ([]*unstructured.Unstructured, error) {
	objects, _ := c.LiveObjects() // each of its reasons is given below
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
	why := "kops applies an addon once, and does not undo later changes."
	if published.External() {
		why = "It was changed after it was applied, or on its way there. Changes of your own belong in spec.patches."
	}
	for _, want := range published.Objects {
		c.compare(want, kube.Find(live, want), kube.Compare, why, c.redeliver(kube.AddonOf(want)))
	}
	return c.comparePatches(live)
}

func (c *checker) compare(want, have *kube.Object, differences func(live, wanted *kube.Object) []kube.Difference, why string, fix Fix) {
	object := objectOf(want.GetKind(), want)
	f := Finding{Code: objectDiffers, Object: object, Summary: object.String() + " is missing", Fixes: []Fix{fix}}
	f.Evidence = []string{"The published package has it, and the cluster does not.", why}
	if have != nil {
		// The queue's setting has a check of its own.
		fields := slices.DeleteFunc(kube.Paths(differences(have, want)), func(field string) bool { return strings.Contains(field, "["+names.QueueSetting+"]") })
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
		return orNotApplicable(c.Resources.Err) // the running controller may still need what the next one does not
	}
	if published == nil && err != nil {
		return errors.Join(err, c.Resources.Err) // what was not seen may use all that AWS has of ours
	}
	if published == nil && c.runsUnpublished(live) {
		return errNotPublished
	}
	var objects, patches []*unstructured.Unstructured
	unwanted, fix := "Nothing is published for this cluster.", Fix{"Remove all that is ours." + thenYes, c.onCluster("kops-karpenter", "delete")}
	if published != nil {
		objects, patches = published.Objects, published.Patches
		unwanted, fix = "The published package does not have it.", c.update("Remove it.")
	}
	for _, resource := range c.Resources.Value.Changes {
		if resource.Action != cloud.Delete || resource.Kind == cloud.KindTarget || c.usesLeftResource() {
			continue
		}
		c.add(Finding{
			Code: leftBehind, Object: Object{Kind: awsKinds[resource.Kind], Name: resource.Name}, Fixes: []Fix{fix},
			Summary: fmt.Sprintf("Our %s %s is left behind in AWS", resource.Kind, resource.Name), Evidence: []string{unwanted},
		})
	}
	if err != nil {
		return errors.Join(err, c.Resources.Err)
	}
	for _, object := range live {
		var f Finding
		switch {
		case kube.IsOurs(object) && len(object.GetOwnerReferences()) == 0 && kube.Find(objects, object) == nil:
			f = c.unlessInUse(c.leftObject(object, unwanted), object, live)
		case kube.IsPatched(object) && kube.Find(patches, object) == nil:
			f = c.leftPatch(object, unwanted)
		default:
			continue
		}
		if deleted := object.GetDeletionTimestamp(); deleted != nil {
			f.Since = deleted.Time
		}
		c.addAfter(c.MinAge, f)
	}
	return c.Resources.Err
}

var awsKinds = map[string]string{
	cloud.KindQueue: "Queue", cloud.KindRule: "Rule", cloud.KindRole: "IAMRole", cloud.KindInlinePolicy: "IAMPolicy", cloud.KindManagedPolicy: "IAMPolicy",
}

func (c *checker) leftObject(live *unstructured.Unstructured, unwanted string) Finding {
	object := objectOf(live.GetKind(), live)
	return Finding{
		Code: leftBehind, Object: object, Summary: "Our " + object.String() + " is left behind",
		Evidence: []string{fmt.Sprintf("It has the label %s=%s.", names.ManagedByLabel, names.Manager), unwanted},
		Fixes:    []Fix{{"Delete it:", c.kubectlOn("delete", object)}},
	}
}

func (c *checker) leftPatch(live *unstructured.Unstructured, unwanted string) Finding {
	object := objectOf(live.GetKind(), live)
	empty := compactJSON(map[string]any{"apiVersion": live.GetAPIVersion(), "kind": object.Kind, "metadata": map[string]string{"name": object.Name, "namespace": object.Namespace}})
	return Finding{
		Code: leftBehind, Object: object, Summary: "Our patch of " + object.String() + " is left behind",
		Evidence: []string{"Some of its fields belong to the manager " + names.Manager + ".", unwanted},
		Fixes: []Fix{{"Remove the fields that our patch has set. If they are part of a pool's template or of a class, that replaces the nodes:",
			shell.Words("echo", empty) + " | " + c.kubectl("apply", "--server-side", "--field-manager="+names.Manager, "-f", "-")}},
	}
}
