package importer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// values are those of Karpenter's Helm chart. Each is taken out as it is dealt with, so that what remains can be reported.
type values struct {
	// layers are in Helm's order: a later one is laid over an earlier one.
	layers []input.Place
	left   map[string]any
}

// valuesIn returns the part of a document that is for Karpenter's chart, which another chart may have as a dependency.
func valuesIn(doc input.Place) input.Place {
	if nested := doc.Key("karpenter"); nested.IsMap() {
		return nested
	}
	return doc
}

// holdsValues goes by the keys, since nothing else marks a values file. A kustomization may have no kind either.
func holdsValues(doc input.Place) bool {
	if doc.Key("kind").Written() || doc.Key("apiVersion").Written() || doc.Key("resources").Written() {
		return false
	}
	known := slices.Concat(sections, slices.Collect(maps.Keys(chartDefaults)), []string{"settings", "affinity", "logLevel", "podAnnotations", "podLabels"})
	return slices.ContainsFunc(valuesIn(doc).Keys(), func(key string) bool { return slices.Contains(known, key) })
}

// add lays a document over the others.
func (v *values) add(doc input.Place) {
	if v.left == nil {
		v.left = map[string]any{}
	}
	fields, _ := valuesIn(doc).Value().(map[string]any)
	layOver(v.left, fields)
	v.layers = append(v.layers, valuesIn(doc))
}

func (v *values) given() bool { return len(v.layers) > 0 }

// checkShapes covers the values that are taken apart here. The generator checks those that are carried over whole.
func (v *values) checkShapes(report *input.Report) {
	for _, name := range []string{"affinity", "controller", "settings", "settings.awsFeatureGates", "settings.featureGates"} {
		if path := strings.Split(name, "."); !isEmpty(kube.Lookup(v.left, path...)) && !v.at(path...).IsMap() {
			report.Errorf(v.at(path...), "this should be a map, as in the chart's own values.yaml")
		}
	}
	if at := v.at("controller", "env"); !isEmpty(kube.Lookup(v.left, "controller", "env")) && !at.IsList() {
		report.Errorf(at, "this should be a list, whose items have a name and a value")
	}
	for i, item := range kube.Items(v.left, "controller", "env") {
		if kube.Text(item, "name") == "" {
			report.Errorf(v.at("controller", "env").Index(i), "this variable has no name; give it one")
		}
	}
}

// layOver merges as Helm does: maps key by key, and a null removes a key.
func layOver(under, over map[string]any) {
	for key, value := range over {
		switch fields, isMap := value.(map[string]any); {
		case value == nil:
			delete(under, key)
		case isMap:
			layOver(mapAt(under, key), fields)
		default:
			under[key] = value
		}
	}
}

// at returns the place of a value, in the last layer that has it.
func (v *values) at(keys ...string) input.Place {
	var place input.Place
	for _, place = range slices.Backward(v.layers) {
		for _, key := range keys {
			place = place.Key(key)
		}
		if place.Written() {
			break
		}
	}
	return place
}

// take removes a value and returns it. It returns nil for one that is empty or is the chart's default.
func (v *values) take(keys ...string) any {
	parent, _ := kube.Lookup(v.left, keys[:len(keys)-1]...).(map[string]any)
	value := parent[keys[len(keys)-1]]
	delete(parent, keys[len(keys)-1])
	if isEmpty(value) || sameJSON(value, chartDefaults[strings.Join(keys, ".")]) {
		return nil
	}
	return value
}

// keysUnder lists the keys of a map among the values.
func (v *values) keysUnder(keys ...string) []string {
	fields, _ := kube.Lookup(v.left, keys...).(map[string]any)
	return slices.Sorted(maps.Keys(fields))
}

// rest takes all that is left, and returns the paths of the values that say something.
func (v *values) rest(keys ...string) [][]string {
	var paths [][]string
	for _, key := range v.keysUnder(keys...) {
		path := append(slices.Clip(keys), key)
		if slices.Contains(sections, strings.Join(path, ".")) && v.at(path...).IsMap() {
			paths = append(paths, v.rest(path...)...)
		} else if v.take(path...) != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// sections are the maps whose entries are values of their own.
var sections = []string{"controller", "controller.image", "podDisruptionBudget", "service", "serviceAccount", "serviceMonitor"}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(inner any) bool { return inner == "" || !isEmpty(inner) })
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func sameJSON(value any, want string) bool {
	data, _ := json.Marshal(value) // it came from YAML
	return string(data) == want
}

// chartDefaults has each default of the chart that is not empty, as JSON with sorted keys. Such a value is no choice of the user's,
// so it gives way to ours. The settings and gates have their defaults in package release.
var chartDefaults = map[string]string{
	"affinity.nodeAffinity":              `{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"karpenter.sh/nodepool","operator":"DoesNotExist"}]}]}}`,
	"affinity.podAntiAffinity":           `{"requiredDuringSchedulingIgnoredDuringExecution":[{"topologyKey":"kubernetes.io/hostname"}]}`,
	"controller.containerName":           `"controller"`,
	"controller.image.repository":        `"public.ecr.aws/karpenter/controller"`,
	"dnsPolicy":                          `"ClusterFirst"`,
	"hostNetwork":                        `false`,
	"imagePullPolicy":                    `"IfNotPresent"`,
	"nodeSelector":                       `{"kubernetes.io/os":"linux"}`,
	"podDisruptionBudget.maxUnavailable": `1`,
	"podDisruptionBudget.name":           `"karpenter"`,
	"podSecurityContext":                 `{"fsGroup":65532,"seccompProfile":{"type":"RuntimeDefault"}}`,
	"priorityClassName":                  `"system-cluster-critical"`,
	"replicas":                           `2`,
	"revisionHistoryLimit":               `10`,
	"schedulerName":                      `"default-scheduler"`,
	"serviceAccount.create":              `true`,
	"serviceMonitor.enabled":             `false`,
	"strategy":                           `{"rollingUpdate":{"maxUnavailable":1}}`,
	"tolerations":                        `[{"key":"CriticalAddonsOnly","operator":"Exists"}]`,
	"topologySpreadConstraints":          `[{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone","whenUnsatisfiable":"DoNotSchedule"}]`,
}

// addLive lays over the others some values that were read from the cluster.
func (v *values) addLive(name string, fields map[string]any, report *input.Report) error {
	data, err := kube.MarshalValue(fields)
	if err == nil {
		v.add(input.PlaceOfEncoded(name, data, report))
	}
	return err
}
