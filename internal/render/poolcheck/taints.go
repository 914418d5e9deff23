package poolcheck

import (
	"fmt"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// The nodes of a group all boot alike, whatever their pool. This file checks that a pool's own labels and taints still hold.

// registersWithTaint reports whether the kubelet registers with the taint that Karpenter removes once it has put
// the pool's labels and taints on the node.
func registersWithTaint(kops release.Kops, g *resolve.Group) bool {
	return g.IsKarpenterManaged() && kops.TaintsUnregistered || slices.ContainsFunc(g.WrittenTaints(), isUnregisteredTaint)
}

func isUnregisteredTaint(taint string) bool {
	return strings.HasPrefix(taint, karpv1.UnregisteredTaintKey)
}

// notOnNodes returns the way to record a label or taint that the pool's nodes would not have. It is only a warning for a group's own pool,
// since earlier releases published such pools, and for an imported one, which has run so and whose nodes the fix would replace.
func (p pool) notOnNodes(found *findings) func(code problem.Code, path, format string, args ...any) {
	if p.Wanted.NamedAfterGroup() || p.Wanted.Config.Imported.Until != "" {
		return found.warn
	}
	return found.reject
}

// comesTooLate finds a label or taint of the pool's own that a new node would get only after its first pods.
// The group's own pool has the warning of checkPoolValues.
func (p pool) comesTooLate(path, what string, found *findings) {
	if !registersWithTaint(p.decided.Kops, p.Wanted.Group) && !p.Wanted.NamedAfterGroup() {
		p.notOnNodes(found)("no-unregistered-taint", path, "pods can land on a new node before Karpenter has given it the %s; "+
			"add %s=:NoExecute to spec.kubelet.taints of the InstanceGroup %s", what, karpv1.UnregisteredTaintKey, p.Wanted.Group.Name)
	}
}

func checkLabels(p pool, found *findings) {
	for key, value := range kube.Entries(p.spec, "template", "metadata", "labels") {
		at := fmt.Sprintf("template.metadata.labels[%q]", key)
		if ofGroup := kube.Lookup(kube.SpecOf(p.FromGroup), "template", "metadata", "labels", key); ofGroup == nil {
			p.comesTooLate(at, "label "+key, found)
		} else if ofGroup != value {
			p.notOnNodes(found)("label-overruled", at,
				"the group gives its nodes the label %s=%v, which kops-controller puts back; remove it from the group, or use another key", key, ofGroup)
		}
	}
}

func checkTaints(p pool, found *findings) {
	taints, ofGroup := kube.Items(p.spec, "template", "spec", "taints"), kube.Items(kube.SpecOf(p.FromGroup), "template", "spec", "taints")
	for i, taint := range taints {
		at, key := fmt.Sprintf("template.spec.taints[%d]", i), kube.Text(taint, "key")
		if theirs := findTaint(ofGroup, taint); theirs == nil {
			p.comesTooLate(at, "taint "+key, found)
		} else if kube.Text(theirs, "value") != kube.Text(taint, "value") {
			p.notOnNodes(found)("taint-overruled", at,
				"the kubelet registers the taint %s with the group's value, and Karpenter leaves that; remove it from the group, or use another key", key)
		}
		if nodegroup.IsStartupTaint(key) && !p.Wanted.Stopped() {
			found.warn("lasting-startup-taint", "template.spec.taints", lastingTaint+"%s", key, p.howToMakeStartupTaint(taint))
		}
	}
	for _, taint := range ofGroup {
		if findTaint(slices.Concat(taints, kube.Items(p.spec, "template", "spec", "startupTaints")), taint) == nil {
			found.warn("taint-left-out", "template.spec.taints",
				"the kubelet still registers the taint %s, so Karpenter would launch nodes for pods that cannot run there; remove it from the group", kube.Text(taint, "key"))
		}
	}
}

// findTaint returns the taint of a list that has the same key and effect as another, or nil.
func findTaint(taints []any, like any) any {
	return lists.First(taints, func(taint any) bool { return nodepool.SameItem("taints", taint, like) })
}

const (
	lastingTaint = "each node loses %s once it is ready, but the pool has it for good, so Karpenter launches no node for a pod that does not tolerate it; "
	// kops copies spec.taints to its pool, and leaves the kubelet's out.
	startupTaintOfKopsPool = "move it to kubelet.taints of the group, and list it under nodePool.template.spec.startupTaints"
)

func (p pool) howToMakeStartupTaint(taint any) string {
	switch {
	case !p.Wanted.Ours:
		return startupTaintOfKopsPool
	case findTaint(kube.Items(p.Config, "template", "spec", "taints"), taint) != nil:
		return "move it from taints to startupTaints"
	default:
		return "list it under nodePool.template.spec.startupTaints as well, which replaces any nodes that the pool has"
	}
}
