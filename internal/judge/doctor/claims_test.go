package doctor

import (
	"errors"
	"testing"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func TestClaims(t *testing.T) {
	unregistered := func(w *world, age time.Duration) {
		w.loseNode()
		w.claim.CreationTimestamp, w.claim.Status.NodeName = ago(age), ""
		setCondition(w.claim, "Registered", "Unknown", age)
	}
	stray := func(condition string, age time.Duration) func(*world) {
		return func(w *world) {
			w.Instances.Value["i-stray"] = state.Instance{ID: "i-stray", State: condition, Pool: "ci", Launched: now.Add(-age)}
		}
	}
	runScenarios(t, newWorld, []scenario{
		{"node gone", (*world).loseNode, "node-gone", "kubectl delete nodeclaim ci-x7k21"},
		{"stopped", func(w *world) { w.setInstance("stopped", day); w.empty() }, "instance-stopped", "this one did not get through"},
		{"just stopped", func(w *world) { w.setInstance("stopping", time.Minute); w.loseNode() }, "", ""},
		{"terminated", func(w *world) { w.setInstance("terminated", time.Hour); w.loseNode() }, "instance-terminated", ""},
		{"forgotten by EC2", func(w *world) { w.Instances.Value = nil; setReady(w.node, "Unknown", day) }, "instance-terminated", "no longer known"},
		{"unknown to EC2, yet Ready", func(w *world) { w.Instances.Value = nil }, "?", "credentials"},
		{"terminated as it is deleted", func(w *world) {
			w.setInstance("terminated", time.Hour)
			w.claim.DeletionTimestamp = new(ago(time.Minute))
		}, "", ""},
		{"never registered", func(w *world) { unregistered(w, 12*time.Minute) }, "never-registered", "get-console-output"},
		{"registering", func(w *world) { unregistered(w, 3*time.Minute) }, "", ""},
		{"stale user data is the cause", func(w *world) { unregistered(w, time.Hour); staleAs(userdata.CannotBoot)(w) }, "stale-user-data never-registered", "no node can boot"},
		{"never launched", func(w *world) { unregistered(w, time.Hour); w.claim.Status.ProviderID, w.Instances.Value = "", nil }, "never-registered", "has had no instance"},
		{"unclaimed", stray("running", time.Hour), "instance-unclaimed", "terminate-instances --instance-ids i-stray"},
		{"unclaimed and stopped", stray("stopped", time.Hour), "instance-unclaimed", ""},
		{"unclaimed with a Node", func(w *world) { w.Claims.Value = nil }, "instance-unclaimed", "kubectl drain"},
		{"just launched", stray("pending", time.Minute), "", ""},
		{"on its way out", stray("shutting-down", time.Hour), "", ""},
		{"claims unread", func(w *world) { w.Claims.Value, w.Claims.Err = nil, errors.New("denied") }, "?", ""},
		{"nodes unread", func(w *world) { w.Nodes.Value, w.Nodes.Err = nil, errors.New("denied") }, "?", ""},
		{"instances unread", func(w *world) { w.Instances.Value, w.Instances.Err = nil, errors.New("denied"); w.loseNode() }, "node-gone ?", ""},
	})
}
