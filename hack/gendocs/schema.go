package gendocs

import (
	"reflect"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/invopop/jsonschema"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// reflectOwn returns the schema of one of our types, with its comments. The working folder is the repository's root.
func reflectOwn(value any) (*jsonschema.Schema, error) {
	reflector := newReflector()
	if err := reflector.AddGoComments("github.com/kops-karpenter/kops-karpenter", "api"); err != nil {
		return nil, err
	}
	return reflector.Reflect(value), nil
}

func newReflector() *jsonschema.Reflector {
	return &jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true, Mapper: mapType}
}

// asInKubernetes marks a schema whose fields the reference leaves to Kubernetes's own.
const asInKubernetes = "As in a Kubernetes pod."

// mapType describes the types that decode themselves, and those of a pod.
func mapType(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}}}
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[karpv1.NillableDuration](), reflect.TypeFor[metav1.Time]():
		return &jsonschema.Schema{Type: "string"}
	case reflect.TypeFor[awsv1.KubeletConfiguration]():
		return reflectPart(awsv1.ParsedKubeletConfig{})
	case reflect.TypeFor[corev1.Affinity](), reflect.TypeFor[[]corev1.Toleration]():
		schema := (&jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true}).ReflectFromType(t)
		schema.Version, schema.Comments = "", asInKubernetes
		return schema
	default:
		return nil
	}
}

func reflectPart(value any) *jsonschema.Schema {
	schema := newReflector().Reflect(value)
	schema.Version = ""
	return schema
}

// Schema returns the JSON Schema of a KarpenterAddon.
func Schema() (*jsonschema.Schema, error) {
	schema, err := reflectOwn(api.Config{})
	if err != nil {
		return nil, err
	}
	schema.Title = api.ConfigKind
	schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": {Description: "A place for YAML anchors."}}

	pools, defaults := property(schema, "spec", "nodePools"), property(schema, "spec", "nodePoolDefaults")
	for name, spec := range map[string]any{"nodePool": karpv1.NodePoolSpec{}, "nodeClass": awsv1.EC2NodeClassSpec{}} {
		for _, parent := range []*jsonschema.Schema{pools.AdditionalProperties, defaults} {
			field, shape := property(parent, name), reflectPart(spec)
			shape.Description = field.Description
			*field = *shape
		}
	}
	allowNull(pools)
	allowNull(defaults)

	allowNull(property(schema, "spec", "controller", "nodeSelector").AdditionalProperties)

	settings, gates := property(schema, "spec", "controller", "settings"), property(schema, "spec", "controller", "featureGates")
	settings.Properties, settings.AdditionalProperties = jsonschema.NewProperties(), jsonschema.FalseSchema
	for _, setting := range release.Settings {
		settings.Properties.Set(setting.Name, &jsonschema.Schema{Description: setting.Type.Description})
	}
	// Gates may be written in any case, so the schema offers their names and does not insist on them.
	gates.Properties = jsonschema.NewProperties()
	for _, gate := range release.Gates {
		gates.Properties.Set(gate.Name, &jsonschema.Schema{Type: "boolean"})
	}
	return schema, nil
}

func property(schema *jsonschema.Schema, path ...string) *jsonschema.Schema {
	for _, name := range path {
		schema = schema.Properties.Value(name)
	}
	return schema
}

// allowNull lets null stand for any value below, since in a pool that removes a field of ours.
func allowNull(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if schema.AnyOf != nil {
		schema.AnyOf = append(schema.AnyOf, &jsonschema.Schema{Type: "null"})
	}
	if schema.Type != "" {
		schema.Extras, schema.Type = map[string]any{"type": []string{schema.Type, "null"}}, ""
	}
	allowNull(schema.Items)
	allowNull(schema.AdditionalProperties)
	for pair := schema.Properties.Oldest(); pair != nil; pair = pair.Next() {
		allowNull(pair.Value)
	}
}
