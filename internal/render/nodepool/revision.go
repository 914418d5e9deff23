package nodepool

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/specrecord"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// Revise brings the classes that we ship to the latest revision, but for those whose nodes only that would replace.
// It comes after spec.patches, because it compares each class with the one that is published.
func (s Set) Revise(decided *resolve.Decisions) {
	var kept, guessed []string
	for _, p := range s.Classes {
		if !p.Wanted.Ours || p.Final == nil {
			continue
		}
		name, differs := p.Final.GetName(), slices.ContainsFunc(p.revisions, p.awaits)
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
		p.revise(p.revisions)
		decided.Facts.RecordClass(name, api.ClassHistory{Revision: history.LatestRevision})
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

func (p *Class) keepsFirstRevision() bool {
	return p.published.Revision == history.FirstRevision && (p.published.Digest == "" || p.published.Digest == history.RevisedFieldsDigest(p.Final))
}

// KeptName is the Name tag that the class has from us in the first revision, if a later one has another.
func (p *Class) KeptName() string {
	for _, field := range p.revisions {
		if slices.Contains(field.path, "Name") {
			return field.first
		}
	}
	return ""
}

// publishedClass returns what the facts tell of the class in the package that is in force, if anything.
func publishedClass(decided *resolve.Decisions, wanted *resolve.WantedClass, report *problem.Report) api.ClassHistory {
	earlier := decided.Cluster.Facts.History
	if class, found := earlier.Classes[wanted.Name]; found {
		if class.Revision < history.FirstRevision || class.Revision > history.LatestRevision {
			report.Error("later-history", decided.Cluster.FactsAt.Key("history").Key("classes").Key(wanted.Name).Key("revision"),
				"this release knows the revisions %d to %d, and not %d; use the release that wrote these facts, or a later one", history.FirstRevision, history.LatestRevision, class.Revision)
		}
		return class
	}
	// Every class of the first revision is named after its group.
	if wanted.Name != wanted.Group.Name {
		return api.ClassHistory{Revision: history.LatestRevision}
	}
	// The facts of a package with a class of the first revision show the pool by its node config. Where the config
	// replaces the user data they have none, and then any facts of the group may be those of such a package.
	_, hasNodeConfig := earlier.NodeConfigs[wanted.Group.Name]
	_, hasFacts := decided.Cluster.Facts.InstanceGroups[wanted.Group.Name]
	if hasNodeConfig || (hasFacts && wanted.Sets("userData")) {
		return api.ClassHistory{Revision: history.FirstRevision}
	}
	return api.ClassHistory{}
}

// A revisedField is a field of a class's spec, with its value in the first revision and in the latest.
type revisedField struct {
	path          []string
	first, latest string
}

// revisedFields lists where the revisions of the group's class differ. What the user has set is in neither.
func revisedFields(decided *resolve.Decisions, wanted *resolve.WantedClass) []revisedField {
	g := wanted.Group
	var fields []revisedField
	if name := g.NameTag(); !g.IsKarpenterManaged() && !setsNameTag(wanted) {
		fields = append(fields, revisedField{[]string{"tags", "Name"}, name, history.LatestName(wanted.Group.Name, decided.Cluster.Name)})
	}
	if script := userdata.WithUncheckedHash(g.Facts.UserData); script != g.Facts.UserData && !wanted.Sets("userData") {
		first, latest := userData(wanted, g.Facts.UserData), userData(wanted, script)
		if len(latest) <= userdata.MaxSize || len(first) > userdata.MaxSize {
			fields = append(fields, revisedField{[]string{"userData"}, first, latest})
		} else {
			decided.Notes = append(decided.Notes, fmt.Sprintf("the user data of %s is too near EC2's limit to be made to boot when it is stale; move some additionalUserData to fileAssets or hooks", wanted.Group.Name))
		}
	}
	return fields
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
		for _, step := range []*kube.Object{o.FromGroup, o.Configured, o.Final} {
			last := len(field.path) - 1
			if parent := kube.Entries(kube.SpecOf(step), field.path[:last]...); parent != nil {
				parent[field.path[last]] = field.latest
			}
		}
	}
}

func setsNameTag(class *resolve.WantedClass) bool {
	_, onCluster := class.Group.Cluster.Spec.CloudLabels["Name"]
	_, onGroup := class.Group.Spec.CloudLabels["Name"]
	_, inConfig := kube.Entries(class.Config, "tags")["Name"]
	return onCluster || onGroup || inConfig
}

// publishedWithLastingTaints reports whether an earlier release may have published the pool, with a driver's taint as a lasting one.
// Moving the taint would replace its nodes, so it moves only with the next change of the group's node config, which replaces them anyway.
func publishedWithLastingTaints(decided *resolve.Decisions, pool *resolve.WantedPool) bool {
	earlier, g, spec := decided.Cluster.Facts.History, pool.Group, kopsSpec(decided)
	if slices.Contains(earlier.StartupTaints, g.Name) {
		return false
	}
	published, found := earlier.NodeConfigs[g.Name]
	if !found {
		return pool.Class.Sets("userData") // No node config is recorded for such a pool.
	}
	now := spec.EarlierDigest(g.Group, false)
	return published == now || published == specrecord.Hidden || now == specrecord.Hidden || published == spec.EarlierDigest(g.Group, true)
}

func recordStartupTaint(decided *resolve.Decisions, pool *resolve.WantedPool, taint corev1.Taint) {
	if pool.NamedAfterGroup() && taint.Key != ciliumTaint.Key && nodegroup.IsStartupTaint(taint.Key) {
		decided.Facts.RecordStartupTaints(pool.Group.Name)
	}
}
