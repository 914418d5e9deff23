package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Advice is a thing for the user to do, with the command that does it if there is one.
type Advice struct {
	Text, Command string
}

// adviseNextSteps says what the user must do for the package to take effect.
func adviseNextSteps(p *Plan, held hold) (d Decision) {
	d.add(adviseCopy(p.Situation))
	d.add(adviseKops(p.Situation))
	d.add(adviseOthers(p.Situation))
	d.add(adviseUpgrade(p.Situation))
	if len(p.Leftovers) > 0 {
		d.NextSteps = append(d.NextSteps, p.DeleteLeftovers())
	}
	if slices.ContainsFunc(p.Unclosed(), func(gap state.Gap) bool { return gap.Wanted != nil }) && !p.Next.External() {
		d.advise("Restore what was changed in the cluster. Without --yes, this shows what that does to the nodes:", p.Commands.Restore("--yes"))
	}
	d.add(adviseFinishing(p.Situation, held, p.Step(RemovePatches)))
	if !p.Changes() {
		return d
	}
	text := "Check the result:"
	if len(d.NextSteps) == 0 && p.Delivery.ByChannel && p.NeedsPublish {
		text = "The control plane applies the channel within a minute. Then check the result:"
	}
	d.advise(text, p.Commands.Ours("doctor"))
	return d
}

func adviseCopy(s *Situation) (d Decision) {
	if !copyIsStale(s) {
		return d
	}
	url, command := s.Spec.Value.ChannelCopy, ""
	if err := s.CopyRevision.Err; err != nil && !s.NeedsPublish {
		d.warn("copy-unreadable", "cannot read %s, which the cluster lists, so it counts as out of date: %v", url, err)
	}
	if _, err := store.Path(url); err == nil {
		command = shell.Words("kops-karpenter", "publish", s.Spec.Value.OurChannel, "--to", url, "--yes")
	}
	d.advise("Copy the package to "+url+", which the cluster lists.", command)
	return d
}

func adviseKops(s *Situation) (d Decision) {
	spec, kops := s.Spec.Value, "kops"
	var reasons []string
	switch {
	case s.Delivery.IsShipped():
	case s.Delivery.ByChannel || s.Delivery.External:
		reasons = append(reasons, "stop shipping our additional objects")
	default:
		reasons = append(reasons, "ship our additional objects")
	}
	upgrades := release.IsNewerMinor(s.Next.KopsVersion, spec.KopsVersion)
	if upgrades {
		kops += " " + s.Next.KopsVersion
	}
	if upgrades || spec.WantsKopsKarpenter != spec.KopsRunsKarpenter || spec.ListsChannel() != spec.AppliedListsChannel() || len(s.PendingEdits()) > 0 {
		reasons = append(reasons, "apply the spec")
	}
	switch text, commands := "Have "+kops+" "+strings.Join(reasons, " and "), s.kopsUpdate(); {
	case len(reasons) == 0:
	case s.Commands.KopsUsesTerraform:
		d.advise(text+", with your usual --out:", commands[0])
		d.advise("Apply what kops has written:", commands[1])
	case s.KopsTarget.Err != nil:
		d.advise(text+". If Terraform manages the cluster, use --target terraform in place of --yes, and apply:", commands[0])
	default:
		d.advise(text+":", commands[0])
	}
	if s.Delivery.ByChannel && (!spec.AppliedListsChannel() || len(s.Delivery.NotStaged) > 0 || s.Last.Empty()) {
		d.advise("Roll the control plane, unless it was started after the channel was added to spec.addons:", s.rollControlPlane())
	}
	return d
}

// leftovers names what has left the package, where nothing prunes it.
func leftovers(s *Situation) []string {
	var leftovers []string
	if _, unseen := s.LiveObjects(); s.restores() && unseen == nil {
		return nil
	}
	candidates := slices.Concat(earlierObjects(s), s.Bootstrap.Value.Shipped, leftOver(s))
	for _, object := range slices.Concat(kube.OfKind(candidates, kube.NodePool), candidates) {
		switch name, addon := kube.Name(object), kube.AddonOf(object); {
		case slices.Contains(leftovers, name), kube.Find(s.Next.Objects, object) != nil, object.GetKind() == kube.CRD:
		case s.Delivery.ByChannel && s.Next.Prunes(object):
		case addon.HasPools() && !slices.Contains(s.Next.KopsPools, object.GetName()), addon == names.Objects,
			!addon.HasPools() && len(kube.OfAddon(s.Next.Objects, addon)) > 0:
			leftovers = append(leftovers, name)
		}
	}
	return leftovers
}

// DeleteLeftovers tells the user how to delete the leftovers.
func (p *Plan) DeleteLeftovers() Advice {
	return Advice{
		"Delete what has left the package, since nothing prunes it. A pool takes its nodes with it:",
		p.kubectl(append([]string{"delete", "--ignore-not-found"}, p.Leftovers...)...),
	}
}

// adviseFinishing names what a later run has to finish. unpatch is the step that removes the patches of extend mode, if there is one.
func adviseFinishing(s *Situation, held hold, unpatch *Step) (d Decision) {
	laterWithoutCluster := s.cloudOnly() && !held.needsCluster && unpatch == nil
	var reasons []string
	switch {
	case held.reason != "":
		reasons = append(reasons, "remove from AWS what it no longer uses")
	case s.Target != Direct && s.revokes():
		d.add(adviseTerraform(s))
	}
	if unpatch != nil && unpatch.HeldBy != "" {
		reasons = append(reasons, "remove the patches of extend mode")
	}
	text := "Once the change has reached the cluster, run this again, to "
	if _, unseen := s.LiveObjects(); len(reasons) == 0 {
		text = "Run this again, to "
	} else if unseen != nil && !laterWithoutCluster {
		text = "Once the change has reached the cluster, run this again with a kubeconfig that leads there, to "
	}
	if len(unappliedEdits(s)) > 0 {
		reasons = append(reasons, "copy the user data that kops has then written")
	}
	if len(reasons) > 0 {
		d.advise(text+strings.Join(reasons, " and to ")+":", again(s, laterWithoutCluster))
	}
	return d
}

// again is the command that goes on from here. An update needs no input, since the config and the target are stored.
func again(s *Situation, cloudOnly bool) string {
	flags := []string{"--yes"}
	if cloudOnly {
		flags = []string{"--cloudonly", "--yes"}
	}
	if s.Target == Existing {
		return s.Commands.Ours("publish "+shell.Words(s.Spec.Value.OurChannel), flags...)
	}
	return s.Commands.Ours("update", flags...)
}

func adviseTerraform(s *Situation) (d Decision) {
	switch {
	case s.Target == Existing:
		d.advise("Remove from AWS what is no longer used:", s.Commands.Ours("apply", "--yes"))
	case s.RunsKops: // it has written kops's output too, and says how to apply both
	case terraform.HasModule(s.Next.Public()) || s.lacksGrants():
		d.advise("Apply the Terraform configuration that includes the module "+filepath.Join(s.PackageDir(), addons.TerraformDir)+".", "")
	default:
		d.advise("The package has no AWS resources now. Remove our module from your Terraform configuration, and apply it.", "")
	}
	return d
}

// PackageDir is where the Terraform target writes the package.
func (s *Situation) PackageDir() string { return filepath.Join(s.Out, s.Next.Cluster) }

func (s *Situation) kubectl(args ...string) string {
	commands := s.Commands
	commands.Context = cmp.Or(commands.Context, commands.Cluster) // never whichever context is current
	return commands.Kubectl(append([]string{"--namespace", names.Namespace}, args...)...)
}

func (s *Situation) rollControlPlane() string {
	return s.Commands.Kops("rolling-update cluster", "--instance-group-roles", "control-plane", "--force", "--yes")
}

// kopsUpdate returns the commands that have kops update the cluster.
func (s *Situation) kopsUpdate() commands {
	update := commands{s.Commands.Kops("update cluster", "--yes")}
	if s.Commands.KopsUsesTerraform {
		return append(update, "terraform apply")
	}
	return update
}

// commands are to be run in order.
type commands []string

// String quotes them for use in a sentence.
func (c commands) String() string { return "`" + strings.Join(c, "` and then `") + "`" }

// list shows the first few of any number of names, sorted and each once.
func list(all []string) string {
	const most = 8
	return display.List(lists.Set(all), most)
}

// theNodePools names the pools among some objects in a sentence.
func theNodePools(objects []*kube.Object) string {
	return display.The(kube.NodePool, kube.NamesOfKind(objects, kube.NodePool))
}

// RenderCommand writes the published package to a folder. It needs no input, since the config is stored.
func (s *Situation) RenderCommand() string {
	if release.IsNewerMinor(s.Next.KopsVersion, s.Spec.Value.KopsVersion) {
		return s.Commands.Ours("render", "--kops-version", s.Next.KopsVersion, "--out", "packages")
	}
	return s.Commands.Ours("render", "--out", "packages")
}
