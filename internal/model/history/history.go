// Package history knows how the pools of a published package are written.
package history

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// Karpenter replaces every node of a class whose user data or tags change. So each way in which we have written
// them is a revision, and a published class keeps its revision until they change for a reason of the user's.
const (
	// FirstRevision has the group's user data and Name tag as kops has them.
	FirstRevision = 1
	// LatestRevision has user data that boots when it is stale, and a Name tag that kops does not take for its own.
	LatestRevision = 2
)

// ClassHistory returns what a render must know of the published classes, given the history that was published with them.
func ClassHistory(history api.History, published []*kube.Object, groups []*kops.InstanceGroup) map[string]api.ClassHistory {
	classes := map[string]api.ClassHistory{}
	for _, group := range groups {
		classes[group.Name] = api.ClassHistory{Revision: LatestRevision}
	}
	for _, class := range kube.OfKind(published, kube.NodeClass) {
		// A package names the revision of each class but those of the first.
		recorded, found := history.Classes[class.GetName()]
		if !found {
			recorded = api.ClassHistory{Revision: FirstRevision, Digest: RevisedFieldsDigest(class)}
		}
		classes[class.GetName()] = recorded
	}
	return classes
}

// RevisedFieldsDigest covers the fields in which revisions differ. Any change in them replaces the nodes.
func RevisedFieldsDigest(class *kube.Object) string {
	data, _ := json.Marshal([]any{kube.SpecOf(class)["userData"], kube.SpecOf(class)["tags"]}) // they came from JSON
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// LatestName is the Name tag of the latest revision.
func LatestName(group, cluster string) string { return group + ".karpenter." + cluster }

// IsRevisedName reports whether two Name tags are those that the first and the latest revision give the class of a group.
func IsRevisedName(first, latest, group, cluster string) bool {
	return first == group+"."+cluster && latest == LatestName(group, cluster)
}
