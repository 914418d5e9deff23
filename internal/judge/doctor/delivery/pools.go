package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Pools finds the NodePools and EC2NodeClasses that are missing or not Ready, and the pools whose nodes do not join.
func Pools(p *check.Pass, s *state.State) error {
	if err := errors.Join(s.Pools.Err, s.Classes.Err); err != nil {
		return err
	}
	unready := map[string]bool{}
	for _, class := range s.Classes.Value {
		f := notReady(p, "class-not-ready", kube.NodeClass, class.Raw, class.Conditions)
		if unready[class.Raw.GetName()] = f != nil; f != nil {
			f.Evidence = append(f.Evidence, poolsOf(s, class))
			p.ReportAfter(PatienceWith(p, class.Conditions), *f)
		}
		if left := placement.LeftoverSubnetsOf(class.Raw, class.Subnets, s.Spec.Value.GroupZones); left != nil {
			p.Report(leftoverZones(p, s, left))
		}
	}
	for _, pool := range s.Pools.Value {
		object, conditions := check.ObjectOf(kube.NodePool, pool), pool.Conditions()
		if f := notReady(p, "pool-not-ready", kube.NodePool, pool, conditions); f != nil && !unready[pool.Class()] {
			p.ReportAfter(PatienceWith(p, conditions), *f)
		}
		if health := meta.FindStatusCondition(conditions, karpv1.ConditionTypeNodeRegistrationHealthy); health != nil && health.Status == metav1.ConditionFalse {
			p.Report(check.Finding{
				Code: "pool-launches-fail", Object: object, Since: health.LastTransitionTime.Time, Summary: "The new nodes of " + object.String() + " do not join",
				Evidence: []string{fmt.Sprintf("%s has been False for %s (%s).", health.Type, p.Age(health.LastTransitionTime.Time), check.Quoted(*health))},
				Fixes:    []check.Fix{p.ReadLog()},
			})
		}
	}
	for _, pool := range s.MissingPools() {
		// The checks of addons and objects report a pool of ours, and one that is on its way.
		if !kube.IsOurs(pool) && (pool.Object["spec"] == nil || s.KopsAddonApplied()) {
			object := check.ObjectOf(kube.NodePool, pool)
			p.Report(check.Finding{
				Code: "kops-pool-missing", Object: object, Summary: object.String() + " is missing", Fixes: RestorePool(p, s, pool),
				Evidence: []string{"kops makes a pool for each InstanceGroup that has `manager: Karpenter`, and the cluster has none for " + object.Name + ".", nodesOfDeletedPool},
			})
		}
	}
	return errors.Join(s.Spec.Err, s.Bootstrap.Err, s.Applied.Err)
}

const nodesOfDeletedPool = "Karpenter drains and deletes the nodes of a deleted pool, even if it is restored. Once it is, their pods get new nodes."

// RestorePool has the fixes for one of MissingPools.
func RestorePool(p *check.Pass, s *state.State, pool *kube.Object) []check.Fix {
	delivery, err := s.DeliveryOf(s.Package())
	switch ours := kube.IsOurs(pool); {
	case !ours && pool.Object["spec"] == nil:
		return []check.Fix{p.Apply("Have kops make it, by an update of all groups: kops 1.36 removes the pools of those that an update leaves out.")}
	case !ours && s.KopsAddonApplied():
		return Redeliver(p, s, "")
	case ours && err == nil && s.HasArrived(s.Package(), delivery, pool):
		return Redeliver(p, s, kube.AddonOf(pool))
	}
	return []check.Fix{SeeDelivery}
}

// PatienceWith returns how long a pool or class may be unready before that is reported.
// It is zero once Karpenter has found a fault in it, since that does not pass by itself.
func PatienceWith(p *check.Pass, conditions []metav1.Condition) time.Duration {
	for _, condition := range conditions {
		derived := condition.Type == "Ready" || condition.Type == karpv1.ConditionTypeNodeRegistrationHealthy
		if condition.Status == metav1.ConditionFalse && !derived && condition.Reason != "NodeClassReadinessUnknown" {
			return 0
		}
	}
	return p.MinAge
}

func poolsOf(s *state.State, class state.Class) string {
	users := lists.Filter(s.Pools.Value, func(pool state.Pool) bool { return pool.Class() == class.Raw.GetName() })
	if len(users) == 0 {
		return "No pool uses it."
	}
	return "So " + display.The(kube.NodePool, lists.Map(users, state.Pool.GetName)) + " can add no node."
}

// notReady returns the finding for a pool or class that is not Ready, or nil.
func notReady(p *check.Pass, code check.Code, kind string, live metav1.Object, conditions []metav1.Condition) *check.Finding {
	if meta.IsStatusConditionTrue(conditions, "Ready") || live.GetDeletionTimestamp() != nil {
		return nil
	}
	object := check.ObjectOf(kind, live)
	f := &check.Finding{Code: code, Object: object, Fixes: []check.Fix{p.KubectlOn("Correct what the conditions name:", "describe", object)}}
	for _, condition := range conditions {
		switch {
		case condition.Type == "Ready":
			f.Since = condition.LastTransitionTime.Time
		case condition.Status != metav1.ConditionTrue && condition.Type != karpv1.ConditionTypeNodeRegistrationHealthy:
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s is %s (%s).", condition.Type, condition.Status, check.Quoted(condition)))
		}
	}
	if len(conditions) == 0 {
		f.Evidence, f.Fixes = []string{"Karpenter has never given it a status.", p.ControllerTrouble()}, []check.Fix{p.ReadLog()}
	}
	f.Since = cmp.Or(f.Since, live.GetCreationTimestamp().Time)
	f.Summary = fmt.Sprintf("%s has not been Ready for %s", object, p.Age(f.Since))
	return f
}

// WhyNotReady returns the finding for a pool that is not Ready, or for its class if that is the cause.
func WhyNotReady(p *check.Pass, s *state.State, pool state.Pool) *check.Finding {
	fault := notReady(p, "pool-not-ready", kube.NodePool, pool, pool.Conditions())
	if class, found := s.Class(pool.Class()); found {
		return cmp.Or(notReady(p, "class-not-ready", kube.NodeClass, class.Raw, class.Conditions), fault)
	}
	return fault
}

// leftoverZones is the finding for a class that still launches in zones which its InstanceGroup has dropped.
func leftoverZones(p *check.Pass, s *state.State, left *placement.LeftoverSubnets) check.Finding {
	object, nodes := check.Object{Kind: kube.NodeClass, Name: left.Class}, 0
	for _, claim := range s.Claims.Value {
		if claim.Spec.NodeClassRef.Name == left.Class && slices.Contains(left.Zones, claim.Labels[corev1.LabelTopologyZone]) {
			nodes++
		}
	}
	f := check.Finding{
		Code: "zone-not-dropped", Object: object, Summary: object.String() + " still launches nodes in " + display.Series(left.Zones),
		Evidence: []string{left.String()}, Fixes: []check.Fix{{Text: placement.RemoveLeftoverTag, Command: left.Command(p.Commands)}},
	}
	if s.Claims.Err == nil {
		f.Evidence = append(f.Evidence, "It has "+display.Count(nodes, "node")+" there.")
	}
	return f
}

// UserData finds the classes whose user data is an earlier copy than kops has now.
func UserData(p *check.Pass, s *state.State) error {
	unknown := []error{s.StaleLive.Err}
	for _, stale := range s.StaleLive.Value {
		class, found := s.Class(stale.Class)
		if !found || class.Raw.GetDeletionTimestamp() != nil {
			continue
		}
		object := check.ObjectOf(kube.NodeClass, class.Raw)
		f := check.Finding{Object: object, Fixes: []check.Fix{renewUserData(p, class.Raw)}, Evidence: []string{"Its user data is an earlier copy: " + stale.Reason + "."}}
		switch stale.State {
		case userdata.CannotBoot:
			f.Code, f.Summary = "stale-user-data", "New nodes of "+object.String()+" cannot join the cluster"
			f.Evidence = append(f.Evidence, "The copy is read only at boot, so it does nothing to the nodes that are running.")
		case userdata.Outdated:
			f.Code, f.Summary = "outdated-user-data", "The nodes of "+object.String()+" still have the settings from before a change by kops"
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
		return p.Apply("Publish the current script. Karpenter then replaces the class's nodes.")
	case names.KopsManager:
		return p.Apply("Have kops publish the current script, and see that the control plane applies the addon karpenter.sh.")
	}
	return check.Fix{Text: "Copy the group's current script into spec.userData, from nodeupscript.sh under igconfig/ in the state store or from its launch template."}
}
