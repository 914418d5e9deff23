package release

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Setting is an option of the controller, which it reads from its environment.
type Setting struct {
	Name string // as in the Helm chart
	Env  string // empty for a shorthand
	// Default is what standalone mode sets. If it is empty, the variable is left out.
	Default string
	Since   Version
	Type    SettingType
}

// A SettingType is the values that a setting takes.
type SettingType struct {
	Description string
	Accepts     func(string) bool
}

// Settings lists the controller's settings in the order of its environment.
var Settings = []Setting{
	{Name: "clusterName", Env: "CLUSTER_NAME", Type: text},
	{Name: "clusterEndpoint", Env: "CLUSTER_ENDPOINT", Type: endpoint},
	{Name: "clusterCABundle", Env: "CLUSTER_CA_BUNDLE", Type: text},
	{Name: "logLevel", Env: "LOG_LEVEL", Default: "info", Type: oneOf("debug", "info", "error")},
	{Name: "logOutputPaths", Env: "LOG_OUTPUT_PATHS", Default: "stdout", Type: text},
	{Name: "logErrorOutputPaths", Env: "LOG_ERROR_OUTPUT_PATHS", Default: "stderr", Type: text},
	{Name: "metricsPort", Env: "METRICS_PORT", Default: "8080", Type: port},
	{Name: "healthProbePort", Env: "HEALTH_PROBE_PORT", Default: "8081", Type: port},
	{Name: "batchMaxDuration", Env: "BATCH_MAX_DURATION", Default: "10s", Type: duration(0)},
	{Name: "batchIdleDuration", Env: "BATCH_IDLE_DURATION", Default: "1s", Type: duration(0)},
	{Name: "preferencePolicy", Env: "PREFERENCE_POLICY", Default: "Respect", Type: oneOf("Respect", "Ignore")},
	{Name: "minValuesPolicy", Env: "MIN_VALUES_POLICY", Default: "Strict", Type: oneOf("Strict", "BestEffort")},
	{Name: "vmMemoryOverheadPercent", Env: "VM_MEMORY_OVERHEAD_PERCENT", Default: "0.075", Type: fraction},
	{Name: "reservedENIs", Env: "RESERVED_ENIS", Default: "0", Type: count},
	{Name: "ignoreDRARequests", Env: "IGNORE_DRA_REQUESTS", Default: "true", Type: boolean},
	{Name: "enableDRA", Since: V(15, 0), Type: boolean},
	{Name: "amiRefreshInterval", Env: "AMI_REFRESH_INTERVAL", Default: "1m", Since: V(13, 0), Type: duration(time.Minute)},
	{Name: "subnetRefreshInterval", Env: "SUBNET_REFRESH_INTERVAL", Default: "1m", Since: V(13, 0), Type: duration(time.Minute)},
	{Name: "securityGroupRefreshInterval", Env: "SECURITY_GROUP_REFRESH_INTERVAL", Default: "1m", Since: V(15, 0), Type: duration(time.Minute)},
	{Name: "isolatedVPC", Env: "ISOLATED_VPC", Type: boolean},
	{Name: "eksControlPlane", Env: "EKS_CONTROL_PLANE", Type: boolean},
	{Name: "enableZonalShift", Env: "ENABLE_ZONAL_SHIFT", Since: V(12, 0), Type: boolean},
	{Name: "disableDryRun", Env: "DISABLE_DRY_RUN", Type: boolean},
	{Name: "disableClusterStateObservability", Env: "DISABLE_CLUSTER_STATE_OBSERVABILITY", Type: boolean},
	{Name: "disableControllerWarmup", Env: "DISABLE_CONTROLLER_WARMUP", Since: V(9, 0), Type: boolean},
	{Name: "disableLeaderElection", Env: "DISABLE_LEADER_ELECTION", Type: boolean},
	{Name: "leaderElectionName", Env: "LEADER_ELECTION_NAME", Type: text},
	{Name: "leaderElectionNamespace", Env: "LEADER_ELECTION_NAMESPACE", Type: text},
	{Name: "legacyNodeRepair", Env: "LEGACY_NODE_REPAIR", Since: V(15, 0), Type: boolean},
	{Name: "kubeClientQPS", Env: "KUBE_CLIENT_QPS", Type: count},
	{Name: "kubeClientBurst", Env: "KUBE_CLIENT_BURST", Type: count},
	{Name: "enableProfiling", Env: "ENABLE_PROFILING", Type: boolean},
	{Name: "schedulerConfig", Env: "SCHEDULER_CONFIG", Since: V(15, 0), Type: SettingType{"a map, or YAML as text", text.Accepts}},
}

var (
	text    = SettingType{"text", func(string) bool { return true }}
	boolean = SettingType{"true or false", oneOf("true", "false").Accepts}
	count   = SettingType{"a whole number, 0 or more", between(0, math.MaxInt32)}
	// The controller is not root, and cannot listen on a lower port.
	port = SettingType{"a port from 1024 to 65535", between(1024, math.MaxUint16)}

	fraction = SettingType{"a fraction below 1, such as 0.075", func(value string) bool {
		f, err := strconv.ParseFloat(value, 64)
		return err == nil && f >= 0 && f < 1
	}}
	endpoint = SettingType{"a URL", func(value string) bool {
		u, err := url.Parse(value)
		return err == nil && u.IsAbs() && u.Hostname() != ""
	}}
)

func oneOf(choices ...string) SettingType {
	return SettingType{"one of " + strings.Join(choices, ", "), func(value string) bool { return slices.Contains(choices, value) }}
}

func between(low, high int) func(string) bool {
	return func(value string) bool {
		n, err := strconv.Atoi(value)
		return err == nil && low <= n && n <= high
	}
}

func duration(least time.Duration) SettingType {
	description := "a duration such as 10s"
	if least > 0 {
		description = "a duration of at least " + strings.TrimSuffix(least.String(), "0s")
	}
	return SettingType{description, func(value string) bool {
		d, err := time.ParseDuration(value)
		return err == nil && d >= least
	}}
}

// The variables that hold feature gates.
const (
	CoreGates = "FEATURE_GATES"
	AWSGates  = "AWS_FEATURE_GATES"
)

// A Gate is one of Karpenter's feature gates.
type Gate struct {
	Name string
	Env  string
	// Default is what standalone mode sets.
	Default bool
	Since   Version
}

// Gates lists every feature gate. Karpenter ignores a name that it does not know.
var Gates = []Gate{
	{Name: "ReservedCapacity", Env: CoreGates, Default: true},
	{Name: "SpotToSpotConsolidation", Env: CoreGates},
	{Name: "NodeRepair", Env: CoreGates},
	{Name: "NodeOverlay", Env: CoreGates},
	{Name: "StaticCapacity", Env: CoreGates, Default: true}, // on, as in kops, since minSize makes a static pool
	{Name: "CapacityBuffer", Env: CoreGates, Since: V(14, 0)},
	{Name: "TerminateFirstDrift", Env: CoreGates, Since: V(15, 0)},
	{Name: "TerminateFirstRepair", Env: CoreGates, Since: V(15, 0)},
	{Name: "PodDeletionCostManagement", Env: CoreGates, Since: V(15, 0)},
	{Name: "NodeClassCEL", Env: AWSGates, Since: V(15, 0)},
	{Name: "DRANVIDIAGPU", Env: AWSGates, Since: V(15, 0)},
	{Name: "DRAEFA", Env: AWSGates, Since: V(15, 0)},
	{Name: "RebootForRepair", Env: AWSGates, Since: V(15, 0)},
}
