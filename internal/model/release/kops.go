package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// Kops is what one minor version of kops does about Karpenter.
type Kops struct {
	// Version is the release in question. In the table it is the one assumed for a bare minor version.
	Version Version
	// Karpenter is the release that it bundles.
	Karpenter Karpenter
	// MakesPools: it renders a NodePool and an EC2NodeClass for each Karpenter group.
	MakesPools bool
	// MakesQueue: it gives its Karpenter a queue, four rules and the setting.
	MakesQueue bool
	// TaintsUnregistered: the kubelet of a Karpenter group registers with karpenter.sh/unregistered.
	TaintsUnregistered bool
	// GroupsNeedAddon: it rejects `manager: Karpenter` unless its own addon is on.
	GroupsNeedAddon bool
	// ScopesLaunches: its policy lists the types of resource that a launch may use.
	ScopesLaunches bool
	// ReadsInstanceRequirements: its pools carry mixedInstancesPolicy.instanceRequirements.
	ReadsInstanceRequirements bool
	// Env lists the variables that it sets on the controller.
	Env []string
}

var (
	kopsEnv134 = strings.Fields(`KUBERNETES_MIN_VERSION KARPENTER_SERVICE LOG_LEVEL LOG_OUTPUT_PATHS
		LOG_ERROR_OUTPUT_PATHS METRICS_PORT HEALTH_PROBE_PORT SYSTEM_NAMESPACE CPU_REQUESTS MEMORY_LIMIT
		FEATURE_GATES BATCH_MAX_DURATION BATCH_IDLE_DURATION PREFERENCE_POLICY MIN_VALUES_POLICY CLUSTER_NAME
		CLUSTER_ENDPOINT VM_MEMORY_OVERHEAD_PERCENT RESERVED_ENIS IGNORE_DRA_REQUESTS AWS_REGION AWS_ROLE_ARN
		AWS_WEB_IDENTITY_TOKEN_FILE`)
	kopsEnv136 = slices.Concat(kopsEnv134, []string{"AMI_REFRESH_INTERVAL", "SUBNET_REFRESH_INTERVAL"})
	kopsEnv137 = slices.Concat(kopsEnv136, []string{"SECURITY_GROUP_REFRESH_INTERVAL", "AWS_FEATURE_GATES", "INTERRUPTION_QUEUE"})
)

// SupportedKops lists the supported minor versions, oldest first.
var SupportedKops = []Kops{
	{Version: V(34, 2), Karpenter: KarpenterFor(V(8, 1)), Env: kopsEnv134},
	{Version: V(35, 2), Karpenter: KarpenterFor(V(8, 1)), Env: kopsEnv134},
	{Version: V(36, 2), Karpenter: KarpenterFor(V(13, 0)), Env: kopsEnv136, MakesPools: true, TaintsUnregistered: true},
	{
		Version: V(37, 0), Karpenter: KarpenterFor(V(15, 1)), Env: kopsEnv137, MakesPools: true, TaintsUnregistered: true,
		MakesQueue: true, GroupsNeedAddon: true, ScopesLaunches: true, ReadsInstanceRequirements: true,
	},
}

// kopsGrantsSince lists the actions that kops has not always granted its Karpenter.
var kopsGrantsSince = map[string]Version{
	"iam:ListInstanceProfiles":         V(34, 2),
	"ec2:DescribeCapacityReservations": V(36, 0),
	"ec2:DescribeInstanceStatus":       V(36, 0),
	"ec2:DescribePlacementGroups":      V(36, 0),
}

// Omits reports whether this release's policy lacks an action that later ones grant.
func (k Kops) Omits(action string) bool { return !k.Version.AtLeast(kopsGrantsSince[action]) }

// MapsRootVolume reports whether the pools that this release makes have the group's root volume.
func (k Kops) MapsRootVolume() bool { return k.Version.AtLeast(V(36, 2)) }

// KopsFor returns the release for a version such as 1.36.2 or 1.36.
func KopsFor(text string) (Kops, error) {
	version, err := Parse(text)
	if err != nil {
		return Kops{}, err
	}
	for _, kops := range SupportedKops {
		if kops.Version.Line() != version.Line() {
			continue
		}
		if strings.Count(text, ".") > 1 {
			kops.Version = version
		}
		return kops, nil
	}
	return Kops{}, fmt.Errorf("kops %s is not supported; this release works with kops %s to %s",
		version, SupportedKops[0].Version.Short(), newestKops().Version.Short())
}

// OldestKopsFor returns the oldest supported kops that runs a version of Kubernetes, or else the newest.
func OldestKopsFor(kubernetes Version) Kops {
	return oldestKops(func(kops Kops) bool { return kops.Version.AtLeast(kubernetes.Line()) })
}

// OldestKopsWithKarpenterFor is OldestKopsFor, for a kops whose own Karpenter supports that Kubernetes too.
func OldestKopsWithKarpenterFor(kubernetes Version) Kops {
	return oldestKops(func(kops Kops) bool {
		return kops.Version.AtLeast(kubernetes.Line()) && kops.Karpenter.Supports(kubernetes)
	})
}

func oldestKops(fits func(Kops) bool) Kops {
	if kops, found := lists.Find(SupportedKops, fits); found {
		return kops
	}
	return newestKops()
}

func newestKops() Kops { return SupportedKops[len(SupportedKops)-1] }
