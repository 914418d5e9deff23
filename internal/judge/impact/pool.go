package impact

import (
	"cmp"
	"reflect"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// A pool is one NodePool on both sides of the change, with its nodes.
type pool struct {
	name string
	// before is nil if the pool is new, and after if it is removed.
	before, after *version
	// unreadable says why the pool's next version cannot be judged. The live one then stands in for it.
	unreadable error
	nodes      []*node
}

// A version is a NodePool and its class, on one side of the change.
type version struct {
	*karpv1.NodePool
	object *kube.Object
	// class is nil if the cluster lacks it.
	class    *kube.Object
	selected cloud.Selection
	offer    *placement.Offer
}

// A node is a NodeClaim that is not being deleted already, with what becomes of it. Its fate is empty if nothing does.
type node struct {
	*disruption.Machine
	fate        Fate
	reason      string
	restartWith string
}

// goes reports whether the change makes Karpenter remove the node.
func (n *node) goes() bool { return n.fate == Deleted || n.fate == Replaced || n.fate == Released }

// poolsOf pairs the live pools with those of a change, in the order of their names.
func poolsOf(s *state.State, change Change, cluster *disruption.Cluster) []*pool {
	live, _ := s.LiveObjects() // Of has looked at the errors of the pools and classes
	ofOthers := lists.Filter(live, func(object *kube.Object) bool {
		return !kube.IsOurs(object) && object.GetLabels()[names.ManagedByLabel] != names.KopsManager
	})
	next := append(lists.Map(change.Objects, kube.WithDefaults), ofOthers...) // of two with one name, the first is found
	return lists.Map(kube.NamesOfKind(slices.Concat(live, next), kube.NodePool), func(name string) *pool {
		p := &pool{name: name}
		if served, exists := lists.Find(s.Pools.Value, func(p state.Pool) bool { return p.Name == name }); exists {
			class := kube.Named(live, kube.NodeClass, served.Class())
			p.before = &version{NodePool: served.NodePool, object: served.Raw, class: class, selected: statusOf(class)}
			p.before.offer = placement.OfferOf(served.NodePool, placement.Zones(p.before.selected.Subnets))
		}
		if object := kube.Named(next, kube.NodePool, name); object != nil {
			class := kube.ClassOf(object)
			p.after, p.unreadable = nextVersion(object, kube.Named(live, kube.NodeClass, class), kube.Named(next, kube.NodeClass, class), change)
			p.after = cmp.Or(p.after, p.before)
		}
		for _, m := range cluster.Machines {
			if p.before != nil && m.Claim != nil && m.PoolName() == name && m.Deleted().IsZero() {
				p.nodes = append(p.nodes, &node{Machine: m})
			}
		}
		return p
	})
}

// nextVersion reads a pool as it will be. Its class selects what the live class does, but for the terms that change.
func nextVersion(object, liveClass, class *kube.Object, change Change) (*version, error) {
	v := &version{NodePool: &karpv1.NodePool{}, object: object, class: class, selected: statusOf(liveClass)}
	if err := kube.Convert(object.Object, v.NodePool); err != nil {
		return nil, err
	}
	if class == nil {
		v.offer = placement.OfferOf(v.NodePool, nil)
		return v, nil
	}
	asked := change.Selected[class.GetName()]
	for _, field := range cloud.ChangedTerms(liveClass, class) {
		switch v.selected.Err = asked.Err; field {
		case cloud.ImageTerms:
			v.selected.Images = asked.Images
		case cloud.SubnetTerms:
			v.selected.Subnets = asked.Subnets
		case cloud.SecurityGroupTerms:
			v.selected.SecurityGroups = asked.SecurityGroups
		}
	}
	if left := placement.LeftoverSubnetsOf(class, v.selected.Subnets, change.GroupZones); left != nil && change.Untags {
		v.selected.Subnets = lists.Filter(v.selected.Subnets, func(subnet awsv1.Subnet) bool { return !slices.Contains(left.IDs, subnet.ID) })
	}
	// kops may be about to make a subnet that a term names, or to tag one for the class's group.
	zones := placement.Zones(v.selected.Subnets)
	if group := placement.GroupSelectedBy(class); slices.Contains(asked.Unmatched, cloud.SubnetTerms) {
		zones = nil
	} else if zones != nil {
		zones = slices.Concat(zones, change.GroupZones[group])
	}
	v.offer = placement.OfferOf(v.NodePool, zones)
	return v, nil
}

// statusOf returns what Karpenter has found for a live class, which may be nil.
func statusOf(class *kube.Object) (selected cloud.Selection) {
	if class != nil {
		selected.Err = kube.Convert(class.Object["status"], &selected)
	}
	return selected
}

// affectsPods reports whether the change bears on where any pod can run.
func (p *pool) affectsPods() bool {
	differs := func(a, b *kube.Object) bool {
		return a != b && (a == nil || b == nil || !reflect.DeepEqual(kube.SpecOf(a), kube.SpecOf(b)))
	}
	return p.before == nil || p.after == nil || slices.ContainsFunc(p.nodes, (*node).goes) ||
		differs(p.before.object, p.after.object) || differs(p.before.class, p.after.class)
}

// leftoverZones says which zones the pool's class goes on using, though its InstanceGroup no longer lists them.
func (p *pool) leftoverZones(groupZones map[string][]string, commands shell.Commands) []Note {
	if p.after == nil || p.after.class == nil {
		return nil
	}
	left := placement.LeftoverSubnetsOf(p.after.class, p.after.selected.Subnets, groupZones)
	if left == nil {
		return nil
	}
	return []Note{{left.String() + " " + placement.RemoveLeftoverTag, left.Command(commands)}}
}

// report returns what is to be said of the pool.
func (p *pool) report(cluster *disruption.Cluster) Pool {
	r := Pool{Name: p.name, Nodes: len(p.nodes), Removed: p.after == nil && p.unreadable == nil, Holds: holdsOn(p.nodes, cluster)}
	for _, n := range p.nodes {
		if n.fate != "" {
			r.Claims = append(r.Claims, Claim{Name: n.Claim.Name, Node: n.Claim.Status.NodeName, Fate: n.fate, Reason: n.reason, RestartWith: n.restartWith})
		}
	}
	if p.before != nil && p.after != nil && p.before.Spec.Replicas != nil && p.after.Spec.Replicas != nil {
		r.Surplus = max(0, min(len(p.nodes), int(*p.before.Spec.Replicas))-int(*p.after.Spec.Replicas))
	}
	switch {
	case r.Removed && r.Nodes > 0:
		r.Pace = "all at once, whatever the budgets say"
	case r.Count(Replaced, Released, MayBeReplaced) > 0:
		r.Pace = p.pace(cluster)
	}
	return r
}
