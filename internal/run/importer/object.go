package importer

import (
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// An object is a NodePool, an EC2NodeClass or a NodeOverlay of the input.
type object struct {
	*kube.Object
	at yamldoc.Place
	// faults are those of its spec, which matter only if it is imported.
	faults problem.Report
}

// specReaders read each kind's spec just as the config will be read.
var specReaders = map[string]func(yamldoc.Place, *problem.Report) map[string]any{
	kube.NodePool:    input.Fields[karpv1.NodePoolSpec],
	kube.NodeClass:   input.Fields[awsv1.EC2NodeClassSpec],
	kube.NodeOverlay: input.Fields[karpv1alpha1.NodeOverlaySpec],
}

func readObject(doc yamldoc.Place, report *problem.Report) *object {
	kind, name := kube.KindNamed(doc.Key("kind").Text()), doc.Path("metadata.name")
	o := &object{Object: kind.Object(name.Text()), at: doc}
	if version := doc.Key("apiVersion"); version.Text() != o.GetAPIVersion() {
		report.Error("wrong-api-version", version, "only %s can be imported; upgrade Karpenter to v1, and then read the object from the cluster", o.GetAPIVersion())
		return o
	}
	if name.Text() == "" {
		report.Error("no-name", name, "this %s has no name; give it one", kind.Name)
	}
	if !doc.Key("spec").IsMap() {
		report.Error("no-spec", doc.Key("spec"), "this %s has no spec; give the whole object", kind.Name)
		return o
	}
	o.Object.Object["spec"] = specReaders[kind.Name](doc.Key("spec"), &o.faults)
	o.SetLabels(textsAt(doc.Path("metadata.labels")))
	o.SetAnnotations(textsAt(doc.Path("metadata.annotations")))
	if managers := doc.Path("metadata.managedFields"); managers.IsList() {
		mapAt(o.Object.Object, "metadata")["managedFields"] = managers.Value()
	}
	return o
}

func textsAt(at yamldoc.Place) map[string]string {
	if len(at.Keys()) == 0 {
		return nil
	}
	texts := map[string]string{}
	for _, key := range at.Keys() {
		texts[key] = at.Key(key).Text()
	}
	return texts
}

// String reads "NodePool default".
func (o *object) String() string { return kube.IDOf(o.Object).String() }

// whole is the place of the object itself.
func (o *object) whole() problem.Location {
	location := o.at.Path("metadata.name").Locate()
	location.Field = ""
	return location
}

func (o *object) spec() map[string]any { return kube.SpecOf(o.Object) }

func (o *object) isKops() bool { return o.GetLabels()[names.ManagedByLabel] == names.KopsManager }

func (o *object) isBeingDeleted() bool { return o.at.Path("metadata.deletionTimestamp").Text() != "" }

// mapAt follows keys through maps, and makes those that are missing.
func mapAt(fields map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		inner, ok := fields[key].(map[string]any)
		if !ok {
			inner = map[string]any{}
			fields[key] = inner
		}
		fields = inner
	}
	return fields
}
