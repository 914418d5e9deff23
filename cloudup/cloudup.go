// Package cloudup offers a package's AWS resources as tasks for kops's engine,
// so that a Go program can run them together with its own or with those of kops.
package cloudup

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/kops/upup/pkg/fi"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// ModelBuilder adds the tasks that make AWS match a package. They use the credentials of the engine's
// cloud, which must be an awsup.AWSCloud, and wait for kops's Karpenter role and queue if the model has those.
//
// The tasks only create and widen, also in an engine that prunes, unless Revoke is set.
//
// A conflict or a denied read stops the engine before any task runs. Each call to AWS has a deadline of one minute.
// After a denied write, or once the context is cancelled, the tasks fail without calling AWS again. kops's engine
// heeds neither, and retries them until its MaxTaskDuration is over. To return sooner, run it in a goroutine of its own.
type ModelBuilder struct {
	Package *addons.Package
	// Lifecycle is that of every task. The default is fi.LifecycleSync.
	Lifecycle fi.Lifecycle
	// Revoke adds whatever narrows or deletes, as deferred deletions, which the engine runs under
	// fi.DeletionProcessingModeDeleteIncludingDeferred. The tasks never look at the cluster, so set it only once the
	// controller runs with the package and, after a change of OIDC issuer, has a token from the new one.
	// The package publish sees to that by itself.
	Revoke bool
}

var _ fi.CloudupModelBuilder = (*ModelBuilder)(nil)

// Build implements fi.CloudupModelBuilder. It does not call AWS.
func (b *ModelBuilder) Build(c *fi.CloudupModelBuilderContext) error {
	if b.Package == nil {
		return errors.New("the Karpenter model builder has no package")
	}
	if assumed := b.Package.AssumedFacts; len(assumed) > 0 {
		return fmt.Errorf("the package of %s is for review only, since it assumes %s", b.Package.Cluster, strings.Join(assumed, ", "))
	}
	want, err := contents.ParseResources(b.Package.Files)
	if err != nil {
		return err
	}
	return cloud.AddTasks(c, names.Cluster(b.Package.Cluster), want, cmp.Or(b.Lifecycle, fi.LifecycleSync), b.Revoke, b.connect)
}

func (b *ModelBuilder) connect(c *fi.CloudupContext) (*cloud.Clients, error) {
	awsCloud, ok := c.T.Cloud.(interface{ Config() aws.Config })
	if !ok {
		return nil, fmt.Errorf("the Karpenter tasks need an AWS cloud, and the engine has %T", c.T.Cloud)
	}
	clients := cloud.FromConfig(awsCloud.Config())
	account, err := clients.AccountID(c.Context())
	if err != nil {
		return nil, err
	}
	if p := b.Package; account != p.AccountID || clients.Region != p.Region {
		return nil, fmt.Errorf("the package of %s is for account %s in %s, and the engine's cloud is account %s in %s",
			p.Cluster, p.AccountID, p.Region, account, clients.Region)
	}
	return clients, nil
}
