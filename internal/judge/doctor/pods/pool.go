package pods

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/delivery"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// obstacleIn says why a pool that matches some pods gives them no node. reason is Karpenter's own for this pool, if it gave one.
func (w *waitingRoom) obstacleIn(pool *candidate, g *podGroup, reason string) obstacle {
	if o, closed := w.closed(pool, g); closed {
		return o
	}
	// Karpenter never withdraws a refusal. One from before the pool was ready, as after a deleted pool is restored, is about the other pools.
	readySince := meta.FindStatusCondition(pool.Conditions(), "Ready").LastTransitionTime.Time
	if g.refusal.Time.Before(readySince) {
		g, reason = &podGroup{match: g.match, pods: g.pods}, ""
	}
	exhausted := pool.exhausted(g.requests())
	short, isShort := w.shortageIn(pool.Name)
	ownLaunchFailed := slices.ContainsFunc(g.pods, func(pod *corev1.Pod) bool { return w.lostLaunch[pod.UID] })
	o := obstacle{pool: pool.Name, lasting: g.refused(), since: readySince}
	switch noTypes, topology := w.noTypes[pool.Name], topologyReason(g.refusal.Message); {
	case saysLimit(reason), len(exhausted) > 0 && (!saysTooLarge(reason) || !pool.neverHolds(g.requests())):
		return w.atLimit(pool, g, exhausted)
	case isShort && (ownLaunchFailed || !saysTooLarge(reason)) && topology == "":
		return w.noInstances(pool, g, short)
	case saysTooLarge(reason):
		return w.tooLarge(pool, g)
	case reason != "" || noTypes.Reason != "" && topology == "":
		o.code, o.cause = noInstanceType, "no instance type meets all that is asked"
		o.why = fmt.Sprintf("NodePool %s: Karpenter says: %s.", pool.Name, abridged(cmp.Or(reason, noTypes.Message)))
		o.evidence = []string{fmt.Sprintf("The pool has %s.", pool.offer.Requirements), g.selects()}
		o.fixes = []check.Fix{changePool(w.pass, pool, "Have the pod select less, or allow an instance type that its zones offer", requirementsField)}
	case g.refused():
		o.code, o.cause = podRefused, "Karpenter refuses to launch one"
		o.why = fmt.Sprintf("NodePool %s matches, but Karpenter said %s ago: %s.", pool.Name, w.pass.Age(g.refusal.Time), abridged(cmp.Or(topology, g.refusal.Message)))
		o.fixes = []check.Fix{w.pass.KubectlOn("Correct what Karpenter names. The pod's events have its whole answer:", "describe", check.ObjectOf("Pod", g.pods[0]))}
		if topology != "" {
			o.cause = "no new node would meet the pod affinity or spread constraint"
			o.fixes[0].Text = "Loosen the constraint, or give the pool the zone or label that it needs. The pod's events have Karpenter's whole answer:"
		}
	default:
		o.code, o.cause, o.fixes = podUnexplained, "Karpenter has neither launched one nor said why", []check.Fix{w.pass.ReadLog()}
		o.why, o.evidence = fmt.Sprintf("NodePool %s matches, and is within its limits.", pool.Name), []string{w.pass.ControllerTrouble()}
		if len(w.cluster.Unlaunched) > 0 {
			o.evidence = append(o.evidence, "Karpenter adds no node while a claim waits for its instance, as does "+display.Series(w.cluster.Unlaunched)+".")
		}
	}
	return o
}

func (m *match) selects() string {
	if selector := m.Selector[0]; len(selector) > 0 {
		return fmt.Sprintf("The pod needs %s.", selector)
	}
	return ""
}

// closed returns the obstacle of a pool that launches nothing for any pod.
func (w *waitingRoom) closed(pool *candidate, g *podGroup) (_ obstacle, closed bool) {
	object, conditions := check.ObjectOf(kube.NodePool, pool), pool.Conditions()
	o := obstacle{code: poolUnavailable, pool: pool.Name, lasting: true}
	switch {
	case pool.missing:
		return missingPool(w.pass, w.state, pool, "It would match."), true
	case pool.DeletionTimestamp != nil:
		o.cause, o.fixes = object.String()+" is being deleted", []check.Fix{{Text: "Have the pod select another pool, or make this one again once it has gone."}}
		o.why = object.String() + " matches, and is being deleted."
	case pool.Stopped():
		o.code, o.cause = poolStopped, object.String()+" is set to launch nothing"
		o.why = object.String() + " matches, and has a limit of zero, as `launch: false` gives it."
		o.fixes = []check.Fix{{Text: "If the pool is being retired, have the pod select another."}, changePool(w.pass, pool, "If not, remove `launch: false` or the limit of zero", poolField{})}
	case !meta.IsStatusConditionTrue(conditions, "Ready"):
		o.cause, o.why, o.lasting = object.String()+" is not Ready", object.String()+" matches, and is not Ready.", delivery.PatienceWith(w.pass, conditions) == 0
		fault := delivery.WhyNotReady(w.pass, w.state, pool.Pool)
		o.evidence, o.fixes, o.since = append([]string{fault.Summary + "."}, fault.Evidence...), fault.Fixes, fault.Since
	case pool.Spec.Replicas != nil:
		o.code, o.cause, o.lasting = poolAtLimit, object.String()+" is static", g.refused()
		o.why = fmt.Sprintf("%s matches, and is static: it keeps %s, whatever pods wait.", object, display.Count(int(*pool.Spec.Replicas), "node"))
		o.fixes = []check.Fix{changePool(w.pass, pool, "Give the pool more nodes", poolField{"replicas", "minSize"})}
	default:
		return o, false
	}
	return o, true
}

func missingPool(p *check.Pass, s *state.State, pool *candidate, relevance string) obstacle {
	return obstacle{
		code: noPool, pool: pool.Name, lasting: true, cause: "NodePool " + pool.Name + " is missing",
		why: fmt.Sprintf("NodePool %s should exist, and does not. %s", pool.Name, relevance), fixes: delivery.RestorePool(p, s, pool.Raw),
	}
}

func noPoolAtAll(p *check.Pass) obstacle {
	o := obstacle{code: noPool, lasting: true, cause: "there is no NodePool", why: "Karpenter launches nodes only for a pool.", evidence: []string{p.ControllerTrouble()}}
	o.fixes = []check.Fix{p.Apply("Make one, from an InstanceGroup that has `manager: Karpenter` or that your config lists under spec.nodePools.")}
	return o
}

// exhausted returns the limits that leave no room for a node with a pod's requests.
func (pool *candidate) exhausted(requests corev1.ResourceList) []corev1.ResourceName {
	var found []corev1.ResourceName
	for name, limit := range pool.Spec.Limits {
		left := limit.DeepCopy()
		left.Sub(pool.Status.Resources[name])
		if left.Cmp(requests[name]) < 0 || left.Sign() == 0 && state.EveryNodeHas(name) {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return found
}

// neverHolds reports whether a pod requests more than the pool may have in all.
func (pool *candidate) neverHolds(requests corev1.ResourceList) bool {
	for name, limit := range pool.Spec.Limits {
		if limit.Cmp(requests[name]) < 0 {
			return true
		}
	}
	return false
}

func (w *waitingRoom) atLimit(pool *candidate, g *podGroup, exhausted []corev1.ResourceName) obstacle {
	o := obstacle{code: poolAtLimit, pool: pool.Name, lasting: g.refused(), cause: "NodePool " + pool.Name + " is at its limit"}
	o.why = fmt.Sprintf("NodePool %s matches, and uses %s.", pool.Name, cmp.Or(state.Use(pool.Status.Resources, pool.Spec.Limits, " of "), "no limit any more"))
	if len(exhausted) == 0 {
		exhausted = slices.Sorted(maps.Keys(pool.Spec.Limits))
		o.evidence = []string{fmt.Sprintf("Karpenter said %s ago that even its smallest instance type would pass the limit.", w.pass.Age(g.refusal.Time))}
	}
	o.fixes = []check.Fix{raiseLimits(w.pass, pool, g, exhausted)}
	return o
}

func (w *waitingRoom) tooLarge(pool *candidate, g *podGroup) obstacle {
	o := obstacle{
		code: podTooLarge, pool: pool.Name, lasting: true, cause: "no instance type is large enough",
		why:      fmt.Sprintf("NodePool %s matches, but none of its instance types has room for such a pod beside the DaemonSets.", pool.Name),
		evidence: []string{fmt.Sprintf("The pool has %s.", pool.offer.Requirements)},
		fixes:    []check.Fix{changePool(w.pass, pool, "Lower the pod's requests, or allow an instance type that has enough", requirementsField)},
	}
	if _, asks := g.requests()[corev1.ResourceEphemeralStorage]; asks {
		o.evidence = append(o.evidence, "Ephemeral storage comes from the class's root volume, whatever the instance type.")
	}
	if len(pool.Spec.Limits) > 0 {
		o.evidence = append(o.evidence, fmt.Sprintf("It uses %s, and Karpenter leaves out the types that would pass a limit.", state.Use(pool.Status.Resources, pool.Spec.Limits, " of ")))
	}
	if exhausted := pool.exhausted(g.requests()); len(exhausted) > 0 {
		o.fixes = append(o.fixes, raiseLimits(w.pass, pool, g, exhausted))
	}
	if short, isShort := w.shortageIn(pool.Name); isShort {
		o.evidence = append(o.evidence, fmt.Sprintf("It also leaves out those that EC2 has just refused (%s).", ec2Words(short.Message)))
	}
	return o
}

// A poolField is a field of a NodePool's spec, and those of the InstanceGroup from which kops sets it, if it does.
type poolField struct{ path, groupFields string }

var requirementsField = poolField{"template.spec.requirements", "machineType, mixedInstancesPolicy and subnets"}

// changePool is ChangePool for a field that kops may take from the pool's InstanceGroup.
func changePool(p *check.Pass, pool *candidate, change string, field poolField) check.Fix {
	if pool.Labels[names.ManagedByLabel] != names.KopsManager || field.groupFields == "" {
		return p.ChangePool(pool, change, field.path)
	}
	return check.Fix{
		Text:    fmt.Sprintf("%s. kops takes that from %s, so edit the group and then run `%s`:", change, field.groupFields, p.Commands.Ours("apply")),
		Command: p.Commands.Kops("edit instancegroup", pool.Name),
	}
}

func raiseLimits(p *check.Pass, pool *candidate, g *podGroup, limits []corev1.ResourceName) check.Fix {
	if len(limits) == 0 {
		return check.Fix{Text: "Wait for Karpenter to try again, since the pool's limit has been removed."}
	}
	field := poolField{path: "limits"}
	if slices.Equal(limits, []corev1.ResourceName{state.NodesLimit}) {
		field = poolField{"limits.nodes", "maxSize"}
	}
	if manager := pool.Labels[names.ManagedByLabel]; manager == names.KopsManager || manager == names.Manager {
		return changePool(p, pool, "Raise the limit", field)
	}
	// Twice what the pods request leaves room for DaemonSets, and for instance types that do not fit them exactly.
	raised := corev1.ResourceList{}
	for _, name := range limits {
		needed, limit := g.requests()[name].DeepCopy(), pool.Spec.Limits[name].DeepCopy()
		needed.Mul(2 * int64(len(g.pods)))
		needed.Add(pool.Status.Resources[name])
		limit.Mul(2)
		raised[name] = slices.MaxFunc([]resource.Quantity{needed, limit}, func(a, b resource.Quantity) int { return a.Cmp(b) })
	}
	return p.KubectlOn("Raise the limit wherever the pool comes from, or for now with:",
		"patch", check.ObjectOf(kube.NodePool, pool), "--type=merge", "-p", jsondoc.Line(map[string]any{"spec": map[string]any{"limits": raised}}))
}
