package nodepool

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// userData returns kops's script with the group's additionalUserData. Where the config or kops writes the user data, it is a stand-in.
// The hash in the script becomes a comment, so that a stale copy still boots, unless the longer text would be over EC2's limit.
func userData(class *resolve.WantedClass) string {
	if class.Sets("userData") || !class.Ours {
		return userdata.Trimmed(userdata.StandIn)
	}
	script := cmp.Or(class.Group.Facts.UserData, userdata.StandIn)
	withParts := func(script string) string {
		return userdata.Trimmed(userdata.WithParts(script, class.Group.Spec.AdditionalUserData))
	}
	checked, unchecked := withParts(script), withParts(class.Group.UncheckedScript())
	hasTemplate := slices.ContainsFunc(class.Pools, func(p *resolve.WantedPool) bool { return p.Config.UserDataTemplate != "" })
	if checked != unchecked && !hasTemplate && (len(unchecked) > userdata.MaxSize && len(checked) <= userdata.MaxSize || class.Form.Keeps(history.CheckedConfigHash)) {
		return checked
	}
	return unchecked
}

// exactUserData returns the user data of a class that has a userDataTemplate, or that is held as it was imported.
// Unlike other user data, that is kept to the byte. It is empty for any other class.
func exactUserData(kopsRelease release.Kops, class *resolve.WantedClass, report *problem.Report) string {
	ofKops := class.Group.Facts.UserData
	template, at := fromOnePool(class, "userDataTemplate", report, func(p *resolve.WantedPool) string { return p.Config.UserDataTemplate })
	held, _ := fromOnePool(class, "imported.userData", report, func(p *resolve.WantedPool) string {
		if !p.HeldAsImported() || ofKops == "" {
			return ""
		}
		return p.Config.Imported.UserData
	})
	if template != "" && !checkTemplate(kopsRelease, class, template, at, report) || template+held == "" || !class.Ours || class.Sets("userData") {
		return ""
	}
	script := userdata.BareScript(class.Group.UncheckedScript())
	if held != "" {
		script = strings.ReplaceAll(held, userdata.ScriptMarker, userdata.BareScript(ofKops))
	}
	return strings.ReplaceAll(cmp.Or(template, userdata.ScriptMarker), userdata.ScriptMarker, script)
}

// fromOnePool returns a field that any one of the class's pools can set for all.
func fromOnePool(class *resolve.WantedClass, field string, report *problem.Report, of func(*resolve.WantedPool) string) (value string, at yamldoc.Place) {
	var first *resolve.WantedPool
	for _, pool := range class.Pools {
		switch own := of(pool); {
		case own == "":
		case first == nil:
			first, value, at = pool, own, pool.At.Path(field)
		case own != value:
			report.Error("class-conflict", pool.At.Path(field),
				"the pool %s shares the EC2NodeClass %s, and sets this differently; keep one, or give this pool another nodeClassName", first.Name, class.Name)
		}
	}
	return value, at
}

func checkTemplate(kopsRelease release.Kops, class *resolve.WantedClass, template string, at yamldoc.Place, report *problem.Report) (usable bool) {
	g := class.Group
	switch {
	case !class.Ours:
		report.Error("owned-by-kops", at, "kops %s owns the user data of this pool; set hooks or fileAssets on the InstanceGroup", kopsRelease.Version.Short())
	case class.Sets("userData"):
		report.Error("user-data-twice", at, "nodeClass.userData sets the user data too; keep one")
	case strings.Contains(template, userdata.ScriptMarker) && userdata.IsMultipart(g.Facts.UserData):
		report.Error("template-around-parts", at,
			"the user data of the group %s is MIME parts already, and cannot go within other text; move your parts to its additionalUserData, and remove this", g.Name)
	case slices.ContainsFunc(g.Spec.AdditionalUserData, func(part kops.UserData) bool { return !strings.Contains(template, strings.TrimSpace(part.Content)) }):
		report.Warn("template-omits-parts", at, "this leaves out additionalUserData of the group %s; add those parts here, or move yours there and remove this", g.Name)
		return true
	default:
		return true
	}
	return false
}

// KeepLastNewlines keeps kops from dropping the newline that ends exact user data, which would replace every node.
// kops cuts a manifest just before each "\n---", so the user data must not end its document. An empty status is the one
// key that sorts after spec, and the API server passes over it. It comes after spec.patches, which take no status.
func (s Set) KeepLastNewlines() {
	for _, class := range s.Classes {
		if class.exactUserData && class.Final != nil && strings.HasSuffix(kube.Text(kube.SpecOf(class.Final), "userData"), "\n") {
			class.Final.Object["status"] = map[string]any{}
		}
	}
}
