package generator_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/utils"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

func TestEachImageThatIsNewToTheRegistryIsNamed(t *testing.T) {
	const registry = "assets: {containerRegistry: r.example.com/m}"
	copies := func(s setup, published rendered) []string {
		if published.Result != nil {
			s.flags = func(in *generator.Input) { in.Published = published.Package }
		}
		var commands []string
		for _, note := range s.render(t).Notes {
			if _, images, found := strings.Cut(note, "crane copy "); found {
				commands = append(commands, strings.TrimSuffix(images, "`"))
			}
		}
		return commands
	}
	pinned := setup{cluster: registry, config: "controller: {version: 1.15.1}"}
	first := pinned.render(t)
	equal(t, copies(pinned, rendered{}), []string{"public.ecr.aws/karpenter/controller:1.15.1 " + first.pod().Spec.Containers[0].Image})
	equal(t, copies(pinned, first), nil)
	pinned.config = "controller: {version: 1.15.2}"
	equal(t, copies(pinned, first), []string{"public.ecr.aws/karpenter/controller:1.15.2 r.example.com/m/public.ecr.aws-karpenter-controller:1.15.2"})

	// The patcher's image follows the version of Kubernetes.
	patcher := setup{extend: true, cluster: registry, edits: []string{"1.34.3", "1.34.1"}}
	later := setup{extend: true, cluster: registry, edits: []string{"1.34.3", "1.34.10"}}
	equal(t, copies(patcher, later.render(t)), []string{"registry.k8s.io/kubectl:v1.34.1 r.example.com/m/kubectl:v1.34.1"})

	equal(t, copies(setup{cluster: "assets: {containerProxy: r.example.com}"}, rendered{}), nil)
	equal(t, copies(setup{cluster: registry + "\nkarpenter: {image: 'r.example.com/m/karpenter:1.15.3'}"}, rendered{}), nil)
}

func TestTheDeploymentFitsTheRoom(t *testing.T) {
	const byZone = ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone}]}}"
	const threeMembers = "etcdClusters: [{name: main, etcdMembers: [{name: a}, {name: b}, {name: c}]}]"
	three := strings.ReplaceAll(systemGroup, "Size: 2", "Size: 3")
	oneNode := setup{cluster: threeMembers, edits: []string{
		"  subnets: [a, b]\n", "  subnets: [a, b]\n" + fmt.Sprintf(otherGroup, "system", strings.ReplaceAll(systemGroup, "Size: 2", "Size: 1")),
	}}
	oneNode.config = "controller: {" + strings.Replace(onSystem, "role: system}", "role: system}, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
		"{nodeSelectorTerms: [{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}]}}}", 1) + "}"
	for name, c := range map[string]struct {
		setup
		replicas, maxUnavailable int64
	}{
		"one control-plane node":    {placed(""), 1, 1},
		"three control-plane nodes": {setup{cluster: threeMembers}, 2, 0},
		"a node to spare":           {placed(onSystem), 1, 0},
		"no node to spare":          {placed("replicas: 2, " + onSystem), 2, 1},
		"no zone to spare":          {withGroups(config("controller: {replicas: 2, "+onSystem+byZone+"}"), controlPlane, three), 2, 1},
		"fewer nodes than replicas": {oneNode, 1, 1},
		"the user's strategy": {setup{cluster: threeMembers, config: `patches: [{target: {kind: Deployment},
  patch: '[{op: add, path: /spec/strategy/rollingUpdate/maxSurge, value: 0}]'}]`}, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.render(t)
			equal(t, r.spec("Deployment", "replicas"), any(c.replicas))
			equal(t, r.spec("Deployment", "strategy", "rollingUpdate", "maxUnavailable"), any(c.maxUnavailable))
			equal(t, slices.Contains(generator.Problems(r.Warnings).Codes(), "no-room"), false)
		})
	}
}

func TestArgoCDAndFluxLeaveThePackageWorking(t *testing.T) {
	r, dir := config("delivery: external\ncontroller: {serviceMonitor: {enabled: true}}").render(t), t.TempDir()
	check(t, r.Package.Write(dir))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	check(t, err)
	equal(t, len(built.Resources()), len(r.objects()))
	for _, object := range built.Resources() {
		equal(t, object.GetAnnotations()["kustomize.toolkit.fluxcd.io/substitute"], "disabled")
	}

	// Argo CD tracks an object by writing its Application's name in this label.
	tracked := labels.Merge(kube.OfKind(r.objects(), "Service")[0].GetLabels(), labels.Set{"app.kubernetes.io/instance": "platform"})
	var selector labels.Set
	check(t, kube.Convert(r.spec("ServiceMonitor", "selector", "matchLabels"), &selector))
	equal(t, len(selector) > 0 && selector.AsSelector().Matches(tracked), true)
}

// The advised command runs here with a stand-in for the AWS CLI, and must give the tags that Karpenter would under the right name.
func TestTheAdviceForAnotherClusterNameKeepsTheInstances(t *testing.T) {
	_, err := config("controller: {settings: {clusterName: other}}").generate()
	problems, _ := errors.AsType[generator.Problems](err)
	equal(t, fmt.Sprint(problems.Codes()), "[other-cluster-name]")

	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "aws"), []byte("#!/bin/sh\nif [ $2 = describe-instances ]; then echo i-1 i-2; else echo \"$@\"; fi\n"), 0o700))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.Split(problems[0].Message, "`")[1])
	cmd.Env = []string{"PATH=" + dir + ":/usr/bin:/bin"}
	out, err := cmd.Output()
	check(t, err)
	contains(t, string(out), "--resources i-1 i-2")

	claim := &karpv1.NodeClaim{}
	tags, err := utils.GetTags(&awsv1.EC2NodeClass{}, claim, "test.example.com")
	check(t, err)
	maps.DeleteFunc(tags, func(_, value string) bool { return value == "" }) // these name the pool and the class
	equal(t, len(tags), 2)
	for key, value := range tags {
		contains(t, string(out), "Key="+key+",Value="+value)
	}
}

func TestTheControllerOfKopsGetsTheProxy(t *testing.T) {
	s := setup{extend: true, cluster: "egressProxy: {httpProxy: {host: proxy.example.com, port: 3128}}"}
	env := func() string { return fmt.Sprint(s.render(t).spec("Deployment", "template", "spec", "containers")) }
	contains(t, env(), "name:https_proxy value:http://proxy.example.com:3128")
	contains(t, env(), "169.254.169.254")

	s.config = "controller: {env: [{name: https_proxy, value: 'http://mine'}]}"
	contains(t, env(), "env:[map[name:https_proxy value:http://mine]]")
}
