package delivery

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// liveObjects returns the objects that we may ship or patch, or why they cannot be held against the state store.
func liveObjects(s *state.State) ([]*kube.Object, error) {
	objects, _ := s.LiveObjects() // each of its reasons is given below
	return objects, errors.Join(s.Published.Err, s.Bootstrap.Err, s.Applied.Err, s.Labelled.Err, s.Controller.Err, s.Pools.Err, s.Classes.Err)
}

// Objects finds what was changed or deleted after it was applied. kops does not notice, since the addon's hash is the same.
func Objects(p *check.Pass, s *state.State) error {
	published := s.Published.Value
	if published == nil {
		return check.OrNotApplicable(s.Published.Err)
	}
	live, err := liveObjects(s)
	if err != nil || !Delivered(s) {
		return check.OrNotApplicable(err)
	}
	why := "kops applies an addon once, and does not undo later changes."
	if published.External() {
		why = "It was changed after it was applied, or on its way there. Changes of your own belong in spec.patches."
	}
	for _, want := range published.Objects {
		compare(p, want, kube.Find(live, want), kube.Compare, why, Redeliver(p, s, kube.AddonOf(want)))
	}
	return comparePatches(p, s, live)
}

func compare(p *check.Pass, want, have *kube.Object, differences func(live, wanted *kube.Object) []kube.Difference, why string, fix check.Fix) {
	object := check.ObjectOf(want.GetKind(), want)
	f := check.Finding{Code: objectDiffers, Object: object, Summary: object.String() + " is missing", Fixes: []check.Fix{fix}}
	f.Evidence = []string{"The published package has it, and the cluster does not.", why}
	if have != nil {
		// The queue's setting has a check of its own.
		fields := slices.DeleteFunc(kube.Paths(differences(have, want)), func(field string) bool { return strings.Contains(field, "["+names.QueueSetting+"]") })
		if len(fields) == 0 {
			return
		}
		f.Summary, f.Evidence[0] = object.String()+" is not as it was published", "It differs in "+display.Series(fields)+"."
	}
	p.Report(f)
}

// lastApplied returns when a live object was last written.
func lastApplied(live []*kube.Object, kind, name string) time.Time {
	var last time.Time
	for _, object := range kube.OfKind(live, kind) {
		for _, entry := range object.GetManagedFields() {
			if object.GetName() == name && entry.Time != nil {
				last = disruption.Latest(last, entry.Time.Time)
			}
		}
	}
	return last
}
