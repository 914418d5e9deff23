package statetest

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
)

// Recorded lists the addons that kops has a record of in an API.
var Recorded = []string{"coredns.addons.k8s.io", "karpenter.sh", "patcher.kops-karpenter"}

// API returns a Kubernetes API that holds the objects in YAML, and some more. No controller runs behind it.
func (s *Store) API(yaml string, more ...*kube.Object) *fake.FakeDynamicClient {
	s.t.Helper()
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range kube.Kinds {
		lists[kind.Resource] = kind.Name + "List"
	}
	yaml += "\n---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: kube-system\n  annotations:\n"
	for _, addon := range Recorded {
		yaml += "    addons.k8s.io/" + addon + ": applied\n"
	}
	parsed, err := kube.Parse([]byte(yaml))
	s.check(err)
	var objects []runtime.Object
	for _, object := range append(parsed, more...) {
		objects = append(objects, object)
	}
	return fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, objects...)
}

// ControllerPod returns a pod of Karpenter's with one variable.
func ControllerPod(name, value string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: karpenter-0, namespace: kube-system, labels: {app.kubernetes.io/name: karpenter}}
spec:
  containers:
  - {name: controller, env: [{name: %s, value: %q}]}
`, name, value)
}
