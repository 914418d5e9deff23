package input

import (
	"cmp"
	"reflect"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "sigs.k8s.io/json"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// A CRD is one of Karpenter's CRDs in the input.
type CRD struct {
	Name string
	At   yamldoc.Place // its name
	// Read decodes it, once. Only a cluster that needs it asks, so that a CRD which merely lies among the files breaks nothing.
	Read func() (*release.CRD, *problem.Report)
}

// CRDsIn returns Karpenter's CRDs in a manifest.
func CRDsIn(name string, manifest []byte) []*CRD { return Parse(name, manifest, false).crds }

// crdDecoder is not strict, since a later Kubernetes may give a CRD more fields.
var crdDecoder = yamldoc.Decoder{
	Skip: map[yamldoc.Field]bool{
		{Parent: reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), Key: "status"}: true,
	},
	// The type of items decodes itself, and would get a number such as 0.5 as text.
	Shapes: map[yamldoc.Field]reflect.Type{
		{Parent: schemaType, Key: "items"}: schemaType,
	},
}

var schemaType = reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()

func (l *Loader) addCRD(doc yamldoc.Place) {
	at := doc.Path("metadata.name")
	if !release.IsKarpenterCRD(at.Text()) {
		return
	}
	l.crds = append(l.crds, &CRD{at.Text(), at, sync.OnceValues(func() (*release.CRD, *problem.Report) {
		var report problem.Report
		var definition apiextensionsv1.CustomResourceDefinition
		readErr := kjson.UnmarshalCaseSensitivePreserveInts(crdDecoder.JSON(doc, reflect.TypeOf(definition), &report), &definition)
		crd, err := release.NewCRD(&definition)
		if err := cmp.Or(readErr, err); err != nil {
			report.Error("bad-crd", at, "this CRD cannot be read: %v", err)
		}
		return crd, &report
	})})
}
