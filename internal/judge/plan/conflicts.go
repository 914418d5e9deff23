package plan

import "github.com/kops-karpenter/kops-karpenter/internal/judge/diff"

// warnAboutConflicts names each field that another manager keeps from the patcher.
func warnAboutConflicts(s *Situation) (d Decision) {
	live, _ := s.LiveObjects() // findConsequences says so if the cluster was not seen
	for _, conflict := range diff.PatchConflicts(s.Next, live) {
		fix := "kops applies that field, so take it out of your config, unless kops is about to stop setting it"
		if command := conflict.TakeBack(s.kubectl); command != "" {
			fix = "Once the cluster has this package, take the field back, with our value: `" + command + "`"
		} else if !conflict.WithKops() {
			fix = "Settle the conflict with kops first, and then run this again"
		}
		d.warn("patch-conflict", "the patcher can change nothing in %s, since %s. %s", conflict.Object, conflict, fix)
	}
	return d
}
