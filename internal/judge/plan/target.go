package plan

import (
	"cmp"

	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// This file keeps us and Terraform from changing the same resources. There are two targets, which may differ: kops's, for the
// cluster, which the State recognises; and ours, for the queue, rules and policies, which look the same under both and so is recorded.

// defaultOut is where the Terraform target writes, as in kops.
const defaultOut = "out"

// settleTarget replaces the target that the user has left open by the one that the cluster has, and finds the changes in AWS that count for it.
func (s *Situation) settleTarget() {
	recorded, published := s.Folder.Value.Target, s.Published.Value
	hasResources := s.Published.Err != nil || published != nil && len(published.Resources.Rules)+len(published.Resources.Policies) > 0
	s.Out, s.targetIsNamed = cmp.Or(s.Out, recorded.Out, defaultOut), s.Target != Recorded
	switch {
	case s.targetIsNamed:
	case recorded.Target != "":
		s.Target = recorded.Target
	case recorded.Damaged, hasResources && (s.KopsTarget.Value == Terraform || s.KopsTarget.Err != nil):
		s.Target, s.targetIsGuess = Direct, true
	default:
		s.Target = cmp.Or(s.KopsTarget.Value, Direct)
	}
	if s.AWSChanges = s.Resources.Value.Changes; s.Target != Direct || s.targetIsGuess {
		s.AWSChanges = cloud.WithoutTagRemovals(s.AWSChanges) // a Terraform provider adds tags of its own
	}
	if s.Target != Existing {
		s.State = new(*s.State)
		s.Commands = s.CommandsFor(s.Target)
	}
}

func (s *Situation) switchesTarget() bool {
	recorded := s.Folder.Value.Target.Target
	return recorded != "" && s.Target != Existing && s.Target != recorded
}

// guardTarget refuses to change, or to have kops change, what is in a Terraform state, and to hand Terraform what it has not made.
func guardTarget(s *Situation) (d Decision) {
	switch {
	case s.RunsKops && !d.require(s.KopsTarget.Err):
	case s.RunsKops && s.KopsTarget.Value == Terraform && s.Target != Terraform:
		d.refuse("managed-by-terraform", "Terraform manages %s, and this would have kops change it outside the Terraform state; "+
			"pass --target terraform, and --out with the folder of kops's output\n"+
			"This shows in the control plane's autoscaling group, which names a version of its launch template by number. "+
			"If you have left Terraform, set that version to $Latest in each autoscaling group, as kops expects", s.Cluster)
	case s.RunsKops && s.KopsTarget.Value == Direct && s.Target == Terraform && !s.SwitchTarget:
		d.refuse("other-target", "kops has changed %s itself until now, and Terraform would fail to make what exists; leave out --target, "+
			"or use `kops-karpenter update` if Terraform is to manage only our resources\nTo hand the cluster to Terraform, pass --switch-target, and import its resources", s.Cluster)
	case s.switchesTarget() && !s.SwitchTarget && s.Target == Direct:
		d.refuse("other-target", "Terraform manages our AWS resources for %s, and this would change them outside its state; use `%s`\n"+
			"To take them from Terraform, run `terraform state rm module.karpenter`, remove that module, and pass --switch-target", s.Cluster, s.Commands.Ours("update"))
	case s.switchesTarget() && !s.SwitchTarget:
		d.refuse("other-target", "kops-karpenter has changed the AWS resources for %s itself until now, and Terraform would fail to make those that exist; "+
			"leave out --target\nTo hand them to Terraform, pass --switch-target, and import them before you apply the module", s.Cluster)
	case s.targetIsGuess && len(s.AWSChanges) > 0:
		d.refuse("target-unknown", "this changes our AWS resources, and nothing says whether they are in a Terraform state (%s); "+
			"pass --target terraform if they are, and else --target direct. Later runs remember it", whyTargetIsGuess(s))
	}
	return d
}

func whyTargetIsGuess(s *Situation) string {
	switch {
	case s.Folder.Value.Target.Damaged:
		return "the record of the target is damaged"
	case s.KopsTarget.Err != nil:
		return s.KopsTarget.Err.Error()
	}
	return "the cluster's own resources are"
}

// recordTarget comes before the first change in AWS. A run that names no target and changes nothing writes nothing.
func recordTarget(s *Situation) (d Decision) {
	step := Step{Action: RecordTarget, Target: store.TargetRecord{Target: s.Target}}
	if s.Target == Terraform {
		step.Target.Out, step.Target.KopsOut = s.Out, cmp.Or(s.KopsOut, s.Folder.Value.Target.KopsOut)
	}
	if s.switchesTarget() {
		step.Text = "from now on, change our AWS resources with the target " + string(s.Target)
	}
	settles := s.targetIsNamed || s.NeedsPublish || len(s.AWSChanges) > 0
	if settles && s.Target != Existing && !s.targetIsGuess && step.Target != s.Folder.Value.Target {
		d.take(step)
	}
	return d
}

// forgetTarget ends a deletion. While Terraform has yet to delete our resources, the record stays, so that no later run takes them for its own.
func forgetTarget(s *Situation) (d Decision) {
	if s.Target == Terraform && len(s.AWSChanges) > 0 {
		d.add(recordTarget(s))
	} else if s.Folder.Value.Target != (store.TargetRecord{}) {
		d.take(Step{Action: RecordTarget})
	}
	return d
}
