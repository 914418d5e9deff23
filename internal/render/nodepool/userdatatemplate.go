package nodepool

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// This file writes the user data of a class that has a userDataTemplate, or that is held as it was imported.
// Unlike other user data, that is kept to the byte.

// setExactUserData gives a class such user data, if its config asks for it.
func (b *builder) setExactUserData(pool *Pool) {
	template, at := b.fromOnePool("userDataTemplate", func(p *resolve.Pool) string { return p.Config.UserDataTemplate })
	held, _ := b.fromOnePool("imported.userData", func(p *resolve.Pool) string {
		if !b.holds(p.Config.Imported) || b.facts.UserData == "" {
			return ""
		}
		return p.Config.Imported.UserData
	})
	if template != "" && !b.checkTemplate(template, at) || template+held == "" || !b.ours || b.overrides("userData") {
		return
	}

	ofKops := cmp.Or(b.facts.UserData, standInScript)
	script := BareScript(withUncheckedHash(ofKops))
	if held != "" {
		script = strings.ReplaceAll(held, ScriptMarker, BareScript(ofKops))
	}
	userData := strings.ReplaceAll(cmp.Or(template, ScriptMarker), ScriptMarker, script)
	kube.SpecOf(pool.Class.fromGroup)["userData"], kube.SpecOf(pool.Class.Configured)["userData"] = userData, userData
	pool.revisions = slices.DeleteFunc(pool.revisions, func(field revisedField) bool { return field.path[0] == "userData" })
	pool.exactUserData = true
}

// fromOnePool returns a field that any one of the class's pools can set for all.
func (b *builder) fromOnePool(field string, of func(*resolve.Pool) string) (value string, at input.Place) {
	var first *resolve.Pool
	for _, pool := range b.class.Pools {
		switch own := of(pool); {
		case own == "":
		case first == nil:
			first, value, at = pool, own, pool.At.Path(field)
		case own != value:
			b.Errorf(pool.At.Path(field), "the pool %s shares the EC2NodeClass %s, and sets this differently; keep one, or give this pool another nodeClassName", first.Name, b.class.Name)
		}
	}
	return value, at
}

func (b *builder) checkTemplate(template string, at input.Place) (usable bool) {
	hasMarker := strings.Contains(template, ScriptMarker)
	leftOut := slices.ContainsFunc(b.group.Spec.AdditionalUserData, func(part kops.UserData) bool { return !strings.Contains(template, strings.TrimSpace(part.Content)) })
	switch {
	case !b.ours:
		b.Errorf(at, "kops %s owns the user data of this pool; set hooks or fileAssets on the InstanceGroup", b.decided.Kops.Version.Short())
	case b.overrides("userData"):
		b.Errorf(at, "nodeClass.userData sets the user data too; keep one")
	case hasMarker && IsMultipart(b.facts.UserData):
		b.Errorf(at, "the user data of the group %s is MIME parts already, and cannot go within other text; move your parts to its additionalUserData, and remove this", b.group.Name)
	case leftOut:
		b.Warnf(at, "this leaves out additionalUserData of the group %s; add those parts here, or move yours there and remove this", b.group.Name)
		return true
	default:
		return true
	}
	return false
}

// KeepLastNewlines keeps kops from dropping the newline that ends such user data, which would replace every node.
// kops cuts a manifest just before each "\n---", so the user data must not end its document. An empty status is the one
// key that sorts after spec, and the API server passes over it. It comes after spec.patches, which take no status.
func KeepLastNewlines(pools []*Pool) {
	for _, pool := range pools {
		if class := pool.Class.Final; pool.exactUserData && class != nil && strings.HasSuffix(kube.Text(kube.SpecOf(class), "userData"), "\n") {
			class.Object["status"] = map[string]any{}
		}
	}
}
