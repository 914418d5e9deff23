package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
)

const (
	poolsFile      = "manifests/pools.yaml"
	controllerFile = "manifests/controller.yaml"
	crdsFile       = "manifests/crds.yaml"
	patcherFile    = "manifests/patcher.yaml"
	poolPatchFile  = "patches/workers.yaml"
	envPatchFile   = "patches/controller.yaml"
	tasksFile      = addons.TasksFile
	policyFile     = "iam/inline-a.json"
	otherPolicy    = "iam/inline-b.json"
)

func poolYAML(name, class string) string {
	return fmt.Sprintf(`apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  limits: {cpu: "1000"}
  disruption: {consolidateAfter: 5m}
  template:
    metadata: {labels: {team: shop}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %s}
      terminationGracePeriod: 24h
      taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoSchedule}]
      requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, t3.large]}
      - {key: kubernetes.io/os, operator: In, values: [linux]}
---
`, name, class)
}

const classYAML = `apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: workers}
spec:
  amiFamily: Custom
  amiSelectorTerms: [{id: ami-1}]
  subnetSelectorTerms: [{id: subnet-1}, {id: subnet-2}]
  securityGroupSelectorTerms: [{id: sg-1}]
  instanceProfile: nodes.shop.example.com
  userData: |
    #!/bin/bash
    NodeupConfigHash: abc
    download-release
`

const controllerYAML = `apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: karpenter}}
  template:
    spec:
      containers:
      - name: controller
        image: karpenter/controller:1.15.3
        resources: {requests: {cpu: 500m}}
        env:
        - {name: LOG_LEVEL, value: info}
        - {name: INTERRUPTION_QUEUE, value: shop-example-com-karpenter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karpenter}
roleRef: {kind: ClusterRole, name: karpenter}
`

const crdYAML = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodepools.karpenter.sh, annotations: {digest: one}}
`

const (
	poolPatchYAML = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: workers}\nspec: {disruption: {consolidateAfter: 5m}}\n"
	envPatchYAML  = `apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec: {template: {spec: {containers: [{name: controller, env: [{name: INTERRUPTION_QUEUE, value: shop-example-com-karpenter}]}]}}}
`
	task      = "---\napiVersion: kops-karpenter/v1alpha1\n"
	queueARN  = "arn:aws:sqs:us-east-1:123456789012:shop-example-com-karpenter"
	queueYAML = task + `kind: Queue
name: shop-example-com-karpenter
retentionSeconds: 300
policy: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "sqs:SendMessage", Principal: {Service: events.amazonaws.com}}]}
`
	roleYAML = task + "kind: Role\nname: shop.example.com-karpenter\npath: /\ntrustFile: iam/trust.json\n" +
		task + "kind: Policy\nname: a\ntype: inline\nrole: shop.example.com-karpenter\ndocumentFile: iam/inline-a.json\n" +
		task + "kind: Policy\nname: b\ntype: inline\nrole: shop.example.com-karpenter\ndocumentFile: iam/inline-b.json\n"
	readQueue = `{"Effect":"Allow","Action":["sqs:DeleteMessage","sqs:ReceiveMessage"],"Resource":"` + queueARN + `"}`
	describe  = `{"Effect":"Allow","Action":"ec2:DescribeImages","Resource":"*"}`
	pricing   = `{"Effect":"Allow","Action":"pricing:GetProducts","Resource":"*"}`
)

func ruleYAML(name string) string {
	return strings.ReplaceAll(task+"kind: Rule\nname: shop.example.com-KarpenterNAME\npattern: {source: [aws.ec2], detail-type: [NAME, NAME2]}\n"+
		task+"kind: Target\nrule: shop.example.com-KarpenterNAME\nid: karpenter\nqueueARN: "+queueARN+"\n", "NAME", name)
}

func document(statements ...string) []byte {
	return []byte(`{"Version":"2012-10-17","Statement":[` + strings.Join(statements, ",") + `]}`)
}

// standalone returns a small package that has one of everything.
func standalone() *addons.Package {
	return &addons.Package{
		Metadata: addons.Metadata{
			Cluster: "shop.example.com", Mode: addons.Standalone, KopsVersion: "1.36.2", KarpenterVersion: "1.15.3",
			AccountID: "123456789012", Region: "us-east-1", InterruptionQueue: "shop-example-com-karpenter",
		},
		Files: map[string][]byte{
			poolsFile:         []byte(poolYAML("workers", "workers") + classYAML),
			controllerFile:    []byte(controllerYAML),
			crdsFile:          []byte(crdYAML),
			tasksFile:         []byte(queueYAML + ruleYAML("Spot") + ruleYAML("Reservation") + roleYAML),
			policyFile:        document(readQueue, describe),
			otherPolicy:       document(pricing),
			addons.TrustFile:  document(`{"Effect":"Allow","Action":"sts:AssumeRoleWithWebIdentity","Principal":{"Federated":"issuer"},"Condition":{"StringEquals":{"issuer:sub":"karpenter"}}}`),
			addons.ConfigFile: []byte("spec: {}\n"),
		},
	}
}

// extend returns a package that patches what kops 1.36 makes.
func extend() *addons.Package {
	p := standalone()
	p.Mode, p.KarpenterVersion, p.KopsPools = addons.Extend, "1.13.0", []string{"workers"}
	for _, name := range []string{poolsFile, controllerFile, crdsFile} {
		delete(p.Files, name)
	}
	p.Files[poolPatchFile], p.Files[envPatchFile] = []byte(poolPatchYAML), []byte(envPatchYAML)
	return p
}

// An edit changes a package.
type edit func(testing.TB, *addons.Package)

// replace takes pairs of old and new text.
func replace(file string, pairs ...string) edit {
	return func(t testing.TB, p *addons.Package) {
		for pair := range slices.Chunk(pairs, 2) {
			if !strings.Contains(string(p.Files[file]), pair[0]) {
				t.Fatalf("%s has no %q", file, pair[0])
			}
			p.Files[file] = []byte(strings.ReplaceAll(string(p.Files[file]), pair[0], pair[1]))
		}
	}
}

func write[T string | []byte](file string, content T) edit {
	return func(_ testing.TB, p *addons.Package) { p.Files[file] = []byte(content) }
}

func remove(file string) edit {
	return func(_ testing.TB, p *addons.Package) { delete(p.Files, file) }
}

func metadata(change func(*addons.Metadata)) edit {
	return func(_ testing.TB, p *addons.Package) { change(&p.Metadata) }
}

func edits(all ...edit) edit {
	return func(t testing.TB, p *addons.Package) {
		for _, e := range all {
			if e != nil {
				e(t, p)
			}
		}
	}
}

// build applies the edits, and then writes the files that restate the others.
func build(t testing.TB, p *addons.Package, all ...edit) *addons.Package {
	t.Helper()
	edits(all...)(t, p)
	if p.Mode == addons.Extend {
		data := map[string]string{"patches.yaml": string(p.Files[poolPatchFile]) + "---\n" + string(p.Files[envPatchFile])}
		p.Files[patcherFile] = []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kops-karpenter-patcher, namespace: kube-system, labels: {addon.kops.k8s.io/name: patcher.kops-karpenter}}\ndata: " + compact(data))
	}
	p.Files[addons.ChannelFile] = must(contents.BuildChannel(p.Files, nil))
	maps.Copy(p.Files, must(terraform.Module(must(contents.ParseResources(p.Files)))))
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compareOne(t testing.TB, before, after *addons.Package) *Report {
	t.Helper()
	report := ComparePairs([]Pair{{Name: "shop.example.com", Old: before, New: after}})
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return report
}

// verdict returns each consequence with its pool, as in "replaces nodes (may) workers; widens IAM".
func verdict(r *Report) string {
	var all []string
	for _, effect := range r.Effects {
		all = append(all, strings.TrimSpace(effect.words()+" "+effect.Pool))
	}
	return strings.Join(slices.Compact(all), "; ")
}
