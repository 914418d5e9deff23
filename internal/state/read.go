package state

import (
	"cmp"
	"context"
	"sync"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// DefaultTimeout is long enough for a page of pods on a slow link.
const DefaultTimeout = 10 * time.Second

// Sources say where Read reads.
type Sources struct {
	Cluster, StateStore string
	Kube                kubeapi.Access
	// Timeout bounds each request, its retries included.
	Timeout time.Duration
	// Node or Pod, if set, limits the pods to those that explain that one. A pod is NAME or NAMESPACE/NAME.
	Node, Pod string
	// AWS returns the clients for a region. The default is cloud.New.
	AWS func(ctx context.Context, region string) (*cloud.Clients, error)

	// Stored is the cluster in its state store, if the caller has opened that already.
	Stored *Cluster
	// Folder, if set, is the only source: a place of publishing that no known cluster reads.
	Folder *store.Folder
	// Deleted, if set, is the only source: the account of a cluster that is no longer in the state store.
	Deleted *cloud.Clients
}

// Wanted says which parts Read reads. The state store, the controller and the account are always read, since they prove the cluster's identity.
type Wanted struct {
	// stages run in order, and the steps of one stage side by side.
	stages [][]step
	// next is the package that is to come, if there is one.
	next *contents.Package
}

// A step reads some parts of the State.
type step func(*reader, context.Context)

// ForDoctor is all that there is to diagnose. To explain one node or pod, neither the queue nor the patcher is read.
// Instances come after claims, so that each claim's instance had its chance to be seen.
func ForDoctor(sources Sources) Wanted {
	first := []step{(*reader).readObjects, (*reader).readNodes, (*reader).readBlockers}
	then := []step{(*reader).readInstances, (*reader).readStaleClasses}
	switch {
	case sources.Node != "":
		then = append(then, (*reader).readPods) // the Nodes say whose pods to list
	case sources.Pod != "":
		first = append(first, (*reader).readPods)
	default:
		first = append(first, (*reader).readPods, (*reader).readPatcher, (*reader).readInterruptionPath, (*reader).readResources)
	}
	return Wanted{stages: [][]step{first, then}}
}

// ForStatus is what says how things stand: no pod that has a node, and one look at the queue.
func ForStatus() Wanted {
	return Wanted{stages: [][]step{
		{(*reader).readObjects, (*reader).readNodes, (*reader).readPodsWithoutNode, (*reader).readQueue, (*reader).readResources},
		{(*reader).readRevisions, (*reader).readStaleClasses},
	}}
}

// ForPlan is what a Plan towards a package needs. An empty package is the one that `delete` wants.
func ForPlan(next *contents.Package) Wanted {
	return Wanted{next: next, stages: [][]step{
		{(*reader).readObjects, (*reader).readNodesAtRisk, (*reader).readResources, (*reader).readUsersRole, (*reader).readUserData, (*reader).readPrerequisites},
	}}
}

// ForPreview is ForPlan, with the nodes and pods that the change may touch.
func ForPreview(next *contents.Package) Wanted {
	wanted := ForPlan(next)
	wanted.stages = append(wanted.stages, []step{(*reader).readImpact})
	return wanted
}

// ForCleanup is what AWS has of a cluster that kops has deleted.
func ForCleanup() Wanted {
	return Wanted{next: &contents.Package{}, stages: [][]step{{(*reader).readRemains, (*reader).readResources}}}
}

// ForRollout is what says how far the replacement of nodes has come, and what holds it.
func ForRollout() Wanted {
	return Wanted{stages: [][]step{{(*reader).readObjects, (*reader).readNodes, (*reader).readRunningPods}, {(*reader).readInstances}}}
}

// ForPause is what it takes to change the budgets of the live pools.
func ForPause() Wanted { return Wanted{stages: [][]step{{(*reader).readObjects}}} }

// ForImport is what a cluster has of Karpenter, whoever made it.
func ForImport() Wanted { return Wanted{stages: [][]step{{(*reader).readSetup}}} }

// Read reads a State. What it cannot read is unknown. It fails only if it is stopped, or if the kubeconfig leads to another cluster.
func Read(ctx context.Context, sources Sources, wanted Wanted) (*State, *Systems, error) {
	r := &reader{State: unread(sources.Cluster), sources: sources, next: wanted.next, unproved: errNotRead}
	switch {
	case sources.Folder != nil:
		r.readFolder(ctx)
	case sources.Deleted != nil:
		r.aws, r.Account.Err = sources.Deleted, nil
	default:
		if err := r.open(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, stage := range wanted.stages {
		r.take(ctx, stage...)
	}
	return r.State, &Systems{r.folder, r.additional, r.awsPlan, r.client.Client, r}, context.Cause(ctx)
}

// A reader fills in a State.
type reader struct {
	*State
	sources Sources
	next    *contents.Package

	stored     *Cluster
	folder     *store.Folder
	additional *store.Additional
	aws        *cloud.Clients
	awsPlan    *cloud.Plan
	// client cannot be used while unproved says why the cluster cannot be taken for the right one.
	client   clusterReader
	unproved error
}

func (r *reader) take(ctx context.Context, steps ...step) {
	var group sync.WaitGroup
	for _, step := range steps {
		group.Go(func() { step(r, ctx) })
	}
	group.Wait()
}

// open reads the state store, and has the cluster and the AWS account prove that they are the right ones.
func (r *reader) open(ctx context.Context) error {
	// Either the state store or the controller gives the region. If one hangs, AWS need not wait for it.
	regions := make(chan string, 2)
	var id identity
	var unreached error
	parallel.Do(
		func() {
			r.openStore(ctx)
			regions <- r.Spec.Value.Region
			r.readStore(ctx)
		},
		func() {
			id, unreached = r.askIdentity(ctx)
			regions <- cmp.Or(id.controller.Value, &Controller{}).Region
		},
		func() {
			region := <-regions
			if region == "" {
				region = <-regions
			}
			r.Account = r.openAWS(ctx, region)
		},
	)
	r.Commands = shell.Commands{
		Cluster: r.sources.Cluster, StateStore: r.sources.StateStore, Region: cmp.Or(r.Account.Value.Region, r.Spec.Value.Region),
		Kubeconfig: r.sources.Kube.Kubeconfig, Context: cmp.Or(id.context.Name, r.sources.Kube.Context), ContextIsCurrent: id.context.IsCurrent,
	}
	if err := r.acceptIdentity(id, unreached); err != nil {
		return err
	}
	r.Account = after(r.Account.Err, awsSource, func() (names.Account, error) { return r.Account.Value, r.verifyAccount(ctx) })
	r.readTargets(ctx)
	return nil
}

// Systems are what a State was read from, for carrying out a Plan.
type Systems struct {
	Folder     *store.Folder
	Additional *store.Additional
	AWS        *cloud.Plan
	// Cluster is nil unless the cluster has proved its identity.
	Cluster *kubeapi.Client

	reader *reader
}

// Refresh returns the State with the parts that change by themselves, while a Plan is carried out, as they are now.
func (s *Systems) Refresh(ctx context.Context) *State {
	r := *s.reader
	r.State = new(*r.State)
	r.Applied, r.Controller = fromKube(ctx, &r, clusterReader.applied), fromKube(ctx, &r, clusterReader.controller)
	r.readObjects(ctx)
	// The claims can be many, and matter only once a pool has gone.
	if r.next.Empty() || len(r.ClaimsOfRemovedPools(r.next)) > 0 {
		r.readNodesAtRisk(ctx)
	}
	return r.State
}

// Stored returns the cluster in its state store.
func (s *Systems) Stored() *Cluster { return s.reader.stored }

// Claims reads the NodeClaims again.
func (s *Systems) Claims(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	claims := fromKube(ctx, s.reader, clusterReader.claims)
	return claims.Value, claims.Err
}
