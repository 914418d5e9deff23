package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	_ "github.com/aws/karpenter-provider-aws/pkg/apis/v1" // adds AWS's labels to those that any pool may give a node
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A candidate is a pool that the cluster has or should have, as Karpenter's scheduler sees it.
type candidate struct {
	state.Pool
	// missing is set if the cluster lacks it. Its requirements are then nil if nothing says what it would be.
	missing      bool
	requirements scheduling.Requirements
	// zones are those of its class's subnets. It is empty while they are not known.
	zones scheduling.Requirements
	// starting has its claims that are not yet working nodes, the newest first.
	starting []startingClaim
}

func (c *checker) findCandidates() []*candidate {
	var found []*candidate
	for _, pool := range c.Pools.Value {
		found = append(found, &candidate{Pool: pool, requirements: requirementsOf(pool.NodePool), zones: c.zonesOf(pool), starting: c.startingIn(pool.Name)})
	}
	for _, object := range c.MissingPools() {
		pool := &candidate{Pool: state.Pool{NodePool: &karpv1.NodePool{}, Raw: object}, missing: true}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pool.NodePool) == nil && object.Object["spec"] != nil {
			pool.requirements = requirementsOf(pool.NodePool)
		}
		pool.Name = object.GetName()
		found = append(found, pool)
	}
	return found
}

// requirementsOf follows Karpenter's NewNodeClaimTemplate, whose package would bring in the whole controller.
func requirementsOf(pool *karpv1.NodePool) scheduling.Requirements {
	labels := map[string]string{karpv1.NodePoolLabelKey: pool.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"}
	if class := pool.Spec.Template.Spec.NodeClassRef; class != nil {
		labels[karpv1.NodeClassLabelKey(class.GroupKind())] = class.Name
	}
	return both(scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...),
		scheduling.NewLabelRequirements(pool.Spec.Template.Labels), scheduling.NewLabelRequirements(labels))
}

func (c *checker) zonesOf(pool state.Pool) scheduling.Requirements {
	for _, class := range c.Classes.Value {
		if class.Raw.GetName() == classOf(pool) && len(class.Zones) > 0 {
			return scheduling.NewRequirements(scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, class.Zones...))
		}
	}
	return nil
}

func both(all ...scheduling.Requirements) scheduling.Requirements {
	sum := scheduling.Requirements{}
	for _, requirements := range all {
		sum.Add(requirements.Values()...)
	}
	return sum
}

// match parts the pools into those that could take a pod, and the rest with their reasons.
func (w *waitingRoom) match(p *placement) {
	selected := false
	for _, pool := range w.candidates {
		if pool.requirements == nil {
			p.mismatches = append(p.mismatches, w.missingPool(pool, "It may be the one for such a pod."))
			continue
		}
		selector, volumes := pool.unmet(p.selector, nil, "the pod"), ""
		if selector == "" {
			selected, volumes = true, pool.unmetVolumes(p)
		}
		if taints := untolerated(pool.Spec.Template.Spec.Taints, p.tolerations); selector != "" || len(taints) > 0 {
			p.mismatches = append(p.mismatches, mismatch(pool, selector, taints))
		} else if volumes != "" {
			p.mismatches = append(p.mismatches, wrongZone(pool, volumes))
		} else {
			p.matching = append(p.matching, pool)
		}
	}
	// A pool that only a taint keeps the pod from comes before those that the pod does not select.
	slices.SortStableFunc(p.mismatches, func(a, b obstacle) int { return cmp.Or(nearest(a, b), len(b.fixes)-len(a.fixes)) })
	if len(p.matching) == 0 {
		w.considerOtherNodes(p, selected)
	}
}

// considerOtherNodes allows for a cluster that has autoscaling groups beside Karpenter's pools.
func (w *waitingRoom) considerOtherNodes(p *placement, selectsAPool bool) {
	i := slices.IndexFunc(w.machines, func(m *machine) bool {
		return m.claim == nil && m.poolName() == "" &&
			slices.ContainsFunc(p.selector, func(r scheduling.Requirements) bool { return hasLabels(m.node, r) }) &&
			len(untolerated(m.node.Spec.Taints, p.tolerations)) == 0
	})
	switch {
	case i < 0:
	case !selectsAPool && p.selector.all(asksForOwnLabel):
		p.otherReason = forOtherNodes
	case len(p.mismatches) > 0:
		p.mismatches[0].lasting = p.mismatches[0].code == noPool
		p.mismatches[0].evidence = []string{fmt.Sprintf("Such a pod may also go to nodes that Karpenter does not manage, like %s, if one gets room.", w.machines[i].node.Name)}
	}
}

// asksForOwnLabel reports whether a selector needs a label that not every node has, such as a group's name or role.
func asksForOwnLabel(selector scheduling.Requirements) bool {
	for key, requirement := range selector {
		if !karpv1.WellKnownLabels.Has(key) && !kube.AllowsAbsence(requirement) {
			return true
		}
	}
	return false
}

func hasLabels(node *corev1.Node, selector scheduling.Requirements) bool {
	for key, requirement := range selector {
		if value, has := node.Labels[key]; has && !requirement.Has(value) || !has && !kube.AllowsAbsence(requirement) {
			return false
		}
	}
	return true
}

// untolerated leaves out the taints that only express a preference, as Karpenter does in the end.
func untolerated(taints []corev1.Taint, tolerations []corev1.Toleration) []corev1.Taint {
	return filter(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && scheduling.Taints{taint}.Tolerates(tolerations) != nil
	})
}

// unmet says why the pool meets none of the alternatives on a node that has to meet others too, or returns "".
func (pool *candidate) unmet(wanted alternatives, others scheduling.Requirements, who string) string {
	var reasons []string
	for _, alternative := range wanted {
		reason := pool.firstUnmet(alternative, others, who)
		if reason == "" {
			return ""
		}
		reasons = append(reasons, reason)
	}
	return strings.Join(reasons, "; or else ")
}

func (pool *candidate) firstUnmet(wanted, others scheduling.Requirements, who string) string {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		one, has := scheduling.Requirements{key: wanted[key]}, ""
		switch {
		case !pool.requirements.Has(key) && !karpv1.WellKnownLabels.Has(key) && !kube.AllowsAbsence(wanted[key]):
			has = "the pool sets no such label"
		case pool.requirements.Intersects(one) != nil:
			has = "the pool has " + pool.requirements[key].String()
		case pool.zones.Has(key) && both(pool.zones, one).Intersects(scheduling.Requirements{key: pool.requirements.Get(key)}) != nil,
			pool.zones.Intersects(one) != nil:
			has = fmt.Sprintf("the subnets of its class, %s, are in %s", classOf(pool.Pool), listed(slices.Sorted(slices.Values(pool.zones[key].Values()))))
		case others.Intersects(one) != nil:
			has = "the pod's selector or another volume needs " + others[key].String()
		default:
			continue
		}
		return fmt.Sprintf("%s needs %s, and %s", who, wanted[key], has)
	}
	return ""
}

// unmetVolumes says why no node that the pod selects in the pool could mount all its volumes, or returns "".
func (pool *candidate) unmetVolumes(p *placement) string {
	possible := filter(p.selector, func(r scheduling.Requirements) bool { return pool.firstUnmet(r, nil, "") == "" })
	for _, volume := range p.volumes {
		var narrowed alternatives
		for _, sofar := range possible {
			for _, alternative := range volume {
				if pool.firstUnmet(alternative, sofar, "") == "" {
					narrowed = append(narrowed, both(sofar, alternative))
				}
			}
		}
		if len(narrowed) == 0 {
			return pool.unmet(volume, possible[0], "the pod's volume")
		}
		const most = 64 // many volumes with many alternatives each would multiply without end
		possible = narrowed[:min(len(narrowed), most)]
	}
	return ""
}

func mismatch(pool *candidate, selector string, taints []corev1.Taint) obstacle {
	o := obstacle{code: noPoolMatches, cause: "no pool matches", lasting: true}
	var reasons, names []string
	var tolerations []corev1.Toleration
	for _, taint := range taints {
		names = append(names, taint.ToString())
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	if selector != "" {
		reasons = append(reasons, selector)
	} else {
		o.fixes = []Fix{{Text: fmt.Sprintf("If the pod is meant for NodePool %s, add to its tolerations: %s", pool.Name, compactJSON(tolerations))}}
	}
	if len(taints) > 0 {
		reasons = append(reasons, "the pod does not tolerate the taint "+listed(names))
	}
	o.why = fmt.Sprintf("%s %s: %s.", kube.NodePool, pool.Name, strings.Join(reasons, "; also, "))
	o.fixes = append(o.fixes, Fix{Text: "Have the pod select another pool, or make one that suits it. " +
		"Karpenter knows only the labels in a pool's template and requirements, not those that a node gets later."})
	return o
}

func wrongZone(pool *candidate, reason string) obstacle {
	return obstacle{
		code: volumeZone, pool: pool.Name, lasting: true,
		cause: "no pool launches where the volume is", why: fmt.Sprintf("%s %s: %s.", kube.NodePool, pool.Name, reason),
		fixes: []Fix{
			{Text: "Let a pool launch there: add a subnet in that zone to its InstanceGroup, and allow the zone in the pool's requirements and the pod's selector."},
			{Text: "Or move the data, by restoring a snapshot in a zone that the pool has. An EBS volume cannot leave its zone."},
		},
	}
}
