package change

import (
	"context"
	"errors"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// askKops finds out what kops will change, and notes on the cluster what it will leave.
func (a *application) askKops(ctx context.Context) (changes *kopscli.DryRun, err error) {
	c := a.cluster
	var version release.Kops
	var versionErr error
	parallel.Do(func() { version, versionErr = a.kops.Version(ctx) }, func() { changes, err = a.rehearse(ctx) })
	if versionErr != nil {
		return nil, versionErr
	}
	if next := version.Version.String(); c.After == nil && (c.KopsVersion == "" || release.IsNewerMinor(next, c.KopsVersion)) {
		c.NextKopsVersion = next
	}
	if err != nil {
		_, inputErr := a.render(ctx, c) // our errors have the file and the line, which those of kops lack
		return nil, errors.Join(inputErr, err)
	}
	return changes, nil
}

// rehearse has kops list its changes, and rehearse them. Both runs mostly wait for AWS, so they go side by side, and beside our own reads.
// Under Terraform there is only the rehearsal to go by, since a dry run would list all in which kops and Terraform differ.
func (a *application) rehearse(ctx context.Context) (changes *kopscli.DryRun, err error) {
	rehearsing, cancel := context.WithCancel(ctx)
	defer cancel()
	c, changes := a.cluster, &kopscli.DryRun{}
	var rehearsal *store.Rehearsal
	parallel.Do(
		func() {
			if a.Target == plan.Terraform {
				return
			}
			if changes, err = a.kops.DryRun(ctx, c.Cluster); err != nil || changes.NothingToDo || changes.MakesKeypair() {
				cancel()
			}
		},
		func() { rehearsal, a.unrehearsed = a.kops.Rehearse(rehearsing, c.Cluster) },
		func() { c.ReadAhead(ctx) },
	)
	switch {
	case err != nil:
	case changes.NothingToDo:
		c.After, a.unrehearsed = c.Cluster, nil
	case changes.MakesKeypair():
		a.unrehearsed = errors.New("it makes a keypair, on which they depend")
	case a.unrehearsed != nil: // that is no error: it may lack a keypair, which the real run makes
	default:
		if c.After, a.unrehearsed = c.Cluster.After(ctx, rehearsal); a.Target == plan.Terraform {
			files, err := c.ChangedFiles(ctx, rehearsal)
			return &kopscli.DryRun{Changes: lists.Map(files, func(name string) string { return "~ ManagedFile/" + name }), NothingToDo: len(files) == 0}, err
		}
	}
	return changes, err
}
