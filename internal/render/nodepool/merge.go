package nodepool

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// merge lays config over ours, which it changes: maps merge by key, null removes, and the config's value wins.
func merge(ours, config map[string]any) map[string]any {
	if ours == nil {
		ours = map[string]any{}
	}
	for key, value := range config {
		switch value := value.(type) {
		case nil:
			delete(ours, key)
		case map[string]any:
			inner, _ := ours[key].(map[string]any)
			ours[key] = merge(inner, value)
		case []any:
			inner, _ := ours[key].([]any)
			ours[key] = mergeList(key, inner, value)
		default:
			ours[key] = value
		}
	}
	return ours
}

// mergeList puts the config's items first, so that an error's index is the index in the user's file.
func mergeList(name string, ours, config []any) []any {
	merged := runtime.DeepCopyJSONValue(config).([]any)
	if input.ListKeys[name] == nil || len(config) == 0 {
		return merged
	}
	for _, item := range ours {
		switch i := slices.IndexFunc(config, func(theirs any) bool {
			return sameItem(input.ListKeys[name], item, theirs) || movesRoot(item, theirs, config)
		}); {
		case i < 0:
			merged = append(merged, item)
		case name == "blockDeviceMappings":
			fitToType(kube.Entries(item, "ebs"), kube.Text(config[i], "ebs", "volumeType"))
			merged[i] = merge(item.(map[string]any), kube.Entries(config[i]))
		}
	}
	return merged
}

// movesRoot reports whether a mapping of the config gives our root volume another device.
func movesRoot(ours, theirs any, config []any) bool {
	return kube.Lookup(ours, "rootVolume") == true && kube.Lookup(theirs, "rootVolume") == true &&
		!slices.ContainsFunc(config, func(other any) bool { return kube.Text(other, "deviceName") == kube.Text(ours, "deviceName") })
}

func sameItem(keys []string, a, b any) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return kube.Text(a, key) != kube.Text(b, key) })
}
