//go:build e2e

package update_test

import (
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// These follow docs/upgrades.md.

func (s *scene) pools() string {
	s.t.Helper()
	return s.Field("nodepools", "{.items[*].metadata.name}")
}

func TestPartialUpdateOfKops(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops136, s.ExtendSpec())
	s.StartKubernetes()
	for _, want := range []struct {
		version lab.KopsVersion
		pools   string
	}{{lab.Kops136, ""}, {lab.Kops137, "workers"}} {
		s.ship(want.version)
		s.Equal("the pools", "workers", s.pools())
		s.Kops(want.version, "update", "cluster", "--yes", "--create-kube-config=false", "--instance-group-roles", "control-plane,apiserver").MustRun()
		s.ApplyBootstrap()
		s.Equal("the pools after a partial update by kops "+string(want.version), want.pools, s.pools())
	}
}

func TestKarpenterGroupsBecomeGroupsOfSizeZero(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops136, s.Edited(s.ExtendSpec(), "  karpenter:\n    enabled: true\n", ""))
	s.expect(s.cli("update", "--yes"), 0)

	s.ReplaceSpec(lab.Kops136, s.StandaloneSpec())
	s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 1, "once `kops update cluster` has made")
	s.UpdateCluster(lab.Kops136)
	s.expect(s.cli("update", "--yes"), 1, "--allow-pool-deletion") // the group is not listed
	s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 0)

	s.UpdateCluster(lab.Kops137)
	s.expect(s.cli("update", "--yes"), 0, "kops has changed the node config of workers", "replaces nodes")
}

func TestExtendToStandaloneOnKops137(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.ExtendSpec())
	s.StartKubernetes()
	s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 0)
	documents := strings.Split(s.StandaloneSpec(), "---\n")
	cluster, group := documents[0], documents[len(documents)-1]
	s.ReplaceSpec(lab.Kops137, s.Edited(group, "name: workers", "name: general"))
	s.ship(lab.Kops137)
	s.runPatcher()

	s.Kops(lab.Kops137, "delete", "ig", "workers", "--yes").MustRun()
	s.ReplaceSpec(lab.Kops137, cluster)
	config := s.config(s.Edited(poolPatch, "workers", "general"))
	s.expect(s.cli("update", "-f", config, "--yes"), 1, "--allow-pool-deletion")
	s.expect(s.cli("update", "-f", config, "--yes", "--allow-pool-deletion"), 0)
	s.ship(lab.Kops137)
	s.expect(s.cli("update", "--yes"), 0, "Removed our patches")

	s.Equal("the pools", "general workers", s.pools())
	s.Equal("the setting", ourQueue, s.setting("INTERRUPTION_QUEUE"))
	s.expectNoChanges()
}
