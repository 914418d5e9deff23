package input

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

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
