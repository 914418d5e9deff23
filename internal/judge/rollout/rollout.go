// Package rollout says how far Karpenter has come in replacing drifted nodes, and what holds it. It is a pure function of a State.
package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Report is the progress of some pools at one moment.
type Report struct {
	Pools []Pool
	// Obstacles say what holds a node, and when a pod will be killed.
	Obstacles []string
	// Undelivered names the pools and classes of which a new version is on its way to the cluster.
	Undelivered []string
	// Stranded has the workloads that keep a drifted node for good, since they fit no pool.
	Stranded []impact.Stranded
}

// A Pool is the progress of one NodePool.
type Pool struct {
	Name string
	// Current counts the nodes that match and have started, Starting names those that match and have not, and Drifted has the others.
	Current  int
	Starting []string
	Drifted  []*disruption.Machine
	Paused   bool
	Pace     string
}

// Going counts the drifted nodes that Karpenter has begun to replace.
func (p Pool) Going() int {
	return len(lists.Filter(p.Drifted, func(m *disruption.Machine) bool { return !m.Disrupted().IsZero() }))
}

// Of judges the named pools, or else all, in a State that was read with state.ForRollout.
func Of(s *state.State, named []string, now time.Time) (*Report, error) {
	if err := cmp.Or(s.Pools.Err, s.Classes.Err, s.Claims.Err, s.Nodes.Err, s.Pods.Err, s.PDBs.Err); err != nil {
		return nil, err
	}
	live := lists.Map(s.Pools.Value, func(pool state.Pool) string { return pool.Name })
	if unknown := lists.Without(named, live); len(unknown) > 0 {
		return nil, problem.New(NoSuchPool, "the cluster has no NodePool %q; %s", unknown[0], problem.Suggest(unknown[0], live))
	}
	r, forecast, cluster := &Report{}, impact.Ongoing(s, now), disruption.NewCluster(s, now)
	for _, judged := range forecast.Pools {
		if len(named) == 0 || slices.Contains(named, judged.Name) {
			r.add(judged, cluster, s.IsPaused(judged.Name))
		}
	}
	r.Stranded = lists.Filter(forecast.Stranded, func(stranded impact.Stranded) bool { return len(named) == 0 || slices.Contains(named, stranded.Pool) })
	var err error
	r.Undelivered, err = undelivered(s)
	return r, err
}

func undelivered(s *state.State) (objects []string, _ error) {
	published := s.Package()
	delivery, deliveryErr := s.DeliveryOf(published)
	gaps, unseen := s.Gaps(published, s.Bootstrap.Value.KopsAddon)
	for _, gap := range gaps {
		if gap.Wanted != nil && kube.IsPoolOrClass(gap.Wanted) && (gap.AwaitsPatcher() || !s.HasArrived(published, delivery, gap.Wanted)) {
			objects = append(objects, kube.Name(gap.Wanted))
		}
	}
	return objects, cmp.Or(s.Published.Err, deliveryErr, unseen)
}

// NoSuchPool is the code of the error for a name that no live pool has.
const NoSuchPool problem.Code = "no-such-pool"

func (r *Report) add(judged impact.Pool, cluster *disruption.Cluster, paused bool) {
	pool, due := Pool{Name: judged.Name, Paused: paused, Pace: judged.Pace}, map[string]bool{}
	for _, claim := range judged.Claims {
		due[claim.Name] = claim.Fate == impact.Replaced
	}
	for _, m := range cluster.Machines {
		switch {
		case m.Claim == nil || m.PoolName() != pool.Name:
		case due[m.Claim.Name] || m.Is(karpv1.ConditionTypeDrifted):
			pool.Drifted = append(pool.Drifted, m)
			r.Obstacles = append(r.Obstacles, drainHolds(cluster, m)...)
		case !m.Deleted().IsZero():
		case m.Initialized():
			pool.Current++
		default:
			pool.Starting = append(pool.Starting, m.Claim.Name)
		}
	}
	for _, hold := range judged.Holds {
		r.Obstacles = append(r.Obstacles, hold.Describe(pool.Name))
	}
	r.Pools = append(r.Pools, pool)
}

// drainHolds names the pods that a node which is being drained waits for.
func drainHolds(cluster *disruption.Cluster, m *disruption.Machine) (sentences []string) {
	if m.Deleted().IsZero() || m.Node == nil {
		return nil
	}
	for _, hold := range cluster.DrainHolds(m.Pods...) {
		pods := display.Series(lists.Map(hold.Pods, func(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }))
		sentence := fmt.Sprintf("The drain of %s waits for %s, through %s.", m.Node.Name, pods, impact.CauseOf(hold))
		if deadline := m.Deadline(); !deadline.IsZero() {
			sentence += " They are killed by " + display.Time(deadline) + "."
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// Done reports whether no node is drifted, and every new one has started.
func (r *Report) Done() bool {
	return len(r.Undelivered) == 0 && lists.All(r.Pools, func(pool Pool) bool { return len(pool.Drifted)+len(pool.Starting) == 0 })
}

// Stalled reports whether all that is left waits for `rollout resume`.
func (r *Report) Stalled() bool {
	return !r.Done() && len(r.Undelivered) == 0 && lists.All(r.Pools, func(pool Pool) bool {
		return len(pool.Starting)+pool.Going() == 0 && (pool.Paused || len(pool.Drifted) == 0)
	})
}

// Lines describes each pool that has nodes, and then the obstacles. With bars, each pool also gets a progress bar.
func (r *Report) Lines(bars bool) (lines []string) {
	const barWidth, mostObstacles = 20, 8
	for _, pool := range r.Pools {
		total := pool.Current + len(pool.Drifted)
		if total+len(pool.Starting) == 0 {
			continue
		}
		line := fmt.Sprintf("%s: %d of %s up to date", pool.Name, pool.Current, display.Count(total, "node"))
		if bars {
			done := barWidth * pool.Current / max(total, 1)
			line = "[" + strings.Repeat("#", done) + strings.Repeat(".", barWidth-done) + "] " + line
		}
		if len(pool.Starting) > 0 {
			line += fmt.Sprintf(", %d starting", len(pool.Starting))
		}
		if pool.Going() > 0 {
			line += fmt.Sprintf(", %d going", pool.Going())
		}
		if pool.Paused {
			line += "; paused"
		} else if pool.Pace != "" {
			line += "; " + pool.Pace
		}
		lines = append(lines, display.OneLine(line))
	}
	if len(r.Undelivered) > 0 {
		lines = append(lines, "Waiting for the cluster to get the new "+display.Series(r.Undelivered)+"; `kops-karpenter status` says what is pending")
	}
	for _, obstacle := range r.Obstacles[:min(len(r.Obstacles), mostObstacles)] {
		lines = append(lines, "  "+display.OneLine(obstacle))
	}
	if more := len(r.Obstacles) - mostObstacles; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more, which `kops-karpenter doctor --min-age=0` lists", more))
	}
	return lines
}

// Unsettled says which of the workloads that some pods belong to do not run in full, or returns "".
func Unsettled(s *state.State, moved []*corev1.Pod) string {
	owners := map[types.UID]bool{}
	for _, pod := range moved {
		if owner := metav1.GetControllerOf(pod); owner != nil {
			owners[owner.UID] = true
		}
	}
	pods := slices.Concat(append(slices.Collect(maps.Values(s.Pods.Value.ByNode)), s.Pods.Value.Waiting)...)
	unready := lists.Filter(pods, func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOf(pod)
		return owner != nil && owners[owner.UID] && podutil.IsActive(pod) && disruption.PodReady(pod) != corev1.ConditionTrue
	})
	if len(unready) == 0 {
		return ""
	}
	return display.Series(lists.Set(lists.Map(unready, func(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }))) + " to be Ready"
}
