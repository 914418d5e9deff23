package plan_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func parse(text string) *kube.Object { return cloudtest.Must(kube.Parse([]byte(text)))[0] }

// withKopsPool is a cluster that runs a package, and has a pool of kops's with one node, in the second of its two zones.
func withKopsPool(p *contents.Package) *state.State {
	pool := parse(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: web, labels: {app.kubernetes.io/managed-by: kops}},
  spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: web}}}}}`)
	class := parse(`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: web, labels: {app.kubernetes.io/managed-by: kops}},
  spec: {subnetSelectorTerms: [{tags: {kops.k8s.io/instance-group/web: "true"}}]}, status: {subnets: [{id: subnet-a, zone: a}, {id: subnet-b, zone: b}]}}`)
	typed, claim := &karpv1.NodePool{}, &karpv1.NodeClaim{}
	cloudtest.Must(0, kube.Convert(pool.Object, typed))
	claim.Name, claim.Labels = "web-1", map[string]string{karpv1.NodePoolLabelKey: "web", corev1.LabelTopologyZone: "b"}

	s := stateOf(p, p)
	s.Pools.Value, s.Classes.Value, s.Claims.Value = []state.Pool{{NodePool: typed, Raw: pool}}, []state.Class{{Raw: class}}, []*karpv1.NodeClaim{claim}
	s.Bootstrap.Value.KopsAddon, s.Spec.Value.KopsPools = []*kube.Object{pool, class}, []string{"web"}
	return s
}

func TestADroppedZoneLosesItsNodesIfTerraformManagesTheCluster(t *testing.T) {
	t.Parallel()
	p := renderPackages(t, true).noPool
	for _, test := range []struct {
		name     string
		kops     plan.Target
		options  plan.Options
		replaced int
	}{
		{"update under Terraform", plan.Terraform, plan.Options{Target: plan.Terraform}, 1},
		{"Terraform has only the cluster", plan.Terraform, plan.Options{Target: plan.Direct}, 1},
		{"Terraform has only our resources", plan.Direct, plan.Options{Target: plan.Terraform}, 0},
		{"apply hands the cluster to Terraform", plan.Direct, plan.Options{Target: plan.Terraform, RunsKops: true, SwitchTarget: true}, 1},
		{"no Terraform", plan.Direct, plan.Options{Target: plan.Direct}, 0},
	} {
		s := withKopsPool(p)
		s.KopsTarget.Value, s.Spec.Value.GroupZones = test.kops, map[string][]string{"web": {"a"}}
		got := plan.Make(p, s, test.options).Impact
		if got.Count(impact.Replaced) != test.replaced || len(got.Notes) != 1-test.replaced {
			t.Errorf("%s: want %d replaced, or else the note that the node stays; got %+v", test.name, test.replaced, got)
		}
	}
}

func TestAPatchThatDoesNotFitTheControllerIsNoAllClear(t *testing.T) {
	t.Parallel()
	p := *renderPackages(t, true).noPool
	controller := func(variable string) *kube.Object {
		return parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: kube-system},
  spec: {template: {spec: {containers: [{name: controller, env: [` + variable + `]}]}}}}`)
	}
	for variable, doubted := range map[string]int{"{name: B, value: b}": 0, "{value: b}": 1} {
		p.Patches = []*kube.Object{controller(variable)}
		s, ofKops := withKopsPool(&p), controller("{name: A, value: a}")
		s.Controller.Value = &state.Controller{Deployment: &appsv1.Deployment{}, Raw: ofKops}
		s.Bootstrap.Value.KopsAddon = append(s.Bootstrap.Value.KopsAddon, ofKops)
		if got := plan.Make(&p, s, plan.Options{Target: plan.Direct}).Impact; got.Count(impact.MayBeReplaced) != doubted {
			t.Errorf("with the variable %s, want %d in doubt; got %+v", variable, doubted, got)
		}
	}
}
