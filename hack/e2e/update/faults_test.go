//go:build e2e

package update_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/kops/channels/pkg/channels"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/cloud/cloudtest"
)

// A proxy stands before moto. It notes the writes of a command, and can refuse all but the first few.
type proxy struct {
	url string

	mu      sync.Mutex
	seen    []string
	allowed int // or negative, for all
}

func (s *scene) startProxy() *proxy {
	p := &proxy{allowed: -1}
	forward := httputil.NewSingleHostReverseProxy(cloudtest.Must(url.Parse(s.AWSEndpoint)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if write := writeOf(r, body); write != "" && !p.admit(write) {
			http.Error(w, "injected fault", http.StatusBadRequest)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

var readOperation = regexp.MustCompile(`^(Get|List|Describe)`)

// writeOf names the write that a request makes, if any.
func writeOf(r *http.Request, body []byte) string {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return ""
	}
	if r.Method != http.MethodPost {
		return r.Method + " " + r.URL.Path
	}
	_, operation, found := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if !found {
		form, _ := url.ParseQuery(string(body))
		operation = form.Get("Action")
	}
	if readOperation.MatchString(operation) {
		return ""
	}
	return "POST " + operation
}

func (p *proxy) admit(write string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen = append(p.seen, write)
	return p.allowed < 0 || len(p.seen) <= p.allowed
}

func (p *proxy) allow(writes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen, p.allowed = nil, writes
}

func (p *proxy) writes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func (p *proxy) serve(cmd *lab.Command) *lab.Command {
	cmd.Env["AWS_ENDPOINT_URL"], cmd.Env["S3_ENDPOINT"] = p.url, p.url
	return cmd
}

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

// TestFaults lets each run make one write and fails the next, so that every write is refused once.
func TestFaults(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.StandaloneSpec())
	s.expect(s.cli("update", "-f", s.config("  nodePools: {workers: {}}\n"), "--yes"), 0)
	before := s.servedHashes()
	config := s.config(poolPatch)
	proxy := s.startProxy()

	served := map[string]bool{before: true}
	var refused []string
	for allowed := 0; ; allowed = 1 {
		proxy.allow(allowed)
		result := proxy.serve(s.cli("update", "-f", config, "--yes")).Run()
		hashes := s.servedHashes()
		if served[hashes] = true; hashes != before {
			s.equal("the number of our resources, once the new package is served", 7, len(s.ourResources()))
		}
		writes := proxy.writes()
		if len(writes) <= allowed {
			s.equal("the exit status without a fault", 0, result.ExitCode)
			break
		}
		if refused = append(refused, writes[allowed]); result.ExitCode != 1 || len(refused) > 100 {
			t.Fatalf("after faults at %v: %s", refused, result)
		}
	}
	t.Logf("%d faults: %s", len(refused), strings.Join(refused, "\n"))
	for _, write := range []string{"POST CreateQueue", "POST PutRule", "POST PutTargets", "POST PutRolePolicy", "PUT " + strings.TrimPrefix(channelURL, "s3:/"), "PUT " + strings.TrimPrefix(additionalURL, "s3:/")} {
		if !slices.Contains(refused, write) {
			t.Errorf("no fault hit %s", write)
		}
	}
	s.equal("the number of packages that were ever served", 2, len(served))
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
	s.equal("our AWS resources", []string(nil), s.ourResources())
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
