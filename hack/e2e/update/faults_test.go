//go:build e2e

package update_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"k8s.io/kops/channels/pkg/channels"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// servedHashes reads the channel as a control plane does, and checks each manifest against its hash.
func (s *scene) servedHashes() string {
	s.t.Helper()
	data, _ := s.ReadS3(channelURL)
	location := cloudtest.Must(url.Parse(channelURL))
	var hashes []string
	for _, addon := range cloudtest.Must(channels.ParseAddons("ours", location, data)).APIObject.Spec.Addons {
		manifest, found := s.ReadS3(location.ResolveReference(&url.URL{Path: *addon.Manifest}).String())
		if hash := fmt.Sprintf("%x", sha256.Sum256(bytes.TrimSpace(manifest))); !found || hash != addon.ManifestHash {
			s.t.Fatalf("%s is missing, or does not have its hash", *addon.Manifest)
		}
		hashes = append(hashes, path.Base(*addon.Manifest)+" "+addon.ManifestHash)
	}
	return strings.Join(hashes, "\n")
}

// TestFaults lets each run make the write that was last refused, and fails any other. So every write but those of the lock is refused.
func TestFaults(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.StandaloneSpec())
	s.expect(s.cli("update", "-f", s.config("  interruption: {enabled: false}\n  nodePools: {workers: {}}\n"), "--yes"), 0)
	before := s.servedHashes()
	config := s.config(poolPatch)
	proxy := s.startProxy()

	served := map[string]bool{before: true}
	var refused []string
	for last := ""; ; {
		proxy.allowOnly(last)
		result := proxy.serve(s.cli("update", "-f", config, "--yes")).Run()
		s.expectNoLock()
		hashes := s.servedHashes()
		if served[hashes] = true; hashes != before {
			s.Equal("the number of our resources, once the new package is served", 7, len(s.ourResources()))
		}
		writes := proxy.writes()
		if len(writes) > 0 && writes[0] == last {
			writes = writes[1:]
		}
		if len(writes) == 0 {
			s.Equal("the exit status without a fault", 0, result.ExitCode)
			break
		}
		last = writes[0]
		if refused = append(refused, last); result.ExitCode != 1 || len(refused) > 100 {
			t.Fatalf("after faults at %v: %s", refused, result)
		}
	}
	t.Logf("%d faults: %s", len(refused), strings.Join(refused, "\n"))
	for _, write := range []string{"POST CreateQueue", "POST PutRule", "POST PutTargets", "POST PutRolePolicy", "PUT " + strings.TrimPrefix(channelURL, "s3:/"), "PUT " + strings.TrimPrefix(additionalURL, "s3:/")} {
		if !slices.Contains(refused, write) {
			t.Errorf("no fault hit %s", write)
		}
	}
	s.Equal("the number of packages that were ever served", 2, len(served))
	s.Equal("the newest revision in the history", s.revision(), s.found(folderURL+"history.yaml", `revisions:\s+- "?(\w+)`))
	s.expectNoChanges()
}

func TestTerraformTarget(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.StandaloneSpec())
	config := s.config(onePool)
	terraform := func() *lab.Command {
		return s.cli("update", "-f", config, "--target", "terraform", "--out", "out", "--yes")
	}

	s.expect(terraform(), 0, "Apply the Terraform configuration", "It publishes nothing until")
	s.expect(s.CLI("publish", "out/"+s.ClusterName, "--yes"), 1, "AWS lacks what this package needs")
	s.Equal("our AWS resources", []string(nil), s.ourResources())
	if _, found := s.ReadS3(channelURL); found {
		t.Fatal("the package was published before AWS had its resources")
	}

	s.WriteFile("main.tf", `
provider "aws" {
  default_tags {
    tags = { team = "platform" }
  }
}
module "karpenter" {
  source = "./out/`+s.ClusterName+`/terraform"
}
`)
	s.Tofu(s.Dir, "init").MustRun()
	s.Tofu(s.Dir, "apply", "-auto-approve").MustRun()
	s.expect(terraform(), 0, "Published revision")
	s.expect(s.cli("update", "--target", "terraform", "--exit-code"), 0, "No changes")
}
