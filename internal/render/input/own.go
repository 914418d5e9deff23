package input

import (
	"reflect"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

var ownDecoder = yamldoc.Decoder{
	Strict:  true,
	Unknown: explainUnknown,
	Shapes: map[yamldoc.Field]reflect.Type{
		{Parent: reflect.TypeFor[api.Pool](), Key: "nodePool"}:              reflect.TypeFor[karpv1.NodePoolSpec](),
		{Parent: reflect.TypeFor[api.Pool](), Key: "nodeClass"}:             reflect.TypeFor[awsv1.EC2NodeClassSpec](),
		{Parent: reflect.TypeFor[api.PoolDefaults](), Key: "nodePool"}:      reflect.TypeFor[karpv1.NodePoolSpec](),
		{Parent: reflect.TypeFor[api.PoolDefaults](), Key: "nodeClass"}:     reflect.TypeFor[awsv1.EC2NodeClassSpec](),
		{Parent: reflect.TypeFor[awsv1.EC2NodeClassSpec](), Key: "kubelet"}: reflect.TypeFor[awsv1.ParsedKubeletConfig](),
		{Parent: reflect.TypeFor[api.EnvVar](), Key: "valueFrom"}:           reflect.TypeFor[corev1.EnvVarSource](),
	},
}

func explainUnknown(parent reflect.Type, key string) string {
	isSwap := strings.Contains(strings.ToLower(key), "swap")
	switch {
	case parent == reflect.TypeFor[awsv1.ParsedKubeletConfig]() && (key == "featureGates" || isSwap):
		return "Karpenter cannot set this on a kops node; set spec.kubelet.featureGates, failSwapOn or memorySwapBehavior on the InstanceGroup, from where nodeup takes them"
	case key == "spec" && (parent == reflect.TypeFor[karpv1.NodePoolSpec]() || parent == reflect.TypeFor[awsv1.EC2NodeClassSpec]()):
		return "this already is the spec; move its fields up one level"
	default:
		return explainMisplaced(parent, key)
	}
}

func (l *Loader) addOwn(doc yamldoc.Place, kind string) {
	version := doc.Key("apiVersion")
	if version.Text() != api.Version {
		l.Report.Error("wrong-api-version", version, "this release reads %s, not %q", api.Version, version.Text())
	}
	switch {
	case kind != api.ConfigKind && kind != api.FactsKind:
		l.Report.Error("unknown-kind", doc.Key("kind"), "%q is not a kind of input; %s", kind, problem.Suggest(kind, []string{api.ConfigKind, api.FactsKind}))
	case version.Text() != api.Version:
	case kind == api.ConfigKind:
		config, report := decodeConfig(doc)
		l.configs = append(l.configs, &ownDocument[api.ConfigSpec]{doc.Path("metadata.name").Text(), config, doc, report})
	default:
		var facts api.Facts
		report := decodeOwn(doc, &facts)
		l.facts = append(l.facts, &ownDocument[api.FactsSpec]{doc.Path("metadata.name").Text(), facts.Spec, doc, report})
	}
}

func decodeConfig(doc yamldoc.Place) (api.ConfigSpec, problem.Report) {
	var config api.Config
	report := decodeOwn(doc, &config)
	for i := range config.Spec.Objects {
		config.Spec.Objects[i] = decodeObject(doc.Path("spec.objects").Index(i), &report)
	}
	return config.Spec, report
}

// decodeObject reads an item of spec.objects by the Go type of its kind. It returns nil for any other kind.
func decodeObject(at yamldoc.Place, report *problem.Report) (object map[string]any) {
	switch name := at.Key("kind").Text(); {
	case !at.IsMap(): // the decoder has said so
	case kube.ExtraKindNamed(name) != nil:
		decodeAs(at, kube.ExtraKindNamed(name).Type, &object, report)
		delete(object, "status")
	case name == kube.NodePool || name == kube.NodeClass:
		report.Error("pool-in-objects", at.Key("kind"), "pools and their classes go under spec.nodePools; `kops-karpenter import` writes that from this %s", name)
	default:
		known := lists.Map(kube.ExtraKinds, func(kind kube.ExtraKind) string { return kind.Name })
		report.Error("unknown-kind", at.Key("kind"), "%q is not a kind that can be shipped here; %s. Any other can go in an addon of your own", name, problem.Suggest(name, known))
	}
	return object
}

func decodeOwn(doc yamldoc.Place, into any) (report problem.Report) {
	decodeAs(doc, reflect.TypeOf(into), into, &report)
	return report
}

func decodeAs(doc yamldoc.Place, shape reflect.Type, into any, report *problem.Report) {
	data := ownDecoder.JSON(doc, shape, report)
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, into); err != nil {
		report.Error("wrong-type", doc, "%v", err)
	}
}
