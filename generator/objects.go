package generator

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/kops/v1alpha2"
	"k8s.io/kops/pkg/kopscodecs"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Objects are the documents of one cluster, as Go values.
type Objects struct {
	// Cluster and InstanceGroups are as kops stores them, before it fills in its defaults.
	Cluster        *kops.Cluster
	InstanceGroups []*kops.InstanceGroup
	// Config and Facts may be nil. Their APIVersion and Kind may be left empty.
	Config *api.Config
	Facts  *api.Facts
	// CRDs is a manifest with the CRDs of the release that the config's controller.version names, if that needs any.
	CRDs string
}

// LoadObjects is Load for a program that has the objects in hand. It does not change them, and keeps no reference to them.
//
// The File of a Problem names the object, as in "InstanceGroup workers", and its Line is zero.
// The Field of a kops object is as `kops get -o yaml` spells it.
func LoadObjects(objects Objects) (*Input, error) {
	// The objects take the way of the files, so that both have the same checks and give the same package.
	var files []*input.File
	var report problem.Report
	add := func(name string, value any) {
		if data, err := encode(value); err != nil {
			report.Error("wrong-type", problem.Location{File: name}, "cannot be written as YAML: %v", err)
		} else {
			files = append(files, input.ParseEncoded(name, data))
		}
	}

	if objects.Cluster == nil {
		report.Error("missing-field", problem.Location{Field: "Objects.Cluster"}, "this is nil; pass the kops Cluster")
	} else {
		add(objectName("Cluster", objects.Cluster.Name), objects.Cluster)
	}
	for i, group := range objects.InstanceGroups {
		if group == nil {
			report.Error("empty-item", problem.Location{Field: fmt.Sprintf("Objects.InstanceGroups[%d]", i)}, "this is nil; remove it")
		} else {
			add(objectName("InstanceGroup", group.Name), group)
		}
	}
	if objects.Config != nil {
		config := *objects.Config
		config.APIVersion, config.Kind = cmp.Or(config.APIVersion, api.Version), cmp.Or(config.Kind, api.ConfigKind)
		add(api.ConfigKind, config)
	}
	if objects.Facts != nil {
		facts := *objects.Facts
		facts.APIVersion, facts.Kind = cmp.Or(facts.APIVersion, api.Version), cmp.Or(facts.Kind, api.FactsKind)
		add(api.FactsKind, facts)
	}
	if objects.CRDs != "" {
		files = append(files, input.Parse("Objects.CRDs", []byte(objects.CRDs), false))
	}
	if report.Failed() {
		return nil, problem.Sorted(report.Errors)
	}

	inputs, err := load(files)
	if err != nil {
		return nil, err
	}
	return inputs[0], nil
}

func objectName(kind, name string) string { return kind + " " + cmp.Or(name, "without a name") }

func encode(value any) (data []byte, err error) {
	if object, isKops := value.(runtime.Object); isKops {
		// kops stores v1alpha2, which alone has every field. Its conversions write to their input.
		if value, err = kopscodecs.Scheme.ConvertToVersion(object.DeepCopyObject(), v1alpha2.SchemeGroupVersion); err != nil {
			return nil, err
		}
	}
	return kube.MarshalValue(value)
}
