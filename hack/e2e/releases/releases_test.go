//go:build e2e

// Package releases checks the release tables against the older kops that the lab installs.
package releases

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheTablesAreTrueOfKops136(t *testing.T) {
	t.Chdir("../../tools/kops-1.36")
	dir, err := modcache.Dir(modcache.Kops)
	check(t, err)
	stream, err := os.ReadFile(filepath.Join(dir, "tests/integration/update_cluster/karpenter/data/aws_s3_object_minimal.example.com-addons-karpenter.sh-k8s-1.19_content"))
	check(t, err)
	addon, err := kube.Parse(stream)
	check(t, err)
	shipped, err := kube.Parse(release.CRDManifest())
	check(t, err)
	kops, err := release.KopsFor("1.36")
	check(t, err)

	lacking, listed := features(shipped), map[string]bool{}
	for feature := range features(addon) {
		delete(lacking, feature)
	}
	maps.DeleteFunc(lacking, func(feature string, _ bool) bool { return strings.Contains(feature, "enclaveOptions.") })
	for _, f := range release.Features {
		if !kops.Karpenter.Version.AtLeast(f.Since) {
			listed[f.Kind+" "+f.Path+" "+f.Value] = true
		}
	}
	if text := cmp.Diff(lacking, listed); text != "" {
		t.Errorf("what its CRDs lack (-) and what Features lists (+):\n%s", text)
	}

	deployment := addon[slices.IndexFunc(addon, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Deployment" })]
	containers, _, _ := unstructured.NestedSlice(deployment.Object, "spec", "template", "spec", "containers")
	controller := containers[0].(map[string]any)
	var env []string
	for _, v := range controller["env"].([]any) {
		env = append(env, v.(map[string]any)["name"].(string))
	}
	if text := cmp.Diff(slices.Sorted(slices.Values(env)), slices.Sorted(slices.Values(kops.Env))); text != "" || controller["image"] != kops.Karpenter.Image() {
		t.Errorf("its image is %s, and its variables (-) against the table (+):\n%s", controller["image"], text)
	}
}

// features lists each field and each value of an enum in the specs of pools and classes.
func features(objects []*unstructured.Unstructured) map[string]bool {
	found := map[string]bool{}
	var walk func(kind, path string, schema map[string]any)
	walk = func(kind, path string, schema map[string]any) {
		name := kind + " " + strings.TrimPrefix(path, ".") + " "
		found[name] = true
		values, _ := schema["enum"].([]any)
		for _, value := range values {
			found[fmt.Sprint(name, value)] = true
		}
		properties, _ := schema["properties"].(map[string]any)
		for key, property := range properties {
			walk(kind, path+"."+key, property.(map[string]any))
		}
		if items, ok := schema["items"].(map[string]any); ok {
			walk(kind, path+".*", items)
		}
	}
	for _, object := range objects {
		if kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind"); kind == "NodePool" || kind == "EC2NodeClass" {
			versions, _, _ := unstructured.NestedSlice(object.Object, "spec", "versions")
			spec, _, _ := unstructured.NestedMap(versions[0].(map[string]any), "schema", "openAPIV3Schema", "properties", "spec")
			walk(kind, "", spec)
		}
	}
	return found
}
