package change_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

func TestAFirstPackageSeesWhichKarpenterMadeTheNodes(t *testing.T) {
	for version, replaces := range map[string]bool{"v3": true, "v4": true, "v5": false, "v6": false} {
		t.Run(version, func(t *testing.T) {
			w := newStandaloneWorld(t, true)
			w.api.Add(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: old}, spec: {template: {spec: {nodeClassRef: {name: old}}}}}
---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: old, annotations: {karpenter.k8s.aws/ec2nodeclass-hash-version: ` + version + `}}, spec: {}}`)
			w.connect()
			w.options.FailOn = []diff.Consequence{diff.ReplacesNodes}
			if err := w.tryUpdate(off); (err != nil) != replaces || replaces && !strings.Contains(w.output.String(), "pool old: Karpenter 1.12 changed how a class is hashed") {
				t.Errorf("got %v:\n%s", err, &w.output)
			}
		})
	}
}

func TestAKarpenterThatIsFoundByItsLabelAloneRefusesOurs(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.api.Add("{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: karpenter, labels: {app.kubernetes.io/name: karpenter}}}")
	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[r.URL.Path == "/apis/apps/v1/deployments" && r.FormValue("labelSelector") == ""]
	}
	w.connect()
	w.refuses(w.Render(off), "runs Karpenter already, as the Deployment karpenter/karpenter")
}
