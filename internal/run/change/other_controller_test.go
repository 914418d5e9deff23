package change_test

import (
	"net/http"
	"testing"
)

func TestAKarpenterThatIsFoundByItsLabelAloneRefusesOurs(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.api.Add("{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: karpenter, labels: {app.kubernetes.io/name: karpenter}}}")
	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[r.URL.Path == "/apis/apps/v1/deployments" && r.FormValue("labelSelector") == ""]
	}
	w.connect()
	w.refuses(w.Render(off), "runs Karpenter already, as the Deployment karpenter/karpenter")
}
