package poolcheck

import (
	"regexp"
	"slices"
	"strconv"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// The history of swap in Kubernetes.
var (
	swapOnByDefault = release.V(30, 0) // which also dropped UnlimitedSwap, and brought NoSwap
	swapLockedOn    = release.V(34, 0)
)

// checkSwap checks the kubelet settings that reach the node through nodeup, where a wrong one keeps the kubelet from starting.
func checkSwap(g group, report *problem.Report) {
	record := report.Error
	if len(g.pools) == 0 {
		record = report.Warn // the package has no part in the group's nodes
	}
	checkSwapAfterReboot(g, report)
	for name, value := range g.Kubelet.FeatureGates {
		if _, err := strconv.ParseBool(value); err != nil {
			record("kubelet-fails", g.KubeletAt("featureGates").Key(name), "%q should be \"true\" or \"false\"", value)
		}
	}

	kubernetes, gateAt := g.decided.Kubernetes, g.KubeletAt("featureGates.NodeSwap")
	gate, err := strconv.ParseBool(g.Kubelet.FeatureGates["NodeSwap"])
	if err != nil {
		gate = kubernetes.AtLeast(swapOnByDefault)
	}
	if !gate && kubernetes.AtLeast(swapLockedOn) {
		record("kubelet-fails", gateAt, "NodeSwap is locked on since Kubernetes %s, and the kubelet would not start; remove it", swapLockedOn.Short())
		return
	}

	switch behavior, at := g.Kubelet.MemorySwapBehavior, g.KubeletAt("memorySwapBehavior"); {
	case behavior == "":
	case behavior != "LimitedSwap" && behavior != otherSwapBehavior(kubernetes):
		record("kubelet-fails", at, "Kubernetes %s takes LimitedSwap or %s, not %q, and the kubelet would not start", kubernetes.Short(), otherSwapBehavior(kubernetes), behavior)
	case !gate:
		record("kubelet-fails", gateAt, "memorySwapBehavior needs this gate, which is off on Kubernetes %s as set here; set it to \"true\"", kubernetes.Short())
	case behavior == "NoSwap":
	case ptr.Deref(g.Kubelet.FailSwapOn, true):
		record("kubelet-fails", g.KubeletAt("failSwapOn"), "with %s the node has swap, on which the kubelet refuses to start; set this to false", behavior)
	case !makesSwap(g):
		report.Warn("no-swap-space", at, "nodeup makes no swap space, and no hook or user data here seems to; unless the image has swap, set the group's %s", swapHook)
	}
}

func otherSwapBehavior(kubernetes release.Version) string {
	if kubernetes.AtLeast(swapOnByDefault) {
		return "NoSwap"
	}
	return "UnlimitedSwap"
}

// swapHook makes a swap file and turns it on at each boot. kops puts a hook's manifest last in its unit, so the manifest can add a section.
const swapHook = `hooks: [{name: swap.service, before: [kubelet.service], manifest: "Type=oneshot\nRemainAfterExit=yes\n` +
	`ExecStart=/bin/sh -ec 'test -f /swapfile || { fallocate -l 8G /swapfile; chmod 600 /swapfile; mkswap /swapfile; }'\n` +
	`ExecStart=/sbin/swapon /swapfile\n[Install]\nWantedBy=multi-user.target"}]`

var (
	mentionsSwap   = regexp.MustCompile(`(?i)swap|zram`)
	turnsOnSwap    = regexp.MustCompile(`\bswapon\b`)
	startsAtBoot   = regexp.MustCompile(`(?m)^\s*(WantedBy|RequiredBy)=`)
	runsAtEachBoot = regexp.MustCompile(`/etc/fstab|systemctl enable|bootcmd|per-boot`)
)

func makesSwap(g group) bool {
	return slices.ContainsFunc(g.Scripts(), mentionsSwap.MatchString)
}

// checkSwapAfterReboot finds a hook or user data that turns swap on only at a node's first boot. nodeup starts a hook then,
// but at a reboot it stops before it starts any unit, and systemd starts only those that have an [Install] section.
func checkSwapAfterReboot(g group, report *problem.Report) {
	if slices.ContainsFunc(g.Scripts(), runsAtEachBoot.MatchString) {
		return
	}
	const lost = "this turns swap on only at a node's first boot, so a reboot loses it; "
	check := func(hooks []kops.HookSpec, at yamldoc.Place) {
		for i, hook := range hooks {
			if nodegroup.RunsOnWorkers(hook) && turnsOnSwap.MatchString(hook.Manifest) && !startsAtBoot.MatchString(hook.Manifest) {
				report.Warn("swap-lost-at-reboot", at.Index(i).Key("manifest"), lost+"end it with the two lines [Install] and WantedBy=multi-user.target")
			}
		}
	}
	check(g.Spec.Hooks, g.At.Spec("hooks"))
	check(g.Cluster.Spec.Hooks, g.decided.Cluster.At.Spec("hooks"))
	for i, part := range g.Spec.AdditionalUserData {
		if turnsOnSwap.MatchString(part.Content) && part.Type != "text/cloud-boothook" {
			report.Warn("swap-lost-at-reboot", g.At.Spec("additionalUserData").Index(i).Key("content"), lost+"have it add the swap file to /etc/fstab as well")
		}
	}
}
