//go:build e2e

package iam_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// An operator has exactly the permissions that docs/permissions.md gives for some commands.
// The API server enforces the ClusterRoles, and the calls to AWS are judged afterwards.
type operator struct {
	*scene
	aws        *lab.Recorder
	kubeconfig string
}

func (s *scene) newOperator(name string, clusterRoles []string, policies ...string) operator {
	s.Kubectl("create", "serviceaccount", name, "--namespace=default").MustRun()
	for _, role := range clusterRoles {
		s.Kubectl("create", "clusterrolebinding", name+"-"+role, "--clusterrole=kops-karpenter-"+role, "--serviceaccount=default:"+name).MustRun()
	}
	return operator{s, s.RecordCalls(operatorPolicies(s, policies...)), s.KubeconfigFor("default", name)}
}

// command prepares one of ours. kops has permissions of its own to need in AWS, so its calls go past the recorder.
func (o operator) command(name string, flags ...string) *lab.Command {
	cmd := o.cli(name, flags...)
	if name == "apply" {
		stock := o.Kops(lab.Kops136)
		kops := o.WriteFile("kops", fmt.Sprintf("#!/bin/sh\nAWS_ENDPOINT_URL=%s exec %s \"$@\"\n", o.AWSEndpoint, stock.Path))
		o.NoError(os.Chmod(kops, 0o700))
		cmd.Args, cmd.Env = append(cmd.Args, "--kops", kops), stock.Env
	}
	cmd.Env["AWS_ENDPOINT_URL"], cmd.Env["KUBECONFIG"] = o.aws.Endpoint, o.kubeconfig
	return cmd
}

var unseen = regexp.MustCompile(`(?i)forbidden|was not seen|not known`)

// run runs a command beside the control plane, and expects that nothing was denied to it.
func (o operator) run(controlPlane *lab.ControlPlane, name string, flags ...string) string {
	o.t.Helper()
	process := o.command(name, flags...).Start()
	lab.Eventually(o.t, name+" to end", func() error {
		if !process.Running() {
			return nil
		}
		if strings.Contains(process.Log(), "Waiting for") {
			controlPlane.ApplyChannels()
			controlPlane.RollOut()
		}
		return errors.New("it still runs")
	})
	// doctor finds that no Karpenter runs, and says so with status 2.
	if status, _ := process.Wait(0); status != 0 && (name != "doctor" || status != 2) || unseen.MatchString(process.Log()) {
		o.t.Errorf("%s %s ended with status %d:\n%s", name, flags, status, process.Log())
	}
	return process.Log()
}

func TestEachCommandWorksWithTheDocumentedPermissions(t *testing.T) {
	for mode, spec := range map[string]func(*lab.Lab) string{"extend": (*lab.Lab).ExtendSpec, "standalone": (*lab.Lab).StandaloneSpec} {
		t.Run(mode, func(t *testing.T) {
			s := newScene(t)
			spec := s.WithChannel(spec(s.Lab))
			s.CreateCluster(lab.Kops136, spec)
			s.StartKubernetes()
			for _, roles := range blocks("permissions.md", "yaml") {
				s.Apply(roles)
			}
			reader := s.newOperator("reader", []string{"read"}, lookUp, readResources)
			doctor := s.newOperator("doctor", []string{"read"}, lookUp, readResources, diagnose)
			writer := s.newOperator("writer", []string{"read", "write"}, lookUp, readResources, writeResources)
			config := s.WriteFile("addon.yaml", `apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  interruption: {enabled: true, queue: {deadLetter: true}}
  nodePools:
    workers: {nodePool: {disruption: {consolidateAfter: 7m}}}
`)
			controlPlane := s.NewControlPlane(s.ChannelURL())
			writer.run(controlPlane, "update", "--yes", "-f", config)
			writer.run(controlPlane, "apply", "--yes")

			reader.run(controlPlane, "render", "--out", "packages")
			reader.run(controlPlane, "update", "--exit-code")
			reader.run(controlPlane, "apply", "--interruption=false")
			reader.run(controlPlane, "publish", "packages/"+s.ClusterName)
			reader.run(controlPlane, "delete", "--allow-pool-deletion")
			doctor.run(controlPlane, "status")
			doctor.run(controlPlane, "doctor")
			s.Contains(reader.command("import").Run().String(), "kind: KarpenterAddon")

			if mode == "extend" {
				upgradeKubernetes(s, writer, controlPlane, spec)
			}
			writer.run(controlPlane, "delete", "--allow-pool-deletion", "--yes")
			for _, o := range []operator{reader, doctor, writer} {
				s.expectAllowed(o.aws.Checks(), ":role/", ":rule/", ":sqs:")
			}
		})
	}
}

// upgradeKubernetes sees that the workers stay behind the control plane, with the documented permissions and with less.
func upgradeKubernetes(s *scene, writer operator, controlPlane *lab.ControlPlane, spec string) {
	expectOldWorkers := func() {
		s.t.Helper()
		config, _ := s.ReadS3(s.ConfigBase() + "/igconfig/node/workers/nodeupconfig.yaml")
		s.Contains(string(config), "KubernetesVersion: 1.34.3")
	}
	s.Apply(`{apiVersion: v1, kind: Node, metadata: {name: first, labels: {node-role.kubernetes.io/control-plane: ""}}}`)
	s.Kubectl("patch", "node/first", "--subresource=status", "--patch", `{"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}`).MustRun()
	s.ReplaceSpec(lab.Kops136, s.Edited(spec, "kubernetesVersion: 1.34.3", "kubernetesVersion: 1.35.0"))

	read := blocks("permissions.md", "yaml")[0]
	s.Apply(s.Edited(read, " nodes,", ""))
	result := writer.command("apply", "--yes").Run()
	s.Equal("the exit status without the right to list nodes", 1, result.ExitCode)
	s.Contains(result.String(), "may list nodes")
	expectOldWorkers()

	s.Apply(read)
	writer.run(controlPlane, "apply", "--yes")
	expectOldWorkers()
}
