package history

import (
	"slices"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

func TestNodesOfLeavesOutOnlyWhatKopsIsSureToReplace(t *testing.T) {
	object := func(kind, name, hash string, spec map[string]any) []*kube.Object {
		o := kube.KindNamed(kind).Object(name)
		o.SetLabels(map[string]string{karpv1.NodePoolLabelKey: "pool"})
		o.SetAnnotations(map[string]string{awsv1.AnnotationEC2NodeClassHash: hash})
		o.Object["spec"] = spec
		return []*kube.Object{o}
	}
	class := func(name, userData, image string) []*kube.Object {
		return object(kube.NodeClass, name, "1", map[string]any{"userData": userData, "amiSelectorTerms": []any{map[string]any{"id": image}}})
	}
	for name, c := range map[string]struct {
		claimHash string
		ofKops    []*kube.Object
		stays     bool
	}{
		"no edit":                    {"1", class("workers", "old\n", "ami-1"), true},
		"new user data":              {"1", class("workers", "new", "ami-1"), false},
		"a new image":                {"1", class("workers", "old", "ami-2"), false},
		"an edit that may be undone": {"0", class("workers", "new", "ami-1"), true},
		"an addon that is not known": {"1", nil, true},
		"an edit to another class":   {"1", class("other", "new", "ami-1"), true},
	} {
		claims := object(kube.NodeClaim, "a", c.claimHash, map[string]any{"nodeClassRef": map[string]any{"name": "workers"}})
		got := NodesOf(slices.Concat(claims, claims), class("workers", "old", "ami-1"), c.ofKops).PoolsByClass
		if stays := slices.Equal(got["workers"], []string{"pool"}); stays != c.stays {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
