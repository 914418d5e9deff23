package released

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"
)

// deliveredHashes returns the hashes of what the control plane is given: kops's addon, and ours by the cluster's way of delivery.
func (w *world) deliveredHashes() map[string]string {
	w.t.Helper()
	addons, files := under(clusterName+"/addons/", w.store.all()), w.inForce(publishedDir)
	var delivered string
	if w.cluster.Extend {
		delivered = addons["karpenter.sh/k8s-1.19.yaml"]
	}
	if !w.cluster.Channel {
		delivered += "\n---\n" + addons["cluster-addons.kops.k8s.io/default.yaml"]
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, "manifests/") })
	}
	return hashes(w.t, delivered, files)
}

var (
	separator = regexp.MustCompile(`(?m)^---$`)
	poolKinds = regexp.MustCompile(`(?m)^kind: (NodePool|EC2NodeClass)$`)
)

// hashes returns Karpenter's own hash of each pool and class in a stream and a package, with the package's patches applied.
// Karpenter replaces the nodes of one whose hash changes.
func hashes(t *testing.T, stream string, files map[string]string) map[string]string {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, "manifests/") || strings.HasPrefix(name, "patches/") {
			stream += "\n---\n" + files[name]
		}
	}
	objects := map[string]any{}
	for _, document := range separator.Split(stream, -1) {
		if !poolKinds.MatchString(document) {
			continue
		}
		var object metav1.PartialObjectMetadata
		check(t, yaml.Unmarshal([]byte(document), &object))
		id := object.Kind + " " + object.Name
		switch {
		case objects[id] != nil: // a patch is decoded over the object
		case object.Kind == "NodePool":
			objects[id] = &karpv1.NodePool{}
		default:
			objects[id] = &awsv1.EC2NodeClass{}
		}
		check(t, yaml.Unmarshal([]byte(document), objects[id]))
	}
	if len(objects) != 2 {
		t.Fatalf("want one pool and its class, got %v", slices.Sorted(maps.Keys(objects)))
	}
	found := map[string]string{}
	for id, object := range objects {
		switch object := object.(type) {
		case *karpv1.NodePool:
			found[id] = object.Hash()
		case *awsv1.EC2NodeClass:
			found[id] = object.Hash(nil)
		}
	}
	return found
}
