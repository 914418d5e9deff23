package plan

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Advice is a thing for the user to do, with the command that does it if there is one.
type Advice struct {
	Text, Command string
}

func (p *planner) advise(text, command string) {
	p.NextSteps = append(p.NextSteps, Advice{text, command})
}

// adviseNextSteps says what the user must do for the package to take effect.
func (p *planner) adviseNextSteps() {
	if p.awaitsTerraform() {
		p.adviseTerraform()
		p.advise("Run this command again. It publishes nothing until AWS has what the controller needs.", "")
		return
	}
	p.adviseCopy()
	p.adviseKops()
	p.adviseOthers()
	p.adviseLeftovers()
	p.adviseFinishing()
	if !p.Changes() {
		return
	}
	text := "Check the result:"
	if len(p.NextSteps) == 0 && p.delivery.ByChannel && p.needsPublish {
		text = "The control plane applies the channel within a minute. Then check the result:"
	}
	p.advise(text, p.command("kops-karpenter doctor"))
}

func (p *planner) adviseCopy() {
	if !p.copyIsStale() {
		return
	}
	url, command := p.Spec.Value.ChannelCopy, ""
	if err := p.CopyRevision.Err; err != nil && !p.needsPublish {
		p.warn("cannot read %s, which the cluster lists, so it counts as out of date: %v", url, err)
	}
	if _, err := store.Path(url); err == nil {
		command = store.ShellWords("kops-karpenter", "publish", p.Spec.Value.OurChannel, "--to", url, "--yes")
	}
	p.advise("Copy the package to "+url+", which the cluster lists.", command)
}

func (p *planner) adviseKops() {
	spec, kops := p.Spec.Value, "kops"
	var reasons []string
	switch {
	case len(p.delivery.NotShipped) == 0:
	case p.delivery.ByChannel || p.delivery.External:
		reasons = append(reasons, "stop shipping our additional objects")
	default:
		reasons = append(reasons, "ship our additional objects")
	}
	upgrades := isNewerMinor(p.next.KopsVersion, spec.KopsVersion)
	if upgrades {
		kops += " " + p.next.KopsVersion
	}
	if upgrades || spec.WantsKopsKarpenter != spec.KopsRunsKarpenter || spec.ListsChannel() != spec.AppliedListsChannel() || len(p.unappliedEdits()) > 0 {
		reasons = append(reasons, "apply the spec")
	}
	switch text, commands := "Have "+kops+" "+strings.Join(reasons, " and "), p.kopsUpdate(); {
	case len(reasons) == 0:
	case p.Target == Terraform:
		p.advise(text+", with your usual --out:", commands[0])
		p.advise("Apply what kops has written:", commands[1])
	case p.Target == Existing:
		p.advise(text+". If Terraform manages the cluster, use --target terraform in place of --yes, and apply:", commands[0])
	default:
		p.advise(text+":", commands[0])
	}
	if p.delivery.ByChannel && (!spec.AppliedListsChannel() || len(p.delivery.NotStaged) > 0 || p.last.Empty()) {
		p.advise("Roll the control plane, unless it was started after the channel was added to spec.addons:", p.rollControlPlane())
	}
}

// adviseLeftovers has the user delete what has left the package, where nothing prunes it.
func (p *planner) adviseLeftovers() {
	var leftovers []string
	candidates := slices.Concat(p.earlierObjects(), p.Bootstrap.Value.Shipped)
	if live, _ := p.LiveObjects(); p.Waits {
		// By the end of a wait, the state store has forgotten them.
		candidates = append(candidates, kube.Filter(live, kube.IsOurs)...)
	}
	for _, object := range slices.Concat(kube.OfKind(candidates, kube.NodePool), candidates) {
		switch name, addon := kube.Name(object), kube.AddonOf(object); {
		case slices.Contains(leftovers, name), kube.Find(p.next.Objects, object) != nil, object.GetKind() == kube.CRD:
		case p.delivery.ByChannel && p.next.Prunes(object):
		case addon.HasPools() && !slices.Contains(p.next.KopsPools, object.GetName()), addon == names.Objects,
			!addon.HasPools() && len(kube.OfAddon(p.next.Objects, addon)) > 0:
			leftovers = append(leftovers, name)
		}
	}
	if p.leftovers = leftovers; len(leftovers) > 0 {
		p.NextSteps = append(p.NextSteps, p.deleteLeftovers())
	}
}

func (p *Plan) deleteLeftovers() Advice {
	return Advice{
		"Delete what has left the package, since nothing prunes it. A pool takes its nodes with it:",
		p.kubectl(append([]string{"delete", "--ignore-not-found"}, p.leftovers...)...),
	}
}

func (p *planner) adviseFinishing() {
	var reasons []string
	switch {
	case p.hold != "":
		reasons = append(reasons, "remove from AWS what it no longer uses")
	case p.Target != Direct && p.revokes():
		p.adviseTerraform()
	}
	if step := p.Step(RemovePatches); step != nil && step.HeldBy != "" {
		reasons = append(reasons, "remove the patches of extend mode")
	}
	text := "Run this again, to "
	if len(reasons) > 0 {
		text = "Once the change has reached the cluster, run this again, to "
		if _, unseen := p.LiveObjects(); unseen != nil && !p.goesOnWithoutCluster() {
			text = "Once the change has reached the cluster, run this again with a kubeconfig that leads there, to "
		}
	}
	if len(p.unappliedEdits()) > 0 {
		reasons = append(reasons, "copy the user data that kops has then written")
	}
	if len(reasons) > 0 {
		p.advise(text+strings.Join(reasons, " and to ")+":", p.again())
	}
}

// goesOnWithoutCluster reports whether a later run with --cloudonly can finish what this one leaves.
func (p *planner) goesOnWithoutCluster() bool {
	return p.cloudOnly() && !p.holdNeedsCluster && p.Step(RemovePatches) == nil
}

// again is the command that goes on from here. An update needs no input, since the config is stored.
func (p *planner) again() string {
	flags := []string{"--yes"}
	if p.goesOnWithoutCluster() {
		flags = []string{"--cloudonly", "--yes"}
	} else if p.Context != "" && p.Context != string(p.Cluster) {
		flags = []string{"--context", p.Context, "--yes"}
	}
	switch p.Target {
	case Direct:
		return p.command("kops-karpenter update", flags...)
	case Terraform:
		return p.command("kops-karpenter update", append([]string{"--target", string(Terraform), "--out", p.Out}, flags...)...)
	default:
		return p.command("kops-karpenter publish "+store.ShellWords(p.Spec.Value.OurChannel), flags...)
	}
}

func (p *planner) adviseTerraform() {
	hasModule := slices.ContainsFunc(slices.Collect(maps.Keys(p.next.Files)), func(name string) bool { return strings.HasPrefix(name, addons.TerraformDir) })
	switch {
	case p.Target == Existing:
		p.advise("Apply the package's Terraform module, or run `kops-karpenter update`, to remove from AWS what is no longer used.", "")
	case hasModule:
		p.advise("Apply the Terraform configuration that includes the module "+filepath.Join(p.packageDir(), addons.TerraformDir)+".", "")
	default:
		p.advise("The package has no AWS resources now. Remove our module from your Terraform configuration, and apply it.", "")
	}
}

func (p *Plan) packageDir() string { return filepath.Join(p.Out, p.next.Cluster) }

// command returns a command line of kops or of ours for this cluster, ready to paste into a shell.
func (p *Plan) command(command string, flags ...string) string {
	return store.Command(command, string(p.state.Cluster), p.state.Spec.Value.StateStore, flags...)
}

func (p *Plan) kubectl(args ...string) string {
	return store.ShellWords(append([]string{"kubectl", "--context", cmp.Or(p.state.Context, string(p.state.Cluster)), "--namespace", names.Namespace}, args...)...)
}

func (p *Plan) rollControlPlane() string {
	return p.command("kops rolling-update cluster", "--instance-group-roles", "control-plane", "--force", "--yes")
}

// kopsUpdate returns the commands that have kops update the cluster.
// Where Terraform manages it, --yes would make changes outside the Terraform state.
func (p *Plan) kopsUpdate() commands {
	if p.Target == Terraform {
		return commands{p.command("kops update cluster", "--target", "terraform"), "terraform apply"}
	}
	return commands{p.command("kops update cluster", "--yes")}
}

// commands are to be run in order.
type commands []string

// String quotes them for use in a sentence.
func (c commands) String() string { return "`" + strings.Join(c, "` and then `") + "`" }

// list shows the first few of any number of names, sorted and each once.
func list(all []string) string {
	const most = 8
	return display.List(slices.Compact(slices.Sorted(slices.Values(all))), most)
}
