package diff

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// Each verdict is also held against that of the API server's own field manager.
func TestPatchConflicts(t *testing.T) {
	pool := func(spec string) string {
		return "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ci}, spec: " + spec + "}"
	}
	deployment := func(env string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: kube-system}, spec: {template: {spec: {containers: [{name: controller, env: [" + env + "]}]}}}}"
	}
	ofKops, ours := applied("kops", pool(`{weight: 1}`)), pool(`{limits: {cpu: "100"}}`)
	for _, c := range []struct {
		name, patch, want string
		steps             []clusterStep
		command           bool
	}{
		{name: "nobody has the field", patch: ours, steps: []clusterStep{ofKops}},
		{name: "a hand edit", patch: ours, steps: []clusterStep{ofKops, applied(names.Manager, ours), edited("kubectl-patch", `"100"`, `"7"`)},
			want: `spec.limits.cpu is "7", set by the manager kubectl-patch, and our patch says "100"`, command: true},
		{name: "the same value", patch: ours, steps: []clusterStep{ofKops, applied("argocd", ours)}},
		{name: "another key of the map", patch: ours, steps: []clusterStep{ofKops, applied("argocd", pool(`{limits: {memory: 1Ti}}`))}},
		{name: "taken back from the maker of the map", patch: pool(`{limits: {cpu: "200"}}`),
			steps: []clusterStep{ofKops, edited("kubectl-patch", `"weight"`, `"limits":{"cpu":"7"},"weight"`), applied(names.Manager, ours)}},
		{name: "a list", patch: pool(`{disruption: {budgets: [{nodes: 5%}]}}`), steps: []clusterStep{ofKops, applied("argocd", pool(`{disruption: {budgets: [{nodes: 1%}]}}`))},
			want: `spec.disruption.budgets is [{"nodes":"1%"}], set by the manager argocd, and our patch says [{"nodes":"5%"}]`, command: true},
		{name: "another variable", patch: deployment("{name: B, value: ours}"), steps: []clusterStep{applied("kops", deployment("{name: A, value: theirs}"))}},
		{name: "a variable of kops's", patch: deployment("{name: A, value: ours}"), steps: []clusterStep{applied("kops", deployment("{name: A, value: theirs}"))},
			want: "spec.template.spec.containers[controller].env[A].value is (hidden), set by the manager kops, and our patch says (hidden)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := &fakeCluster{t: t}
			for _, step := range c.steps {
				step(cluster)
			}
			p := &contents.Package{Package: addons.Package{Files: map[string][]byte{"patches/a.yaml": []byte(c.patch)}}, Patches: must(kube.Parse([]byte(c.patch)))}
			var got []string
			for _, conflict := range PatchConflicts(p, cluster.objects) {
				got = append(got, conflict.String())
				if command := conflict.TakeBack(func(args ...string) string { return strings.Join(args, " ") }); (command != "") != c.command {
					t.Errorf("the command is %q", command)
				}
			}
			if strings.Join(got, "\n") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}

			types := crdTypes
			if p.Patches[0].GetKind() == kube.Deployment {
				types = applyconfigurations.NewTypeConverter(scheme.Scheme)
			}
			_, err := managedfieldstest.NewFakeFieldManager(types, p.Patches[0].GroupVersionKind()).Apply(cluster.objects[0], p.Patches[0], names.Manager, false)
			if (err != nil) != (c.want != "") {
				t.Errorf("the API server would say: %v", err)
			}
		})
	}
}
