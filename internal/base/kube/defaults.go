package kube

import (
	"fmt"
	"sync"

	"github.com/aws/karpenter-provider-aws/pkg/apis"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
)

// CRDSchema returns the schema of one of Karpenter's kinds, or nil. It comes from Karpenter's module, since a package need not hold the CRDs.
func CRDSchema(kind string) *schema.Structural { return crdSchemas()[kind] }

var crdSchemas = sync.OnceValue(func() map[string]*schema.Structural {
	all := map[string]*schema.Structural{}
	for _, crd := range apis.CRDs {
		var props apiextensions.JSONSchemaProps
		err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
		if err == nil {
			all[crd.Spec.Names.Kind], err = schema.NewStructural(&props)
		}
		if err != nil {
			panic(fmt.Sprintf("the built-in CRD %s: %v", crd.Name, err))
		}
	}
	return all
})

// WithDefaults returns a copy of an object. For one of Karpenter's kinds, the copy has the defaults that the API server would add.
func WithDefaults(object *Object) *Object {
	object = object.DeepCopy()
	if crd := CRDSchema(object.GetKind()); crd != nil {
		defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, crd)
		defaulting.Default(object.Object, crd)
	}
	return object
}
