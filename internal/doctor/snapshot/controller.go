package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

const nameLabel = "app.kubernetes.io/name"

// controller finds Karpenter where kops and we put it, or else wherever its chart did.
func (k *kubeReader) controller(ctx context.Context) (*Controller, error) {
	deployment, err := get(ctx, k, names.Controller, k.AppsV1().Deployments(names.Namespace).Get)
	if err != nil {
		return nil, err
	}
	if deployment == nil {
		found, err := list[appsv1.Deployment](ctx, k, metav1.ListOptions{LabelSelector: nameLabel + "=" + names.Controller}, k.AppsV1().Deployments("").List)
		if err != nil || len(found) == 0 {
			return nil, err
		}
		deployment = found[0]
	}
	deployment.APIVersion, deployment.Kind = "apps/v1", "Deployment"
	raw, err := runtime.DefaultUnstructuredConverter.ToUnstructured(deployment)
	if err != nil {
		return nil, err
	}
	containers := deployment.Spec.Template.Spec.Containers
	container := containers[max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == names.ControllerContainer }))]
	setting := func(variable string) Part[string] { return k.setting(ctx, deployment, container, variable) }
	c := &Controller{
		Deployment: deployment, Raw: &unstructured.Unstructured{Object: raw}, Queue: setting(names.QueueSetting), RoleARN: setting("AWS_ROLE_ARN"),
		ClusterName: setting("CLUSTER_NAME").Value, Region: setting("AWS_REGION").Value,
	}
	if name := deployment.Spec.Template.Spec.ServiceAccountName; c.RoleARN.Value == "" && name != "" {
		// The pod identity webhook sets the variable on the pods, from this annotation.
		account, err := get(ctx, k, name, k.CoreV1().ServiceAccounts(deployment.Namespace).Get)
		if c.RoleARN = part(kubeSource, "", err); err == nil && account != nil {
			c.RoleARN.Value = account.Annotations["eks.amazonaws.com/role-arn"]
		}
	}
	return c, nil
}

// handlers finds the node termination handler by its label or image, in any namespace. In queue mode it is a Deployment.
func (k *kubeReader) handlers(ctx context.Context) ([]Handler, error) {
	const name = "aws-node-termination-handler"
	var handlers []Handler
	err := pages(ctx, k, metav1.ListOptions{}, k.AppsV1().Deployments("").List, func(page *appsv1.DeploymentList) error {
		for _, d := range page.Items {
			for _, container := range d.Spec.Template.Spec.Containers {
				if (d.Labels[nameLabel] == name || strings.Contains(container.Image, name)) && (d.Spec.Replicas == nil || *d.Spec.Replicas > 0) {
					handlers = append(handlers, Handler{d.Namespace, d.Name, k.setting(ctx, &d, container, "QUEUE_URL")})
				}
			}
		}
		return nil
	})
	return handlers, err
}

// setting returns a container's value for a variable. Both programs also take it as a flag, which wins. Secrets are never read.
func (k *kubeReader) setting(ctx context.Context, d *appsv1.Deployment, container corev1.Container, variable string) Part[string] {
	if value, ok := flagValue(slices.Concat(container.Command, container.Args), strings.ToLower(strings.ReplaceAll(variable, "_", "-"))); ok && !strings.Contains(value, "$(") {
		return Part[string]{Value: value}
	}
	hidden := part(kubeSource, "", fmt.Errorf("the %s of Deployment %s/%s may come from a Secret or another variable, which is not read", variable, d.Namespace, d.Name))
	for _, env := range slices.Backward(container.Env) {
		switch from := env.ValueFrom; {
		case env.Name != variable:
		case from == nil && !strings.Contains(env.Value, "$("):
			return Part[string]{Value: env.Value}
		case from != nil && from.ConfigMapKeyRef != nil:
			value, _, err := k.configValue(ctx, d.Namespace, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
			return part(kubeSource, value, err)
		default:
			return hidden
		}
	}
	var missing Part[string]
	for _, from := range slices.Backward(container.EnvFrom) {
		switch key, ok := strings.CutPrefix(variable, from.Prefix); {
		case !ok:
		case from.ConfigMapRef == nil:
			missing = hidden
		default:
			if value, found, err := k.configValue(ctx, d.Namespace, from.ConfigMapRef.Name, key); found || err != nil {
				return part(kubeSource, value, err)
			}
		}
	}
	return missing
}

func (k *kubeReader) configValue(ctx context.Context, namespace, name, key string) (value string, found bool, err error) {
	configMap, err := get(ctx, k, name, k.CoreV1().ConfigMaps(namespace).Get)
	if err == nil && configMap != nil {
		value, found = configMap.Data[key]
	}
	return value, found, err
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
