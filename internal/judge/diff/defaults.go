package diff

import (
	"fmt"
	"sync"

	"github.com/aws/karpenter-provider-aws/pkg/apis"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
)

// schemas has those of Karpenter's CRDs, by kind. They come from the module, since a package need not hold any.
var schemas = sync.OnceValue(func() map[string]*schema.Structural {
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

// applyDefaults makes a pool or a class what the API server would store.
func (o *object) applyDefaults() {
	// A patch may lack the parents of a defaulted field, which the patched object has.
	var parents []string
	switch o.id {
	case nodePoolID(o.id.Name):
		parents = []string{"spec", "template", "spec"}
	case nodeClassID(o.id.Name):
		parents = []string{"spec"}
	default:
		return
	}
	fields := o.fields
	for _, key := range parents {
		if fields != nil && fields[key] == nil {
			fields[key] = map[string]any{}
		}
		fields = asMap(fields[key])
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(o.fields, schemas()[o.id.Kind])
	defaulting.Default(o.fields, schemas()[o.id.Kind])
}
