package kube

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// ControllerContainer returns Karpenter's container in a Deployment, or in a patch of one.
// It is empty if the object, which may be nil, has none.
func ControllerContainer(deployment *Object) corev1.Container {
	if template, ok := PodTemplate(deployment); ok {
		return ControllerContainerOf(template.Spec)
	}
	return corev1.Container{}
}

// ControllerContainerOf returns the container that has the controller's name, or else the first.
func ControllerContainerOf(pod corev1.PodSpec) corev1.Container {
	if len(pod.Containers) == 0 {
		return corev1.Container{}
	}
	return pod.Containers[max(0, slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == names.ControllerContainer }))]
}

// ConfigMaps returns the data of a ConfigMap in a container's namespace, which is nil if there is no such ConfigMap.
type ConfigMaps func(name string) (map[string]string, error)

// Setting returns a container's value for an environment variable. Karpenter also takes each as a flag, which wins.
// It fails if the value may come from a Secret or another variable, or from a ConfigMap when configMaps is nil.
func Setting(container corev1.Container, variable string, configMaps ConfigMaps) (string, error) {
	flag := strings.ToLower(strings.ReplaceAll(variable, "_", "-"))
	if value, ok := flagValue(slices.Concat(container.Command, container.Args), flag); ok && !strings.Contains(value, "$(") {
		return value, nil
	}
	notRead := fmt.Errorf("its %s may come from a Secret or another variable, which is not read", variable)
	for _, env := range slices.Backward(container.Env) {
		switch from := env.ValueFrom; {
		case env.Name != variable:
		case from == nil && !strings.Contains(env.Value, "$("):
			return env.Value, nil
		case from != nil && from.ConfigMapKeyRef != nil && configMaps != nil:
			data, err := configMaps(from.ConfigMapKeyRef.Name)
			return data[from.ConfigMapKeyRef.Key], err
		default:
			return "", notRead
		}
	}
	var unread error
	for _, from := range slices.Backward(container.EnvFrom) {
		switch key, ok := strings.CutPrefix(variable, from.Prefix); {
		case !ok:
		case from.ConfigMapRef == nil || configMaps == nil:
			unread = notRead
		default:
			data, err := configMaps(from.ConfigMapRef.Name)
			if value, found := data[key]; found || err != nil {
				return value, err
			}
		}
	}
	return "", unread
}

func flagValue(args []string, flag string) (string, bool) {
	for i, arg := range slices.Backward(args) {
		switch name, value, joined := strings.Cut(arg, "="); {
		case name != "-"+flag && name != "--"+flag:
		case joined:
			return value, true
		case i+1 < len(args):
			return args[i+1], true
		}
	}
	return "", false
}
