package state

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/release"
)

const controllerSelector = "app.kubernetes.io/name=" + names.Controller

// Wiring is what a controller depends on in AWS, by name. Any of it may be empty.
type Wiring struct {
	Queue, Role string
	// Gates lists the provider's feature gates, of which some need permissions.
	Gates string
}

// Wirings returns the wiring of the controller's Deployment and of each of its pods, which differ during a rollout.
// It fails if the controller is that of another cluster.
func (c *Client) Wirings(ctx context.Context) ([]Wiring, error) {
	var wirings []Wiring
	for _, kind := range []string{kube.Deployment, "Pod"} {
		objects, err := c.List(ctx, kind, controllerSelector)
		if err != nil {
			return nil, err
		}
		for _, object := range kube.Filter(objects, running) {
			env := controllerEnv(object)
			if name := env["CLUSTER_NAME"]; name != "" && name != c.cluster {
				return nil, fmt.Errorf("the kubeconfig's context leads to %s, not to %s", name, c.cluster)
			}
			wirings = append(wirings, wiring(env))
		}
	}
	return wirings, nil
}

func running(object *kube.Object) bool {
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	return object.GetDeletionTimestamp() == nil && phase != "Failed" && phase != "Succeeded"
}

// WiringOf returns the wiring that objects or patches give the controller.
func WiringOf(objects []*kube.Object) Wiring {
	for _, deployment := range kube.OfKind(objects, kube.Deployment) {
		if deployment.GetName() == names.Controller {
			return wiring(controllerEnv(deployment))
		}
	}
	return Wiring{}
}

// PatchesIn returns the patches that the patcher among objects applies.
func PatchesIn(objects []*kube.Object) ([]*kube.Object, error) {
	var patches []*kube.Object
	for _, configMap := range kube.OfKind(kube.OfAddon(objects, names.PatcherAddon), "ConfigMap") {
		files, _, _ := unstructured.NestedStringMap(configMap.Object, "data")
		for _, name := range slices.Sorted(maps.Keys(files)) {
			parsed, err := kube.Parse([]byte(files[name]))
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", kube.Name(configMap), name, err)
			}
			patches = append(patches, parsed...)
		}
	}
	return patches, nil
}

func wiring(env map[string]string) Wiring {
	_, role := path.Split(env["AWS_ROLE_ARN"])
	return Wiring{Queue: env[names.QueueSetting], Role: role, Gates: env[release.AWSGates]}
}

// controllerEnv returns the plain variables of the controller's container in a pod or a kube.Deployment.
func controllerEnv(object *kube.Object) map[string]string {
	spec := []string{"spec"}
	if object.GetKind() == kube.Deployment {
		spec = append(spec, "template", "spec")
	}
	env := map[string]string{}
	for _, container := range items(object.Object, append(spec, "containers")...) {
		if container["name"] != names.ControllerContainer {
			continue
		}
		for _, variable := range items(container, "env") {
			name, _ := variable["name"].(string)
			env[name], _ = variable["value"].(string)
		}
	}
	return env
}

func items(object map[string]any, fields ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, fields...)
	list, _ := value.([]any)
	var found []map[string]any
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			found = append(found, item)
		}
	}
	return found
}
