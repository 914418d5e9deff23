package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const (
	// DefaultTimeout is long enough for a page of pods on a slow link.
	DefaultTimeout = 10 * time.Second
	// planTimeout is longer, since a command that changes things can do less without an answer.
	planTimeout = 20 * time.Second
)

// A reader fills in a State.
type reader struct {
	*State
	// timeout bounds each request, its retries included.
	timeout time.Duration

	stored     *Cluster
	folder     *store.Folder
	additional *store.Additional
	aws        *cloud.Clients
	awsPlan    *cloud.Plan
	// client is nil while unproved says why the cluster cannot be taken for the right one.
	client   *Client
	unproved error
	// wantedKinds are those of spec.objects in the package that is to come.
	wantedKinds []string
}

// errNotRead is the condition of each part until it is read.
var errNotRead = errors.New("this command does not read it")

func newReader(cluster string, timeout time.Duration) *reader {
	s := &State{Cluster: names.Cluster(cluster)}
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		if field.Kind() == reflect.Struct {
			field.FieldByName("Err").Set(reflect.ValueOf(errNotRead))
		}
	}
	return &reader{State: s, timeout: timeout, unproved: errNotRead}
}

// Sources say where Read reads.
type Sources struct {
	Cluster, StateStore string
	Kube                Access
	// Timeout bounds each request, its retries included.
	Timeout time.Duration
	// Node or Pod, if set, limits the State to what is needed to explain that one. A pod is NAME or NAMESPACE/NAME.
	Node, Pod string
	// AWS returns the clients for a region. The default is cloud.New.
	AWS func(ctx context.Context, region string) (*cloud.Clients, error)
}

// Read reads all that there is to diagnose, from the three sources side by side. What it cannot read is unknown.
// It fails only if it is stopped, or if the kubeconfig leads to another cluster.
func Read(ctx context.Context, sources Sources) (*State, error) {
	r, err := openSources(ctx, sources)
	if err != nil {
		return nil, err
	}
	jobs := []func(){func() { r.readObjects(ctx) }, func() { r.readNodes(ctx, sources.Node, sources.Pod) }}
	if sources.Node == "" && sources.Pod == "" {
		jobs = append(jobs,
			func() { r.Patcher = fromKube(ctx, r, (*Client).patcher) },
			func() { r.readInterruptionPath(ctx) },
			func() { r.readResources(ctx, cmp.Or(r.Published.Value, &contents.Package{}), r.Published.Err) },
		)
	}
	parallel.Do(jobs...)
	// Instances come after claims, so that each claim's instance had its chance to be seen.
	parallel.Do(func() { r.Instances = fromAWS(ctx, r, r.instances) }, func() { r.readStaleClasses(ctx) })
	return r.State, context.Cause(ctx)
}

// openSources reads the state store, and has the cluster and the AWS account prove that they are the right ones.
func openSources(ctx context.Context, sources Sources) (*reader, error) {
	r := newReader(sources.Cluster, sources.Timeout)
	if sources.AWS == nil {
		sources.AWS = cloud.New
	}
	// Either the state store or the controller gives the region. If one hangs, AWS need not wait for it.
	regions := make(chan string, 2)
	var id identity
	var unreached error
	parallel.Do(
		func() {
			r.openStore(ctx, sources.StateStore)
			regions <- r.Spec.Value.Region
			r.readStore(ctx)
		},
		func() {
			id, unreached = r.askIdentity(ctx, sources.Kube)
			regions <- cmp.Or(id.controller.Value, &Controller{}).Region
		},
		func() {
			region := <-regions
			if region == "" {
				region = <-regions
			}
			r.Account = r.openAWS(ctx, region, sources.AWS)
		},
	)
	if err := r.acceptIdentity(id, unreached); err != nil {
		return nil, err
	}
	r.Account = after(r.Account.Err, awsSource, func() (names.Account, error) { return r.Account.Value, r.verifyAccount(ctx) })
	return r, nil
}

// Systems are what a State was read from, for carrying out a Plan.
type Systems struct {
	Folder     *store.Folder
	Additional *store.Additional
	AWS        *cloud.Plan
	// Cluster is nil unless the cluster has proved its identity.
	Cluster *Client

	reader *reader
}

func (r *reader) systems() *Systems { return &Systems{r.folder, r.additional, r.awsPlan, r.client, r} }

// ReadFor reads what a Plan towards a package needs. An empty package is the one that `delete` wants.
// It fails only if it is stopped, or if the kubeconfig leads to another cluster.
func (c *Cluster) ReadFor(ctx context.Context, want *contents.Package, access Access) (*State, *Systems, error) {
	r := newReader(c.Name, planTimeout)
	r.stored, r.Spec.Value, r.Spec.Err = c, specOf(c), nil
	r.wantedKinds = want.Facts.History.ObjectKinds
	var id identity
	var unreached error
	parallel.Do(func() { r.readStore(ctx) }, func() { id, unreached = r.askIdentity(ctx, access) })
	if err := r.acceptIdentity(id, unreached); err != nil {
		return nil, nil, err
	}
	r.Account = after(nil, awsSource, func() (account names.Account, err error) {
		if r.aws, err = c.Connect(ctx); err == nil {
			account.Region = r.aws.Region
			account.ID, err = c.Account(ctx, r.aws)
		}
		return account, err
	})
	parallel.Do(
		func() { r.readResources(ctx, want) },
		func() { r.readUsersRole(ctx, want) },
		func() { r.readUserData(ctx, want) },
		func() { r.readLive(ctx, want.Empty() || r.MayPruneUnknownPools()) },
	)
	return r.State, r.systems(), context.Cause(ctx)
}

// MayPruneUnknownPools reports whether the control plane reads a channel of ours that is not there, in a cluster that was not seen.
// If that channel was lost, the cluster has pools of ours that no file names, and the next channel prunes them.
func (s *State) MayPruneUnknownPools() bool {
	return !s.Folder.Value.Exists && s.Spec.Value.AppliedListsChannel() && s.Spec.Value.ChannelCopy == "" && s.Controller.Err != nil
}

// readLive reads the parts that change by themselves while a Plan is carried out.
func (r *reader) readLive(ctx context.Context, withNodes bool) {
	r.readObjects(ctx)
	if withNodes {
		r.Claims = fromKube(ctx, r, (*Client).claims)
		r.Instances = fromAWS(ctx, r, r.instances)
	}
}

// Refresh returns the State with the cluster, and any instances in it, as they are now.
func (s *Systems) Refresh(ctx context.Context) *State {
	r := *s.reader
	r.State = new(*r.State)
	r.Applied, r.Controller = fromKube(ctx, &r, (*Client).applied), fromKube(ctx, &r, (*Client).controller)
	r.readLive(ctx, !errors.Is(r.Instances.Err, errNotRead))
	return r.State
}

// ReadFolder reads a place of publishing that no known cluster reads.
func ReadFolder(ctx context.Context, folder *store.Folder) (*State, *Systems) {
	r := newReader("", planTimeout)
	r.folder = folder
	r.Folder = after(nil, storeSource, func() (Folder, error) { return describeFolder(ctx, folder) })
	r.Published = after(r.Folder.Err, storeSource, r.published)
	return r.State, r.systems()
}

// ReadDeleted reads what AWS has of a cluster that is not in the state store.
func ReadDeleted(ctx context.Context, cluster string, aws *cloud.Clients) (*State, *Systems) {
	r := newReader(cluster, planTimeout)
	r.aws, r.Account.Err = aws, nil
	r.Remains = fromAWS(ctx, r, r.remains)
	r.readResources(ctx, &contents.Package{}, r.Remains.Err)
	return r.State, r.systems()
}

// part wraps the outcome of a read. It drops half a value, which could pass for the whole.
func part[T any](source string, value T, err error) Part[T] {
	if err != nil {
		return Part[T]{Err: fmt.Errorf("%s: %w", source, err)}
	}
	return Part[T]{Value: value}
}

// after makes a read only if the one that it builds on went well.
func after[T any](earlier error, source string, read func() (T, error)) Part[T] {
	if earlier != nil {
		return Part[T]{Err: earlier}
	}
	value, err := read()
	return part(source, value, err)
}
