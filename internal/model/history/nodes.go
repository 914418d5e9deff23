package history

import (
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// NodesOf returns the fact of which pools have nodes, given the cluster's NodeClaims and EC2NodeClasses.
//
// It leaves out the nodes that kops is about to replace. Those are the up-to-date ones of a class of kops's,
// if the facts of its group have other user data than the class has in the cluster.
func NodesOf(claims, classes []*kube.Object, groups map[string]api.GroupFacts) *api.NodeFacts {
	nodes := &api.NodeFacts{PoolsByClass: map[string][]string{}}
	for _, claim := range claims {
		pool, name := claim.GetLabels()[karpv1.NodePoolLabelKey], kube.Text(claim.Object, "spec", "nodeClassRef", "name")
		class := kube.Find(classes, kube.KindNamed(kube.NodeClass).Object(name))
		if !slices.Contains(nodes.PoolsByClass[name], pool) && (class == nil || !kopsReplaces(claim, class, groups[name].UserData)) {
			nodes.PoolsByClass[name] = append(nodes.PoolsByClass[name], pool)
		}
	}
	return nodes
}

func kopsReplaces(claim, class *kube.Object, nextUserData string) bool {
	hash := class.GetAnnotations()[awsv1.AnnotationEC2NodeClassHash]
	return class.GetLabels()[names.ManagedByLabel] == names.KopsManager && hash != "" && claim.GetAnnotations()[awsv1.AnnotationEC2NodeClassHash] == hash &&
		nextUserData != "" && userdata.BareScript(nextUserData) != userdata.BareScript(kube.Text(kube.SpecOf(class), "userData"))
}
