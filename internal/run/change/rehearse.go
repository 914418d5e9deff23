package change

import (
	"context"
	"errors"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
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

// askKops has kops list its changes and rehearse them, and notes on the cluster what kops will leave.
// Both runs mostly wait for AWS, so they go side by side, and beside our own reads.
func askKops(ctx context.Context, kops kopscli.Program, c *state.Cluster, render Renderer) (f kopsForecast, err error) {
	if err := kops.CheckFlags(); err != nil {
		return f, err
	}
	rehearsing, cancel := context.WithCancel(ctx)
	defer cancel()
	var version release.Kops
	var versionErr error
	var rehearsal *store.Rehearsal
	parallel.Do(
		func() { version, versionErr = kops.Version(ctx) },
		func() {
			if f.DryRun, err = kops.DryRun(ctx, c.Cluster); err != nil || f.NothingToDo || f.MakesKeypair() {
				cancel()
			}
		},
		func() { rehearsal, f.unrehearsed = kops.Rehearse(rehearsing, c.Cluster) },
		func() { c.ReadAhead(ctx) },
	)
	switch {
	case versionErr != nil:
		return f, versionErr
	case err != nil:
		_, inputErr := render(ctx, c) // our errors have the file and the line, which those of kops lack
		return f, errors.Join(inputErr, err)
	case f.NothingToDo:
		c.After, f.unrehearsed = c.Cluster, nil
	case f.MakesKeypair():
		f.unrehearsed = errors.New("it makes a keypair, on which they depend")
	case f.unrehearsed == nil:
		c.After, f.unrehearsed = c.Cluster.After(ctx, rehearsal)
	}
	if next := version.Version.String(); c.After == nil && (c.KopsVersion == "" || release.IsNewerMinor(next, c.KopsVersion)) {
		c.NextKopsVersion = next
	}
	return f, nil
}
