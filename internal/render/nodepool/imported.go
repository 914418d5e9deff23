package nodepool

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A hand-written pool lacks some of what its group would give it, and to add that would replace its nodes. So `imported`
// holds it as it was until kops changes the group's user data, which replaces them anyway.

// UserDataDigest is the value of imported.until for what kops now has. It is empty if that is not known.
func UserDataDigest(ofKops string) string {
	if ofKops == "" {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(BareScript(ofKops))))
}

// JoinsBy reports whether a node needs a tag to join the cluster.
func JoinsBy(tag string) bool { return tag == clusterTag || tag == GroupTag }

// ItemKey returns what tells an item from the others of its list, if the config merges that list item by item.
func ItemKey(list string, item any) (key string, keyed bool) {
	var parts []string
	for _, field := range input.ListKeys[list] {
		parts = append(parts, kube.Text(item, field))
	}
	return strings.Join(parts, ":"), len(parts) > 0
}

// holds goes by the facts. A package for review has none, and takes it that nothing has changed.
func (b *builder) holds(imported api.Imported) bool {
	return imported.Until != "" && (b.facts.UserData == "" || imported.Until == UserDataDigest(b.facts.UserData))
}

// leaveOut removes from what the group gives an object the fields that it was imported without.
// The config is merged in later, so that whatever the user adds there takes effect.
func (b *builder) leaveOut(fromGroup *unstructured.Unstructured, part string, pools ...*resolve.Pool) {
	for _, pool := range pools {
		if !b.ours || !b.holds(pool.Config.Imported) {
			continue
		}
		for _, path := range pool.Config.Imported.Without {
			if rest, found := strings.CutPrefix(path, part+"."); found {
				remove(kube.SpecOf(fromGroup), input.Steps(rest))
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

// checkImported says whether a pool is still held, since either state would otherwise surprise.
func (b *builder) checkImported(pool *resolve.Pool) {
	imported, at := pool.Config.Imported, pool.At.Key("imported")
	if imported.Until == "" && imported.UserData == "" && len(imported.Without) == 0 {
		return
	}
	ofClass := imported.UserData != ""
	for i, path := range imported.Without {
		part, rest, _ := strings.Cut(path, ".")
		if ofClass = ofClass || part == "nodeClass"; rest == "" || part != "nodePool" && part != "nodeClass" {
			b.Errorf(at.Key("without").Index(i), "%q is not a field; give one such as nodeClass.kubelet or nodePool.template.metadata.labels", path)
		}
	}
	switch {
	case imported.Until == "":
		b.Errorf(at.Key("until"), "this is missing; run `kops-karpenter import` again, or remove all of imported")
	case !pool.Ours || ofClass && !pool.Class.Ours:
		b.Errorf(at, "kops now makes this pool or its class, and so decides what they have; remove this")
	case b.holds(imported):
		b.decided.Notes = append(b.decided.Notes, fmt.Sprintf("so that no node is replaced, the pool %s stays as it was imported until kops changes the user data of the group %s. "+
			"To end that now, and replace its nodes, remove nodePools.%[1]s.imported", pool.Name, b.group.Name))
	default:
		b.decided.Notes = append(b.decided.Notes, fmt.Sprintf("kops has changed the user data of the group %s since the pool %s was imported, so the pool follows its group; "+
			"nodePools.%[2]s.imported has no effect now, and can be removed", b.group.Name, pool.Name))
	}
}
