package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// CRDNames names the CRDs that this release is known to have, in the order in which they are shipped.
func (k Karpenter) CRDNames() []string {
	names := []string{"ec2nodeclasses.karpenter.k8s.aws", "nodepools.karpenter.sh", "nodeclaims.karpenter.sh", "nodeoverlays.karpenter.sh"}
	if k.Version.AtLeast(V(14, 0)) {
		names = append(names, "capacitybuffers.autoscaling.x-k8s.io")
	}
	return names
}

// IsKarpenterCRD reports whether a CRD of this name comes with Karpenter, or would in a later release.
func IsKarpenterCRD(name string) bool {
	_, group, _ := strings.Cut(name, ".")
	return group == "karpenter.sh" || group == "karpenter.k8s.aws" || slices.Contains(Standalone.CRDNames(), name)
}

// A CRD is one of Karpenter's, of a release that is not known: a CRD does not say.
// All clusters of a fleet share it, so that its rules are compiled once.
type CRD struct {
	Name string
	// Manifest is the CRD as it is shipped.
	Manifest []byte

	definition *apiextensionsv1.CustomResourceDefinition
	schema     func() (*schema, error)
}

// NewCRD takes a CRD from a chart or from a cluster, and drops what Helm, kubectl and the API server have added.
func NewCRD(definition *apiextensionsv1.CustomResourceDefinition) (*CRD, error) {
	annotations := maps.Clone(definition.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "controller-gen.") })
	manifest, err := kube.MarshalValue(map[string]any{
		"apiVersion": apiextensionsv1.SchemeGroupVersion.String(),
		"kind":       kube.CRD,
		"metadata":   metav1.ObjectMeta{Name: definition.Name, Annotations: annotations},
		"spec":       definition.Spec,
	})
	return &CRD{definition.Name, manifest, definition, compileOnce(definition)}, err
}

// SameAs reports whether the API server would treat two CRDs alike.
func (c *CRD) SameAs(other *CRD) bool {
	return equality.Semantic.DeepEqual(c.definition.Spec, other.definition.Spec)
}

// Misfit says what shows that the CRD is not that of a release. It is empty if nothing does.
func (c *CRD) Misfit(k Karpenter) string {
	spec := c.definition.Spec
	if c.Name != spec.Names.Plural+"."+spec.Group || !slices.ContainsFunc(spec.Versions, isStored) {
		return "it is incomplete"
	}
	features := featuresOf(spec.Names.Kind)
	if len(features) == 0 {
		return ""
	}
	props, err := specSchema(c.definition)
	if err == nil {
		_, err = c.schema()
	}
	if err != nil {
		return fmt.Sprintf("it cannot be used (%v)", err)
	}
	// The newest comes first, since it says the most about the CRD's own release.
	slices.SortStableFunc(features, func(a, b Feature) int { return int(b.Since.Minor) - int(a.Since.Minor) })
	for _, feature := range features {
		switch has, should := feature.in(props), k.Version.AtLeast(feature.Since); {
		case has && !should:
			return fmt.Sprintf("it has %s, which came with %s", feature, feature.Since.Short())
		case should && !has:
			return fmt.Sprintf("it lacks %s, which came with %s", feature, feature.Since.Short())
		}
	}
	return ""
}

func isStored(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return version.Served && version.Storage && version.Schema != nil
}

// featuresOf returns the features of a kind. A NodeClaim has those of a pool's template.
func featuresOf(kind string) []Feature {
	var features []Feature
	for _, feature := range Features {
		if path, inTemplate := strings.CutPrefix(feature.Path, "template.spec."); inTemplate && kind == kube.NodeClaim {
			feature.Kind, feature.Path = kind, path
		}
		if feature.Kind == kind {
			features = append(features, feature)
		}
	}
	return features
}

// String reads "the field cpuOptions", or "the value Balanced".
func (f Feature) String() string {
	if f.Value != "" {
		return "the value " + f.Value
	}
	return "the field " + f.Path
}

// in reports whether the schema of a spec has the feature. An enum or a rule names a value.
func (f Feature) in(props *apiextensionsv1.JSONSchemaProps) bool {
	for key := range strings.SplitSeq(f.Path, ".") {
		if child, found := props.Properties[key]; found {
			props = &child
		} else if key == "*" && props.Items != nil && props.Items.Schema != nil {
			props = props.Items.Schema
		} else {
			return false
		}
	}
	quoted, _ := json.Marshal(f.Value) // a string
	return f.Value == "" ||
		slices.ContainsFunc(props.Enum, func(value apiextensionsv1.JSON) bool { return string(value.Raw) == string(quoted) }) ||
		slices.ContainsFunc(props.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return strings.Contains(rule.Rule, string(quoted)) })
}

// CRDs are those of one release. None stands for the ones that we import.
type CRDs []*CRD

// Manifest returns the CRDs as they are shipped.
func (crds CRDs) Manifest() []byte {
	if len(crds) == 0 {
		return CRDManifest()
	}
	return kube.Join(lists.Map(crds, func(crd *CRD) []byte { return crd.Manifest })...)
}

// Schemas returns what checks objects against the CRDs.
func (crds CRDs) Schemas() Schemas {
	if len(crds) == 0 {
		return ShippedSchemas
	}
	schemas := Schemas{}
	for _, crd := range crds {
		schemas[crd.definition.Spec.Names.Kind] = crd.schema
	}
	return schemas
}
