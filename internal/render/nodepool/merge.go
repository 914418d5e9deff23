package nodepool

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// mergeSpec merges a config over the spec of a NodePool or an EC2NodeClass, and mends the fields that depend on others.
func mergeSpec(ours, config map[string]any) map[string]any {
	spec := merge(ours, config)
	// A class has either a role or an instance profile.
	if _, hasProfile := config["instanceProfile"]; spec["role"] != nil && !hasProfile {
		delete(spec, "instanceProfile")
	}
	// Older CRDs require this field, and default it only along with the whole of disruption.
	if disruption := kube.Entries(spec, "disruption"); disruption != nil && disruption["consolidateAfter"] == nil {
		disruption["consolidateAfter"] = "0s"
	}
	if text, isText := spec["userData"].(string); isText {
		spec["userData"] = userdata.Trimmed(text)
	}
	return spec
}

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

// mergeList merges a list item by item if its items have keys, and else takes the config's.
// The config's items come first, so that an error's index is the index in the user's file.
func mergeList(name string, ours, config []any) []any {
	merged := runtime.DeepCopyJSONValue(config).([]any)
	if input.ListKeys[name] == nil || len(config) == 0 {
		return merged
	}
	for _, item := range ours {
		switch i := slices.IndexFunc(config, func(theirs any) bool { return SameItem(name, item, theirs) || movesRoot(item, theirs, config) }); {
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

// fitToType drops the figures of ours that EC2 would reject on a volume of another type.
func fitToType(ebs map[string]any, volumeType string) {
	if volumeType == "" || volumeType == "gp3" {
		return
	}
	delete(ebs, "throughput")
	if !strings.HasPrefix(volumeType, "io") {
		delete(ebs, "iops")
	}
}

// ItemKey returns what tells an item from the others of its list, if the config merges that list item by item.
func ItemKey(list string, item any) (key string, keyed bool) {
	parts := lists.Map(input.ListKeys[list], func(field string) string { return kube.Text(item, field) })
	return strings.Join(parts, ":"), len(parts) > 0
}

// SameItem reports whether two items of a list, such as taints, have the same key.
func SameItem(list string, a, b any) bool {
	return !slices.ContainsFunc(input.ListKeys[list], func(field string) bool { return kube.Text(a, field) != kube.Text(b, field) })
}

// leaveOutAsImported removes from what the group gives an object the fields that it was imported without.
// A hand-written pool lacks some of them, and to add them would replace its nodes.
// The config is merged in later, so that whatever the user adds there takes effect.
func leaveOutAsImported(fromGroup *kube.Object, part string, pools ...*resolve.WantedPool) {
	for _, pool := range pools {
		for _, path := range pool.Config.Imported.Without {
			if rest, found := strings.CutPrefix(path, part+"."); found && pool.HeldAsImported() {
				remove(kube.SpecOf(fromGroup), yamldoc.Steps(rest))
			}
		}
	}
}

// remove deletes the field that a path leads to, if there is one. An item of a list goes by its key.
func remove(fields map[string]any, path []any) {
	if len(path) == 0 {
		return
	}
	name := fmt.Sprint(path[0])
	list, isList := fields[name].([]any)
	switch {
	case len(path) == 1:
		delete(fields, name)
	case !isList:
		remove(kube.Entries(fields, name), path[1:])
	default:
		i := slices.IndexFunc(list, func(item any) bool { key, _ := ItemKey(name, item); return key == path[1] })
		if i >= 0 && len(path) > 2 {
			remove(kube.Entries(list[i]), path[2:])
		} else if i >= 0 {
			fields[name] = slices.Delete(list, i, i+1)
		}
	}
}
