package delivery

import (
	"errors"
	"fmt"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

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
	switch addon, controller := kube.AddonOf(object), s.Controller.Value; {
	case kube.IsPoolOrClass(object):
		return useByNodes(s, object.GetKind(), object.GetName())
	case len(kube.OfAddon(s.Package().Objects, addon)) > 0: // what runs of this addon is the published version, which does without the object
	case controller != nil && kube.IsOurs(controller.Raw) && (addon == names.ControllerAddon || object.GetKind() == kube.Deployment):
		return "Karpenter runs from " + check.ObjectOf(kube.Deployment, controller).String() + ", and nothing else launches or removes its nodes."
	case addon == names.PatcherAddon && len(kube.OfKind(kube.OfAddon(live, addon), kube.CronJob)) > 0:
		return "The CronJob " + names.Patcher + " keeps our patches on kops's Karpenter."
	}
	return ""
}

func useByNodes(s *state.State, kind, name string) string {
	if s.Claims.Err != nil {
		return fmt.Sprintf("It may have nodes (%v).", s.Claims.Err)
	}
	for _, pool := range s.Pools.Value {
		if kind == kube.NodeClass && pool.Class() == name {
			return "The NodePool " + pool.Name + " uses it."
		}
	}
	for _, claim := range s.Claims.Value {
		if kind == kube.NodeClass && claim.Spec.NodeClassRef.Name == name || kind == kube.NodePool && claim.Labels[karpv1.NodePoolLabelKey] == name {
			return "It has nodes, such as that of the NodeClaim " + claim.Name + "."
		}
	}
	return ""
}

// Leftovers finds our objects, patches and AWS resources that the published package does not have.
func Leftovers(p *check.Pass, s *state.State) error {
	published := s.Package()
	live, err := liveObjects(s)
	inUse := func(object *kube.Object) bool {
		return kube.IsOurs(object) && object.GetKind() != kube.NodeClass && useOf(s, object, live) != ""
	}
	why, fix := "Nothing is published for this cluster.", check.Preview("Remove all that is ours.", p.Commands.Ours("delete"))
	switch {
	case s.Published.Value != nil && err == nil && !s.IsDelivered(published):
		return check.OrNotApplicable(s.Resources.Err) // the running controller may still need what the next one does not
	case s.Published.Value != nil:
		why, fix = "The published package does not have it.", p.Apply("Remove it.")
	case err != nil:
		return errors.Join(err, s.Resources.Err) // what was not seen may use all that AWS has of ours
	case usesLeftResource(s) || slices.ContainsFunc(live, inUse):
		// This is no finding: an installation that is rendered, and applied by others, is as good as any.
		return fmt.Errorf("nothing is published, and the cluster uses a package of ours, so what is left over cannot be told; "+
			"if others apply that package, set `delivery: external` in its config, and pass that to `%s`", p.Commands.Ours("apply", "-f", "CONFIG"))
	}
	for _, resource := range s.Resources.Value.Changes {
		if resource.Action == cloud.Delete && resource.Kind != cloud.KindTarget && !usesLeftResource(s) {
			p.Report(check.Finding{
				Code: "left-behind", Object: check.Object{Kind: awsKinds[resource.Kind], Name: resource.Name}, Fixes: []check.Fix{fix},
				Summary: fmt.Sprintf("Our %s %s is left behind in AWS", resource.Kind, resource.Name), Evidence: []string{why},
			})
		}
	}
	if err != nil {
		return errors.Join(err, s.Resources.Err)
	}
	wanted := state.WantedObjects(published, s.Bootstrap.Value.KopsAddon)
	for _, object := range live {
		var f check.Finding
		switch {
		case state.IsUnwanted(object, published, wanted):
			f = leftObject(p, s, object, useOf(s, object, live))
		case kube.IsPatched(object) && kube.Find(published.Patches, object) == nil:
			f = leftPatch(p, object)
		default:
			continue
		}
		if deleted := object.GetDeletionTimestamp(); deleted != nil {
			f.Since = deleted.Time
		}
		f.Evidence = slices.Insert(f.Evidence, 1, why)
		p.ReportAfter(p.MinAge, f)
	}
	return s.Resources.Err
}

var awsKinds = map[string]string{
	cloud.KindQueue: "Queue", cloud.KindRule: "Rule", cloud.KindRole: "IAMRole", cloud.KindInlinePolicy: "IAMPolicy", cloud.KindManagedPolicy: "IAMPolicy",
}

// leftObject advises to delete an object only if nothing uses it.
func leftObject(p *check.Pass, s *state.State, live *kube.Object, use string) check.Finding {
	object := check.ObjectOf(live.GetKind(), live)
	f := check.Finding{
		Code: "left-behind", Object: object, Summary: "Our " + object.String() + " is in use, and is not in the published package",
		Evidence: []string{fmt.Sprintf("It has the label %s=%s.", names.ManagedByLabel, names.Manager), use},
	}
	switch {
	case use == "":
		f.Summary, f.Fixes = "Our "+object.String()+" is left behind", []check.Fix{p.KubectlOn("Delete it:", "delete", object)}
	case kube.AddonOf(live) == names.PatcherAddon && s.Folder.Value.HandoverPending:
		f.Fixes = []check.Fix{p.Apply("Finish the move to standalone mode.")}
	default:
		f.Fixes = []check.Fix{{Text: "To keep it, pass a config that has it to `" + p.Commands.Ours("apply", "-f", "CONFIG") + "`. " +
			"Otherwise move its work elsewhere first, and run doctor again."}}
	}
	return f
}

func leftPatch(p *check.Pass, live *kube.Object) check.Finding {
	object := check.ObjectOf(live.GetKind(), live)
	empty := jsondoc.Line(map[string]any{"apiVersion": live.GetAPIVersion(), "kind": object.Kind, "metadata": map[string]string{"name": object.Name, "namespace": object.Namespace}})
	return check.Finding{
		Code: "left-behind", Object: object, Summary: "Our patch of " + object.String() + " is left behind",
		Evidence: []string{"Some of its fields belong to the manager " + names.Manager + "."},
		Fixes: []check.Fix{{
			Text:    "Remove the fields that our patch has set. If they are part of a pool's template or of a class, that replaces the nodes:",
			Command: shell.Words("echo", empty) + " | " + p.Commands.Kubectl("apply", "--server-side", "--field-manager="+names.Manager, "-f", "-"),
		}},
	}
}
