//go:build e2e

package preview_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
)

// An edit is a change, with the workloads whose nodes it is expected to touch, so that no edit passes by doing nothing.
type edit struct {
	change
	nodes string
	// fate is what the preview says of those nodes. By default they are replaced.
	fate impact.Fate
	// keep leaves the drifted nodes for the next edit.
	keep bool
}

const (
	all        = "batch big shop web"
	otherImage = "ami-1e749f67"

	// Both clusters start with these. The pool shop shares the class of workers.
	firstPools  = `nodePools: {shop: {instanceGroup: workers}}`
	firstGroups = `workers: {mixedInstancesPolicy: {instances: [t3.large, t3.xlarge]}}, batch: {subnets: [us-east-1a]}`
)

var firstWorkloads = []workload{
	{name: "web", selector: `karpenter.sh/nodepool: workers, karpenter.k8s.aws/instance-cpu: "2"`},
	{name: "big", selector: `karpenter.sh/nodepool: workers`, big: true},
	{name: "shop", selector: `karpenter.sh/nodepool: shop, karpenter.k8s.aws/instance-cpu: "2"`},
	{name: "batch", selector: `karpenter.sh/nodepool: batch`},
}

// extendEdits start with kops 1.36 and its Karpenter 1.13.
var extendEdits = []edit{
	{change: change{config: `nodePools: {workers: {nodePool: {limits: {cpu: "100"}}}}`}},
	{change: change{groups: `batch: {image: ` + otherImage + `}`}, nodes: "batch"},
	{change: change{groups: `workers: {kubelet: {maxPods: 50}}`}, nodes: "big shop web"},
	{change: change{groups: `workers: {mixedInstancesPolicy: {instances: [t3.large, t3.xlarge, m5.large]}}`}},
	{change: change{groups: `workers: {machineType: m5.large, mixedInstancesPolicy: {instances: [t3.xlarge, m5.large]}}`}, nodes: "shop web"},
	{change: change{groups: `batch: {subnets: [us-east-1b]}`}}, // kops leaves its tag on the old subnet
	{change: change{groups: `batch: {nodeLabels: {example.com/team: a}}`}, nodes: "batch", keep: true},
	{change: change{groups: `batch: {nodeLabels: null}`}, nodes: "batch", fate: impact.Restored},
	{change: change{groups: `batch: {rootVolumeSize: 200}`, inFiles: true}, nodes: "batch"},
	{change: change{config: `nodePools: {batch: {nodePool: {disruption: {consolidateAfter: 10m}}}}`}},
	{change: change{config: `nodePools: {shop: {nodePool: {template: {metadata: {annotations: {example.com/owner: a}}}}}}`}, nodes: "shop"},
	{change: change{cluster: `sshAccess: [192.0.2.0/24]`}},
	{change: change{cluster: `cloudLabels: {team: shop}`, inFiles: true}, nodes: all},
	// Here the old Karpenter sees kops's new classes before it stops. TestANewHashVersion has the other order.
	{change: change{kops: lab.Kops137}, nodes: all},
	{change: change{cluster: `kubernetesVersion: 1.34.4`}, nodes: all},
}

var standaloneEdits = []edit{
	{change: change{config: `nodePools: {shop: {nodePool: {weight: 10, limits: {memory: 1Ti}}}}`}},
	{change: change{config: `nodePools: {shop: {nodePool: {template: {spec: {terminationGracePeriod: 1h}}}}}`}, nodes: "shop"},
	{change: change{config: `nodePools: {shop: {nodePool: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [t3.large]}]}}}}}`}},
	{change: change{config: `nodePools: {shop: {nodeClass: {detailedMonitoring: true}}}`}, nodes: "shop"},
	{change: change{groups: `workers: {mixedInstancesPolicy: {instances: [t3.large, m5.xlarge]}}`}, nodes: "big"},
	{change: change{groups: `batch: {subnets: [us-east-1a, us-east-1b]}`}},
	{change: change{groups: `batch: {subnets: [us-east-1b]}`}, nodes: "batch"},
	{change: change{groups: `batch: {image: ` + otherImage + `}`, inFiles: true}, nodes: "batch"},
	{change: change{groups: `workers: {kubelet: {featureGates: {KubeletPSI: "true"}}}`}, nodes: "big shop web"},
	{change: change{cluster: `kubeAPIServer: {auditLogMaxAge: 3}`}},
	{change: change{cluster: `fileAssets: [{name: a, path: /etc/a, content: b, roles: [Node]}]`}, nodes: all},
	{change: change{config: `interruption: {enabled: false}`}},
	{change: change{config: `nodePools: {batch: {nodePool: {disruption: {budgets: [{nodes: "0"}]}}, nodeClass: {tags: {team: a}}}}`}, nodes: "batch", keep: true},
	{change: change{config: `nodePools: {batch: {nodePool: {disruption: null}}}`}, nodes: "batch", fate: impact.Released},
	{change: change{kops: lab.Kops137}, nodes: all},
}

func TestExtend(t *testing.T) {
	s := newScene(t, (*lab.Lab).ExtendSpec, change{kops: lab.Kops136, config: firstPools, groups: firstGroups})
	s.boot()
	s.deploy(firstWorkloads...)
	for _, e := range extendEdits {
		s.previewAndApply(e)
	}
	s.strand(throughGroups)
}

func TestStandalone(t *testing.T) {
	s := newScene(t, (*lab.Lab).StandaloneSpec, change{kops: lab.Kops136, config: firstPools, groups: firstGroups})
	s.edit(change{config: `nodePools: {workers: {}, batch: {}}`})
	s.boot()
	s.deploy(firstWorkloads...)
	for _, e := range standaloneEdits {
		s.previewAndApply(e)
	}
	s.strand(throughTheConfig)
}

// TestANewHashVersion upgrades kops from 1.36 to 1.37, and so Karpenter from 1.13 to 1.15, when the old Karpenter stops before it sees the new class.
// The new one takes the old node for a new one, so only the mark that apply leaves makes it drift.
func TestANewHashVersion(t *testing.T) {
	s := newScene(t, (*lab.Lab).ExtendSpec, change{kops: lab.Kops136, config: firstPools})
	s.boot()
	s.deploy(firstWorkloads[0])
	classHash := func(object string) string {
		const annotation = `{.metadata.annotations.karpenter\.k8s\.aws/ec2nodeclass-hash`
		return s.Field(object, annotation+"-version} "+annotation+"}")
	}
	claim := s.NodeClaims()[0].Name
	s.Contains(classHash("nodeclaim/"+claim), "v5 ")

	s.edit(change{kops: lab.Kops137})
	report := s.preview()
	s.Equal("the nodes that are replaced", 1, report.Count(impact.Replaced))
	s.controlPlane.StopKarpenter()
	s.applyAndCompare(report)
	s.Contains(classHash("nodeclaim/"+claim), "v6 ", classHash("ec2nodeclass/workers"))
}

// previewAndApply expects Karpenter to mark exactly the nodes that the preview counted, and then has it replace them.
func (s *scene) previewAndApply(e edit) {
	s.t.Helper()
	s.t.Logf("%s: %+v", time.Now().Format(time.TimeOnly), e.change)
	workloadOn := s.waitForNodes()
	s.edit(e.change)
	report := s.preview()
	s.Equal("the stranded pods", 0, len(report.Stranded))
	said, want := map[string]impact.Fate{}, map[string]impact.Fate{}
	for _, claim := range claimsOf(report) {
		if name, inUse := workloadOn[claim.Name]; inUse {
			said[name] = claim.Fate
		}
	}
	for name := range strings.FieldsSeq(e.nodes) {
		want[name] = cmp.Or(e.fate, impact.Replaced)
	}

	drifted := s.applyAndCompare(report)
	s.Equal("the fate of each workload's node", want, said)
	if !e.keep {
		s.remove(drifted)
	}
}

// applyAndCompare returns the NodeClaims that have drifted. No other may have been marked on the way, since Karpenter would have replaced it.
func (s *scene) applyAndCompare(report impact.Report, flags ...string) []string {
	s.t.Helper()
	var counted, named []string
	for _, claim := range claimsOf(report) {
		if named = append(named, claim.Name); claim.Fate != impact.Restored && claim.Fate != impact.Deleted {
			counted = append(counted, claim.Name)
		}
	}
	everDrifted := s.WatchDrift()
	output := s.controlPlane.Run(s.apply(append(flags, "--yes")...))
	reasons := s.JudgeDrift()
	drifted := slices.Sorted(maps.Keys(reasons))
	if slices.Sort(counted); !slices.Equal(counted, drifted) {
		s.t.Fatalf("the preview counted %v, and Karpenter reports %v, after:\n%s", counted, reasons, output)
	}
	for _, name := range everDrifted() {
		s.Equal("whether the preview named "+name+", which drifted for a while", true, slices.Contains(named, name))
	}
	return drifted
}

func claimsOf(report impact.Report) (claims []impact.Claim) {
	for _, pool := range report.Pools {
		claims = append(claims, pool.Claims...)
	}
	return claims
}
