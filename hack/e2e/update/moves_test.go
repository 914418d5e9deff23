//go:build e2e

package update_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

func (s *scene) poolIdentity() string {
	s.t.Helper()
	const identity = "{.metadata.uid} {.metadata.deletionTimestamp}"
	return s.Field("nodepool/workers", identity) + s.Field("ec2nodeclass/workers", identity)
}

// poseAsKops135 leaves the state store as kops 1.35 would: without pools in the addon.
// The lab has no such release; the next run of kops 1.36 undoes this.
func (s *scene) poseAsKops135() {
	s.WriteS3(s.ConfigBase()+"/kops-version.txt", []byte("1.35.2"))
	addonURL := s.ConfigBase() + "/addons/karpenter.sh/k8s-1.19.yaml"
	addon, _ := s.ReadS3(addonURL)
	var kept []string
	for doc := range strings.SplitSeq(string(addon), "\n---\n") {
		if !regexp.MustCompile(`(?m)^kind: (NodePool|EC2NodeClass)$`).MatchString(doc) {
			kept = append(kept, doc)
		}
	}
	s.WriteS3(addonURL, []byte(strings.Join(kept, "\n---\n")))
	indexURL := s.ConfigBase() + "/addons/bootstrap-channel.yaml"
	index, _ := s.ReadS3(indexURL)
	s.WriteS3(indexURL, regexp.MustCompile(`manifestHash: \w+`).ReplaceAll(index, []byte("manifestHash: older")))
}

func TestPoolsPassToKops(t *testing.T) {
	for name, upgrade := range map[string]func(*scene){
		"kops first": func(s *scene) {
			s.ship(lab.Kops136)
			s.ApplyChannel(channelURL)
			s.expect(s.cli("update", "--yes"), 0)
			s.ApplyChannel(channelURL)
		},
		"update first": func(s *scene) {
			s.expect(s.cli("update", "--kops-version", "1.36.2", "--yes"), 0, "Have kops 1.36.2")
			s.ApplyChannel(channelURL)
			s.ship(lab.Kops136)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.CreateCluster(lab.Kops136, s.WithChannel(s.ExtendSpec()))
			s.poseAsKops135()
			s.StartKubernetes()
			s.ApplyBootstrap()
			s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 0)
			s.ApplyChannel(channelURL)
			const owner = `{.metadata.labels.app\.kubernetes\.io/managed-by}`
			s.Equal("the pool's owner", "kops-karpenter", s.Field("nodepool/workers", owner))
			before := s.poolIdentity()

			upgrade(s)
			s.runPatcher()
			s.Equal("the pool", before, s.poolIdentity())
			s.Equal("the pool's owner", "kops", s.Field("nodepool/workers", owner))
			s.expectPatches(ourQueue)
		})
	}
}

// TestExtendToStandalone follows docs/upgrades.md, changes the way of delivery, there and back, and returns to extend mode.
func TestExtendToStandalone(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops136, s.ExtendSpec())
	s.StartKubernetes()
	s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 0)
	s.ship(lab.Kops136)
	s.runPatcher()
	pool := s.poolIdentity()
	spec := s.Edited(s.ExtendSpec(), "  karpenter:\n    enabled: true\n", "")

	s.step("the controller and the pool are taken over in place", func(s *scene) {
		s.ReplaceSpec(lab.Kops136, spec)
		s.expect(s.cli("update", "--yes"), 0, "kops update cluster", "remove the patches of extend mode")
		s.ship(lab.Kops136)
		s.expect(s.cli("update", "--yes"), 0, "Removed our patches")
		s.ship(lab.Kops136)

		s.expectUnpatched("deployment/karpenter", "nodepool/workers", "ec2nodeclass/workers")
		s.expectPatches(ourQueue)
		s.Equal("the CronJobs", "", s.Field("cronjobs", "{.items[*].metadata.name}"))
		s.Equal("the role", "arn:aws:iam::"+lab.Account+":role/"+ourRole, s.setting("AWS_ROLE_ARN"))
		s.Equal("the pool", pool, s.poolIdentity())
		s.expectNoChanges()
	})

	// A change to a spec, if only of a final newline in the user data, would replace every node.
	generations := func(s *scene) string {
		return s.Field("nodepool/workers", "{.metadata.generation} ") + s.Field("ec2nodeclass/workers", "{.metadata.generation}")
	}
	before := generations(s)
	s.step("from additional objects to the channel", func(s *scene) {
		s.ReplaceSpec(lab.Kops136, s.WithChannel(spec))
		s.expect(s.cli("update", "--yes"), 0, "stop shipping our additional objects", "kops rolling-update cluster")
		if file, found := s.ReadS3(additionalURL); found {
			s.t.Fatalf("the objects are delivered in both ways:\n%s", file)
		}
		s.ship(lab.Kops136)
		s.ApplyChannel(channelURL)
		s.expectNoChanges()
		s.Equal("the generations", before, generations(s))
	})
	s.step("and back", func(s *scene) {
		s.ReplaceSpec(lab.Kops136, spec)
		s.expect(s.cli("update", "-f", s.config(poolPatch+"  controller: {replicas: 3}\n"), "--yes"), 0, "ship our additional objects")
		s.ship(lab.Kops136)
		s.Equal("the replicas", "3", s.Field("deployment/karpenter", "{.spec.replicas}"))
		s.Equal("the generations", before, generations(s))
		s.Equal("the pool", pool, s.poolIdentity())
	})
	s.step("kops gets its controller back through delete", func(s *scene) {
		s.ReplaceSpec(lab.Kops136, s.ExtendSpec())
		s.ship(lab.Kops136)
		s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 1, "kops-karpenter delete")
		s.expect(s.cli("delete", "--yes"), 1, "kops update cluster")
		s.ship(lab.Kops136)
		// Whichever of the two controllers was applied last, kops's must be the one that stays.
		s.cli("delete", "--yes", "--timeout", "1s").Run()
		s.ApplyBootstrap()
		s.expect(s.cli("delete", "--yes"), 0)
		s.expectNothingOfOurs()
		s.Equal("the role", "arn:aws:iam::"+lab.Account+":role/"+kopsRole, s.setting("AWS_ROLE_ARN"))

		s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 0)
		s.ship(lab.Kops136)
		s.runPatcher()
		s.expectPatches(ourQueue)
		s.Equal("the pool", pool, s.poolIdentity())
	})
}
