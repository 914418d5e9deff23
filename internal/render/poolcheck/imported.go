package poolcheck

import (
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// checkImported checks a pool's field `imported`.
func checkImported(pool *resolve.WantedPool, report *problem.Report) {
	imported, at := pool.Config.Imported, pool.At.Key("imported")
	if imported.Until == "" && imported.UserData == "" && len(imported.Without) == 0 {
		return
	}
	ofClass := imported.UserData != ""
	for i, path := range imported.Without {
		part, rest, _ := strings.Cut(path, ".")
		if ofClass = ofClass || part == "nodeClass"; rest == "" || part != "nodePool" && part != "nodeClass" {
			report.Error("invalid-imported", at.Key("without").Index(i), "%q is not a field; give one such as nodeClass.kubelet or nodePool.template.metadata.labels", path)
		}
	}
	switch {
	case imported.Until == "":
		report.Error("invalid-imported", at.Key("until"), "this is missing; run `kops-karpenter import` again, or remove all of imported")
	case !pool.Ours || ofClass && !pool.Class.Ours:
		report.Error("owned-by-kops", at, "kops now makes this pool or its class, and so decides what they have; remove this")
	}
}

// noteImported says which pools are still held as they were imported, and which no longer are, since either could surprise.
func noteImported(decided *resolve.Decisions, report *problem.Report) {
	var held, following []string
	for _, pool := range decided.Pools.All {
		if pool.HeldAsImported() {
			held = append(held, pool.Name)
		} else if pool.Config.Imported.Until != "" {
			following = append(following, pool.Name)
		}
	}
	if len(held) > 0 {
		report.Note("so that no node is replaced, each of these pools stays as it was imported until kops changes the user data of its group: %s. "+
			"To end that now, and replace a pool's nodes, remove its field `imported`", display.List(held, 6))
	}
	if len(following) > 0 {
		report.Note("kops has changed the user data since these pools were imported, so each follows its group: %s. "+
			"Their field `imported` has no effect now, and can be removed", display.List(following, 6))
	}
}
