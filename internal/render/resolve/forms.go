package resolve

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// assignForms gives each pool and class the form that the history has for it, and decides which of kops's are corrected.
func assignForms(c *input.Cluster, pools []*WantedPool, report *problem.Report) {
	earlier := c.Facts.History
	if earlier.Version > history.Version {
		report.Error("later-history", c.FactsAt.Path("history.version"),
			"this release knows the version %d, and not %d; use the release that wrote these facts, or a later one", history.Version, earlier.Version)
	}
	for _, pool := range pools {
		pool.Form, pool.Corrected = formOf(earlier.NodePools, kube.NodePool, pool.Name, pool.Ours, pool.Config.Corrections)
		if class := pool.Class; class.Form == nil {
			class.Form, class.Corrected = formOf(earlier.NodeClasses, kube.NodeClass, class.Name, class.Ours, class.Corrections())
		}
		if pool.Class.Ours && !ptr.Deref(pool.Config.Corrections, true) {
			report.Warn("no-effect", pool.At.Key("corrections"), "this has no effect, since kops makes neither the pool %s nor its class; remove it", pool.Name)
		}
	}
}

func formOf(forms map[string]api.Form, kind, name string, ours bool, corrections *bool) (form *history.Form, corrected bool) {
	recorded, found := forms[name]
	if !found && !ours {
		// An object of kops's is there before we first patch it, and may have nodes.
		recorded = history.Describe(api.Form{Keeps: []string{string(history.Uncorrected)}}, kind, nil)
	}
	form = &history.Form{Form: recorded}
	switch {
	case ours:
		return form, false
	case corrections == nil:
		return form, !form.Keeps(history.Uncorrected)
	case !*corrections:
		form.Keep(history.Uncorrected)
	}
	return form, *corrections
}

func wasCorrected(forms map[string]api.Form, name string) bool {
	form, found := forms[name]
	return found && !slices.Contains(form.Keeps, string(history.Uncorrected))
}

// Corrections returns what the class's pools say of its corrections, or nil. One that says false outweighs the others.
func (c *WantedClass) Corrections() (said *bool) {
	for _, pool := range c.Pools {
		if own := pool.Config.Corrections; own != nil && ptr.Deref(said, true) {
			said = own
		}
	}
	return said
}

// Unlisted reports whether no pool of the config uses the class.
func (c *WantedClass) Unlisted() bool { return len(c.Pools) == 1 && c.Pools[0].Unlisted }
