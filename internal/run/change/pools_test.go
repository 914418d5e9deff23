package change_test

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

const withAddedPool = "{nodePools: {team: {instanceGroup: workers}}}"

func TestDroppingAPoolBesideThoseOfKops(t *testing.T) {
	for advice, byChannel := range map[string]bool{"!kubectl": true, "delete --ignore-not-found nodepool/team\n": false} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t, "1.36.2", byChannel)
			w.update(withAddedPool, "!kops's addon lacks")
			w.UpdateCluster("1.36.2")
			w.runs()
			w.refuses(w.Render(off), "drops the NodePool team")

			w.options.AllowPoolDeletion = true
			w.update(off, advice)
			w.runs()
			if pruned := w.api.Get(kube.NodePool, "team") == nil; pruned != byChannel || w.api.Get(kube.NodePool, "workers") == nil {
				t.Errorf("our pool is pruned: %t, and kops's is %v", pruned, w.api.Get(kube.NodePool, "workers"))
			}
		})
	}
}

func TestAnAddedPoolIsNotPrunedOnItsWayToKops(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(withAddedPool)
	w.runs()
	w.Groups["team"] = 110
	w.UpdateCluster("1.36.2")
	w.refuses(w.Render("{interruption: {enabled: true}, nodePools: {team: {}}}"), "drops the NodePool team")

	w.api.Put(kube.KindNamed(kube.NodePool).Object("team")) // kops has applied it
	w.update("{interruption: {enabled: true}, nodePools: {team: {}}}")
}

func TestAClassThatKopsDoesNotShipIsNamed(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.Groups["new"] = 110
	w.Save()
	w.update("{nodePools: {team: {instanceGroup: new}}}", "kops's addon lacks the EC2NodeClass new")
	w.UpdateCluster("1.36.2")
	w.update(stored, "!kops's addon lacks")
}

func TestObjectsLeaveTheCluster(t *testing.T) {
	const withObject = "{objects: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: spare}, value: -5}]}"
	for advice, byChannel := range map[string]bool{"!kubectl": true, "delete --ignore-not-found priorityclass/spare\n": false} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t, "1.36.2", byChannel)
			w.update(withObject)
			w.UpdateCluster("1.36.2")
			w.runs()
			w.update(off, advice)
			w.runs()
			if pruned := w.api.Get(kube.PriorityClass, "spare") == nil; pruned != byChannel {
				t.Errorf("it is pruned: %t", pruned)
			}
		})
	}
}
