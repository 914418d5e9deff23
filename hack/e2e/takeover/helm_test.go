//go:build e2e

package takeover_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
)

const helmValues = `
logLevel: debug
podLabels: {team: platform}
settings:
  clusterName: lab.example.com
  clusterEndpoint: https://api.internal.lab.example.com
  featureGates: {spotToSpotConsolidation: true}
controller:
  image: {tag: 1.15.3, digest: ""}
  resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 1Gi}}
  env: [{name: AWS_REGION, value: us-east-1}]
`

// TestFromHelm has the CRDs in a release of their own, which must not be uninstalled.
func TestFromHelm(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.StandaloneSpec())
	s.StartKubernetes()
	charts := filepath.Join(cloudtest.Must(modcache.Dir(modcache.Provider)), "charts")
	helm := func(args ...string) string {
		return s.Tool("helm", append(args, "--namespace", "kube-system")...).MustRun().Stdout
	}
	helm("install", "karpenter-crd", filepath.Join(charts, "karpenter-crd"))
	helm("install", "karpenter", filepath.Join(charts, "karpenter"), "--values", s.WriteFile("values.yaml", helmValues))
	old := s.StartKarpenter()
	s.writePoolsByHand()
	hashes := s.hashes()

	imported := s.cli(0, []string{"import"}, "replaces no node of these pools: batch, general", "removing the Helm release karpenter-crd would delete Karpenter's CRDs", "version: 1.15.3")
	update := []string{"update", "-f", s.WriteFile("addon.yaml", imported.Stdout), "--fail-on", "replaces-nodes", "--yes"}
	s.cli(1, update, "remove the Helm release karpenter first")

	forget := regexp.MustCompile("`(kubectl [^`]*delete secret .*?)`").FindStringSubmatch(imported.Stderr)[1]
	s.Command("/bin/sh", "-c", `kubectl() { "$0" "$@"; }; `+forget, s.Kubectl().Path).MustRun()
	helm("uninstall", "karpenter")
	old.Stop()
	if left := helm("list", "--short"); left != "" {
		t.Fatalf("Helm still knows %s", left)
	}

	s.cli(0, update)
	s.UpdateCluster(lab.Kops137)
	s.ApplyBootstrap()
	s.StartKarpenter()
	s.expectTakenOver(hashes)
	const chosen = `{.spec.template.metadata.labels.team} {.spec.template.spec.containers[0].env[?(@.name=="LOG_LEVEL")].value}`
	if got := s.Field("deployment/karpenter", chosen); got != "platform debug" {
		t.Errorf("the label and the log level are %q", got)
	}
	s.cli(0, []string{"update", "--exit-code"}, "No changes")
}
