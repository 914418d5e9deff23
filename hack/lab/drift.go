package lab

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// JudgeDrift has the running Karpenter judge every NodeClaim against the pools and classes as they are now,
// and returns its reason for each one that has drifted, by name.
//
// Karpenter leaves no trace when it finds no drift. So each claim gets the condition Drifted=Unknown, which
// Karpenter ignores until it has judged the claim, and then either removes or makes true.
func (l *Lab) JudgeDrift() map[string]string {
	l.t.Helper()
	Eventually(l.t, "Karpenter to take up the pools and classes", l.poolsAreSeen)
	asked, reasons := map[string]bool{}, map[string]string{}
	Eventually(l.t, "Karpenter to judge the NodeClaims", func() (open error) {
		clear(reasons)
		for _, claim := range l.NodeClaims() {
			switch drifted := claim.StatusConditions().Get(karpv1.ConditionTypeDrifted); {
			case claim.DeletionTimestamp != nil:
			case !asked[claim.Name]:
				err := l.doubtDrift(&claim)
				asked[claim.Name], open = err == nil, fmt.Errorf("%s is yet to be asked about: %w", claim.Name, err)
			case drifted.IsTrue():
				reasons[claim.Name] = drifted.Reason
			case drifted != nil:
				open = fmt.Errorf("%s is not judged", claim.Name)
			}
		}
		return open
	})
	return reasons
}

func (l *Lab) doubtDrift(claim *karpv1.NodeClaim) error {
	claim.StatusConditions().SetUnknown(karpv1.ConditionTypeDrifted)
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(claim)
	l.check(err)
	_, err = l.Dynamic.Resource(NodeClaims).UpdateStatus(context.Background(), &unstructured.Unstructured{Object: object}, metav1.UpdateOptions{})
	return err
}

// poolsAreSeen returns nil once every pool and class is Ready at its present generation.
func (l *Lab) poolsAreSeen() error {
	for _, resource := range []schema.GroupVersionResource{NodeClasses, NodePools} {
		list, err := l.Dynamic.Resource(resource).List(context.Background(), metav1.ListOptions{})
		l.check(err)
		for _, item := range list.Items {
			var object struct {
				Status struct {
					Conditions []metav1.Condition `json:"conditions"`
				} `json:"status"`
			}
			l.check(runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &object))
			if item.GetDeletionTimestamp() == nil && !slices.ContainsFunc(object.Status.Conditions, func(c metav1.Condition) bool {
				return c.Type == "Ready" && c.Status == metav1.ConditionTrue && c.ObservedGeneration == item.GetGeneration()
			}) {
				return fmt.Errorf("%s %s, at generation %d, has %v", item.GetKind(), item.GetName(), item.GetGeneration(), object.Status.Conditions)
			}
		}
	}
	return nil
}

// WatchDrift returns a function that ends the watch, and names each NodeClaim that was marked as drifted meanwhile, however briefly.
func (l *Lab) WatchDrift() func() []string {
	l.t.Helper()
	// The watch starts with the claims as they are.
	watch, err := l.Dynamic.Resource(NodeClaims).Watch(context.Background(), metav1.ListOptions{})
	l.check(err)
	l.t.Cleanup(watch.Stop)
	result := make(chan []string, 1)
	go func() {
		var drifted []string
		for event := range watch.ResultChan() {
			var claim karpv1.NodeClaim
			if object, ok := event.Object.(*unstructured.Unstructured); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &claim) == nil &&
				claim.DeletionTimestamp == nil && claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) {
				drifted = append(drifted, claim.Name)
			}
		}
		slices.Sort(drifted)
		result <- slices.Compact(drifted)
	}()
	return func() []string {
		watch.Stop()
		return <-result
	}
}
