// Package drift computes the hashes by which Karpenter decides that the nodes of a NodePool or an EC2NodeClass have drifted.
package drift

import (
	"fmt"
	"regexp"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// DefaultExpiry is the expireAfter that the CRD gives a NodePool which has none.
const DefaultExpiry = 720 * time.Hour

// Hash returns Karpenter's own hash of the spec of a NodePool or an EC2NodeClass, once the API server has filled in the defaults.
// A class's hash leaves out the cluster's CA, so it is for comparing two specs and not for comparing with a NodeClaim.
func Hash(kind string, spec any) (string, error) {
	text := jsondoc.Line(spec) // It is read strictly, since a field that our Karpenter does not know may be one that a later one hashes.
	if kind == kube.NodePool {
		var pool karpv1.NodePool
		err := jsondoc.Decode(text, &pool.Spec)
		if kube.Lookup(spec, "template", "spec", "expireAfter") == nil {
			pool.Spec.Template.Spec.ExpireAfter.Duration = new(DefaultExpiry)
		}
		return pool.Hash(), err
	}
	// Decoding keeps each of these that the spec does not set.
	class := awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{MetadataOptions: &awsv1.MetadataOptions{
		HTTPEndpoint: new("enabled"), HTTPProtocolIPv6: new("disabled"), HTTPPutResponseHopLimit: new(int64(1)), HTTPTokens: new("required"),
	}}}
	if err := jsondoc.Decode(text, &class.Spec); err != nil {
		return "", err
	}
	for _, term := range class.Spec.AMISelectorTerms {
		if term.Alias != "" && !knownAlias.MatchString(term.Alias) {
			return "", fmt.Errorf("unknown image alias %q", term.Alias)
		}
	}
	return class.Hash(nil), nil
}

// knownAlias guards Karpenter's hash, which ends the process on any other.
var knownAlias = regexp.MustCompile(`^(al2|al2023|bottlerocket|windows2019|windows2022|windows2025)@[^@]*$`)
