package delivery

import (
	"errors"
	"fmt"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// notPublished ends the check without a finding: an installation that is rendered, and applied by others, is as good as any.
func notPublished(p *check.Pass) error {
	return fmt.Errorf("nothing is published, and the cluster uses a package of ours, so what is left over cannot be told; "+
		"if others apply that package, set `delivery: external` in its config, and pass that to `%s`", p.Commands.Ours("apply", "-f", "CONFIG"))
}

// runsUnpublished reports whether a cluster for which nothing is published uses anything of ours.
func runsUnpublished(s *state.State, live []*kube.Object) bool {
	return usesLeftResource(s) || slices.ContainsFunc(live, func(object *kube.Object) bool {
		return kube.IsOurs(object) && object.GetKind() != kube.NodeClass && useOf(s, object, live) != ""
	})
}

// usesLeftResource reports whether the controller has a queue or a role that the published package lacks.
// The rules and policies that the package lacks may then serve it too.
func usesLeftResource(s *state.State) bool {
	controller := s.Controller.Value
	return controller != nil && slices.ContainsFunc(s.Resources.Value.Changes, func(change cloud.Change) bool {
		setting, isSetting := map[string]state.Part[string]{cloud.KindQueue: controller.Queue, cloud.KindRole: controller.RoleARN}[change.Kind]
		return isSetting && change.Action == cloud.Delete && (setting.Err != nil || state.LastSegment(setting.Value) == change.Name)
	})
}

// useOf says what uses, or may use, an object of ours that is not published. It is empty if that is seen to be nothing.
func useOf(s *state.State, object *kube.Object, live []*kube.Object) string {
	name, addon := object.GetName(), kube.AddonOf(object)
	if object.GetKind() == kube.NodePool || object.GetKind() == kube.NodeClass {
		return useByNodes(s, object.GetKind(), name)
	}
	if published := s.Published.Value; published != nil && len(kube.OfAddon(published.Objects, addon)) > 0 {
		return "" // what runs of this addon is the published version, which does without the object
	}
	if controller := s.Controller.Value; controller != nil && kube.IsOurs(controller.Raw) && (addon == names.ControllerAddon || object.GetKind() == kube.Deployment) {
		return "Karpenter runs from " + check.ObjectOf(kube.Deployment, controller).String() + ", and nothing else launches or removes its nodes."
	}
	if addon == names.PatcherAddon && len(kube.OfKind(kube.OfAddon(live, addon), "CronJob")) > 0 {
		return "The CronJob " + names.Patcher + " keeps our patches on kops's Karpenter."
	}
	return ""
}

func useByNodes(s *state.State, kind, name string) string {
	if s.Claims.Err != nil {
		return fmt.Sprintf("It may have nodes (%v).", s.Claims.Err)
	}
	isClass := func(ref *karpv1.NodeClassReference) bool {
		return kind == kube.NodeClass && ref != nil && ref.Name == name
	}
	for _, pool := range s.Pools.Value {
		if isClass(pool.Spec.Template.Spec.NodeClassRef) {
			return "The NodePool " + pool.Name + " uses it."
		}
	}
	for _, claim := range s.Claims.Value {
		if isClass(claim.Spec.NodeClassRef) || kind == kube.NodePool && claim.Labels[karpv1.NodePoolLabelKey] == name {
			return "It has nodes, such as that of the NodeClaim " + claim.Name + "."
		}
	}
	return ""
}

// unlessInUse takes the advice to delete out of a finding about an object that is in use.
func unlessInUse(p *check.Pass, s *state.State, f check.Finding, object *kube.Object, live []*kube.Object) check.Finding {
	use := useOf(s, object, live)
	if use == "" {
		return f
	}
	f.Summary, f.Evidence = "Our "+f.Object.String()+" is in use, and is not in the published package", append(f.Evidence, use)
	f.Fixes = []check.Fix{{Text: "To keep it, pass a config that has it to `" + p.Commands.Ours("apply", "-f", "CONFIG") + "`. " +
		"Otherwise move its work elsewhere first, and run doctor again."}}
	if kube.AddonOf(object) == names.PatcherAddon && s.Folder.Value.HandoverPending {
		f.Fixes = []check.Fix{p.Apply("Finish the move to standalone mode.")}
	}
	return f
}

// Leftovers finds our objects, patches and AWS resources that the published package does not have.
func Leftovers(p *check.Pass, s *state.State) error {
	published := s.Published.Value
	live, err := liveObjects(s)
	if published != nil && err == nil && !Delivered(s) {
		return check.OrNotApplicable(s.Resources.Err) // the running controller may still need what the next one does not
	}
	if published == nil && err != nil {
		return errors.Join(err, s.Resources.Err) // what was not seen may use all that AWS has of ours
	}
	if published == nil && runsUnpublished(s, live) {
		return notPublished(p)
	}
	var objects, patches []*kube.Object
	unwanted, fix := "Nothing is published for this cluster.", check.Preview("Remove all that is ours.", p.Commands.Ours("delete"))
	if published != nil {
		objects, patches = published.Objects, published.Patches
		unwanted, fix = "The published package does not have it.", p.Apply("Remove it.")
	}
	for _, resource := range s.Resources.Value.Changes {
		if resource.Action != cloud.Delete || resource.Kind == cloud.KindTarget || usesLeftResource(s) {
			continue
		}
		p.Report(check.Finding{
			Code: leftBehind, Object: check.Object{Kind: awsKinds[resource.Kind], Name: resource.Name}, Fixes: []check.Fix{fix},
			Summary: fmt.Sprintf("Our %s %s is left behind in AWS", resource.Kind, resource.Name), Evidence: []string{unwanted},
		})
	}
	if err != nil {
		return errors.Join(err, s.Resources.Err)
	}
	for _, object := range live {
		var f check.Finding
		switch {
		case kube.IsOurs(object) && len(object.GetOwnerReferences()) == 0 && kube.Find(objects, object) == nil:
			f = unlessInUse(p, s, leftObject(p, object, unwanted), object, live)
		case kube.IsPatched(object) && kube.Find(patches, object) == nil:
			f = leftPatch(p, object, unwanted)
		default:
			continue
		}
		if deleted := object.GetDeletionTimestamp(); deleted != nil {
			f.Since = deleted.Time
		}
		p.ReportAfter(p.MinAge, f)
	}
	return s.Resources.Err
}

var awsKinds = map[string]string{
	cloud.KindQueue: "Queue", cloud.KindRule: "Rule", cloud.KindRole: "IAMRole", cloud.KindInlinePolicy: "IAMPolicy", cloud.KindManagedPolicy: "IAMPolicy",
}

func leftObject(p *check.Pass, live *kube.Object, unwanted string) check.Finding {
	object := check.ObjectOf(live.GetKind(), live)
	return check.Finding{
		Code: leftBehind, Object: object, Summary: "Our " + object.String() + " is left behind",
		Evidence: []string{fmt.Sprintf("It has the label %s=%s.", names.ManagedByLabel, names.Manager), unwanted},
		Fixes:    []check.Fix{p.KubectlOn("Delete it:", "delete", object)},
	}
}

func leftPatch(p *check.Pass, live *kube.Object, unwanted string) check.Finding {
	object := check.ObjectOf(live.GetKind(), live)
	empty := check.JSON(map[string]any{"apiVersion": live.GetAPIVersion(), "kind": object.Kind, "metadata": map[string]string{"name": object.Name, "namespace": object.Namespace}})
	return check.Finding{
		Code: leftBehind, Object: object, Summary: "Our patch of " + object.String() + " is left behind",
		Evidence: []string{"Some of its fields belong to the manager " + names.Manager + ".", unwanted},
		Fixes: []check.Fix{{
			Text:    "Remove the fields that our patch has set. If they are part of a pool's template or of a class, that replaces the nodes:",
			Command: shell.Words("echo", empty) + " | " + p.Commands.Kubectl("apply", "--server-side", "--field-manager="+names.Manager, "-f", "-"),
		}},
	}
}
