package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func (c *checker) pools() error {
	if err := errors.Join(c.Pools.Err, c.Classes.Err); err != nil {
		return err
	}
	unready := map[string]bool{}
	for _, class := range c.Classes.Value {
		f := c.notReady(classNotReady, objectOf(kube.NodeClass, class.Raw), class.Raw, class.Conditions)
		if unready[class.Raw.GetName()] = f != nil; f != nil {
			f.Evidence = append(f.Evidence, c.poolsOf(class))
			c.addAfter(c.patienceWith(class.Conditions), *f)
		}
	}
	for _, pool := range c.Pools.Value {
		object, conditions := objectOf(kube.NodePool, pool), pool.Conditions()
		if f := c.notReady(poolNotReady, object, pool, conditions); f != nil && !unready[classOf(pool)] {
			c.addAfter(c.patienceWith(conditions), *f)
		}
		if health := meta.FindStatusCondition(conditions, karpv1.ConditionTypeNodeRegistrationHealthy); health != nil && health.Status == metav1.ConditionFalse {
			c.add(Finding{
				Code: poolLaunchesFail, Object: object, Since: health.LastTransitionTime.Time, Summary: "The new nodes of " + object.String() + " do not join",
				Evidence: []string{fmt.Sprintf("%s has been False for %s (%s).", health.Type, c.age(health.LastTransitionTime.Time), quoted(*health))},
				Fixes:    []Fix{c.readLog()},
			})
		}
	}
	for _, pool := range c.MissingPools() {
		// The checks of addons and objects report a pool of ours, and one that is on its way.
		if !kube.IsOurs(pool) && (pool.Object["spec"] == nil || c.kopsAddonApplied()) {
			object := objectOf(kube.NodePool, pool)
			c.add(Finding{
				Code: kopsPoolMissing, Object: object, Summary: object.String() + " is missing", Fixes: []Fix{c.restorePool(pool)},
				Evidence: []string{"kops makes a pool for each InstanceGroup that has `manager: Karpenter`, and the cluster has none for " + object.Name + "."},
			})
		}
	}
	return c.Spec.Err
}

func (c *checker) kopsAddonApplied() bool {
	return c.Applied.Value[store.KarpenterAddon].Hash == c.Bootstrap.Value.Hashes[store.KarpenterAddon]
}

// restorePool is the fix for one of MissingPools.
func (c *checker) restorePool(pool *kube.Object) Fix {
	switch ours := kube.IsOurs(pool); {
	case ours && c.delivered():
		return c.redeliver(kube.AddonOf(pool))
	case !ours && pool.Object["spec"] == nil:
		return c.kopsUpdate("Have kops make it, by an update of all groups: kops 1.36 removes the pools of those that an update leaves out.")
	case !ours && c.kopsAddonApplied():
		return c.reapply(store.KarpenterAddon)
	}
	return Fix{Text: "See the findings on delivery, which say why its addon is not in the cluster."}
}

// patienceWith is none once Karpenter has found a fault in a pool or class, since that does not pass by itself.
func (c *checker) patienceWith(conditions []metav1.Condition) time.Duration {
	for _, condition := range conditions {
		derived := condition.Type == "Ready" || condition.Type == karpv1.ConditionTypeNodeRegistrationHealthy
		if condition.Status == metav1.ConditionFalse && !derived && condition.Reason != "NodeClassReadinessUnknown" {
			return 0
		}
	}
	return c.MinAge
}

func classOf(pool state.Pool) string {
	return cmp.Or(pool.Spec.Template.Spec.NodeClassRef, &karpv1.NodeClassReference{}).Name
}

func (c *checker) poolsOf(class state.Class) string {
	var names []string
	for _, pool := range c.Pools.Value {
		if classOf(pool) == class.Raw.GetName() {
			names = append(names, pool.Name)
		}
	}
	if len(names) == 0 {
		return "No pool uses it."
	}
	return "So NodePool " + listed(names) + " can add no node."
}

func (c *checker) notReady(code Code, object Object, live metav1.Object, conditions []metav1.Condition) *Finding {
	if meta.IsStatusConditionTrue(conditions, "Ready") || live.GetDeletionTimestamp() != nil {
		return nil
	}
	f := &Finding{
		Code: code, Object: object, Since: live.GetCreationTimestamp().Time,
		Fixes: []Fix{{"Correct what the conditions name:", c.kubectlOn("describe", object)}},
	}
	var since time.Time
	for _, condition := range conditions {
		switch {
		case condition.Type == "Ready":
			since = condition.LastTransitionTime.Time
		case condition.Status != metav1.ConditionTrue && condition.Type != karpv1.ConditionTypeNodeRegistrationHealthy:
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s is %s (%s).", condition.Type, condition.Status, quoted(condition)))
		}
	}
	if len(conditions) == 0 {
		f.Evidence, f.Fixes = []string{"Karpenter has never given it a status.", c.controllerTrouble()}, []Fix{c.readLog()}
	}
	f.Since = cmp.Or(since, f.Since)
	f.Summary = fmt.Sprintf("%s has not been Ready for %s", object, c.age(f.Since))
	return f
}
