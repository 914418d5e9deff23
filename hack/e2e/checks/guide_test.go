//go:build e2e

// Package checks_test compares the offline checks of pools with stock kops and with EC2's data, and follows the guide from ASGs.
package checks_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// app fills the two old nodes.
const app = `apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: default}
spec:
  replicas: 4
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 750m}}}]
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, text, part string, want bool) {
	t.Helper()
	if strings.Contains(text, part) != want {
		t.Errorf("whether it says %q: want %t, in:\n%s", part, want, text)
	}
}

// withWorkers returns a spec of the lab's with another last group.
func withWorkers(l *lab.Lab, spec, name, fields string) string {
	head := spec[:strings.LastIndex(spec, "---")]
	return head + "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: " + name + ", labels: {kops.k8s.io/cluster: " + l.ClusterName + "}}\n" +
		"spec: {image: " + lab.Image + ", " + fields + "}\n"
}

func TestGuideFromASGs(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	l.StartAWS()
	spec := withWorkers(l, l.StandaloneSpec(), "nodes", "role: Node, machineType: m5.large, minSize: 2, maxSize: 5, nodeLabels: {kops.k8s.io/instancegroup: nodes}")
	l.CreateCluster(lab.Kops137, strings.Replace(spec, "spec:\n", "spec:\n  clusterAutoscaler: {enabled: true}\n", 1))
	l.StartKubernetes()
	startWorkloads(l)
	registerGroup(t, l, "control-plane")
	registerGroup(t, l, "nodes")
	l.ApplyBootstrap("cluster-autoscaler.addons.k8s.io")
	l.Apply(app)
	l.Kubectl("rollout", "status", "deployment/app").MustRun()

	reader := openGuide(t, l)
	expect(t, reader.run("kops create -f"), "cluster-autoscaler still scales nodes", true)
	reader.run("kubectl apply -f headroom.yaml")
	expect(t, reader.run("kops edit cluster"), "cluster-autoscaler still scales", false)
	expect(t, reader.command("kops-karpenter doctor").Run().Stdout, "[autoscaler-running]", true)
	reader.run("delete deployment cluster-autoscaler")
	if n := len(instances(t, l, "nodes")); n != 2 {
		t.Errorf("before the drain the old group has %d instances", n)
	}
	reader.run("kubectl drain")
	expectNoPodWaited(t, l)
	reader.run("kops delete ig")
	if len(reader.commands) > 0 || len(instances(t, l, "nodes")) > 0 {
		t.Errorf("left are the commands %q and the instances %v", reader.commands, instances(t, l, "nodes"))
	}
}

// expectNoPodWaited checks that the app is whole again, on nodes of Karpenter's that were there before its pods.
func expectNoPodWaited(t *testing.T, l *lab.Lab) {
	pods, err := l.Kube.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=app"})
	check(t, err)
	if len(pods.Items) != 4 {
		t.Errorf("the app has %d pods", len(pods.Items))
	}
	for _, pod := range pods.Items {
		node, err := l.Kube.CoreV1().Nodes().Get(t.Context(), pod.Spec.NodeName, metav1.GetOptions{})
		check(t, err)
		if pod.Status.Phase != corev1.PodRunning || node.Labels[karpv1.NodePoolLabelKey] != "general" || node.CreationTimestamp.After(pod.CreationTimestamp.Time) {
			t.Errorf("the pod %s of %s is %s on a node of %s with the labels %v", pod.Name, pod.CreationTimestamp, pod.Status.Phase, node.CreationTimestamp, node.Labels)
		}
	}
}

func instances(t *testing.T, l *lab.Lab, group string) []ec2types.Instance {
	found, err := ec2.NewFromConfig(l.AWS).DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: new("tag:kops.k8s.io/instancegroup"), Values: []string{group}}, {Name: new("instance-state-name"), Values: []string{"running"}},
	}})
	check(t, err)
	var all []ec2types.Instance
	for _, reservation := range found.Reservations {
		all = append(all, reservation.Instances...)
	}
	return all
}

// A reader follows the guide, with a control plane beside it.
type reader struct {
	*lab.Lab
	t            *testing.T
	commands     []string
	controlPlane *lab.ControlPlane
	karpenter    *lab.Process
}

// openGuide saves each file that the guide shows, and puts the programs on the PATH.
func openGuide(t *testing.T, l *lab.Lab) *reader {
	page, err := os.ReadFile("../../../docs/migrate-from-asgs.md")
	check(t, err)
	text := strings.NewReplacer("prod.example.com", l.ClusterName, "ami-0123456789abcdef0", lab.Image, "us-east-1", lab.Region).Replace(string(page))
	for _, block := range regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```").FindAllStringSubmatch(text, -1) {
		l.WriteFile(block[1], block[2])
	}
	r := &reader{Lab: l, t: t, controlPlane: l.NewControlPlane()}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		r.commands = append(r.commands, block[1])
	}
	check(t, os.Mkdir(filepath.Join(l.Dir, "path"), 0o700))
	for name, program := range map[string]*lab.Command{"kops": l.Kops(lab.Kops137), "kubectl": l.Kubectl(), "kops-karpenter": l.CLI()} {
		check(t, os.Symlink(program.Path, filepath.Join(l.Dir, "path", name)))
	}
	return r
}

func (r *reader) command(script string) *lab.Command {
	cmd := r.Command("bash", "-ec", script)
	cmd.Env = r.Kops(lab.Kops137).Env
	cmd.Env["PATH"], cmd.Env["KOPS_STATE_STORE"] = filepath.Join(r.Dir, "path")+":"+cmd.Env["PATH"], lab.StateStore
	return cmd
}

// run runs the guide's next block of commands, which must hold the given part, and returns what they print.
func (r *reader) run(part string) string {
	r.t.Helper()
	if len(r.commands) == 0 || !strings.Contains(r.commands[0], part) {
		r.t.Fatalf("want %q next in the guide, and not %q", part, r.commands)
	}
	process := r.command(r.commands[0]).Start()
	r.commands = r.commands[1:]
	for seen := ""; process.Running(); seen = process.Log() {
		lab.Eventually(r.t, part+" to go on", func() error {
			if strings.Contains(process.Log(), "Waiting for the control plane") && r.controlPlane.ApplyChannels() && r.karpenter == nil {
				r.karpenter = r.StartKarpenter()
			}
			if process.Running() && process.Log() == seen {
				return errors.New("it has printed only:\n" + seen)
			}
			return nil
		})
		if strings.Count(process.Log(), "waiting for pod/") > 40 {
			r.t.Fatalf("pods stay pending:\n%s", process.Log())
		}
	}
	r.t.Log(process.Log())
	if status, _ := process.Wait(0); status != 0 {
		r.t.Fatalf("%s ended with status %d", part, status)
	}
	return process.Log()
}
