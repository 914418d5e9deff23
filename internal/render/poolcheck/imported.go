package poolcheck

import (
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// checkImported checks a pool's field `imported`, and notes whether it still holds the pool, since either state could surprise.
func checkImported(decided *resolve.Decisions, pool *resolve.WantedPool, report *problem.Report) {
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
	case pool.HeldAsImported():
		decided.Notes = append(decided.Notes, fmt.Sprintf("so that no node is replaced, the pool %s stays as it was imported until kops changes the user data of the group %s. "+
			"To end that now, and replace its nodes, remove nodePools.%[1]s.imported", pool.Name, pool.Group.Name))
	default:
		decided.Notes = append(decided.Notes, fmt.Sprintf("kops has changed the user data of the group %s since the pool %s was imported, so the pool follows its group; "+
			"nodePools.%[2]s.imported has no effect now, and can be removed", pool.Group.Name, pool.Name))
	}
}
