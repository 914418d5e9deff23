package release

import "github.com/kops-karpenter/kops-karpenter/internal/base/lists"

// A Feature is a field, or a value of one, that the CRDs have not always had.
type Feature struct {
	Kind string
	// Path leads from spec to the field. A * stands for each item of a list.
	Path  string
	Value string // empty for the field itself
	Since Version
}

// Features lists what came after the oldest Karpenter that a supported kops bundles.
var Features = []Feature{
	{"NodePool", "template.spec.requirements.*.operator", "Gte", V(9, 0)},
	{"NodePool", "template.spec.requirements.*.operator", "Lte", V(9, 0)},
	{"NodePool", requirementKey, TenancyLabel, V(9, 0)},
	{"NodePool", requirementKey, "karpenter.k8s.aws/capacity-reservation-interruptible", V(10, 0)},
	{"NodePool", requirementKey, "karpenter.k8s.aws/placement-group-id", V(11, 0)},
	{"NodePool", requirementKey, "karpenter.k8s.aws/placement-group-partition", V(11, 0)},
	{"NodePool", "disruption.consolidationPolicy", "Balanced", V(14, 0)},
	{"NodePool", "disruption.budgets.*.reasons.*", "Unhealthy", V(15, 0)},
	{"EC2NodeClass", "placementGroupSelector", "", V(11, 0)},
	{"EC2NodeClass", "networkInterfaces", "", V(11, 0)},
	{"EC2NodeClass", "connectionTracking", "", V(13, 0)},
	{"EC2NodeClass", "cpuOptions", "", V(13, 0)},
	{"EC2NodeClass", "enclaveOptions", "", V(15, 0)},
}

// requirementKey is the path of a label in a requirement. The same labels are allowed on the pool itself.
const requirementKey = "template.spec.requirements.*.key"

// TenancyLabel is the requirement that selects dedicated instances.
const TenancyLabel = "karpenter.k8s.aws/instance-tenancy"

// Has reports whether this release has a feature's value.
func (k Karpenter) Has(value string) bool {
	return k.Version.AtLeast(lists.First(Features, func(f Feature) bool { return f.Value == value }).Since)
}

// NodeLimitSince is when Karpenter began to heed limits.nodes of a dynamic pool as it schedules.
var NodeLimitSince = V(11, 0)

// MinValuesOfAdmittedSince is when Karpenter began to count towards minValues only the values that a pool admits.
var MinValuesOfAdmittedSince = V(15, 0)

// kubernetesLabelsSince is when pools were first allowed any label under kubernetes.io and k8s.io.
var kubernetesLabelsSince = V(9, 0)
