package release

import (
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
)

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
	{"NodePool", "template.spec.requirements.*.key", TenancyLabel, V(9, 0)},
	{"NodePool", "template.spec.requirements.*.key", "karpenter.k8s.aws/capacity-reservation-interruptible", V(10, 0)},
	{"NodePool", "template.spec.requirements.*.key", "karpenter.k8s.aws/placement-group-id", V(11, 0)},
	{"NodePool", "template.spec.requirements.*.key", "karpenter.k8s.aws/placement-group-partition", V(11, 0)},
	{"NodePool", "disruption.consolidationPolicy", "Balanced", V(14, 0)},
	{"NodePool", "disruption.budgets.*.reasons.*", "Unhealthy", V(15, 0)},
	{"EC2NodeClass", "placementGroupSelector", "", V(11, 0)},
	{"EC2NodeClass", "networkInterfaces", "", V(11, 0)},
	{"EC2NodeClass", "connectionTracking", "", V(13, 0)},
	{"EC2NodeClass", "cpuOptions", "", V(13, 0)},
	{"EC2NodeClass", "enclaveOptions", "", V(15, 0)},
}

// TenancyLabel is the requirement that selects dedicated instances.
const TenancyLabel = "karpenter.k8s.aws/instance-tenancy"

// Has reports whether this release has a feature's value.
func (k Karpenter) Has(value string) bool {
	for _, feature := range Features {
		if feature.Value == value {
			return k.Version.AtLeast(feature.Since)
		}
	}
	return true
}

// Lacks returns the features that an object uses, and that came after this release.
func (k Karpenter) Lacks(object *kube.Object) []Feature {
	return slices.DeleteFunc(slices.Clone(Features), func(f Feature) bool {
		values := valuesAt(object.Object["spec"], strings.Split(strings.ReplaceAll(f.Path, ".*", ""), "."))
		return f.Kind != object.GetKind() || k.Version.AtLeast(f.Since) || !slices.ContainsFunc(values, func(value any) bool { return f.Value == "" || value == f.Value })
	})
}

// NodeLimitSince is when Karpenter began to heed limits.nodes of a dynamic pool as it schedules.
var NodeLimitSince = V(11, 0)

// MinValuesOfAdmittedSince is when Karpenter began to count towards minValues only the values that a pool admits.
var MinValuesOfAdmittedSince = V(15, 0)

// KubernetesLabelsSince is when pools were first allowed any label under kubernetes.io and k8s.io.
var KubernetesLabelsSince = V(9, 0)

// TakesKubernetesLabels reports whether this release allows them.
func (k Karpenter) TakesKubernetesLabels() bool { return k.Version.AtLeast(KubernetesLabelsSince) }
