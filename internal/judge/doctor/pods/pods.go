// Package pods says why the pods that wait for a node get none.
package pods

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A podGroup is the waiting pods of one namespace that ask for the same, the longest waiting first.
type podGroup struct {
	*match
	pods []*corev1.Pod
	// refusal is Karpenter's latest reason for giving one of them no node. It is zero if there is none.
	refusal state.Event
}

func (g *podGroup) requests() corev1.ResourceList {
	return placement.Requests(g.pods[0])
}

func (g *podGroup) refused() bool { return g.refusal.Reason != "" }

// An obstacle is what keeps one pool from giving a group of pods a node.
type obstacle struct {
	code check.Code
	pool string
	// cause ends the summary of a finding, and why is the pool's line in its evidence.
	cause, why string
	// evidence and fixes count only for the obstacle that a finding is named for.
	evidence []string
	fixes    []check.Fix
	// lasting is set if it cannot pass by itself. If not, it is timed from since, or from when the pods began to wait.
	lasting bool
	since   time.Time
}

// The codes of the obstacles.
const (
	noPool          check.Code = "no-pool"
	noPoolMatches   check.Code = "no-pool-matches"
	volumeZone      check.Code = "volume-zone"
	poolStopped     check.Code = "pool-stopped"
	poolUnavailable check.Code = "pool-unavailable"
	poolAtLimit     check.Code = "pool-at-limit"
	podTooLarge     check.Code = "pod-too-large"
	noInstanceType  check.Code = "no-instance-type"
	podRefused      check.Code = "pod-refused"
	noCapacity      check.Code = "no-capacity"
	quotaExceeded   check.Code = "quota-exceeded"
	launchFails     check.Code = "launch-fails"
	nodesNotJoining check.Code = "nodes-not-joining"
	podUnexplained  check.Code = "pod-unexplained"
)

// nearestFirst orders the obstacles by how near the pool came to a node. A finding is named for the nearest.
var nearestFirst = []check.Code{
	podUnexplained, quotaExceeded, noCapacity, poolAtLimit, podTooLarge, noInstanceType, podRefused,
	poolUnavailable, noPool, poolStopped, volumeZone, noPoolMatches,
}

// A waitingRoom judges the pods that have no node.
type waitingRoom struct {
	pass    *check.Pass
	state   *state.State
	cluster *disruption.Cluster
	*eventIndex
	candidates []*candidate
	reader     *placement.Reader
	// matches are shared, since the pods of one workload need the same.
	matches map[*placement.Needs]*match
	// poolsShown limits the pools that a finding explains.
	poolsShown int
}

func newWaitingRoom(p *check.Pass, s *state.State, poolsShown int) (*waitingRoom, error) {
	if err := errors.Join(s.Pods.Err, s.Pools.Err, s.Classes.Err, s.Claims.Err, s.Nodes.Err); err != nil {
		return nil, err
	}
	cluster := disruption.NewCluster(s, p.Now)
	return &waitingRoom{
		pass: p, state: s, cluster: cluster, eventIndex: indexEvents(s.SchedulingEvents.Value, p.Now), candidates: findCandidates(s, cluster),
		reader: placement.NewReader(s.Volumes.Value), matches: map[*placement.Needs]*match{}, poolsShown: poolsShown,
	}, nil
}

// Check reports each group of pods that waits for a node, and counts those that no new node would help.
func Check(p *check.Pass, s *state.State) error {
	w, err := newWaitingRoom(p, s, 8)
	if err != nil {
		return err
	}
	groups, others := w.sort(s.Pods.Value.Waiting)
	for _, reason := range slices.Sorted(maps.Keys(others)) {
		p.OtherPods = append(p.OtherPods, check.OtherPods{Reason: reason, Count: others[reason]})
	}
	for _, g := range groups {
		w.judge(g, p.ReportAfter)
	}
	return errors.Join(s.SchedulingEvents.Err, s.Volumes.Err)
}

// sort groups the pods that are Karpenter's to place, and counts the others by their reason.
func (w *waitingRoom) sort(pods []*corev1.Pod) (groups []*podGroup, others map[string]int) {
	type key struct {
		namespace, rest string
		match           *match
	}
	byKey, others := map[key]*podGroup{}, map[string]int{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), longestWaitingFirst) {
		m, otherReason := w.matchOf(pod)
		if otherReason != "" {
			others[otherReason]++
		}
		if m == nil {
			continue
		}
		spec := pod.Spec
		rest := corev1.PodSpec{Containers: spec.Containers, Affinity: spec.Affinity, TopologySpreadConstraints: spec.TopologySpreadConstraints}
		k := key{pod.Namespace, placement.Fingerprint(rest), m}
		if byKey[k] == nil {
			byKey[k] = &podGroup{match: m}
			groups = append(groups, byKey[k])
		}
		byKey[k].pods = append(byKey[k].pods, pod)
	}
	return groups, others
}

// judge reports apart the pods of a group for which Karpenter has a node, whether starting or running, and those for which it has none.
func (w *waitingRoom) judge(g *podGroup, report func(after time.Duration, f check.Finding)) {
	var starting, placed, unplaced []*corev1.Pod
	var awaited, chosen *disruption.Machine
	unnamed := w.startingFor(g, time.Time{}) // Karpenter limits its events, so in a burst most pods get none
	for _, pod := range g.pods {
		verdict, m := w.verdicts[pod.UID], unnamed
		if verdict.Reason == events.FailedScheduling {
			if m = w.startingSince(g, verdict); m == nil && !verdict.Time.Before(g.refusal.Time) {
				g.refusal = verdict
			}
		} else if nominee := w.nominee(verdict); nominee != nil {
			m = nominee
		}
		switch {
		case m == nil:
			unplaced = append(unplaced, pod)
		case isStarting(m):
			if starting = append(starting, pod); awaited == nil || m.Claim.CreationTimestamp.Before(&awaited.Claim.CreationTimestamp) {
				awaited = m
			}
		default:
			placed, chosen = append(placed, pod), cmp.Or(chosen, m)
		}
	}
	if len(starting) > 0 {
		report(w.finding(starting, w.slowStart(awaited, starting[0])))
	}
	if len(placed) > 0 {
		report(w.finding(placed, w.notBound(chosen, placed[0])))
	}
	if len(unplaced) > 0 {
		obstacles := w.obstacles(&podGroup{g.match, unplaced, g.refusal})
		if obstacles[0].code != podUnexplained || w.state.SchedulingEvents.Err == nil {
			report(w.finding(unplaced, obstacles...))
		}
	}
}

// obstacles returns each pool's, the nearest first. There is at least one.
func (w *waitingRoom) obstacles(g *podGroup) []obstacle {
	if len(w.candidates) == 0 {
		return []obstacle{noPoolAtAll(w.pass)}
	}
	var found []obstacle
	said := reasonsByPool(g.refusal.Message)
	for _, pool := range g.matching {
		found = append(found, w.obstacleIn(pool, g, said[pool.Name]))
	}
	slices.SortStableFunc(found, nearest)
	// Those that do not match are sorted already, and one more than is shown tells that there are more.
	return append(found, g.mismatches[:min(len(g.mismatches), w.poolsShown+1)]...)
}

func nearest(a, b obstacle) int {
	return slices.Index(nearestFirst, a.code) - slices.Index(nearestFirst, b.code)
}

// finding is named for the first obstacle. It also returns how long that must have lasted to be reported.
func (w *waitingRoom) finding(pods []*corev1.Pod, obstacles ...obstacle) (after time.Duration, f check.Finding) {
	first, main := pods[0], obstacles[0]
	f = check.Finding{Code: main.code, Object: check.ObjectOf("Pod", first), Pods: len(pods), Fixes: main.fixes, Since: disruption.Latest(waitingSince(first), main.since)}
	requests, waited := amounts(placement.Requests(first)), w.pass.Age(waitingSince(first))
	if len(pods) == 1 {
		f.Summary = f.Object.String() + " has no node: " + main.cause
		f.Evidence = []string{fmt.Sprintf("It has waited for %s, and requests %s.", waited, requests)}
	} else {
		names := lists.Map(pods, (*corev1.Pod).GetName)
		f.Summary = fmt.Sprintf("%d pods in %s have no node: %s", len(pods), first.Namespace, main.cause)
		f.Evidence = []string{fmt.Sprintf("%s have waited for up to %s. Each requests %s.", display.Series(names), waited, requests)}
	}
	if main.pool != "" {
		f.Blocker = check.Object{Kind: kube.NodePool, Name: main.pool}
	}
	if main.code == volumeZone {
		for _, volume := range first.Spec.Volumes {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s mounts the PersistentVolumeClaim %s.", first.Name, volume.PersistentVolumeClaim.ClaimName))
		}
	}
	f.Evidence = append(append(f.Evidence, main.why), main.evidence...)
	for i, other := range obstacles[1:] {
		if i+1 == w.poolsShown {
			f.Evidence = append(f.Evidence, fmt.Sprintf("`%s` explains the other pools.", w.pass.Commands.Ours("doctor pod", first.Namespace+"/"+first.Name)))
			break
		}
		f.Evidence = append(f.Evidence, other.why)
	}
	if main.lasting {
		return 0, f
	}
	return w.pass.MinAge, f
}

func scheduledCondition(pod *corev1.Pod) corev1.PodCondition {
	return lists.First(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled
	})
}

func waitingSince(pod *corev1.Pod) time.Time {
	return disruption.Latest(pod.CreationTimestamp.Time, scheduledCondition(pod).LastTransitionTime.Time)
}

func longestWaitingFirst(a, b *corev1.Pod) int {
	return cmp.Or(waitingSince(a).Compare(waitingSince(b)), strings.Compare(a.Name, b.Name))
}

// amounts reads "cpu 2 and memory 4Gi".
func amounts(resources corev1.ResourceList) string {
	parts := lists.Map(slices.Sorted(maps.Keys(resources)), func(name corev1.ResourceName) string { return string(name) + " " + state.Amount(resources[name]) })
	return cmp.Or(display.Series(parts), "nothing")
}
