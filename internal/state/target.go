package state

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// readTargets finds out whether Terraform manages the cluster, and has the suggested commands follow that and our own target.
func (r *reader) readTargets(ctx context.Context) {
	r.KopsTarget = fromAWS(ctx, r, r.kopsTarget, r.Spec.Err)
	r.Commands = r.CommandsFor(r.Folder.Value.Target.Target)
}

// CommandsFor returns the writer of commands for a target of our AWS resources. Where kops's own was not seen, it is taken to be the same.
func (s *State) CommandsFor(ours store.Target) shell.Commands {
	commands := s.Commands
	commands.UsesTerraform, commands.KopsUsesTerraform = ours == store.Terraform, cmp.Or(s.KopsTarget.Value, ours) == store.Terraform
	commands.ApplyKnowsTerraform = s.Folder.Value.Target.KopsOut != ""
	return commands
}

// kopsTarget tells by the control plane's autoscaling groups, since nothing in the state store differs.
// kops has them follow the latest version of their launch template, and its Terraform output gives that version's number.
func (r *reader) kopsTarget(ctx context.Context) (store.Target, error) {
	var groups []string
	for _, group := range r.stored.Groups {
		if group.IsControlPlane() {
			groups = append(groups, group.Name+".masters."+r.stored.Name)
		}
	}
	versions, err := r.aws.LaunchTemplateVersions(ctx, groups)
	switch {
	case len(versions) == 0:
		return "", err
	case slices.ContainsFunc(versions, isNumber):
		return store.Terraform, nil
	}
	return store.Direct, nil
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}
