package importer

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// values are those of Karpenter's Helm chart. Each is taken out as it is dealt with, so that what remains can be reported.
type values struct {
	// layers are in Helm's order: a later one is laid over an earlier one.
	layers []yamldoc.Place
	left   map[string]any
	// chartVersion is the version that a HelmRelease or the like asks for. The tag of the image wins over it.
	chartVersion yamldoc.Place
}

// valuesIn returns the part of a document that is for Karpenter's chart, which another chart may have as a dependency.
func valuesIn(doc yamldoc.Place) yamldoc.Place {
	if nested := doc.Key("karpenter"); nested.IsMap() {
		return nested
	}
	return doc
}

// chartKeys are the values of the chart that have no default, or an empty one, and for which the config has no field.
var chartKeys = []string{
	"additionalAnnotations", "additionalClusterRoleRules", "additionalLabels", "affinity", "fullnameOverride", "nameOverride", "settings",
	"controller.env", "controller.healthProbe", "controller.metrics", "controller.sidecarContainer", "controller.sidecarVolumeMounts",
}

// knownValues returns the paths of the chart's values, at the top and in the section controller.
var knownValues = sync.OnceValue(func() []string {
	known := slices.Concat(chartKeys, sections, kube.SortedKeys(chartDefaults), slices.Collect(maps.Values(settingsElsewhere)))
	for _, field := range controllerFields {
		known = append(known, field.value)
	}
	for _, field := range podValues {
		known = append(known, field.value)
	}
	return known
})

// hasChartsKeys reports whether most keys of a document are those of Karpenter's chart.
func hasChartsKeys(values yamldoc.Place) bool {
	balance := len(karpenterSettings(values))
	for prefix, section := range map[string]yamldoc.Place{"": values, "controller.": values.Key("controller")} {
		for _, key := range section.Keys() {
			if slices.Contains(knownValues(), prefix+key) {
				balance++
			} else if !section.Key(key).IsNull() { // as is the heading that `helm get values` prints
				balance--
			}
		}
	}
	return balance > 0
}

// karpenterSettings returns the keys under settings that are Karpenter's, which no other chart is likely to have there.
func karpenterSettings(values yamldoc.Place) []string {
	return slices.DeleteFunc(values.Key("settings").Keys(), func(key string) bool { return !slices.Contains(settingNames(), key) })
}

func settingNames() []string {
	names := lists.Map(release.Settings, func(setting release.Setting) string { return setting.Name })
	return append([]string{"interruptionQueue", "featureGates", "awsFeatureGates"}, names...)
}

// ignoredByChart says that a key had no effect, and names the known one that it misspells, if any.
func ignoredByChart(key string, known []string) string {
	const ignored = "the chart has no such value, so this had no effect, and is left out"
	for _, name := range known {
		if problem.Misspells(key, name) || strings.HasSuffix(name, "."+key) {
			return ignored + "; did you mean " + name + "?"
		}
	}
	return ignored
}

// add lays a document over the others.
func (v *values) add(doc yamldoc.Place) {
	if v.left == nil {
		v.left = map[string]any{}
	}
	layOver(v.left, kube.Entries(valuesIn(doc).Value()))
	// A boolean or a number can be spelt in several ways, and must still be told from the chart's default.
	for name, text := range chartDefaults {
		path := strings.Split(name, ".")
		parent, key := kube.Entries(v.left, path[:len(path)-1]...), path[len(path)-1]
		if on, isBool := yamldoc.ParseBool(kube.Text(parent, key)); isBool && (text == "true" || text == "false") {
			parent[key] = on
		} else if number, err := strconv.ParseInt(kube.Text(parent, key), 10, 64); err == nil && strings.Trim(text, "0123456789") == "" {
			parent[key] = number
		}
	}
	v.layers = append(v.layers, valuesIn(doc))
}

func (v *values) given() bool { return len(v.layers) > 0 || v.chartVersion.Written() }

// checkShapes covers the values that are taken apart here. The generator checks those that are carried over whole.
func (v *values) checkShapes(report *problem.Report) {
	for _, layer := range v.layers {
		if layer.Written() && !layer.IsNull() && !layer.IsMap() {
			report.Error("wrong-type", layer, "this should be a map of the chart's values")
		}
	}
	for _, name := range []string{"affinity", "controller", "settings", "settings.awsFeatureGates", "settings.featureGates"} {
		if path := strings.Split(name, "."); !isEmpty(kube.Lookup(v.left, path...)) && !v.at(path...).IsMap() {
			report.Error("wrong-type", v.at(path...), "this should be a map, as in the chart's own values.yaml")
		}
	}
	if at := v.at("controller", "env"); !isEmpty(kube.Lookup(v.left, "controller", "env")) && !at.IsList() {
		report.Error("wrong-type", at, "this should be a list, whose items have a name and a value")
	}
	for i, item := range kube.Items(v.left, "controller", "env") {
		if kube.Text(item, "name") == "" {
			report.Error("wrong-type", v.at("controller", "env").Index(i), "this variable has no name; give it one")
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
func (v *values) at(keys ...string) yamldoc.Place {
	var place yamldoc.Place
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
	parent := kube.Entries(v.left, keys[:len(keys)-1]...)
	value := parent[keys[len(keys)-1]]
	delete(parent, keys[len(keys)-1])
	if isEmpty(value) || jsondoc.Line(value) == chartDefaults[strings.Join(keys, ".")] {
		return nil
	}
	return value
}

// rest takes all that is left, and returns the paths of the values that say something.
func (v *values) rest(keys ...string) [][]string {
	var paths [][]string
	for _, key := range kube.SortedKeys(kube.Entries(v.left, keys...)) {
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
	"terminationGracePeriodSeconds":      `30`,
	"tolerations":                        `[{"key":"CriticalAddonsOnly","operator":"Exists"}]`,
	"topologySpreadConstraints":          `[{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone","whenUnsatisfiable":"DoNotSchedule"}]`,
}

// version returns the release of Karpenter, and where it is written. A range of versions names none.
func (v *values) version() (_ release.Version, at yamldoc.Place, known bool) {
	for _, at = range []yamldoc.Place{v.at("controller", "image", "tag"), v.chartVersion} {
		if version, known := release.VersionOfImage("controller:" + at.Text()); known {
			return version, at, true
		}
	}
	return release.Version{}, at, false
}
