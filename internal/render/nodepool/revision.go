package nodepool

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// Karpenter replaces every node of a class whose user data or tags change. So each way in which we have written
// them is a revision, and a published class keeps its revision until they change for a reason of the user's.
const (
	// firstRevision has the group's user data and Name tag as kops has them.
	firstRevision = 1
	// latestRevision has user data that boots when it is stale, and a Name tag that kops does not take for its own.
	latestRevision = 2
)

// ClassHistory returns what a render must know of the published classes, given the history that was published with them.
func ClassHistory(history api.History, published []*kube.Object, groups []*kops.InstanceGroup) map[string]api.ClassHistory {
	classes := map[string]api.ClassHistory{}
	for _, group := range groups {
		classes[group.Name] = api.ClassHistory{Revision: latestRevision}
	}
	for _, class := range kube.OfKind(published, ClassKind) {
		// A package names the revision of each class but those of the first.
		recorded, found := history.Classes[class.GetName()]
		if !found {
			recorded = api.ClassHistory{Revision: firstRevision, Digest: revisedFieldsDigest(class)}
		}
		classes[class.GetName()] = recorded
	}
	return classes
}

// revisedFieldsDigest covers the fields in which revisions differ. Any change in them replaces the nodes.
func revisedFieldsDigest(class *unstructured.Unstructured) string {
	data, _ := json.Marshal([]any{kube.SpecOf(class)["userData"], kube.SpecOf(class)["tags"]}) // they came from JSON
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// Revise brings the classes that we ship to the latest revision, but for those whose nodes only that would replace.
// It comes after spec.patches, because it compares each class with the one that is published.
func Revise(decided *resolve.Decisions, pools []*Pool) {
	var kept, guessed []string
	for _, p := range onePerClass(pools) {
		if !p.Class.ours || p.Class.Final == nil {
			continue
		}
		name, differs := p.Class.Final.GetName(), slices.ContainsFunc(p.revisions, p.Class.awaits)
		if p.keepsFirstRevision() {
			if differs {
				kept = append(kept, name)
			}
			continue
		}
		// Without user data in the facts, the package cannot be published, and so replaces nothing.
		if differs && p.published.Revision == 0 && decided.Cluster.Facts.InstanceGroups[name].UserData != "" {
			guessed = append(guessed, name)
		}
		p.Class.revise(p.revisions)
		decided.Facts.RecordClass(name, api.ClassHistory{Revision: latestRevision})
	}
	if len(guessed) > 0 {
		decided.Notes = append(decided.Notes, fmt.Sprintf("the facts have no history of these pools, so they are written as new ones: %s. "+
			"If an earlier release has published them, that replaces their nodes; to keep those, use the facts.yaml of the published package", strings.Join(guessed, ", ")))
	}
	if len(kept) > 0 {
		decided.Notes = append(decided.Notes, fmt.Sprintf("so that no node is replaced, these pools keep the user data and tags that an earlier release gave them, until either changes: %s. "+
			"Until then a stale copy of their user data cannot boot, and kops deletes the launch templates that Karpenter makes for a group of size 0. "+
			"To end that now, and replace their nodes, add a tag under nodeClass.tags and run `update`", strings.Join(kept, ", ")))
	}
}

func (p *Pool) keepsFirstRevision() bool {
	return p.published.Revision == firstRevision && (p.published.Digest == "" || p.published.Digest == revisedFieldsDigest(p.Class.Final))
}

// keptName is the Name tag that the class has from us in the first revision, if a later one has another.
func (p *Pool) keptName() string {
	for _, field := range p.revisions {
		if slices.Contains(field.path, nameTag) {
			return field.first
		}
	}
	return ""
}

// publishedClass returns what the facts tell of the class in the package that is in force, if anything.
func (b *builder) publishedClass() api.ClassHistory {
	history := b.decided.Cluster.Facts.History
	if class, found := history.Classes[b.class.Name]; found {
		if class.Revision < firstRevision || class.Revision > latestRevision {
			b.Errorf(b.decided.Cluster.FactsAt.Key("history").Key("classes").Key(b.class.Name).Key("revision"),
				"this release knows the revisions %d to %d, and not %d; use the release that wrote these facts, or a later one", firstRevision, latestRevision, class.Revision)
		}
		return class
	}
	// Every class of the first revision is named after its group.
	if b.class.Name != b.group.Name {
		return api.ClassHistory{Revision: latestRevision}
	}
	// The facts of a package with a class of the first revision show the pool by its node config. Where the config
	// replaces the user data they have none, and then any facts of the group may be those of such a package.
	_, hasNodeConfig := history.NodeConfigs[b.group.Name]
	_, hasFacts := b.decided.Cluster.Facts.InstanceGroups[b.group.Name]
	if hasNodeConfig || (hasFacts && b.overrides("userData")) {
		return api.ClassHistory{Revision: firstRevision}
	}
	return api.ClassHistory{}
}

// A revisedField is a field of a class's spec, with its value in the first revision and in the latest.
type revisedField struct {
	path          []string
	first, latest string
}

// revisedFields lists where the revisions of the group's class differ. What the user has set is in neither.
func (b *builder) revisedFields(class classValues) []revisedField {
	var fields []revisedField
	if name := launchTemplateName(b.decided, b.group); name != "" && !b.setsNameTag() {
		fields = append(fields, revisedField{[]string{"tags", nameTag}, name, latestName(b.group.Name, b.decided.Cluster.Name)})
	}
	if script := withUncheckedHash(b.facts.UserData); script != b.facts.UserData && !b.overrides("userData") {
		first, latest := trimmed(class.UserData), trimmed(b.withAdditionalUserData(script))
		if len(latest) <= maxUserData || len(first) > maxUserData {
			fields = append(fields, revisedField{[]string{"userData"}, first, latest})
		} else {
			b.decided.Notes = append(b.decided.Notes, fmt.Sprintf("the user data of %s is too near EC2's limit to be made to boot when it is stale; move some additionalUserData to fileAssets or hooks", b.group.Name))
		}
	}
	return fields
}

func latestName(group, cluster string) string { return group + ".karpenter." + cluster }

// IsRevisedName reports whether two Name tags are those that the first and the latest revision give the class of a group.
func IsRevisedName(first, latest, group, cluster string) bool {
	return first == group+"."+cluster && latest == latestName(group, cluster)
}

// awaits reports whether a field has the value of the first revision, which spec.patches may have changed.
func (o *Object) awaits(field revisedField) bool {
	return kube.Text(kube.SpecOf(o.Final), field.path...) == field.first
}

// revise sets the fields in each step of the object's making, so that none is blamed for the difference.
func (o *Object) revise(fields []revisedField) {
	for _, field := range fields {
		if !o.awaits(field) {
			continue
		}
		for _, step := range []*unstructured.Unstructured{o.fromGroup, o.Configured, o.Final} {
			last := len(field.path) - 1
			if parent := kube.Entries(kube.SpecOf(step), field.path[:last]...); parent != nil {
				parent[field.path[last]] = field.latest
			}
		}
	}
}
