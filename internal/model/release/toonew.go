package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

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
