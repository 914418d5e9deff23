package diff

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const packageKind = "Package"

// immutable lists, by kind, the fields that the API server will not change on an object that exists.
var immutable = map[string][]string{
	kube.NodePool:        {"spec.template.spec.nodeClassRef.group", "spec.template.spec.nodeClassRef.kind"},
	kube.Deployment:      {"spec.selector"},
	kube.PriorityClass:   {"value", "preemptionPolicy"},
	"RoleBinding":        {"roleRef"},
	"ClusterRoleBinding": {"roleRef"},
}

var patcherConfigID = idOf(kube.ConfigMap, names.Patcher)

func (c *comparison) compareMetadata() {
	before, after := c.before.Metadata, c.after.Metadata
	before.AssumedFacts, after.AssumedFacts = nil, nil
	if before.Cluster != after.Cluster {
		c.note("different-clusters", "The two packages are for different clusters", before.Cluster, after.Cluster)
	}
	change := Change{Action: Changed, Kind: packageKind, Name: after.Cluster}
	switch {
	case c.before.Empty():
		change.Action = Added
	case c.after.Empty():
		change.Action, change.Summary = Removed, "the cluster keeps all of it until you run delete"
	default:
		if change.Fields = compareFields(generic(before), generic(after)); len(change.Fields) == 0 {
			return
		}
	}
	c.change(change, true)
}

// compareObjects compares the objects that no earlier stage has dealt with.
func (c *comparison) compareObjects() {
	if c.before.patcherHoldsOnlyThePatches() && c.after.patcherHoldsOnlyThePatches() {
		for _, s := range []*side{c.before, c.after} {
			if config := s.objects[patcherConfigID]; config != nil {
				delete(config.fields, "data")
			}
		}
	}
	for _, id := range sortedIDs(c.before.objects, c.after.objects) {
		c.recordObject(id, immutableChanges(c.versions(id)))
	}
}

// patcherHoldsOnlyThePatches reports whether the patcher's ConfigMap holds the files in patches/ and nothing else.
func (s *side) patcherHoldsOnlyThePatches() bool {
	config := s.objects[patcherConfigID]
	if config == nil {
		return true
	}
	for name := range kube.Entries(config.get("data")) {
		if !strings.HasSuffix(name, ".yaml") {
			return false // kubectl may pass over it
		}
	}
	held, err := contents.PatchesIn(s.Objects)
	return err == nil && len(held) == len(s.Patches) && !slices.ContainsFunc(s.Patches, func(patch *kube.Object) bool {
		twin := kube.Find(held, patch)
		return twin == nil || !kube.Equal(twin, patch)
	})
}

// versions returns an object's two states. Where one side has a patch and the other nothing, that has an empty patch.
func (c *comparison) versions(id kube.ID) (before, after *object) {
	before, after = c.before.objects[id], c.after.objects[id]
	switch {
	case before == nil && after != nil && after.patch:
		c.before.addEmptyPatch(id)
	case after == nil && before != nil && before.patch:
		c.after.addEmptyPatch(id)
	}
	return c.before.objects[id], c.after.objects[id]
}

// recordObject records the change in an object, if any, with its effects, and leaves the object out of later stages.
func (c *comparison) recordObject(id kube.ID, effects []Effect) {
	c.effect(effects...)
	if change, differs := c.objectChange(id, len(effects) > 0); differs {
		c.change(change, len(effects) > 0)
	}
	c.forget(id)
}

// forget leaves an object out of later stages.
func (c *comparison) forget(id kube.ID) {
	delete(c.before.objects, id)
	delete(c.after.objects, id)
}

func (c *comparison) objectChange(id kube.ID, hasConsequence bool) (change Change, differs bool) {
	before, after := c.versions(id)
	return c.changeOf(id, before, after, hasConsequence)
}

// changeOf compares one object or AWS resource. Order and spelling count only if they are all that can have caused a consequence.
func (c *comparison) changeOf(id kube.ID, before, after *object, hasConsequence bool) (change Change, differs bool) {
	change = Change{Action: actionOf(before != nil, after != nil), Kind: id.Kind, Name: id.Path()}
	switch {
	case after == nil:
		return change, before != nil
	case c.before.Empty() && before == nil: // a new package only names its objects, or the report would be the package
	case before == nil:
		change.Fields = compareFields(map[string]any{}, after.content())
	case before.patch && !after.patch:
		change.Summary, change.Fields = "was kops's, and is now ours", compareFields(before.content(), after.content())
	case after.patch && !before.patch:
		change.Summary, change.Fields = "was ours, and is now kops's", compareFields(map[string]any{}, after.content())
	default:
		if after.patch {
			change.Summary = "a patch to kops's object"
		}
		if change.Fields = compareFields(before.fields, after.fields); len(change.Fields) == 0 && hasConsequence {
			change.Fields = compareLiterally(before.fields, after.fields)
		}
		return change, len(change.Fields) > 0
	}
	return change, true
}

// content returns the fields of the object, less its kind, name and namespace.
func (o *object) content() map[string]any {
	content, metadata := maps.Clone(o.fields), maps.Clone(kube.Entries(o.fields["metadata"]))
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(metadata, "name")
	delete(metadata, "namespace")
	if content["metadata"] = metadata; len(metadata) == 0 {
		delete(content, "metadata")
	}
	return content
}

// immutableChanges says whether the API server will reject the change in an object. Either may be nil.
func immutableChanges(before, after *object) []Effect {
	if before == nil || after == nil || before.patch != after.patch {
		return nil
	}
	var subjects []string
	for _, field := range immutable[after.id.Kind] {
		if path := strings.Split(field, "."); !reflect.DeepEqual(before.get(path...), after.get(path...)) {
			subjects = append(subjects, after.id.String()+" "+field)
		}
	}
	if len(subjects) == 0 {
		return nil
	}
	return []Effect{{Code: "immutable-field", Consequence: Rejected, Reason: "the API server does not let these fields change", Subjects: subjects}}
}
