package plan

import "github.com/kops-karpenter/kops-karpenter/internal/judge/diff"

// warnAboutConflicts names each field that another manager keeps from the patcher.
func warnAboutConflicts(s *Situation) (d Decision) {
	live, _ := s.LiveObjects() // the stage of the consequences says so if the cluster was not seen
	for _, conflict := range diff.PatchConflicts(s.Next, live) {
		fix := "`" + s.Commands.Restore() + "` takes the field back"
		switch {
		case conflict.WithKops():
			fix = "kops applies that field, so take it out of your config, unless kops is about to stop setting it"
		case s.restores():
			continue
		case s.Next.External() && conflict.TakeBack(s.kubectl) != "":
			fix = "once the cluster has this package, take the field back with `" + conflict.TakeBack(s.kubectl) + "`"
		}
		d.warn("patch-conflict", "the patcher can change nothing in %s, since %s; %s", conflict.Object, conflict, fix)
	}
	return d
}
