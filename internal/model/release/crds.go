package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	awsapis "github.com/aws/karpenter-provider-aws/pkg/apis"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	coreapis "sigs.k8s.io/karpenter/pkg/apis"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// CRDManifest returns the five CRDs as they are shipped. The provider's add its own rules to those of the core.
var CRDManifest = sync.OnceValue(func() []byte {
	docs := [][]byte{awsapis.EC2NodeClassCRD, awsapis.NodePoolCRD, awsapis.NodeClaimCRD, awsapis.NodeOverlayCRD, coreapis.CapacityBufferCRD}
	for i, doc := range docs {
		docs[i] = bytes.TrimPrefix(doc, []byte("---\n"))
	}
	return kube.Join(docs...)
})

// Schemas check objects against the CRD of their kind, which is compiled when it is first needed. They are safe for concurrent use.
type Schemas map[string]func() (*schema, error)

// ShippedSchemas has the schemas of the CRDs in CRDManifest.
var ShippedSchemas = func() Schemas {
	s := Schemas{}
	for _, crd := range awsapis.CRDs {
		s[crd.Spec.Names.Kind] = compileOnce(crd)
	}
	// The provider's list lacks this one, and few renders need it.
	s[kube.CapacityBuffer] = sync.OnceValues(func() (*schema, error) {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(coreapis.CapacityBufferCRD, &crd); err != nil {
			return nil, err
		}
		return compile(&crd)
	})
	return s
}()

// Has reports whether the CRD of a kind is among the schemas.
func (s Schemas) Has(kind string) bool { return s[kind] != nil }

// SchemasIn takes the schemas from the CRDs in another addon's manifest.
func SchemasIn(stream []byte) (Schemas, error) {
	objects, err := kube.Parse(stream)
	if err != nil {
		return nil, err
	}
	schemas := Schemas{}
	for _, object := range kube.OfKind(objects, kube.CRD) {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := kube.Convert(object.Object, &crd); err != nil {
			return nil, fmt.Errorf("%s: %w", object.GetName(), err)
		}
		schemas[crd.Spec.Names.Kind] = compileOnce(&crd)
	}
	if !schemas.Has(kube.NodePool) || !schemas.Has(kube.NodeClass) {
		return nil, errors.New("it lacks the CRD of NodePool or of EC2NodeClass")
	}
	return schemas, nil
}

func compileOnce(crd *apiextensionsv1.CustomResourceDefinition) func() (*schema, error) {
	return sync.OnceValues(func() (*schema, error) { return compile(crd) })
}

// A schema is that of an object's spec, which is all that we write.
type schema struct {
	structure *structural.Structural
	openAPI   validation.SchemaValidator
	rules     *cel.Validator
}

// specSchema returns the OpenAPI schema of the spec in the version that a CRD stores.
func specSchema(crd *apiextensionsv1.CustomResourceDefinition) (*apiextensionsv1.JSONSchemaProps, error) {
	for _, version := range crd.Spec.Versions {
		if version.Storage && version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			return new(version.Schema.OpenAPIV3Schema.Properties["spec"]), nil
		}
	}
	return nil, fmt.Errorf("the CRD %s has no schema for the version that it stores", crd.Name)
}

func compile(crd *apiextensionsv1.CustomResourceDefinition) (*schema, error) {
	versioned, err := specSchema(crd)
	if err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, &props, nil); err != nil {
		return nil, err
	}
	s := &schema{}
	if s.structure, err = structural.NewStructural(&props); err != nil {
		return nil, err
	}
	s.rules = cel.NewValidator(s.structure, false, celconfig.PerCallLimit)
	s.openAPI, _, err = validation.NewSchemaValidator(&props)
	return s, err
}

// Admit returns the object's spec with its defaults, and why the API server would reject it.
// The paths of the errors start below spec.
func (s Schemas) Admit(object *kube.Object) (map[string]any, field.ErrorList) {
	compiled, err := s[object.GetKind()]()
	if err != nil {
		return nil, field.ErrorList{field.InternalError(nil, err)}
	}
	spec, _, err := unstructured.NestedMap(object.Object, "spec")
	if err != nil || spec == nil {
		return nil, field.ErrorList{field.Required(nil, "the object has no spec")}
	}

	var errs field.ErrorList
	for _, path := range pruning.PruneWithOptions(spec, compiled.structure, false, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		errs = append(errs, field.Forbidden(field.NewPath(path), "the cluster's Karpenter has no such field"))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(spec, compiled.structure)
	defaulting.Default(spec, compiled.structure)
	invalid := validation.ValidateCustomResource(nil, spec, compiled.openAPI)
	invalid = append(invalid, listtype.ValidateListSetsAndMaps(nil, compiled.structure, spec)...)
	if !blocksRules(invalid) {
		broken, _ := compiled.rules.Validate(context.Background(), nil, compiled.structure, spec, nil, celconfig.RuntimeCELCostBudget)
		invalid = append(invalid, broken...)
	}
	return spec, append(errs, invalid...)
}

// blocksRules reports whether the rules would only stumble over what has been reported already.
func blocksRules(errs field.ErrorList) bool {
	return slices.ContainsFunc(errs, func(err *field.Error) bool {
		return err.Type == field.ErrorTypeRequired || err.Type == field.ErrorTypeTypeInvalid || err.Type == field.ErrorTypeTooMany
	})
}
