package state

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Cluster is a cluster in a state store, with the way to its AWS account.
type Cluster struct {
	*store.Cluster
	kube kubeapi.Access
	// After is the cluster as the next run of kops will leave it, if that is known.
	After *store.Cluster
	// Nodes is what ReadNodes has seen. Reopen keeps it, so that all renders of one command agree.
	Nodes *NodeObjects
	// Pauses, if set, takes the place of the stored ones in a render.
	Pauses store.Pauses
	// Earlier, if set, is the package whose config, images and forms of pools a render goes back to.
	Earlier *addons.Package
	// HasGivenSpecs says that the Cluster and the groups in the user's files are in Spec and Groups.
	HasGivenSpecs bool
	// AWS is what Connect returns. It is made on first use, unless it is set.
	AWS *cloud.Clients
	// NextKopsVersion, if set, is the kops that is about to update the cluster. A render is then for that one.
	NextKopsVersion string
	// Repair lets a render take its config and history from the newest whole revision of a damaged folder.
	Repair bool
	// ConfigAssumed is set by a render for which no config was given and none was stored.
	ConfigAssumed bool
	// Config is set by a render to the config that it used, as that is written.
	Config yamldoc.Place
	// Overridden names the objects that the user's files set differently from the state store.
	Overridden []string
}

// Open reads the named cluster from the state store.
func Open(ctx context.Context, stateStore, name string) (*Cluster, error) {
	c, err := store.Open(ctx, stateStore, name)
	return &Cluster{Cluster: c}, err
}

// Reopen reads the cluster again, as it is now.
func (c *Cluster) Reopen(ctx context.Context) (*Cluster, error) {
	again, err := c.Cluster.Reopen(ctx)
	if err != nil {
		return nil, err
	}
	reopened := &Cluster{Cluster: again, AWS: c.AWS, Repair: c.Repair, Nodes: c.Nodes, Earlier: c.Earlier, HasGivenSpecs: c.HasGivenSpecs}
	reopened.ReachThrough(c.kube)
	return reopened, nil
}

// Next returns the cluster as kops will leave it, or as it is if that is not known.
func (c *Cluster) Next() *Cluster {
	if c.After == nil {
		return c
	}
	next := *c
	next.Cluster, next.After = c.After, nil
	return &next
}

// NodeObjects say which pools have nodes. They mean nothing unless Seen is set.
type NodeObjects struct {
	Seen            bool
	Claims, Classes []*kube.Object
	// Facts is what the first render has made of them.
	Facts *api.NodeFacts
}

// ReadNodes fills in Nodes, unless it has before. A cluster that cannot be read is left for the Plan to report.
func (c *Cluster) ReadNodes(ctx context.Context) {
	if c.Nodes != nil {
		return
	}
	c.Nodes = &NodeObjects{}
	r := &reader{State: unread(c.Name), sources: c.Sources()}
	r.openStore(ctx)
	if r.acceptIdentity(r.askIdentity(ctx)) != nil || r.unproved != nil {
		return
	}
	found, err := parallel.Calls([]string{kube.NodeClaim, kube.NodeClass}, func(kind string) ([]*kube.Object, error) { return r.client.objects(ctx, kind, "") })
	c.Nodes = &NodeObjects{Seen: err == nil, Claims: found[0], Classes: found[1]}
}

// ReadAhead reads what a render and a Plan will ask for, so that the time passes while kops is rehearsed. They report any failure.
func (c *Cluster) ReadAhead(ctx context.Context) {
	parallel.Do(
		func() { c.ReadNodes(ctx) },
		func() { _, _ = c.Folder(ctx) },
		func() { _, _ = c.Unapplied(ctx) },
		func() { _, _ = c.BootstrapAddon(ctx, store.KarpenterAddon) },
		func() { _, _ = c.BootstrapAddon(ctx, store.AdditionalAddon) },
	)
}

// ReachThrough sets the way to the cluster's API, for Read and for the commands that messages suggest.
func (c *Cluster) ReachThrough(access kubeapi.Access) {
	c.kube, c.Commands.Kubeconfig, c.Commands.Context = access, access.Kubeconfig, access.Context
}

// Sources returns where Read finds this cluster. Its timeout is a long one, since a command that changes things can do little without an answer.
func (c *Cluster) Sources() Sources {
	return Sources{Cluster: c.Name, StateStore: c.State, Kube: c.kube, Stored: c, Timeout: 2 * DefaultTimeout}
}

// Connect returns clients for the cluster's region, with the credentials of the environment. It makes no call.
func (c *Cluster) Connect(ctx context.Context) (*cloud.Clients, error) {
	if c.AWS != nil {
		return c.AWS, nil
	}
	region, err := c.Region()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.SpecFile.Name, err)
	}
	c.AWS, err = cloud.New(ctx, region)
	return c.AWS, err
}

// LastPackage returns the package whose config and history the next render goes on from, or nil if there is none.
func (c *Cluster) LastPackage(ctx context.Context) (*addons.Package, error) {
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	if folder.Damage != nil && c.Repair {
		return folder.Damage.Newest, nil
	}
	return folder.Package()
}

// StaleClasses compares the user data of the classes among objects with what kops now has, and returns those
// that are not known to be current. User data without kops's script passes.
//
// For a group of size 0 it reads the launch template with c.AWS. Without that, the class may be userdata.Unverified.
func (c *Cluster) StaleClasses(ctx context.Context, objects []*kube.Object) (userdata.StaleClasses, error) {
	classes, boots := kube.OfKind(objects, kube.NodeClass), map[string]userdata.BootConfig{}
	var groups []string
	for _, class := range classes {
		if boot := userdata.ReadBootConfig(kube.Text(class.Object, "spec", "userData")); boot.Group != "" {
			boots[class.GetName()], groups = boot, append(groups, boot.Group)
		}
	}
	groups = lists.Set(groups)
	sources, err := parallel.Calls(groups, func(group string) (source userdata.GroupSource, err error) {
		source.UserData, source.UserDataErr = c.kopsUserData(ctx, group)
		source.NodeConfig, err = c.NodeConfig(ctx, group)
		return source, err
	})
	if err != nil {
		return nil, err
	}
	var stale userdata.StaleClasses
	for _, class := range classes {
		if boot, found := boots[class.GetName()]; found {
			if state, reason := boot.CompareWith(sources[slices.Index(groups, boot.Group)]); state != userdata.Current {
				stale = append(stale, userdata.StaleClass{Class: class.GetName(), State: state, Reason: reason})
			}
		}
	}
	return stale, nil
}

// kopsUserData returns the user data that kops last wrote for a group.
func (c *Cluster) kopsUserData(ctx context.Context, name string) (string, error) {
	group := lists.First(c.Groups, func(group *kops.InstanceGroup) bool { return group.Name == name })
	if group == nil {
		return "", errors.New("the state store has no such InstanceGroup")
	}
	if c.AWS == nil && !group.IsKarpenterManaged() {
		return "", errors.New("they are in its launch template, and the cluster's AWS account was not reached")
	}
	facts, err := c.BootFacts(ctx, group)
	if err == nil && facts.UserData == "" {
		err = fmt.Errorf("kops has not written its user data yet; run `%s`", c.Commands.Ours("apply"))
	}
	return facts.UserData, err
}

// BootFacts returns the group's user data and, if it names no image, the one that kops chose.
func (c *Cluster) BootFacts(ctx context.Context, group *kops.InstanceGroup) (api.GroupFacts, error) {
	var facts api.GroupFacts
	if group.Spec.Manager == kops.InstanceManagerKarpenter {
		script, err := c.NodeScript(ctx, group.Name)
		facts.UserData = string(script)
		return facts, err
	}
	name := group.Name + "." + c.Name
	image, encoded, err := c.launchTemplate(ctx, name)
	if err != nil {
		return facts, err
	}
	if group.Spec.Image == "" {
		facts.Image = image
	}
	if facts.UserData, err = userdata.Decode(encoded); err != nil {
		return facts, fmt.Errorf("the user data of launch template %s: %w", name, err)
	}
	return facts, nil
}

// launchTemplate returns the image and the user data, in base64, of a launch template. Both are empty if there is none.
func (c *Cluster) launchTemplate(ctx context.Context, name string) (image, userData string, err error) {
	if c.Rehearsal != nil {
		template := c.Rehearsal.LaunchTemplates[name]
		return template.Image, base64.StdEncoding.EncodeToString(template.UserData), nil
	}
	return c.AWS.LaunchTemplate(ctx, name)
}
