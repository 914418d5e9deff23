package lab

import (
	"cmp"
	"context"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file does what a kubelet would do for a container. What it cannot imitate ends the test.

// CronJob prepares one run of a live CronJob, whose one container has the official kubectl image.
func (l *Lab) CronJob(namespace, name string) *Command {
	l.t.Helper()
	job, err := l.kube().BatchV1().CronJobs(namespace).Get(context.Background(), name, metav1.GetOptions{})
	l.check(err)
	pod := job.Spec.JobTemplate.Spec.Template.Spec
	if len(pod.Containers) != 1 || len(pod.InitContainers) > 0 {
		l.t.Fatalf("lab: CronJob %s has more than one container", name)
	}
	container := pod.Containers[0]
	if !strings.HasPrefix(path.Base(container.Image), "kubectl:") {
		l.t.Fatalf("lab: CronJob %s runs %s, which is not the kubectl image", name, container.Image)
	}
	if len(container.Command) > 0 && path.Base(container.Command[0]) != "kubectl" {
		l.t.Fatalf("lab: CronJob %s runs %s, but the kubectl image has no other program", name, container.Command[0])
	}
	return l.asContainer(l.Tool("kubectl"), namespace, pod, container)
}

// asContainer gives cmd the container's arguments, environment, volumes and ServiceAccount.
func (l *Lab) asContainer(cmd *Command, namespace string, pod corev1.PodSpec, container corev1.Container) *Command {
	l.t.Helper()
	if len(container.EnvFrom) > 0 {
		l.t.Fatalf("lab: container %s: envFrom is not imitated", container.Name)
	}
	mounts := map[string]string{}
	for _, mount := range container.VolumeMounts {
		mounts[path.Clean(mount.MountPath)] = filepath.Join(l.volume(namespace, pod, mount.Name), mount.SubPath)
	}
	env := map[string]string{}
	for _, variable := range container.Env {
		env[variable.Name] = l.envValue(namespace, container, variable, env)
		cmd.Env[variable.Name] = remap(env[variable.Name], mounts)
	}
	cmd.Env["AWS_EC2_METADATA_DISABLED"] = "true" // whatever the pod says, since this machine may be an instance
	args := container.Args
	if len(container.Command) > 0 {
		args = slices.Concat(container.Command[1:], args)
	}
	for _, arg := range args {
		cmd.Args = append(cmd.Args, remap(expand(arg, env), mounts))
	}
	cmd.Env["KUBECONFIG"] = l.KubeconfigFor(namespace, cmp.Or(pod.ServiceAccountName, "default"))
	return cmd
}

// volume returns a folder that stands for a volume. All but a ConfigMap's are empty.
func (l *Lab) volume(namespace string, pod corev1.PodSpec, name string) string {
	l.t.Helper()
	dir := l.tempDir("volume")
	source := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })].ConfigMap
	if source == nil {
		return dir
	}
	if len(source.Items) > 0 {
		l.t.Fatalf("lab: volume %s: configMap.items is not imitated", name)
	}
	configMap, err := l.kube().CoreV1().ConfigMaps(namespace).Get(context.Background(), source.Name, metav1.GetOptions{})
	l.check(err)
	// A kubelet links each key into a hidden folder, where a recursive reader finds it a second time.
	const hidden = "..data"
	for key, value := range configMap.Data {
		l.WriteFile(filepath.Join(filepath.Base(dir), hidden, key), value)
		l.check(os.Symlink(filepath.Join(hidden, key), filepath.Join(dir, key)))
	}
	return dir
}

func (l *Lab) envValue(namespace string, container corev1.Container, variable corev1.EnvVar, earlier map[string]string) string {
	l.t.Helper()
	switch from := variable.ValueFrom; {
	case from == nil:
		return expand(variable.Value, earlier)
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
		return namespace
	case from.ResourceFieldRef != nil:
		return resourceValue(container.Resources, from.ResourceFieldRef)
	}
	l.t.Fatalf("lab: container %s: the source of %s is not imitated", container.Name, variable.Name)
	return ""
}

func resourceValue(resources corev1.ResourceRequirements, field *corev1.ResourceFieldSelector) string {
	kind, name, _ := strings.Cut(field.Resource, ".")
	amount := map[string]corev1.ResourceList{"limits": resources.Limits, "requests": resources.Requests}[kind][corev1.ResourceName(name)]
	divisor := cmp.Or(field.Divisor.MilliValue(), 1000)
	return strconv.FormatFloat(math.Ceil(float64(amount.MilliValue())/float64(divisor)), 'f', 0, 64)
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand resolves $(NAME) and the escape $$.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// remap turns a path in a container, alone or as --flag=path, into its path in the lab.
func remap(text string, mounts map[string]string) string {
	flag, file := "", text
	if i := strings.Index(text, "=/"); i >= 0 {
		flag, file = text[:i+1], text[i+1:]
	}
	for dir := path.Clean(file); path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		if local, ok := mounts[dir]; ok {
			return flag + local + strings.TrimPrefix(file, dir)
		}
	}
	return text
}
