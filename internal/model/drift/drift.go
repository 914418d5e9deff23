// Package drift computes the hashes by which Karpenter decides that the nodes of a NodePool or an EC2NodeClass have drifted.
package drift

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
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

// Fields names the fields that make two specs of a NodePool or an EC2NodeClass hash differently.
// It tries each field alone, and so leaves out one that differs to no effect.
func Fields(kind string, before, after map[string]any) (fields []string) {
	parents := [][]string{nil}
	if kind == kube.NodePool {
		parents = [][]string{{"template", "metadata"}, {"template", "spec"}}
	}
	was, _ := Hash(kind, before) // a spec that has no hash differs in every field that is not the same
	for _, parent := range parents {
		for _, key := range kube.SortedKeys(kube.Entries(before, parent...), kube.Entries(after, parent...)) {
			path := append(slices.Clip(parent), key)
			value := kube.Lookup(after, path...)
			if reflect.DeepEqual(value, kube.Lookup(before, path...)) {
				continue
			}
			if alone, err := Hash(kind, With(before, value, path...)); err != nil || alone != was {
				fields = append(fields, "spec."+strings.Join(path, "."))
			}
		}
	}
	return fields
}

// With returns a copy of some fields that has a value at a path.
func With(fields map[string]any, value any, path ...string) map[string]any {
	if len(path) > 1 {
		value = With(kube.Entries(fields, path[0]), value, path[1:]...)
	}
	return lists.Merged(fields, map[string]any{path[0]: value})
}
