package nodepool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// leaveOutAsImported removes from what the group gives an object the fields that it was imported without.
// A hand-written pool lacks some of them, and to add them would replace its nodes.
// The config is merged in later, so that whatever the user adds there takes effect.
func leaveOutAsImported(fromGroup *kube.Object, part string, pools ...*resolve.WantedPool) {
	for _, pool := range pools {
		for _, path := range pool.Config.Imported.Without {
			if rest, found := strings.CutPrefix(path, part+"."); found && pool.HeldAsImported() {
				remove(kube.SpecOf(fromGroup), yamldoc.Steps(rest))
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
