package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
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

// A Use is a place where an object uses a feature.
type Use struct {
	Feature
	// At leads from spec to the place, as in disruption.budgets[0].reasons[1].
	At string
}

// Subject names the feature, for a message that already points at the place.
func (u Use) Subject() string {
	switch {
	case u.Value == "":
		return "this field"
	case u.Path == requirementKey:
		return "the use of " + u.Value
	default:
		return u.Value
	}
}

// Lacks returns the places where a pool, a class or an overlay uses what came after this release.
// The CRDs and the checks that we import are newer, and would let those through.
func (k Karpenter) Lacks(object *kube.Object) []Use {
	kind, spec, prefix := object.GetKind(), kube.SpecOf(object), ""
	if kind == kube.NodeOverlay {
		// Karpenter checks an overlay's requirements as it does those of a pool's template.
		kind, prefix = kube.NodePool, "template.spec."
	}

	var uses []Use
	for _, feature := range Features {
		path, applies := strings.CutPrefix(feature.Path, prefix)
		if !applies || feature.Kind != kind || feature.Path == requirementKey || k.Version.AtLeast(feature.Since) {
			continue
		}
		visit(spec, strings.Split(path, "."), "", func(at string, value any) {
			if feature.Value == "" || value == feature.Value {
				uses = append(uses, Use{feature, at})
			}
		})
	}

	checkLabel := func(at string, value any) {
		key, _ := value.(string)
		if feature := featureOfLabel(key); !k.Version.AtLeast(feature.Since) {
			uses = append(uses, Use{feature, at})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(kube.Entries(spec, "template", "metadata", "labels"))) {
		checkLabel(fmt.Sprintf("template.metadata.labels[%q]", key), key)
	}
	visit(spec, strings.Split(strings.TrimPrefix(requirementKey, prefix), "."), "", checkLabel)
	return uses
}

// visit calls see for each value that pattern leads to. A * in it stands for each item of a list.
func visit(value any, pattern []string, path string, see func(path string, value any)) {
	switch {
	case value == nil:
	case len(pattern) == 0:
		see(strings.TrimPrefix(path, "."), value)
	case pattern[0] == "*":
		for i, item := range kube.Items(value) {
			visit(item, pattern[1:], fmt.Sprintf("%s[%d]", path, i), see)
		}
	default:
		visit(kube.Lookup(value, pattern[0]), pattern[1:], path+"."+pattern[0], see)
	}
}

// HasLabel reports whether this release is new enough for a label, on a pool or in a requirement.
func (k Karpenter) HasLabel(key string) bool { return k.Version.AtLeast(featureOfLabel(key).Since) }

// featureOfLabel returns the feature that a label is. Its Since is zero if the label was always allowed.
func featureOfLabel(key string) Feature {
	if i := slices.IndexFunc(Features, func(f Feature) bool { return f.Path == requirementKey && f.Value == key }); i >= 0 {
		return Features[i]
	}
	label := Feature{Kind: kube.NodePool, Path: requirementKey, Value: key}
	if isKubernetesLabel(key) {
		label.Since = kubernetesLabelsSince
	}
	return label
}

// isKubernetesLabel reports whether a label is among those that Karpenter refused before kubernetesLabelsSince.
func isKubernetesLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	inAny := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(suffix string) bool { return strings.HasSuffix(domain, suffix) })
	}
	_, isOldName := karpv1.NormalizedLabels[key]
	return inAny("kubernetes.io", "k8s.io") && !inAny("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io") &&
		!karpv1.WellKnownLabels.Has(key) && !isOldName
}
