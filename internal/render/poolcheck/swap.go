package poolcheck

import (
	"encoding/json"
	"regexp"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// The history of swap in Kubernetes.
var (
	swapOnByDefault = release.V(30, 0) // which also dropped UnlimitedSwap, and brought NoSwap
	swapLockedOn    = release.V(34, 0)
)

// checkSwap checks the kubelet settings that reach the node through nodeup, where a wrong one keeps the kubelet from starting.
func checkSwap(g group, report *problem.Report) {
	if len(g.pools) == 0 {
		return
	}
	for name, value := range g.Kubelet.FeatureGates {
		if _, err := strconv.ParseBool(value); err != nil {
			report.Error("kubelet-fails", g.KubeletAt("featureGates").Key(name), "%q should be \"true\" or \"false\"", value)
		}
	}

	kubernetes, gateAt := g.decided.Kubernetes, g.KubeletAt("featureGates.NodeSwap")
	gate, err := strconv.ParseBool(g.Kubelet.FeatureGates["NodeSwap"])
	if err != nil {
		gate = kubernetes.AtLeast(swapOnByDefault)
	}
	if !gate && kubernetes.AtLeast(swapLockedOn) {
		report.Error("kubelet-fails", gateAt, "NodeSwap is locked on since Kubernetes %s, and the kubelet would not start; remove it", swapLockedOn.Short())
		return
	}

	switch behavior, at := g.Kubelet.MemorySwapBehavior, g.KubeletAt("memorySwapBehavior"); {
	case behavior == "":
	case behavior != "LimitedSwap" && behavior != otherSwapBehavior(kubernetes):
		report.Error("kubelet-fails", at, "Kubernetes %s takes LimitedSwap or %s, not %q, and the kubelet would not start", kubernetes.Short(), otherSwapBehavior(kubernetes), behavior)
	case !gate:
		report.Error("kubelet-fails", gateAt, "memorySwapBehavior needs this gate, which is off on Kubernetes %s as set here; set it to \"true\"", kubernetes.Short())
	case behavior == "NoSwap":
	case ptr.Deref(g.Kubelet.FailSwapOn, true):
		report.Error("kubelet-fails", g.KubeletAt("failSwapOn"), "with %s the node has swap, on which the kubelet refuses to start; set this to false", behavior)
	case !makesSwap(g):
		report.Warn("no-swap-space", at, "nodeup makes no swap space, and no hook or user data here seems to; add a hook that runs swapon before kubelet.service, unless the image has swap")
	}
}

func otherSwapBehavior(kubernetes release.Version) string {
	if kubernetes.AtLeast(swapOnByDefault) {
		return "NoSwap"
	}
	return "UnlimitedSwap"
}

var mentionsSwap = regexp.MustCompile(`(?i)swap|zram`)

func makesSwap(g group) bool {
	cluster, group := g.Cluster.Spec, g.Spec
	// These all came from JSON.
	setUp, _ := json.Marshal([]any{cluster.Hooks, cluster.FileAssets, group.Hooks, group.FileAssets, group.AdditionalUserData})
	return mentionsSwap.Match(setUp)
}
