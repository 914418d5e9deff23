package state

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
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

const nameLabel = "app.kubernetes.io/name"

// controller finds Karpenter where kops and we put it, or else wherever its chart did.
func (k clusterReader) controller(ctx context.Context) (*Controller, error) {
	deployment, err := kubeapi.Get(ctx, k.Client, names.Controller, k.AppsV1().Deployments(names.Namespace).Get)
	if err != nil {
		return nil, err
	}
	if deployment == nil {
		found, err := kubeapi.List[appsv1.Deployment](ctx, k.Client, metav1.ListOptions{LabelSelector: nameLabel + "=" + names.Controller}, k.AppsV1().Deployments("").List)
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
	container := kube.ControllerContainerOf(deployment.Spec.Template.Spec)
	setting := func(variable string) Part[string] { return k.setting(ctx, deployment, container, variable) }
	c := &Controller{
		Deployment: deployment, Raw: &unstructured.Unstructured{Object: raw}, Queue: setting(names.QueueSetting), RoleARN: setting(release.RoleSetting),
		ClusterName: setting("CLUSTER_NAME").Value, Region: setting("AWS_REGION").Value, UsesInstanceRole: release.UsesInstanceRole(container),
	}
	if name := deployment.Spec.Template.Spec.ServiceAccountName; c.RoleARN.Value == "" && name != "" {
		// The pod identity webhook sets the variable on the pods, from this annotation.
		account, err := kubeapi.Get(ctx, k.Client, name, k.CoreV1().ServiceAccounts(deployment.Namespace).Get)
		if c.RoleARN = part(kubeSource, "", err); err == nil && account != nil {
			c.RoleARN.Value = account.Annotations[names.RoleAnnotation]
		}
	}
	return c, nil
}

// neighbors finds the node termination handler, cluster-autoscaler and other Karpenters by their label or image, in any namespace.
func (k clusterReader) neighbors(ctx context.Context) (found Neighbors, err error) {
	const handler = "aws-node-termination-handler" // in queue mode, it is a Deployment
	err = kubeapi.Each(ctx, k.Client, metav1.ListOptions{}, k.AppsV1().Deployments("").List, func(d *appsv1.Deployment) {
		if d.Spec.Replicas != nil && *d.Spec.Replicas == 0 {
			return
		}
		containers := d.Spec.Template.Spec.Containers
		for _, container := range containers {
			if d.Labels[nameLabel] == handler || strings.Contains(container.Image, handler) {
				found.Handlers = append(found.Handlers, Handler{d.Namespace, d.Name, k.setting(ctx, d, container, "QUEUE_URL")})
			}
		}
		if slices.ContainsFunc(containers, isClusterAutoscaler) {
			found.Autoscalers = append(found.Autoscalers, d.Namespace+"/"+d.Name)
		}
		elsewhere := d.Namespace != names.Namespace || d.Name != names.Controller
		if elsewhere && (d.Labels[nameLabel] == names.Controller || slices.ContainsFunc(containers, isKarpenter)) {
			found.Karpenters = append(found.Karpenters, d.Namespace+"/"+d.Name)
		}
	})
	return found, err
}

func isClusterAutoscaler(c corev1.Container) bool {
	return strings.Contains(c.Image, "cluster-autoscaler:") || strings.Contains(c.Image, "cluster-autoscaler@")
}

// isKarpenter allows for a chart with another name and a mirrored image, which still sets KARPENTER_SERVICE.
func isKarpenter(c corev1.Container) bool {
	return strings.Contains(c.Image, "karpenter/controller") || slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == "KARPENTER_SERVICE" })
}

// running adds up the needs of the controller's Deployment, which may be nil, and of each of its pods.
func (k clusterReader) running(ctx context.Context, controller *Controller) (Running, error) {
	var running Running
	var specs []corev1.PodSpec
	namespace := names.Namespace
	if controller != nil {
		namespace, specs = controller.Namespace, append(specs, controller.Spec.Template.Spec)
	}
	pods, err := k.activePods(ctx, namespace, nameLabel+"="+names.Controller)
	if err != nil {
		return running, err
	}
	for _, pod := range pods {
		specs = append(specs, pod.Spec)
		if made := pod.CreationTimestamp.Time; running.OldestPod.IsZero() || made.Before(running.OldestPod) {
			running.OldestPod = made
		}
	}
	for _, spec := range specs {
		needs, err := release.ControllerNeeds(kube.ControllerContainerOf(spec), k.configMaps(ctx, namespace))
		if err != nil {
			return running, fmt.Errorf("the controller: %w", err)
		}
		running.Needs = append(running.Needs, needs...)
	}
	return running, nil
}

func (k clusterReader) controlPlane(ctx context.Context) (ControlPlane, error) {
	pods, err := k.activePods(ctx, names.Namespace, "k8s-app in (kube-apiserver,kops-channels)")
	found := ControlPlane{Channels: map[string][]string{}}
	for _, pod := range pods {
		var args []string
		for _, container := range pod.Spec.Containers {
			args = slices.Concat(args, container.Command, container.Args)
		}
		if pod.Labels["k8s-app"] == "kops-channels" {
			found.Channels[pod.Spec.NodeName] = args
			continue
		}
		server := APIServer{Since: pod.CreationTimestamp.Time}
		for _, arg := range args {
			// Of several issuers, the first one signs.
			if issuer, ok := strings.CutPrefix(arg, "--service-account-issuer="); ok && server.Issuer == "" {
				server.Issuer = issuer
			}
		}
		found.APIServers = append(found.APIServers, server)
	}
	return found, err
}

func (k clusterReader) activePods(ctx context.Context, namespace, selector string) ([]*corev1.Pod, error) {
	pods, err := kubeapi.List[corev1.Pod](ctx, k.Client, metav1.ListOptions{LabelSelector: selector}, k.CoreV1().Pods(namespace).List)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !podutil.IsActive(pod) }), err
}

func (k clusterReader) setting(ctx context.Context, d *appsv1.Deployment, container corev1.Container, variable string) Part[string] {
	value, err := kube.Setting(container, variable, k.configMaps(ctx, d.Namespace))
	if err != nil {
		err = fmt.Errorf("the Deployment %s/%s: %w", d.Namespace, d.Name, err)
	}
	return part(kubeSource, value, err)
}

func (k clusterReader) configMaps(ctx context.Context, namespace string) kube.ConfigMaps {
	return func(name string) (map[string]string, error) {
		configMap, err := kubeapi.Get(ctx, k.Client, name, k.CoreV1().ConfigMaps(namespace).Get)
		if configMap == nil {
			return nil, err
		}
		return configMap.Data, err
	}
}
