package input

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/kops/v1alpha2"
	"k8s.io/kops/pkg/apis/kops/v1alpha3"
	"k8s.io/kops/pkg/kopscodecs"
	kjson "sigs.k8s.io/json"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// A KopsPlace is a kops document, whose fields have moved between API versions.
type KopsPlace struct {
	yamldoc.Place
	version string
}

// v1alpha2Paths has the old spelling of each field of spec that we speak of and that has moved.
var v1alpha2Paths = map[string]string{
	"cloudProvider.aws.warmPool":               "warmPool",
	"networking.subnets":                       "subnets",
	"networking.egressProxy":                   "egressProxy",
	"networking.tagSubnets":                    "DisableSubnetTags",
	"cloudProvider.aws.nodeTerminationHandler": "nodeTerminationHandler",
	"rootVolume":                               "rootVolumeSize",
	"rootVolume.type":                          "rootVolumeType",
	"rootVolume.optimization":                  "rootVolumeOptimization",
	"rootVolume.encryptionKey":                 "rootVolumeEncryptionKey",
	"associatePublicIP":                        "associatePublicIp",
}

// IsV1alpha2 reports whether the document has the older spellings.
func (p KopsPlace) IsV1alpha2() bool { return p.version == v1alpha2.SchemeGroupVersion.Version }

// Object returns the document as we have read it, for kops. It lacks what the loader has reported as wrong.
func (p KopsPlace) Object() *kube.Object {
	gvk, object := schema.GroupVersionKind{Group: kops.GroupName, Version: p.version, Kind: p.Key("kind").Text()}, &kube.Object{}
	versioned := reflect.PointerTo(kopscodecs.Scheme.AllKnownTypes()[gvk])
	_ = kjson.UnmarshalCaseSensitivePreserveInts(kopsDecoder.JSON(p.Place, versioned, &problem.Report{}), &object.Object) // the decoder writes valid JSON
	object.SetGroupVersionKind(gvk)
	return object
}

// Whole is the place for a problem with the whole object: the line of its name, and no field.
func (p KopsPlace) Whole() problem.Location {
	at := p.Path("metadata.name").Locate()
	at.Field = ""
	return at
}

// Spec returns a field of spec, given by its path in v1alpha3, as this document spells it.
func (p KopsPlace) Spec(path string) yamldoc.Place {
	if old, moved := v1alpha2Paths[path]; moved && p.IsV1alpha2() {
		path = old
	}
	return p.Key("spec").Path(path)
}

var kopsDecoder = yamldoc.Decoder{
	Skip: skipped(map[string][]any{
		"interruption": {v1alpha2.KarpenterConfig{}, v1alpha3.KarpenterConfig{}},
		"status":       {v1alpha2.Cluster{}, v1alpha3.Cluster{}, v1alpha2.InstanceGroup{}, v1alpha3.InstanceGroup{}},
		// The version is in hand, and its old spellings would not decode.
		"apiVersion": {v1alpha2.Cluster{}, v1alpha3.Cluster{}, v1alpha2.InstanceGroup{}, v1alpha3.InstanceGroup{}},
	}),
}

func skipped(parents map[string][]any) map[yamldoc.Field]bool {
	fields := map[yamldoc.Field]bool{}
	for key, values := range parents {
		for _, value := range values {
			fields[yamldoc.Field{Parent: reflect.TypeOf(value), Key: key}] = true
		}
	}
	return fields
}

func (l *Loader) addKops(doc yamldoc.Place, kind string) {
	_, version, _ := strings.Cut(doc.Key("apiVersion").Text(), "/")
	at := KopsPlace{doc, version}
	gvk := schema.GroupVersionKind{Group: kops.GroupName, Version: version, Kind: kind}
	switch {
	case version != v1alpha2.SchemeGroupVersion.Version && version != v1alpha3.SchemeGroupVersion.Version:
		l.Report.Error("wrong-api-version", doc.Key("apiVersion"), "kops reads v1alpha2 and v1alpha3, not %q; print the object again with `kops get -o yaml`", version)
	case !kopscodecs.Scheme.Recognizes(gvk):
		l.Report.Error("unknown-kind", doc.Key("kind"), "kops has no kind %q; %s", kind, problem.Suggest(kind, []string{"Cluster", "InstanceGroup", "SSHCredential"}))
	case kind == "Cluster":
		c := &Cluster{Cluster: &kops.Cluster{}, At: at}
		decodeKops(at, gvk, c.Cluster, &c.Report)
		c.Name = doc.Path("metadata.name").Text()
		c.readInterruption()
		l.clusters = append(l.clusters, c)
	case kind == "InstanceGroup":
		g := &Group{InstanceGroup: &kops.InstanceGroup{}, At: at}
		decodeKops(at, gvk, g.InstanceGroup, &g.report)
		g.Name = doc.Path("metadata.name").Text()
		g.readRole()
		l.groups = append(l.groups, g)
	}
}

// decodeKops does what kops's codec does, with kops's scheme: decode, default and convert.
func decodeKops(at KopsPlace, gvk schema.GroupVersionKind, into runtime.Object, report *problem.Report) {
	defer func() {
		if cause := recover(); cause != nil {
			report.Error("kops-cannot-read", at.Key("spec"), "kops cannot read this %s (%v); check it with `kops create -f`", gvk.Kind, cause)
		}
	}()
	versioned, err := kopscodecs.Scheme.New(gvk)
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(kopsDecoder.JSON(at.Place, reflect.TypeOf(versioned), report), versioned)
	}
	if err == nil {
		kopscodecs.Scheme.Default(versioned)
		err = kopscodecs.Scheme.Convert(versioned, into, nil)
	}
	if err != nil && !report.Failed() {
		report.Error("kops-cannot-read", at.Key("spec"), "kops cannot read this %s: %v", gvk.Kind, err)
	}
}

func (c *Cluster) readInterruption() {
	at := c.At.Spec("karpenter.interruption")
	if value, ok := yamldoc.ParseBool(at.Text()); ok {
		c.Interruption = &value
	} else if at.Text() != "" || at.IsMap() || at.IsList() {
		c.Report.Error("wrong-type", at, "this should be true or false; the queue's options go in a KarpenterAddon")
	}
}

func (g *Group) readRole() {
	if g.report.Failed() {
		return
	}
	if role, ok := kops.ParseInstanceGroupRole(string(g.Spec.Role), true); ok {
		g.Spec.Role = role
	} else {
		g.report.Error("unknown-value", g.At.Spec("role"), "%q is not a role; %s", g.Spec.Role, problem.Suggest(string(g.Spec.Role), []string{"Node", "ControlPlane", "Master", "APIServer", "Bastion"}))
	}
	if manager := g.Spec.Manager; manager != "" && manager != kops.InstanceManagerCloudGroup && manager != kops.InstanceManagerKarpenter {
		g.report.Error("unknown-value", g.At.Spec("manager"), "%q is not a manager; %s", manager, problem.Suggest(string(manager), []string{"CloudGroup", "Karpenter"}))
	}
}
