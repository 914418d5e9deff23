package importer_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/kops/pkg/kubemanifest"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/run/importer"
)

// kopsScript is the script that kops writes in one of its own tests, for a group named workers. It ends with a newline.
var kopsScript = sync.OnceValue(func() string {
	file := filepath.Join(cloudtest.Must(modcache.Dir(modcache.Kops)), "tests/integration/update_cluster/karpenter/data/aws_s3_object_nodeupscript-karpenter-nodes-default_content")
	return strings.ReplaceAll(string(cloudtest.Must(os.ReadFile(file))), "karpenter-nodes-default", "workers")
})

// nextScript is what kops writes once the node config has changed.
func nextScript() string {
	return strings.Replace(kopsScript(), "NodeupConfigHash: ", "NodeupConfigHash: next", 1)
}

const clusterText = `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: test.example.com}
spec:
  cloudProvider: aws
  configBase: s3://state/test.example.com
  kubernetesVersion: 1.34.3
  karpenter: {enabled: false}
  networking: {cilium: {}}
  iam: {useServiceAccountExternalPermissions: true}
  serviceAccountIssuerDiscovery: {discoveryStore: "s3://discovery/test", enableAWSOIDCProvider: true}
  subnets: [{name: a, zone: us-east-1a, type: Public}]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: workers}
spec:
  role: Node
  minSize: 0
  maxSize: 0
  image: ami-0123456789abcdef0
  machineType: t3.large
  kubelet: {taints: ["karpenter.sh/unregistered=:NoExecute"]}
  subnets: [a]
`

const poolsText = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  limits: {cpu: 100}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  disruption: {consolidateAfter: 5m}
  template:
    metadata:
      labels: {team: batch}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      expireAfter: Never
      taints: [{key: batch, effect: NoSchedule}]
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiFamily: Custom
  amiSelectorTerms: [{id: ami-0123456789abcdef0}]
  instanceProfile: nodes.test.example.com
  securityGroupSelectorTerms: [{tags: {KubernetesCluster: test.example.com, Name: nodes.test.example.com}}]
  subnetSelectorTerms: [{tags: {KubernetesCluster: test.example.com}}]
  tags: {KubernetesCluster: test.example.com, kops.k8s.io/instancegroup: workers}
  userData: USER_DATA
`

const configHead = "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\n"

// A setup is a cluster with two hand-written pools on one class, which tests change in one respect.
type setup struct {
	// pools takes the place of poolsText, and more is a further file.
	pools, more string
	// userData is the class's, and ofKops is kops's. Both default to kopsScript.
	userData, ofKops string
	// edits are pairs of old and new text, applied to the cluster and the pools.
	edits []string
	group string
}

func source(name, text string) generator.Source {
	return generator.Source{Name: name, Data: []byte(text)}
}

func quoted(text string) string { return string(cloudtest.Must(json.Marshal(text))) }

func (s setup) poolsText() string {
	text := strings.NewReplacer(s.edits...).Replace(cmp.Or(s.pools, poolsText))
	return strings.ReplaceAll(text, "USER_DATA", quoted(cmp.Or(s.userData, kopsScript())))
}

func (s setup) cluster() []generator.Source {
	return []generator.Source{
		source("cluster.yaml", strings.NewReplacer(s.edits...).Replace(clusterText)),
		source("facts.yaml", `{apiVersion: kops-karpenter/v1alpha1, kind: Facts, spec: {oidcIssuer: "https://discovery.example.com/test", `+
			`instanceGroups: {workers: {rootDeviceName: /dev/xvda, userData: `+quoted(cmp.Or(s.ofKops, kopsScript()))+`}}}}`),
	}
}

func options(in *generator.Input) { in.AccountID, in.KopsVersion = "123456789012", "1.36.2" }

func (s setup) run(t testing.TB) (*importer.Result, error) {
	files := append(s.cluster(), source("pools.yaml", s.poolsText()))
	if s.more != "" {
		files = append(files, source("more.yaml", s.more))
	}
	return importer.Run(t.Context(), importer.Request{Files: files, InstanceGroup: s.group, Options: options})
}

func (s setup) mustRun(t *testing.T) *importer.Result {
	t.Helper()
	result, err := s.run(t)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (s setup) generate(t *testing.T, config []byte, more ...generator.Source) *generator.Result {
	t.Helper()
	inputs, err := generator.Load(slices.Concat(s.cluster(), more, []generator.Source{source("addon.yaml", string(config))})...)
	if err != nil {
		t.Fatal(err)
	}
	options(inputs[0])
	result, err := generator.Generate(inputs[0])
	if err != nil {
		t.Fatalf("%v\n%s", err, config)
	}
	return result
}

// delivered renders a config, and returns the pools and classes as kops's own code reads them from the channel.
func (s setup) delivered(t *testing.T, config []byte, more ...generator.Source) []*kube.Object {
	t.Helper()
	var objects []*kube.Object
	for name, data := range s.generate(t, config, more...).Package.Files {
		if strings.HasPrefix(name, "manifests/") && !strings.Contains(name, "crds") {
			for _, object := range cloudtest.Must(kubemanifest.LoadObjectsFrom(data)) {
				objects = append(objects, cloudtest.Must(kube.Parse(cloudtest.Must(object.MarshalJSON())))...)
			}
		}
	}
	return objects
}

func named(t *testing.T, objects []*kube.Object, kind, name string) *kube.Object {
	t.Helper()
	object := kube.Find(objects, kube.KindNamed(kind).Object(name))
	if object == nil {
		t.Fatalf("there is no %s %s", kind, name)
	}
	return object
}

func typed[T any](object *kube.Object) *T {
	into := new(T)
	cloudtest.Must(0, json.Unmarshal(cloudtest.Must(json.Marshal(kube.WithDefaults(object).Object)), into))
	return into
}

// hashes asks Karpenter for the hash of each pool and class.
func hashes(objects []*kube.Object) map[string]string {
	all := map[string]string{}
	for _, object := range objects {
		switch object.GetKind() {
		case kube.NodePool:
			all[kube.Name(object)] = typed[karpv1.NodePool](object).Hash()
		case kube.NodeClass:
			all[kube.Name(object)] = typed[awsv1.EC2NodeClass](object).Hash(nil)
		}
	}
	return all
}

func (s setup) expectSameHashes(t *testing.T, result *importer.Result, more ...generator.Source) {
	t.Helper()
	got := hashes(s.delivered(t, result.Config, more...))
	for name, want := range hashes(cloudtest.Must(kube.Parse([]byte(s.poolsText())))) {
		if got[name] != want {
			t.Errorf("the hash of %s changes with this config:\n%s", name, result.Config)
		}
	}
	if len(result.Costs) > 0 || len(result.Unharmed) == 0 {
		t.Errorf("the costs are %v, and the unharmed pools %v", result.Costs, result.Unharmed)
	}
}

func equal(t *testing.T, what string, want, got any) {
	t.Helper()
	if text := gocmp.Diff(want, got); text != "" {
		t.Errorf("%s (-want +got):\n%s", what, text)
	}
}

func expectText(t *testing.T, got any, wanted ...string) {
	t.Helper()
	text := fmt.Sprintf("%s", got)
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// facts returns the code and the place of each problem, as in "unknown-kind pools.yaml:2 kind".
func facts(problems []problem.Problem) (all []string) {
	for _, p := range problems {
		all = append(all, strings.TrimSpace(fmt.Sprint(p.Code, " ", problem.Problem{File: p.File, Line: p.Line}, " ", p.Field)))
	}
	return all
}
