package plan

import "github.com/kops-karpenter/kops-karpenter/internal/judge/diff"

// warnAboutConflicts names each field that another manager keeps from the patcher.
func (p *planner) warnAboutConflicts() {
	live, _ := p.LiveObjects() // findConsequences says so if the cluster was not seen
	for _, conflict := range diff.PatchConflicts(p.next, live) {
		fix := "kops applies that field, so take it out of your config, unless kops is about to stop setting it"
		if command := conflict.TakeBack(p.kubectl); command != "" {
			fix = "Once the cluster has this package, take the field back, with our value: `" + command + "`"
		} else if !conflict.WithKops() {
			fix = "Settle the conflict with kops first, and then run this again"
		}
		p.warn("the patcher can change nothing in %s, since %s. %s", conflict.Object, conflict, fix)
	}
}
