package status

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Pool is a NodePool that the cluster has, should have, or still has nodes of.
type Pool struct {
	Name  string `json:"name"`
	Class string `json:"class,omitempty"`
	State string `json:"state"`
	// Replicas is set for a static pool.
	Replicas *int64 `json:"replicas,omitempty"`
	Nodes    *Nodes `json:"nodes"`
	// Use is what Karpenter counts against the limits.
	Use    corev1.ResourceList `json:"use,omitempty"`
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// The values of Pool.State.
const (
	ready    = "ready"
	notReady = "not-ready"
	stopped  = "stopped"
	deleting = "deleting"
	missing  = "missing"
	// noGroup is a pool whose InstanceGroup is gone, and stale one whose user data kops has since changed.
	noGroup = "no-group"
	stale   = "stale"
)

// Nodes counts a pool's NodeClaims, so that those which are starting count too.
type Nodes struct {
	Total   int `json:"total"`
	Ready   int `json:"ready"`
	Drifted int `json:"drifted"`
	Spot    int `json:"spot"`
	// Deleting counts those that Karpenter is draining or terminating.
	Deleting int `json:"deleting"`
	// NeedUpdate counts those that kops has marked with kops.k8s.io/needs-update.
	NeedUpdate int `json:"needUpdate"`
}

func (r *Report) addPools(s *state.State) {
	if known(r, true, s.Pools.Err) == nil {
		return
	}
	pools, nodes := map[string]Pool{}, countNodes(disruption.NewCluster(s, r.Time))
	for name := range nodes {
		pools[name] = Pool{Name: name, State: missing}
	}
	for _, pool := range s.MissingPools() {
		pools[pool.GetName()] = Pool{Name: pool.GetName(), State: missing}
	}
	for _, pool := range s.Pools.Value {
		pools[pool.Name] = poolOf(s, pool)
	}
	r.Pools = []Pool{}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		pool := pools[name]
		pool.Nodes = known(r, nodes[name], s.Claims.Err, s.Nodes.Err)
		r.Pools = append(r.Pools, pool)
	}
}

func poolOf(s *state.State, live state.Pool) Pool {
	pool := Pool{Name: live.Name, Class: live.Class(), State: ready, Replicas: live.Spec.Replicas}
	pool.Use, pool.Limits = live.Status.Resources, corev1.ResourceList(live.Spec.Limits)
	switch {
	case live.DeletionTimestamp != nil:
		pool.State = deleting
	case !meta.IsStatusConditionTrue(live.Conditions(), "Ready"):
		pool.State = notReady
	case lacksGroup(s, pool.Class):
		pool.State = noGroup
	case slices.ContainsFunc(s.StaleLive.Value, func(class userdata.StaleClass) bool {
		return class.Class == pool.Class && class.State != userdata.Unverified
	}):
		pool.State = stale
	case live.Stopped():
		pool.State = stopped
	}
	return pool
}

// lacksGroup reports whether a class's nodes would ask kops-controller for the config of a group that does not exist.
func lacksGroup(s *state.State, name string) bool {
	class, found := s.Class(name)
	if !found || s.Spec.Err != nil {
		return false
	}
	group := kube.Text(class.Raw.Object, "spec", "tags", nodegroup.GroupTag)
	return group != "" && s.Spec.Value.GroupZones[group] == nil
}

func countNodes(cluster *disruption.Cluster) map[string]Nodes {
	byPool := map[string]Nodes{}
	for _, m := range cluster.Machines {
		if m.Claim == nil || m.PoolName() == "" {
			continue
		}
		nodes := byPool[m.PoolName()]
		nodes.Total++
		if !m.Deleted().IsZero() {
			nodes.Deleting++
		}
		if m.Node != nil && metav1.HasAnnotation(m.Node.ObjectMeta, state.NeedsUpdateAnnotation) {
			nodes.NeedUpdate++
		}
		if isReady, _ := m.Ready(); isReady {
			nodes.Ready++
		}
		if m.Is(karpv1.ConditionTypeDrifted) {
			nodes.Drifted++
		}
		if m.Claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot {
			nodes.Spot++
		}
		byPool[m.PoolName()] = nodes
	}
	return byPool
}
