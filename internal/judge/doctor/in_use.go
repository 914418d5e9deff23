package doctor

import (
	"errors"
	"fmt"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// errNotPublished is no finding: an installation that is rendered, and applied by others, is as good as any.
var errNotPublished = errors.New("nothing is published, and the cluster uses a package of ours, so what is left over cannot be told; " +
	"if others apply that package, set `delivery: external` in its config, and store it with `kops-karpenter update -f`")

// runsUnpublished reports whether a cluster for which nothing is published uses anything of ours.
func (c *checker) runsUnpublished(live []*kube.Object) bool {
	return c.usesLeftResource() || slices.ContainsFunc(live, func(object *kube.Object) bool {
		return kube.IsOurs(object) && object.GetKind() != kube.NodeClass && c.use(object, live) != ""
	})
}

// usesLeftResource reports whether the controller has a queue or a role that the published package lacks.
// The rules and policies that the package lacks may then serve it too.
func (c *checker) usesLeftResource() bool {
	controller := c.Controller.Value
	return controller != nil && slices.ContainsFunc(c.Resources.Value.Changes, func(change cloud.Change) bool {
		setting, isSetting := map[string]state.Part[string]{cloud.KindQueue: controller.Queue, cloud.KindRole: controller.RoleARN}[change.Kind]
		return isSetting && change.Action == cloud.Delete && (setting.Err != nil || state.LastSegment(setting.Value) == change.Name)
	})
}

// use says what uses, or may use, an object of ours that is not published. It is empty if that is seen to be nothing.
func (c *checker) use(object *kube.Object, live []*kube.Object) string {
	name, addon := object.GetName(), kube.AddonOf(object)
	if object.GetKind() == kube.NodePool || object.GetKind() == kube.NodeClass {
		return c.useByNodes(object.GetKind(), name)
	}
	if published := c.Published.Value; published != nil && len(kube.OfAddon(published.Objects, addon)) > 0 {
		return "" // what runs of this addon is the published version, which does without the object
	}
	if controller := c.Controller.Value; controller != nil && kube.IsOurs(controller.Raw) && (addon == names.ControllerAddon || object.GetKind() == kube.Deployment) {
		return "Karpenter runs from " + objectOf(kube.Deployment, controller).String() + ", and nothing else launches or removes its nodes."
	}
	if addon == names.PatcherAddon && len(kube.OfKind(kube.OfAddon(live, addon), "CronJob")) > 0 {
		return "The CronJob " + names.Patcher + " keeps our patches on kops's Karpenter."
	}
	return ""
}

func (c *checker) useByNodes(kind, name string) string {
	if c.Claims.Err != nil {
		return fmt.Sprintf("It may have nodes (%v).", c.Claims.Err)
	}
	isClass := func(ref *karpv1.NodeClassReference) bool {
		return kind == kube.NodeClass && ref != nil && ref.Name == name
	}
	for _, pool := range c.Pools.Value {
		if isClass(pool.Spec.Template.Spec.NodeClassRef) {
			return "The NodePool " + pool.Name + " uses it."
		}
	}
	for _, claim := range c.Claims.Value {
		if isClass(claim.Spec.NodeClassRef) || kind == kube.NodePool && claim.Labels[karpv1.NodePoolLabelKey] == name {
			return "It has nodes, such as that of the NodeClaim " + claim.Name + "."
		}
	}
	return ""
}

// unlessInUse takes the advice to delete out of a finding about an object that is in use.
func (c *checker) unlessInUse(f Finding, object *kube.Object, live []*kube.Object) Finding {
	use := c.use(object, live)
	if use == "" {
		return f
	}
	f.Summary, f.Evidence = "Our "+f.Object.String()+" is in use, and is not in the published package", append(f.Evidence, use)
	f.Fixes = []Fix{{Text: "To keep it, store a config that has it with `kops-karpenter update -f`. Otherwise move its work elsewhere first, and run doctor again."}}
	if kube.AddonOf(object) == names.PatcherAddon && c.Folder.Value.HandoverPending {
		f.Fixes = []Fix{c.update("Finish the move to standalone mode.")}
	}
	return f
}
