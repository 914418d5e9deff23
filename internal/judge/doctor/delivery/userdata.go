package delivery

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// UserData finds the classes whose user data is an earlier copy than kops has now.
func UserData(p *check.Pass, s *state.State) error {
	unknown := []error{s.StaleLive.Err}
	for _, class := range s.Classes.Value {
		i := slices.IndexFunc(s.StaleLive.Value, func(stale userdata.StaleClass) bool { return stale.Class == class.Raw.GetName() })
		if i < 0 || class.Raw.GetDeletionTimestamp() != nil {
			continue
		}
		stale, object := s.StaleLive.Value[i], check.ObjectOf(kube.NodeClass, class.Raw)
		f := check.Finding{Object: object, Fixes: []check.Fix{renewUserData(p, class.Raw)}, Evidence: []string{"Its user data is an earlier copy: " + stale.Reason + "."}}
		switch stale.State {
		case userdata.CannotBoot:
			f.Code, f.Summary = staleUserData, "New nodes of "+object.String()+" cannot join the cluster"
			f.Evidence = append(f.Evidence, "The copy is read only at boot, so it does nothing to the nodes that are running.")
		case userdata.Outdated:
			f.Code, f.Summary = outdatedUserData, "The nodes of "+object.String()+" still have the settings from before a change by kops"
			f.Evidence = append(f.Evidence, "New nodes boot, with the current node config. Karpenter replaces the old ones once the class has the new user data.")
		default:
			unknown = append(unknown, fmt.Errorf("the user data of %s: %s", object, stale.Reason))
			continue
		}
		p.Report(f)
	}
	return errors.Join(unknown...)
}

// renewUserData is the fix for a class's user data, which depends on who writes the class.
func renewUserData(p *check.Pass, class *kube.Object) check.Fix {
	switch class.GetLabels()[names.ManagedByLabel] {
	case names.Manager:
		return p.Apply("Publish the current script, as after every `kops update cluster`. Karpenter then replaces the class's nodes.")
	case names.KopsManager:
		return p.Apply("Have kops publish the current script, and see that the control plane applies the addon karpenter.sh.")
	}
	return check.Fix{Text: "Copy the group's current script into spec.userData, from nodeupscript.sh under igconfig/ in the state store or from its launch template."}
}
