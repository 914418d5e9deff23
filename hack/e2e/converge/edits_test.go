//go:build e2e

package converge_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// A handEdit is a kubectl command, with the object and the field in which it shows. Without a field, the object is deleted.
type handEdit struct {
	name, object, field string
	args                []string
}

func patch(name, object, field, patch string) handEdit {
	return handEdit{name, object, field, []string{"patch", object, "--type=merge", "-p", patch}}
}

func deletion(object string) handEdit {
	return handEdit{"deleted " + object, object, "", []string{"delete", object, "--wait=false"}}
}

const (
	pool, class, controller = "nodepool/workers", "ec2nodeclass/workers", "deployment/karpenter"
	container               = ".spec.template.spec.containers[0]"
)

// inBothModes are edits to objects that are ours in standalone mode, and kops's with our patches in extend mode.
var inBothModes = []handEdit{
	deletion(pool), deletion(class), deletion(controller), deletion("serviceaccount/karpenter"), deletion("clusterrolebinding/karpenter"),
	deletion("service/karpenter"),
	patch("a limit of zero", pool, ".spec.limits", `{"spec":{"limits":{"cpu":"0"}}}`),
	patch("an added limit", pool, ".spec.limits", `{"spec":{"limits":{"memory":"0"}}}`),
	patch("a removed limit", pool, ".spec.limits", `{"spec":{"limits":null}}`),
	patch("an added taint", pool, ".spec.template.spec.taints", `{"spec":{"template":{"spec":{"taints":[{"key":"a","effect":"NoSchedule"}]}}}}`),
	patch("an added budget", pool, ".spec.disruption.budgets", `{"spec":{"disruption":{"budgets":[{"nodes":"0"}]}}}`),
	patch("other requirements", pool, ".spec.template.spec.requirements",
		`{"spec":{"template":{"spec":{"requirements":[{"key":"kubernetes.io/arch","operator":"In","values":["arm64"]}]}}}}`),
	patch("other user data", class, ".spec.userData", `{"spec":{"userData":"#!/bin/sh"}}`),
	patch("an added tag", class, ".spec.tags", `{"spec":{"tags":{"by":"hand"}}}`),
	patch("a node selector", controller, ".spec.template.spec.nodeSelector", `{"spec":{"template":{"spec":{"nodeSelector":{"no":"where"}}}}}`),
	patch("no rules", "clusterrole/karpenter", ".rules", `{"rules":[]}`),
	{"scaled to 0", controller, ".spec.replicas", []string{"scale", controller, "--replicas=0"}},
	{"another image", controller, container + ".image", []string{"set", "image", controller, "controller=example.com/other:1"}},
	{"an added variable", controller, container + ".env[?(@.name=='ADDED')]", []string{"set", "env", controller, "ADDED=1"}},
	{"another queue", controller, container + ".env[?(@.name=='INTERRUPTION_QUEUE')]", []string{"set", "env", controller, "INTERRUPTION_QUEUE=other"}},
	{"a removed label", pool, ".metadata.labels", []string{"label", pool, "app.kubernetes.io/managed-by-"}},
	{"another applier", pool, ".spec.weight", []string{"apply", "--server-side", "--field-manager=script", "-f", "weight.yaml"}},
}

var ofThePatcher = []handEdit{
	deletion("configmap/" + names.Patcher),
	patch("a suspended patcher", "cronjob/"+names.Patcher, ".spec.suspend", `{"spec":{"suspend":true}}`),
}

// TestApplyUndoesHandEdits deals the edits out to both modes and both deliveries. Set LAB_SEED for another deal.
func TestApplyUndoesHandEdits(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("LAB_SEED"), 10, 64)
	edits := slices.Clone(inBothModes)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(edits), func(i, j int) { edits[i], edits[j] = edits[j], edits[i] })
	hands := slices.Collect(slices.Chunk(edits, (len(edits)+3)/4))
	for i, cluster := range []struct {
		name              string
		kops              lab.KopsVersion
		extend, byChannel bool
		more              []handEdit
	}{
		{"standalone by the channel", lab.Kops137, false, true, nil},
		{"standalone by additional objects", lab.Kops136, false, false, nil},
		{"extend by the channel", lab.Kops136, true, true, ofThePatcher[:1]},
		{"extend by additional objects", lab.Kops137, true, false, ofThePatcher[1:]},
	} {
		t.Run(cluster.name, func(t *testing.T) {
			s := newRunningScene(t, cluster.kops, cluster.extend, cluster.byChannel)
			s.WriteFile("weight.yaml", "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: workers}, spec: {weight: 9}}")
			for _, edit := range slices.Concat(hands[i], cluster.more) {
				s.undo(edit)
			}
			s.join()
		})
	}
}

func (s *scene) undo(edit handEdit) {
	s.t.Log(edit.name)
	look := func() string {
		path := "jsonpath={.metadata.name} {.metadata.deletionTimestamp}"
		if edit.field != "" {
			path += "{" + edit.field + "}"
		}
		return s.Kubectl("get", "-n", names.Namespace, edit.object, "--ignore-not-found", "-o", path).MustRun().Stdout
	}
	before := look()
	s.Kubectl(append([]string{"-n", names.Namespace}, edit.args...)...).MustRun()
	s.Equal("whether "+edit.name+" changes anything", true, look() != before)

	s.Contains(s.expectStatus(2, "update", "--exit-code").Stdout, edit.object)
	s.Contains(s.cli("status").Run().Stdout, edit.object)
	s.Contains(s.controlPlane.Run(s.cli("apply", "--yes")), "has the package")
	s.Equal(edit.object+" after "+edit.name, before, look())
	s.Contains(s.expectStatus(0, "apply", "--exit-code").Stdout, "No changes")
}

func TestARemovedPoolGoesWithItsNodes(t *testing.T) {
	s := newRunningScene(t, lab.Kops137, false, false)
	s.StartControllers("garbagecollector")
	s.WriteFile("more.yaml", config+"    spare: {instanceGroup: workers, nodePool: {weight: 50}}\n")
	s.controlPlane.Run(s.cli("apply", "-f", "more.yaml", "--yes"))
	lab.Eventually(t, "the pool to be Ready", func() error {
		if ready := s.Field("nodepool/spare", `{.status.conditions[?(@.type=="Ready")].status}`); ready != "True" {
			return errors.New(ready)
		}
		return nil
	})
	claim := s.Launch()
	s.Equal("the pool of the node", "spare", claim.Labels[karpv1.NodePoolLabelKey])
	s.Kubectl("delete", "pods", "--all", "--force").MustRun()

	s.Contains(s.expectStatus(1, "apply", "-f", "addon.yaml", "--yes").Stderr, "--allow-pool-deletion")
	s.controlPlane.Run(s.cli("apply", "-f", "addon.yaml", "--allow-pool-deletion", "--yes"))
	s.Equal("what is left", "nodepool.karpenter.sh/workers\n", s.Kubectl("get", "nodepools,nodeclaims", "-o", "name").MustRun().Stdout)
}
