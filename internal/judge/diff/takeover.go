package diff

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// WithDefaults returns a NodePool or an EC2NodeClass as the API server would store it.
func WithDefaults(poolOrClass *kube.Object) *kube.Object {
	return &kube.Object{Object: newObject(poolOrClass, false).fields}
}

// AsApplied returns an object from a file as a Rollout wants it: as kubectl apply leaves it, so that ours replaces its spec whole.
func AsApplied(object *kube.Object) *kube.Object {
	object = object.DeepCopy()
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: clientSideApply, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{}}`)}})
	return object
}

// LastingManagers names those who will still own fields of a live object's spec once kops has applied ours.
// Such a field stays when the package drops it.
func LastingManagers(live *kube.Object) []string {
	var managers []string
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != names.KopsManager && !slices.Contains(takenOverByKops, entry.Manager) && fieldsOf(entry)["f:spec"] != nil {
			managers = append(managers, entry.Manager)
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}
