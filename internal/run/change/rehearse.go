package change

import (
	"context"
	"errors"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A kopsForecast is what kops says of its next run.
type kopsForecast struct {
	*kopscli.DryRun
	// unrehearsed says why it is not known what kops will write, if that is so.
	unrehearsed error
}

// askKops finds out what kops will change, and notes on the cluster what it will leave.
func (a *application) askKops(ctx context.Context) (f kopsForecast, err error) {
	c, rehearse := a.cluster, rehearseAndList
	if a.Target == plan.Terraform {
		rehearse = rehearseForTerraform
	}
	var version release.Kops
	var versionErr error
	parallel.Do(func() { version, versionErr = a.kops.Version(ctx) }, func() { f, err = rehearse(ctx, a.kops, c) })
	if versionErr != nil {
		return f, versionErr
	}
	if next := version.Version.String(); c.After == nil && (c.KopsVersion == "" || release.IsNewerMinor(next, c.KopsVersion)) {
		c.NextKopsVersion = next
	}
	if err != nil {
		_, inputErr := a.render(ctx, c) // our errors have the file and the line, which those of kops lack
		return f, errors.Join(inputErr, err)
	}
	return f, nil
}

// rehearseAndList has kops list its changes, and rehearse them. Both runs mostly wait for AWS, so they go side by side, and beside our own reads.
func rehearseAndList(ctx context.Context, kops kopscli.Program, c *state.Cluster) (f kopsForecast, err error) {
	rehearsing, cancel := context.WithCancel(ctx)
	defer cancel()
	var rehearsal *store.Rehearsal
	parallel.Do(
		func() {
			if f.DryRun, err = kops.DryRun(ctx, c.Cluster); err != nil || f.NothingToDo || f.MakesKeypair() {
				cancel()
			}
		},
		func() { rehearsal, f.unrehearsed = kops.Rehearse(rehearsing, c.Cluster) },
		func() { c.ReadAhead(ctx) },
	)
	switch {
	case err != nil:
	case f.NothingToDo:
		c.After, f.unrehearsed = c.Cluster, nil
	case f.MakesKeypair():
		f.unrehearsed = errors.New("it makes a keypair, on which they depend")
	case f.unrehearsed == nil:
		c.After, f.unrehearsed = c.Cluster.After(ctx, rehearsal)
	}
	return f, err
}
