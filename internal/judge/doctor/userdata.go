package doctor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

func (c *checker) userData() error {
	unknown := []error{c.StaleLive.Err}
	for _, class := range c.Classes.Value {
		i := slices.IndexFunc(c.StaleLive.Value, func(stale userdata.StaleClass) bool { return stale.Class == class.Raw.GetName() })
		if i < 0 || class.Raw.GetDeletionTimestamp() != nil {
			continue
		}
		stale, object := c.StaleLive.Value[i], objectOf(kube.NodeClass, class.Raw)
		f := Finding{Object: object, Fixes: []Fix{c.renewUserData(class.Raw)}, Evidence: []string{"Its user data is an earlier copy: " + stale.Reason + "."}}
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
		c.add(f)
	}
	return errors.Join(unknown...)
}

// renewUserData is the fix for a class's user data, which depends on who writes the class.
func (c *checker) renewUserData(class *kube.Object) Fix {
	switch class.GetLabels()[names.ManagedByLabel] {
	case names.Manager:
		return c.update("Publish the current script, as after every `kops update cluster`. Karpenter then replaces the class's nodes.")
	case names.KopsManager:
		return c.kopsUpdate("Have kops publish the current script, and see that the control plane applies the addon karpenter.sh.")
	}
	return Fix{Text: "Copy the group's current script into spec.userData, from nodeupscript.sh under igconfig/ in the state store or from its launch template."}
}

// staleClass is evidence for a claim that does not join.
func (c *checker) staleClass(m *machine) string {
	if class := m.claim.Spec.NodeClassRef; class != nil && slices.Contains(c.StaleLive.Value.In(userdata.CannotBoot), class.Name) {
		return "The user data of its class, " + class.Name + ", is stale, and no node can boot from it."
	}
	return ""
}
