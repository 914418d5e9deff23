package lab

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// A ControlPlane does what a real one does by itself, for a command that waits for that.
// The test calls its methods in a loop, and so can look at the cluster between them. It runs no CronJob.
type ControlPlane struct {
	lab      *Lab
	channels []string
	// applied has each channel as it was at the last pass.
	applied map[string]string

	karpenter *Process
	pod       corev1.PodTemplateSpec
}

// NewControlPlane returns a control plane that reads kops's channel, and the s3:// channels that spec.addons lists.
func (l *Lab) NewControlPlane(channels ...string) *ControlPlane {
	return &ControlPlane{lab: l, channels: channels, applied: map[string]string{}}
}

// ApplyChannels applies the channels that have changed since it was last called, and reports whether any had.
func (c *ControlPlane) ApplyChannels() (changed bool) {
	l := c.lab
	l.t.Helper()
	hasChanged := func(url string) bool {
		data, _ := l.ReadS3(url)
		last := c.applied[url]
		c.applied[url] = string(data)
		return string(data) != last
	}
	if changed = hasChanged(l.ConfigBase() + "/addons/bootstrap-channel.yaml"); changed {
		l.ApplyBootstrap()
	}
	for _, url := range c.channels {
		if hasChanged(url) {
			l.ApplyChannel(url)
			changed = true
		}
	}
	return changed
}

// RollOut stands in for the Deployment controller. It starts Karpenter anew if its pod has changed, and then writes the status.
// The release is 1.13 if the image names that, and else 1.15.
func (c *ControlPlane) RollOut() {
	l := c.lab
	l.t.Helper()
	deployments := l.kube().AppsV1().Deployments(names.Namespace)
	deployment, err := deployments.Get(context.Background(), names.Controller, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return
	}
	l.check(err)
	if deployment.Status.ObservedGeneration == deployment.Generation {
		return
	}
	if !reflect.DeepEqual(c.pod, deployment.Spec.Template) {
		c.StopKarpenter()
		start := l.StartKarpenter
		if c.pod = deployment.Spec.Template; strings.Contains(c.pod.Spec.Containers[0].Image, ":1.13.") {
			start = l.StartKarpenter113
		}
		c.karpenter = start()
	}
	n := *deployment.Spec.Replicas
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	deployment.ResourceVersion = "" // If it has changed meanwhile, its generation is ahead, and the next call sees that.
	_, err = deployments.UpdateStatus(context.Background(), deployment, metav1.UpdateOptions{})
	l.check(err)
}

// StopKarpenter ends Karpenter until its pod changes.
func (c *ControlPlane) StopKarpenter() {
	if c.karpenter != nil {
		c.karpenter.Stop()
	}
}

// Run runs a command that has to succeed, and returns what it printed. The control plane acts while the command waits, and once more after it.
func (c *ControlPlane) Run(cmd *Command) string {
	t := c.lab.t
	t.Helper()
	act := func() {
		c.ApplyChannels()
		c.RollOut()
	}
	process, seen := cmd.Start(), ""
	for ; process.Running(); seen = process.Log() {
		Eventually(t, cmd.String()+" to go on", func() error {
			if strings.Contains(process.Log(), "Waiting for ") {
				act()
			}
			if process.Running() && process.Log() == seen {
				return errors.New("it has not")
			}
			return nil
		})
	}
	if status, _ := process.Wait(0); status != 0 {
		t.Fatalf("%s ended with status %d", cmd, status)
	}
	act()
	return process.Log()
}

// WaitForClass waits until Karpenter has seen an EC2NodeClass as it now is, so that the next launch uses that.
func (l *Lab) WaitForClass(name string) {
	l.t.Helper()
	Eventually(l.t, "Karpenter to take up the class "+name, func() error {
		const path = `jsonpath={.metadata.generation} {.status.conditions[?(@.type=="Ready")].observedGeneration} {.status.conditions[?(@.type=="Ready")].status}`
		state := strings.Fields(l.Kubectl("get", "ec2nodeclass", name, "-o", path).MustRun().Stdout)
		if len(state) != 3 || state[0] != state[1] || state[2] != "True" {
			return fmt.Errorf("its generation, the observed one and Ready are %v", state)
		}
		return nil
	})
}
