package doctor

import (
	"errors"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

func labelled(addon names.Addon, object *kube.Object) *kube.Object {
	object.SetLabels(contents.AddonLabels(addon))
	return object
}

func TestNothingInUseIsToBeDeleted(t *testing.T) {
	ourPool := func(w *world) {
		labelled(names.Pools, w.Pools.Value[0].Raw)
		labelled(names.Pools, w.Classes.Value[0].Raw)
	}
	ourController := func(w *world) {
		w.Labelled.Value = append(w.Labelled.Value, labelled(names.ControllerAddon, w.Controller.Value.Raw),
			labelled(names.ControllerAddon, kube.KindNamed("ClusterRole").Object(names.Controller)))
	}
	inAWS := func(w *world, queue string) {
		w.Resources.Value.Changes = []cloud.Change{{Action: cloud.Delete, Kind: cloud.KindQueue, Name: queue}, {Action: cloud.Delete, Kind: cloud.KindRule, Name: "spot"}}
	}
	for _, c := range []struct {
		start func() *world
		scenario
	}{
		{newWorld, scenario{"applied by others", func(w *world) { ourPool(w); ourController(w); inAWS(w, "unread") }, "?", "delivery: external"}},
		{newWorld, scenario{"only the controller", ourController, "?", "delivery: external"}},
		{newWorld, scenario{"only a pool with a node", ourPool, "?", "delivery: external"}},
		{newWorld, scenario{"only the patcher", func(w *world) {
			w.Labelled.Value = append(ourConfigMap("a"), labelled(names.PatcherAddon, kube.KindNamed("CronJob").Object(names.Patcher)))
		}, "?", "delivery: external"}},
		{newWorld, scenario{"only the queue", func(w *world) { inAWS(w, "events") }, "?", "delivery: external"}},
		{newWorld, scenario{"the cluster is not seen", func(w *world) { inAWS(w, "unread"); w.Labelled.Err = errors.New("forbidden") }, "?", "forbidden"}},
		{newPublishedWorld, scenario{"a pool has left the package", ourPool, "left-behind left-behind", "It has nodes"}},
		{newPublishedWorld, scenario{"its nodes are not seen", func(w *world) { ourPool(w); w.Claims.Err = errors.New("forbidden") }, "left-behind left-behind ?", "It may have nodes"}},
		{newPublishedWorld, scenario{"a controller that is not published", ourController, "left-behind left-behind", "Karpenter runs from"}},
		{newPublishedWorld, scenario{"a queue that is still read", func(w *world) { inAWS(w, "events") }, "", ""}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := c.start()
			c.change(w)
			report := Examine(w.State, w.options)
			c.verify(t, report)
			if text := textOf(t, report); strings.Contains(strings.ToLower(text), "delete") {
				t.Errorf("it speaks of deleting:\n%s", text)
			}
		})
	}
	runScenarios(t, newPublishedWorld, []scenario{{"a pool without nodes may go", func(w *world) {
		labelled(names.Pools, w.Pools.Value[0].Raw)
		w.Claims.Value, w.Nodes.Value, w.Instances.Value = nil, nil, nil
	}, "left-behind", "delete nodepool ci"}, {"but not if it is passing to kops", func(w *world) {
		labelled(names.Pools, w.Pools.Value[0].Raw)
		w.Claims.Value, w.Nodes.Value, w.Instances.Value, w.Published.Value.KopsPools = nil, nil, nil, []string{"ci"}
	}, "", ""}})
}

func TestExternalDelivery(t *testing.T) {
	start := func() *world {
		w := newPublishedWorld()
		w.Spec.Value.Channels, w.Applied.Value, w.Published.Value.Channel, w.Published.Value.Delivery = nil, nil, nil, api.DeliveryExternal
		return w
	}
	stamp := func(w *world, digest string) {
		w.Labelled.Value[0].SetAnnotations(map[string]string{contents.DigestAnnotation: digest})
	}
	runScenarios(t, start, []scenario{
		{"applied", func(w *world) { stamp(w, contents.ManifestsDigest(w.Published.Value.Files)) }, "", ""},
		{"applied without the kustomization", func(*world) {}, "", ""},
		{"never applied", func(w *world) { w.Labelled.Value = nil }, "not-applied", "kops-karpenter render"},
		{"an earlier version with more in it", func(w *world) { stamp(w, "sha256:old") }, "not-applied", "configmap/kops-karpenter-patcher"},
		{"edited", func(w *world) {
			w.Labelled.Value = ourConfigMap("b")
			stamp(w, contents.ManifestsDigest(w.Published.Value.Files))
		}, "object-differs", "your delivery tool"},
		{"kops still ships it", func(w *world) { w.Bootstrap.Value.Shipped = ourConfigMap("a") }, "not-shipped", "stop shipping"},
	})
}

// What was changed in the cluster is put right by `apply`, which shows what that does to the nodes, unless others deliver the package.
func TestApplyIsTheFirstFixWhereItRestores(t *testing.T) {
	for name, change := range map[string]func(*world){
		"a deleted object":     func(w *world) { w.Labelled.Value = nil },
		"a patch that is lost": func(w *world) { w.Pools.Value[0].Raw = poolWith(`{limits: {cpu: 1}}`) },
		"an overridden queue":  func(w *world) { w.Published.Value.InterruptionQueue = "ours" },
	} {
		for delivery, wantApply := range map[string]bool{"": true, api.DeliveryExternal: false} {
			w := newPublishedWorld()
			w.Published.Value.Delivery = delivery
			change(w)
			findings := Examine(w.State, w.options).Findings
			if len(findings) != 1 || strings.HasPrefix(findings[0].Fixes[0].Command, "kops-karpenter apply ") != wantApply {
				t.Errorf("%s, with the delivery %q: got %+v", name, delivery, findings)
			}
		}
	}
}
