package lab

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"
)

// kopsControllerAddon returns the manifest that kops last published, and whether there is one.
func (l *Lab) kopsControllerAddon() (manifest []byte, found bool) {
	l.t.Helper()
	return l.ReadS3(l.ConfigBase() + "/addons/kops-controller.addons.k8s.io/k8s-1.16.yaml")
}

// applyIdentity gives the API server the ConfigMap of kops-controller, which names the cluster and its state store.
// Every kops cluster has it. It does nothing until there is both a cluster and an API server.
func (l *Lab) applyIdentity() {
	l.t.Helper()
	if l.Kube == nil || l.AWSEndpoint == "" {
		return
	}
	addon, found := l.kopsControllerAddon()
	if !found {
		return
	}
	for document := range strings.SplitSeq(string(addon), "\n---\n") {
		var object corev1.ConfigMap
		l.check(yaml.Unmarshal([]byte(document), &object))
		if object.Kind == "ConfigMap" && object.Name == kopsController {
			configMap := coreapply.ConfigMap(object.Name, object.Namespace).WithData(object.Data)
			_, err := l.Kube.CoreV1().ConfigMaps(object.Namespace).Apply(context.Background(), configMap, metav1.ApplyOptions{FieldManager: "kops", Force: true})
			l.check(err)
			return
		}
	}
	l.t.Fatalf("lab: the addon of kops-controller has no ConfigMap")
}
