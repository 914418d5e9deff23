package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/specrecord"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// This file foresees what kops will do and no manifest of ours shows, from the record of its spec in each package.

// records returns the record of a group on both sides, with the Cluster's fields in it, if they can be compared.
func records(before, after api.History, group string) (was, is api.GroupRecord, ok bool) {
	if before.KopsSpec == nil || after.KopsSpec == nil || before.KopsSpec.Version != after.KopsSpec.Version {
		return was, is, false
	}
	of := func(spec *api.SpecRecord) (api.GroupRecord, bool) {
		record, found := spec.Groups[group]
		record.MayReplace = lists.Merged(spec.Cluster, record.MayReplace)
		return record, found
	}
	was, had := of(before.KopsSpec)
	is, has := of(after.KopsSpec)
	return was, is, had && has
}

// standInDigest is the line by which earlier releases made their stand-in for user data change with kops's spec.
var standInDigest = regexp.MustCompile(`(?m)^# Digest of the node's configuration: [0-9a-f]+\n`)

// dropStandInDigest makes the stand-ins of all releases the same.
func (o *object) dropStandInDigest() {
	if userData := kube.Text(o.get("spec", "userData")); userdata.IsStandIn(userData) {
		kube.Entries(o.get("spec"))["userData"] = standInDigest.ReplaceAllString(userData, "")
	}
}

// groupOf names the group from which a class is made. kops names its classes for their groups.
func groupOf(class *object) string {
	return cmp.Or(kube.Text(class.get("spec", "tags", nodegroup.GroupTag)), class.id.Name)
}

// compareKopsSpec finds the effects of edits to kops's spec on a pool that has the same class on both sides. It returns the edits.
func (c *comparison) compareKopsSpec(pool string, classID kube.ID) []Field {
	before, after := c.versions(classID)
	if before == nil || after == nil || before.patch != after.patch {
		return nil
	}
	group := groupOf(after)
	was, is, ok := records(c.before.Facts.History, c.after.Facts.History, group)
	if !ok {
		c.compareWithoutRecords(group, after.patch)
		return nil
	}
	replacing, unsure, narrowed := editsIn(was.Replaces, is.Replaces), editsIn(was.MayReplace, is.MayReplace), narrowedLists(was.Allows, is.Allows)
	dropped := lists.Without(was.Allows["subnets"], is.Allows["subnets"])
	if len(dropped) > 0 && after.patch {
		c.notes = append(c.notes, subnetsStay(group, c.after.Cluster, dropped))
		c.effect(Effect{Code: "subnets-dropped", Consequence: ReplacesNodes, May: true, Subjects: dropped,
			Reason: "if Terraform manages the cluster, it takes the group's tag off these subnets, and the nodes there are replaced"})
	}
	// The requirements of a pool of ours are in the package.
	narrowed = slices.DeleteFunc(narrowed, func(list Field) bool { return list.Path == "subnets" || pool != group })
	userData := kube.Text(after.get("spec", "userData"))
	switch {
	case len(replacing) == 0:
	case after.patch:
		c.effect(Effect{Code: "kops-pool-changes", Consequence: ReplacesNodes, Reason: "kops renders the pool anew for these edits", Subjects: nameEdits(replacing)})
	case !userdata.IsStandIn(userData) && userData == kube.Text(before.get("spec", "userData")):
		c.effect(Effect{Code: "user-data-will-change", Consequence: ReplacesNodes, May: true, Reason: "all nodes are replaced once kops writes these edits into the user data", Subjects: nameEdits(replacing)})
	default:
		c.effect(Effect{Code: "user-data-changes", Consequence: ReplacesNodes, Reason: "kops writes other user data for these edits", Subjects: nameEdits(replacing)})
	}
	if len(unsure) > 0 {
		c.effect(Effect{Code: "kops-spec-changes", Consequence: ReplacesNodes, May: true, Reason: "all nodes are replaced if these edits to kops's spec change the pool, its class or its user data", Subjects: nameEdits(unsure)})
	}
	if len(narrowed) > 0 {
		c.effect(Effect{Code: "kops-pool-narrows", Consequence: ReplacesNodes, May: true, Reason: "the nodes that kops's pool no longer allows are replaced", Subjects: nameEdits(narrowed)})
	}
	if pool == group && after.patch {
		c.effect(replicaEffects("minSize", replicas(was.MinSize), replicas(is.MinSize))...)
	}

	sizesAndLists := func(r api.GroupRecord) any {
		return lists.Merged(kube.Entries(generic(r.Allows)), kube.Entries(generic(api.GroupRecord{MinSize: r.MinSize, MaxSize: r.MaxSize})))
	}
	fields := slices.Concat(replacing, unsure, compareFields(sizesAndLists(was), sizesAndLists(is)))
	if len(fields) > 0 {
		c.change(Change{Action: Changed, Kind: "kops's spec", Name: "for the group " + group, Fields: fields}, true)
	}
	return fields
}

// subnetsStay is the note about subnets that a group has dropped, and that kops's own class goes on selecting.
func subnetsStay(group, cluster string, subnets []string) Note {
	note := Note{Code: "subnets-stay", Text: "kops never takes a group's tag off a subnet that the group drops, so its class keeps the nodes there and launches more. " +
		"To have those nodes replaced, remove the tag once kops has applied the edit"}
	for _, subnet := range subnets {
		if !strings.HasPrefix(subnet, "subnet-") {
			subnet = "$(" + shell.Words("aws", "ec2", "describe-subnets", "--filters", "Name=tag:Name,Values="+subnet+"."+cluster, "--query", "Subnets[].SubnetId", "--output", "text") + ")"
		} else {
			subnet = shell.Words(subnet)
		}
		note.Subjects = append(note.Subjects, "aws ec2 delete-tags --resources "+subnet+" --tags "+shell.Words("Key="+nodegroup.SubnetTag(group)))
	}
	return note
}

// compareWithoutRecords says what little can be told when a package has no record of kops's spec.
func (c *comparison) compareWithoutRecords(group string, ofKops bool) {
	was, is := c.before.Facts.History.NodeConfigs[group], c.after.Facts.History.NodeConfigs[group]
	known := func(digest string) bool { return digest != "" && digest != specrecord.Hidden }
	switch {
	case c.before.KopsVersion != c.after.KopsVersion && (ofKops || is != ""):
		c.effect(Effect{
			Code: "kops-version-changes", Consequence: ReplacesNodes, May: true, Reason: "another kops writes other user data",
			Subjects: []string{transition(c.before.KopsVersion, c.after.KopsVersion)},
		})
	case known(was) && known(is) && was != is:
		c.effect(Effect{Code: "kops-spec-changes", Consequence: ReplacesNodes, May: true, Reason: "kops's spec has changed, and a package of an earlier release does not say how"})
	}
}

// noteUnrecordedGroups names the groups for which an edit to kops's spec would pass unseen, even between identical packages.
func (c *comparison) noteUnrecordedGroups(pair Pair) {
	if pair.Old == nil || pair.New == nil {
		return
	}
	var before, after api.History
	if c.before != nil {
		before, after = c.before.Facts.History, c.after.Facts.History
	} else {
		var facts api.Facts
		_ = yaml.Unmarshal(pair.New.Files[addons.FactsFile], &facts) // facts that cannot be read record nothing
		before, after = facts.Spec.History, facts.Spec.History
	}
	had := slices.Concat(pair.Old.KopsPools, kube.SortedKeys(before.NodeConfigs))
	unrecorded := slices.DeleteFunc(lists.Set(pair.New.KopsPools, kube.SortedKeys(after.NodeConfigs)), func(group string) bool {
		_, _, ok := records(before, after, group)
		return ok || !slices.Contains(had, group)
	})
	if len(unrecorded) > 0 {
		c.note(UnrecordedSpec, "The packages do not both record kops's spec, so what an edit to it does is unknown until `kops-karpenter apply` previews it, for these groups", unrecorded...)
	}
}

// editsIn returns the recorded fields that differ. No fingerprint gets into a report, which more people read than a package.
func editsIn(before, after map[string]string) []Field {
	value := func(fields map[string]string, path string) any {
		switch text, set := fields[path]; {
		case !set:
			return nil
		case strings.HasPrefix(text, specrecord.Hidden):
			return specrecord.Hidden
		default:
			return text
		}
	}
	var edits []Field
	for _, path := range kube.SortedKeys(before, after) {
		was, had := before[path]
		if is, has := after[path]; was != is || had != has {
			edits = append(edits, Field{Path: path, Old: value(before, path), New: value(after, path)})
		}
	}
	return edits
}

// narrowedLists returns the lists that no longer allow all that they did. One that is left out allows anything.
func narrowedLists(before, after map[string][]string) []Field {
	var narrowed []Field
	for _, name := range kube.SortedKeys(after) {
		was, limited := before[name]
		if !limited || len(lists.Without(was, after[name])) > 0 {
			narrowed = append(narrowed, Field{Path: name, Old: cmp.Or(strings.Join(was, ","), "any"), New: strings.Join(after[name], ",")})
		}
	}
	return narrowed
}

// nameEdits puts each edit in words, as in "kubernetesVersion 1.34.3 to 1.34.4". Those within a list go by the list's name.
func nameEdits(edits []Field) []string {
	names := make([]string, len(edits))
	for i, edit := range edits {
		switch list, _, inList := strings.Cut(edit.Path, "["); {
		case inList || edit.Old == specrecord.Hidden || edit.New == specrecord.Hidden:
			names[i] = list
		case edit.Old == nil:
			names[i] = edit.Path + " set to " + cmp.Or(kube.Text(edit.New), `""`)
		case edit.New == nil:
			names[i] = edit.Path + " removed"
		default:
			names[i] = edit.Path + " " + transition(edit.Old, edit.New)
		}
	}
	return slices.Compact(names)
}

func replicas(minSize int32) any {
	if minSize == 0 {
		return nil
	}
	return int64(minSize)
}
