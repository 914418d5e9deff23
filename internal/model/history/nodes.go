package history

import (
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// NodesOf returns the fact of which pools have nodes, given the cluster's NodeClaims and EC2NodeClasses, and the objects of kops's addon.
//
// It leaves out the nodes that kops is about to replace. Those are the up-to-date ones of a class to which the addon gives
// other user data or another image. So the answer changes once kops has delivered the addon, and one change must ask only once.
func NodesOf(claims, classes, ofKops []*kube.Object) *api.NodeFacts {
	nodes := &api.NodeFacts{PoolsByClass: map[string][]string{}}
	replacedHashes := map[string]string{}
	for _, class := range classes {
		if next := kube.Find(ofKops, class); next != nil && Replaces(bootsFrom(class), bootsFrom(next)) {
			replacedHashes[class.GetName()] = class.GetAnnotations()[awsv1.AnnotationEC2NodeClassHash]
		}
	}
	for _, claim := range claims {
		pool, class := claim.GetLabels()[karpv1.NodePoolLabelKey], kube.Text(claim.Object, "spec", "nodeClassRef", "name")
		isReplaced := replacedHashes[class] != "" && replacedHashes[class] == claim.GetAnnotations()[awsv1.AnnotationEC2NodeClassHash]
		if !isReplaced && !slices.Contains(nodes.PoolsByClass[class], pool) {
			nodes.PoolsByClass[class] = append(nodes.PoolsByClass[class], pool)
		}
	}
	return nodes
}

// bootsFrom describes only the user data and the image of a class, since a live one has our patch in its other fields.
func bootsFrom(class *kube.Object) api.Form {
	spec := kube.SpecOf(class)
	return Describe(api.Form{}, kube.NodeClass, map[string]any{"userData": userdata.BareScript(kube.Text(spec, "userData")), "amiSelectorTerms": spec["amiSelectorTerms"]})
}
