//go:build e2e

package preview_test

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// TestAPreviewWritesNothing has the cases in which kops writes to the state store even with --target terraform.
// The previews of the other tests are watched in the same way.
func TestAPreviewWritesNothing(t *testing.T) {
	s := newScene(t, (*lab.Lab).ExtendSpec, change{kops: lab.Kops137, config: firstPools})
	expectPreview := func(cmd *lab.Command) {
		t.Helper()
		result := s.readOnly(cmd)
		t.Log(result)
		s.Equal("the exit status", 0, result.ExitCode)
		s.Contains(result.Stdout, "--yes")
	}
	t.Log("The cluster has no keypair or secret yet.")
	expectPreview(s.apply())

	s.UpdateCluster(s.kops)
	s.edit(change{groups: `workers: {kubelet: {maxPods: 50}}, batch: {}`, inFiles: true})
	t.Log("A feature flag has kops write its files itself.")
	flagged := s.apply()
	flagged.Env["KOPS_FEATURE_FLAGS"] += ",-TerraformManagedFiles"
	expectPreview(flagged)

	for _, file := range []string{"pki/private/service-account/keyset.yaml", "secrets/admin"} {
		t.Logf("%s is missing.", file)
		url := s.ConfigBase() + "/" + file
		data, found := s.ReadS3(url)
		s.Equal("whether kops made "+url, true, found)
		s.DeleteS3(url)
		expectPreview(s.apply())
		s.WriteS3(url, data)
	}
}
