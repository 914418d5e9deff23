package history

import (
	"slices"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

func TestNodesOfLeavesOutOnlyWhatKopsIsSureToReplace(t *testing.T) {
	object := func(kind, name, hash string, labels map[string]string, spec map[string]any) []*kube.Object {
		o := kube.KindNamed(kind).Object(name)
		o.SetLabels(labels)
		o.SetAnnotations(map[string]string{awsv1.AnnotationEC2NodeClassHash: hash})
		o.Object["spec"] = spec
		return []*kube.Object{o}
	}
	for name, c := range map[string]struct {
		manager, claimHash, nextUserData string
		stays                            bool
	}{
		"no edit":                      {"kops", "1", "old\n", true},
		"an edit that is pending":      {"kops", "1", "new", false},
		"an edit that may be undone":   {"kops", "0", "new", true},
		"user data that is not known":  {"kops", "1", "", true},
		"a class of ours, with a copy": {"kops-karpenter", "1", "new", true},
	} {
		claims := object(kube.NodeClaim, "a", c.claimHash, map[string]string{karpv1.NodePoolLabelKey: "pool"}, map[string]any{"nodeClassRef": map[string]any{"name": "workers"}})
		classes := object(kube.NodeClass, "workers", "1", map[string]string{names.ManagedByLabel: c.manager}, map[string]any{"userData": "old"})
		got := NodesOf(slices.Concat(claims, claims), classes, map[string]api.GroupFacts{"workers": {UserData: c.nextUserData}}).PoolsByClass
		if stays := slices.Equal(got["workers"], []string{"pool"}); stays != c.stays {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
