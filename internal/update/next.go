package update

import (
	"path/filepath"
	"slices"
	"strings"

	channels "k8s.io/kops/channels/pkg/api"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// nextSteps says what the user must do for the package to take effect.
func (r *run) nextSteps(changed bool) []report.Step {
	if r.awaitsGrants() {
		return []report.Step{r.terraformStep(), {Why: "Run this command again. It publishes nothing until AWS has what the controller needs."}}
	}
	steps := slices.Concat(r.mirrorSteps(), r.kopsSteps(), r.leftoverSteps(), r.finishingSteps())
	if changed {
		why := "Check the result:"
		if len(steps) == 0 && r.delivery.byChannel && r.differs {
			why = "The control plane applies the channel within a minute. Then check the result:"
		}
		steps = append(steps, report.Step{Why: why, Command: r.cluster.Command("kops-karpenter doctor")})
	}
	return steps
}

func (r *run) mirrorSteps() []report.Step {
	mirror := r.staleMirror
	if mirror == "" {
		return nil
	}
	step := report.Step{Why: "Copy the package to " + mirror + ", which the cluster lists."}
	if _, err := store.Path(mirror); err == nil {
		step.Command = store.ShellWords("kops-karpenter", "publish", r.cluster.ChannelURL(), "--to", mirror, "--yes")
	}
	return []report.Step{step}
}

func (r *run) kopsSteps() []report.Step {
	c, d := r.cluster, r.delivery
	var reasons []string
	switch {
	case d.awaitsKops() && d.byChannel:
		reasons = append(reasons, "stop shipping our additional objects")
	case d.awaitsKops():
		reasons = append(reasons, "ship our additional objects")
	}
	if r.kopsIsBehind() || len(r.unapplied) > 0 || c.ListsChannel() != c.AppliedListsChannel() {
		reasons = append(reasons, "apply the spec")
	}
	var steps []report.Step
	if len(reasons) > 0 {
		kops := "kops"
		if newerLine(r.next.KopsVersion, c.KopsVersion) {
			kops += " " + r.next.KopsVersion
		}
		steps = r.kopsUpdateSteps("Have " + kops + " " + strings.Join(reasons, " and "))
	}
	if d.byChannel && (!c.AppliedListsChannel() || d.differs || r.last.Mode == "") {
		steps = append(steps, report.Step{
			Why:     "Roll the control plane, unless it was started after the channel was added to spec.addons:",
			Command: c.Command("kops rolling-update cluster", "--instance-group-roles", "control-plane", "--force", "--yes"),
		})
	}
	return steps
}

func (r *run) kopsUpdateSteps(why string) []report.Step {
	commands := r.kopsUpdate()
	switch r.Target {
	case Terraform:
		return []report.Step{
			{Why: why + ", with your usual --out:", Command: commands[0]},
			{Why: "Apply what kops has written:", Command: commands[1]},
		}
	case Elsewhere:
		why += ". If Terraform manages the cluster, use --target terraform in place of --yes, and apply"
	}
	return []report.Step{{Why: why + ":", Command: commands[0]}}
}

// leftoverSteps has the user delete what has left the package, where nothing prunes it.
func (r *run) leftoverSteps() []report.Step {
	specs, _ := contents.ParseChannel(r.next.Files[addons.ChannelFile]) // it has been verified
	var leftovers []string
	candidates := slices.Concat(r.liveObjects, r.delivery.shipped)
	for _, object := range slices.Concat(kube.OfKind(candidates, kube.NodePool), candidates) {
		switch name := kube.Name(object); {
		case slices.Contains(leftovers, name), kube.Find(r.next.objects, object) != nil:
		case r.delivery.byChannel && prunes(specs, object):
		case object.GetLabels()[names.AddonLabel] == names.Pools.Name():
			if !slices.Contains(r.next.KopsPools, object.GetName()) {
				leftovers = append(leftovers, name)
			}
		case object.GetKind() != kube.CRD && len(kube.OfAddon(r.next.objects, addonOf(object))) > 0:
			leftovers = append(leftovers, name)
		}
	}
	if len(leftovers) == 0 {
		return nil
	}
	return []report.Step{{
		Why:     "Delete what has left the package, since nothing prunes it. A pool takes its nodes with it:",
		Command: store.ShellWords(slices.Concat([]string{"kubectl", "--context", r.cluster.Name, "--namespace", names.Namespace, "delete", "--ignore-not-found"}, leftovers)...),
	}}
}

func addonOf(object *kube.Object) names.Addon {
	return names.Addon(strings.TrimSuffix(object.GetLabels()[names.AddonLabel], "."+names.Manager))
}

func prunes(specs []*channels.AddonSpec, object *kube.Object) bool {
	return slices.ContainsFunc(specs, func(spec *channels.AddonSpec) bool {
		return *spec.Name == addonOf(object).Name() && spec.Prune != nil &&
			slices.ContainsFunc(spec.Prune.Kinds, func(rule channels.PruneKindSpec) bool { return rule.Kind == object.GetKind() })
	})
}

func (r *run) finishingSteps() []report.Step {
	var steps []report.Step
	var reasons []string
	switch {
	case r.hold != "":
		reasons = append(reasons, "remove from AWS what it no longer uses")
	case r.Target != Direct && r.revokes():
		steps = append(steps, r.terraformStep())
	}
	if r.handover != nil && r.handover.wait != "" {
		reasons = append(reasons, "give back the patches of extend mode")
	}
	if len(r.unapplied) > 0 {
		reasons = append(reasons, "copy the user data that kops has then written")
	}
	if len(reasons) == 0 {
		return steps
	}
	why := "Run this again, to "
	if r.hold != "" || r.handover != nil {
		why = "Once the change has reached the cluster, run this again, to "
	}
	return append(steps, report.Step{Why: why + strings.Join(reasons, " and to ") + ":", Command: r.again()})
}

// again is the command that goes on from here. An update needs no input, since the config is stored.
func (r *run) again() string {
	switch r.Target {
	case Direct:
		return r.cluster.Command("kops-karpenter update", "--yes")
	case Terraform:
		return r.cluster.Command("kops-karpenter update", "--target", string(Terraform), "--out", r.Out, "--yes")
	default:
		return r.cluster.Command("kops-karpenter publish "+store.ShellWords(r.cluster.ChannelURL()), "--yes")
	}
}

func (r *run) terraformStep() report.Step {
	if r.Target == Elsewhere {
		return report.Step{Why: "Apply the package's Terraform module, or run `kops-karpenter update`, to remove from AWS what is no longer used."}
	}
	for name := range r.next.Files {
		if strings.HasPrefix(name, addons.TerraformDir) {
			return report.Step{Why: "Apply the Terraform configuration that includes the module " + filepath.Join(r.packageDir(), addons.TerraformDir) + "."}
		}
	}
	return report.Step{Why: "The package has no AWS resources now. Remove our module from your Terraform configuration, and apply it."}
}
