// Package publish puts a rendered package in force, as the commands `publish` and `update` do:
// under the same lock, with the same refusals, and in the same order.
package publish

import (
	"context"
	"errors"
	"io"

	"k8s.io/client-go/rest"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// Options say where a package goes, and what may happen. The zero value publishes it to its cluster.
type Options struct {
	// StateStore is kops's state store. The default is the one that holds the package's configBase.
	StateStore string
	// Folder, if set, takes the package in place of its cluster. It is any path that kops can write.
	Folder string
	// Cluster is the way to the cluster's API. The default is the kubeconfig's context that has the cluster's name.
	Cluster *rest.Config

	// UpdateAWS also changes the AWS resources, as `update` does. Without it, AWS must have what the package needs.
	UpdateAWS bool
	// DryRun only reads.
	DryRun bool
	// AllowPoolDeletion lets a NodePool go, and all its nodes with it.
	AllowPoolDeletion bool
	// AllowStrandedPods goes ahead although no pool could take some running pods afterwards.
	AllowStrandedPods bool
	// Adopt takes over a pool or class that someone else has made, although that replaces its nodes.
	Adopt bool

	// Log receives the preview, the warnings and the progress, as text for people.
	Log io.Writer
}

// A Result says what is left to do.
type Result struct {
	// Changed reports whether anything was changed, would be without DryRun, or waits for a later call.
	// Call again until it is false: AWS keeps what the old package needed until the cluster is seen not to use it.
	Changed bool
}

// Package publishes p. It uses the AWS credentials of the environment. If it is stopped, a second call goes on from there.
func Package(ctx context.Context, p *addons.Package, o Options) (Result, error) {
	if p == nil {
		return Result{}, errors.New("publish: there is no package")
	}
	if o.Log == nil {
		o.Log = io.Discard
	}
	run := change.Run{
		Options: plan.Options{Target: plan.Existing, AllowPoolDeletion: o.AllowPoolDeletion, AllowStrandedPods: o.AllowStrandedPods, Adopt: o.Adopt},
		Yes:     !o.DryRun, Kube: kubeapi.Access{Config: o.Cluster}, Results: o.Log, Progress: o.Log,
	}
	if o.UpdateAWS {
		run.Target = plan.Direct
	}
	done, err := run.Publish(ctx, p, change.Destination{Folder: o.Folder, StateStore: o.StateStore})
	if err != nil {
		return Result{}, err
	}
	return Result{Changed: done.Changes()}, nil
}
