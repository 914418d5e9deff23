package input

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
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
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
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

const byPatch = "this value of the chart has no field here; set it with an item of spec.patches"

// formerNames says what takes the place of a field of Karpenter's APIs before v1.
var formerNames = map[string]string{
	"ttlSecondsAfterEmpty":   "nodePool.disruption.consolidateAfter",
	"ttlSecondsUntilExpired": "nodePool.template.spec.expireAfter",
	"consolidation":          "nodePool.disruption.consolidationPolicy",
	"kubeletConfiguration":   "nodeClass.kubelet",
	"amiSelector":            "nodeClass.amiSelectorTerms",
	"subnetSelector":         "nodeClass.subnetSelectorTerms",
	"securityGroupSelector":  "nodeClass.securityGroupSelectorTerms",
}

// chartValues says where to set the values of Karpenter's Helm chart that have another name here, or no field.
var chartValues = map[string]string{
	"additionalLabels":          "for the ServiceMonitor, write spec.controller.serviceMonitor.labels; for other objects, use spec.patches",
	"image":                     "set this as spec.karpenter.image in the Cluster",
	"interruptionQueue":         "set this as spec.interruption.queue.existing",
	"awsFeatureGates":           "set these as spec.controller.featureGates",
	"metrics":                   "set the port as spec.controller.settings.metricsPort",
	"healthProbe":               "set the port as spec.controller.settings.healthProbePort",
	"additionalAnnotations":     byPatch,
	"dnsConfig":                 byPatch,
	"dnsPolicy":                 byPatch,
	"endpointConfig":            byPatch,
	"envFrom":                   byPatch,
	"extraVolumeMounts":         byPatch,
	"extraVolumes":              byPatch,
	"hostNetwork":               byPatch,
	"imagePullPolicy":           byPatch,
	"imagePullSecrets":          byPatch,
	"initContainers":            byPatch,
	"podSecurityContext":        byPatch,
	"priorityClassName":         byPatch,
	"sampleLimit":               byPatch,
	"securityContext":           byPatch,
	"sidecarContainer":          byPatch,
	"strategy":                  byPatch,
	"topologySpreadConstraints": byPatch,
}

// explainMisplaced says where an unknown key belongs, if it is a field of some other place. People bring
// such keys from the chart's values, and from pools that they wrote for an earlier Karpenter.
func explainMisplaced(parent reflect.Type, key string) string {
	ofPool := parent == reflect.TypeFor[api.Pool]() || strings.Contains(parent.PkgPath(), "/pkg/apis/v1")
	if !ofPool && parent.PkgPath() != reflect.TypeFor[api.Config]().PkgPath() || parent == reflect.TypeFor[api.FactsSpec]() || parent == reflect.TypeFor[api.GroupFacts]() {
		return ""
	}
	inPool := cmp.Or(formerNames[key], pathTo(key, reflect.TypeFor[karpv1.NodePoolSpec](), "nodePool"), pathTo(key, reflect.TypeFor[awsv1.EC2NodeClassSpec](), "nodeClass"))
	if _, ofKubelet := yamldoc.FieldsOf(reflect.TypeFor[awsv1.ParsedKubeletConfig]())[key]; ofKubelet && inPool == "" {
		inPool = "nodeClass.kubelet." + key
	}
	inSpec := pathTo(key, reflect.TypeFor[api.ConfigSpec](), "spec")
	if slices.ContainsFunc(release.Settings, func(s release.Setting) bool { return s.Name == key }) {
		inSpec = "spec.controller.settings." + key
	}
	switch {
	case ofPool && strings.HasPrefix(inPool, "nodeClass.kubelet"):
		return "this belongs in spec.kubelet of the InstanceGroup, from where the nodes get it; " + inPool + " only changes what Karpenter expects of them"
	case ofPool && inPool != "":
		return "this belongs at " + inPool
	case ofPool:
		return ""
	case chartValues[key] != "":
		return chartValues[key]
	case parent == reflect.TypeFor[api.PodDisruptionBudget]() && key == "name":
		return "the budget is always named karpenter; remove this"
	case inSpec != "":
		return "this belongs at " + inSpec
	}
	return ""
}

// tooCommon are keys that many things have, so that finding one elsewhere says nothing.
var tooCommon = []string{"enabled", "id", "key", "kind", "metadata", "name", "spec", "value", "version"}

// pathTo returns the shortest path to a field, through structs only. It returns "" if there is none.
func pathTo(key string, root reflect.Type, rootName string) string {
	if slices.Contains(tooCommon, key) {
		return ""
	}
	for level := map[string]reflect.Type{rootName: root}; len(level) > 0; {
		next := map[string]reflect.Type{}
		for _, path := range slices.Sorted(maps.Keys(level)) {
			for name, t := range yamldoc.FieldsOf(level[path]) {
				if name == key {
					return path + "." + name
				}
				if t.Kind() == reflect.Pointer {
					t = t.Elem()
				}
				if t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
					next[path+"."+name] = t
				}
			}
		}
		level = next
	}
	return ""
}
