package nodepool

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// NextForms returns the history with which to render again, if some object can leave its earlier defaults behind at no cost:
// because it has no nodes, or because Karpenter replaces them anyway. It comes after spec.patches, which can be that reason.
func (s Set) NextForms(facts api.FactsSpec) (next api.History, changed bool) {
	next = facts.History
	next.NodePools, next.NodeClasses = map[string]api.Form{}, map[string]api.Form{}
	replaced := map[string]bool{}
	for _, pool := range s.NodePools {
		replaced[pool.Wanted.Name] = pool.replacesNodes(pool.Wanted.Form) || pool.Class.replacesNodes(pool.Class.Wanted.Form)
	}
	// These have nodes that the change leaves alone. Where the nodes are not known, any object may.
	poolsKeeping, classesKeeping := map[string]bool{}, map[string]bool{}
	for class, pools := range ptr.Deref(facts.Nodes, api.NodeFacts{}).PoolsByClass {
		for _, pool := range pools {
			poolsKeeping[pool], classesKeeping[class] = true, classesKeeping[class] || !replaced[pool]
		}
	}
	for _, pool := range s.NodePools {
		name := pool.Wanted.Name
		isFree := replaced[name] || facts.Nodes != nil && !poolsKeeping[name]
		form, moved := nextForm(pool.Wanted.Form, isFree, pool.Wanted.Unlisted, pool.Wanted.Config.Corrections)
		if pool.WasPublishedAsItIs() {
			form.CannotWork = history.AnySpec
		}
		next.NodePools[name], changed = form, changed || moved
	}
	for _, class := range s.Classes {
		// Pools that the config does not have may use the class too, so only the cluster can say that none of its nodes stays.
		wanted := class.Wanted
		isFree := class.replacesNodes(wanted.Form) || facts.Nodes != nil && !classesKeeping[wanted.Name]
		form, moved := nextForm(wanted.Form, isFree, wanted.Unlisted(), wanted.Corrections())
		next.NodeClasses[wanted.Name], changed = form, changed || moved
	}
	return next, changed
}

// nextForm returns the form that an object should have, and whether that is another than it has.
// The latest form of an object of kops's that has left the config is the one that kops gives it.
func nextForm(form *history.Form, isFree, unlisted bool, corrections *bool) (next api.Form, moved bool) {
	uncorrected := slices.Contains(form.InUse(), string(history.Uncorrected))
	switch {
	case !isFree || uncorrected && (unlisted || !ptr.Deref(corrections, true)):
		return form.Form, false
	case unlisted:
		return api.Form{Keeps: []string{string(history.Uncorrected)}}, true
	}
	return api.Form{}, len(form.InUse()) > 0
}

// deliveredSpec returns the spec that the package has for the object: the whole, or the patch.
func (o *Object) deliveredSpec() map[string]any {
	return kube.SpecOf(cmp.Or(o.Patch, o.Final, o.Configured))
}

func (o *Object) describe(form api.Form) api.Form {
	return history.Describe(form, o.Configured.GetKind(), o.deliveredSpec())
}

func (o *Object) replacesNodes(published *history.Form) bool {
	return published.Hash != "" && history.Replaces(published.Form, o.describe(api.Form{}))
}

func (p *NodePool) specDigest() string {
	return history.SpecDigest(p.deliveredSpec(), p.Class.deliveredSpec())
}

// WasPublishedAsItIs reports whether an earlier release published the pool and its class unchanged, whether or not they can work.
func (p *NodePool) WasPublishedAsItIs() bool {
	published := p.Wanted.Form.CannotWork
	return published == history.AnySpec || published != "" && published == p.specDigest()
}

// RecordForms puts the form of each object in the history for the next render.
// It has hashes only where they can matter, so that a change to any other pool leaves the history as it is.
func (s Set) RecordForms(next *api.History) {
	next.Version, next.NodePools, next.NodeClasses = history.Version, map[string]api.Form{}, map[string]api.Form{}
	waiting := map[*Class]bool{}
	for _, pool := range s.NodePools {
		if pool.Wanted.Unlisted && !pool.Wanted.Corrected {
			continue // it is as kops makes it
		}
		form := pool.formToRecord(pool.Wanted.Form, pool.Wanted.Group, false)
		if pool.CannotWork {
			form.CannotWork = pool.specDigest()
		}
		next.NodePools[pool.Wanted.Name] = form
		waiting[pool.Class] = waiting[pool.Class] || len(form.Keeps) > 0 || pool.Patch != nil
	}
	for _, class := range s.Classes {
		next.NodeClasses[class.Wanted.Name] = class.formToRecord(class.Wanted.Form, class.Wanted.Group, waiting[class])
	}
}

// formToRecord returns the form that the object was built with. Awaited is set if the form of a pool can change with its hash.
func (o *Object) formToRecord(built *history.Form, g *resolve.Group, awaited bool) api.Form {
	form := api.Form{Keeps: built.InUse()}
	if slices.Contains(form.Keeps, string(history.SubnetsByGroupTag)) {
		form.Subnets = nodegroup.NamesOf(g.Subnets())
	}
	if len(form.Keeps) > 0 || o.Patch != nil || awaited {
		return o.describe(form)
	}
	return form
}

// NoteForms says which pools keep earlier defaults that the user has not asked for, or that the facts cannot tell.
func (s Set) NoteForms(facts api.FactsSpec, report *problem.Report) {
	var kept, effects, guessed []string
	for _, pool := range s.NodePools {
		wanted := pool.Wanted
		for i, d := range slices.Concat(wanted.Form.InUse(), wanted.Class.Form.InUse()) {
			switch uncorrected := d == string(history.Uncorrected); {
			case wanted.Unlisted || wanted.Stopped() || uncorrected && wanted.Class.Corrections() != nil:
			case uncorrected && facts.History.Version == 0 && facts.Nodes == nil:
				guessed = append(guessed, wanted.Name) // a published package may have corrected it
			case uncorrected && i < len(wanted.Form.InUse()):
				kept, effects = append(kept, wanted.Name), append(effects, history.Effects[history.Expiry]) // the rest is in the class
			default:
				kept, effects = append(kept, wanted.Name), append(effects, history.Effects[history.Default(d)])
			}
		}
		if facts.History.Version == 0 && wanted.Ours && wanted.Group.Facts.UserData != "" {
			guessed = append(guessed, wanted.Name)
		}
	}
	if slices.Sort(effects); len(kept) > 0 {
		report.Note("so that no node is replaced for it, better defaults wait until these pools have no nodes, or those are replaced anyway: %s. Until then, %s",
			display.List(slices.Compact(kept), 6), strings.Join(slices.Compact(effects), "; "))
	}
	if len(guessed) > 0 {
		report.Note("if these pools are published already, this package may replace their nodes: %s. "+
			"To rule that out, pass the published facts.yaml, or use --name and --state", display.List(slices.Compact(guessed), 6))
	}
}
