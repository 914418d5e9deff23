package diff

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

const packageKind = "Package"

// immutable lists, by kind, the fields that the API server will not change on an object that exists.
var immutable = map[string][]string{
	nodePoolKind:         {"spec.template.spec.nodeClassRef.group", "spec.template.spec.nodeClassRef.kind"},
	"Deployment":         {"spec.selector"},
	"RoleBinding":        {"roleRef"},
	"ClusterRoleBinding": {"roleRef"},
}

var patcherConfigID = objectID("ConfigMap", "", names.Namespace, names.Patcher)

func (c *comparison) compareMetadata() {
	before, after := c.before.Metadata, c.after.Metadata
	before.AssumedFacts, after.AssumedFacts = nil, nil
	if before.Cluster != after.Cluster {
		c.notes = append(c.notes, Note{Text: "The two packages are for different clusters", Subjects: []string{before.Cluster, after.Cluster}})
	}
	change := Change{Action: Changed, Kind: packageKind, Name: after.Cluster}
	switch {
	case c.before.absent:
		change.Action = Added
	case c.after.absent:
		change.Action, change.Summary = Removed, "the cluster keeps all of it until you run delete"
	default:
		if change.Fields = compareFields(generic(before), generic(after)); len(change.Fields) == 0 {
			return
		}
	}
	c.change(change, true)
}

// compareObjects takes what the stages before it have left.
func (c *comparison) compareObjects() {
	if c.before.restatesPatches() && c.after.restatesPatches() {
		for _, s := range []*side{c.before, c.after} {
			if config := s.objects[patcherConfigID]; config != nil {
				delete(config.fields, "data")
			}
		}
	}
	for _, id := range keys(c.before.objects, c.after.objects) {
		rejected := c.checkImmutable(id, "")
		c.takeObject(id, rejected)
	}
}

// restatesPatches reports whether the patcher's ConfigMap holds the files in patches/ and nothing else.
func (s *side) restatesPatches() bool {
	config := s.objects[patcherConfigID]
	if config == nil {
		return true
	}
	var held, files []string
	for name, text := range asMap(config.get("data")) {
		if !strings.HasSuffix(name, ".yaml") {
			return false // kubectl may pass over it
		}
		held = append(held, objectTexts([]byte(asString(text)))...)
	}
	for name, data := range s.Files {
		if strings.HasPrefix(name, addons.PatchesDir) {
			files = append(files, objectTexts(data)...)
		}
	}
	return slices.Equal(unique(held), unique(files))
}

func objectTexts(stream []byte) []string {
	objects, err := kube.Parse(stream)
	if err != nil {
		return []string{string(stream)}
	}
	texts := make([]string, len(objects))
	for i, o := range objects {
		texts[i] = compact(o.Object)
	}
	return texts
}

// versions returns an object's two states. Where one side has a patch and the other nothing, that has an empty patch.
func (c *comparison) versions(id string) (before, after *object) {
	before, after = c.before.objects[id], c.after.objects[id]
	switch {
	case before == nil && after != nil && after.patch:
		c.before.assumeKopsObject(id)
	case after == nil && before != nil && before.patch:
		c.after.assumeKopsObject(id)
	}
	return c.before.objects[id], c.after.objects[id]
}

// takeObject records the change in an object, if any.
func (c *comparison) takeObject(id string, explained bool) {
	if change, differs := c.objectChange(id, explained); differs {
		c.change(change, explained)
	}
	c.forget(id)
}

// forget leaves an object out of later stages.
func (c *comparison) forget(id string) {
	delete(c.before.objects, id)
	delete(c.after.objects, id)
}

// objectChange compares one object. If it has a consequence, even order and spelling are shown, when nothing else differs.
func (c *comparison) objectChange(id string, hasConsequence bool) (change Change, differs bool) {
	before, after := c.versions(id)
	switch {
	case before == nil && after == nil:
		return Change{}, false
	case after == nil:
		return Change{Action: Removed, Kind: before.kind, Name: before.name}, true
	case before == nil:
		return c.addition(after.kind, after.name, after.content()), true
	}
	change = Change{Action: Changed, Kind: after.kind, Name: after.name}
	switch {
	case before.patch && !after.patch:
		change.Summary, change.Fields = "was kops's, and is now ours", compareFields(before.content(), after.content())
		return change, true
	case after.patch && !before.patch:
		change.Summary, change.Fields = "was ours, and is now kops's", compareFields(map[string]any{}, after.content())
		return change, true
	case after.patch:
		change.Summary = "a patch to kops's object"
	}
	if change.Fields = compareFields(before.fields, after.fields); len(change.Fields) == 0 && hasConsequence {
		change.Fields = compareLiterally(before.fields, after.fields)
	}
	return change, len(change.Fields) > 0
}

// addition shows what is new in full, unless the whole package is.
func (c *comparison) addition(kind, name string, content map[string]any) Change {
	change := Change{Action: Added, Kind: kind, Name: name}
	if !c.before.absent {
		change.Fields = compareFields(map[string]any{}, content)
	}
	return change
}

// content returns the fields that do more than name the object.
func (o *object) content() map[string]any {
	content, metadata := maps.Clone(o.fields), maps.Clone(asMap(o.fields["metadata"]))
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(metadata, "name")
	delete(metadata, "namespace")
	if content["metadata"] = metadata; len(metadata) == 0 {
		delete(content, "metadata")
	}
	return content
}

// checkImmutable reports whether the API server will reject the change in an object.
func (c *comparison) checkImmutable(id, pool string) bool {
	before, after := c.versions(id)
	if before == nil || after == nil || before.patch != after.patch {
		return false
	}
	var subjects []string
	for _, field := range immutable[after.kind] {
		if path := strings.Split(field, "."); !reflect.DeepEqual(before.get(path...), after.get(path...)) {
			subjects = append(subjects, after.kind+" "+after.name+" "+field)
		}
	}
	if len(subjects) > 0 {
		c.effect(Effect{Consequence: Rejected, Pool: pool, Reason: "the API server does not let these fields change", Subjects: subjects})
	}
	return len(subjects) > 0
}
