package generator_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// A problemCase gives exactly one error or warning. A case with no code gives none.
type problemCase struct {
	setup
	code problem.Code
	// at starts the problem's file, line and field, and facts are the names and values that its message must give.
	at, facts string
}

func (c problemCase) check(t *testing.T, problems problem.List) {
	t.Helper()
	if c.code == "" {
		equal(t, problems, nil)
	} else if len(problems) != 1 || problems[0].Code != c.code || !strings.HasPrefix(problems.Error(), c.at) || !gives(problems[0], c.facts) {
		t.Errorf("got %v:\n%s\nwant one %s at %q with %q", problems.Codes(), problems, c.code, c.at, c.facts)
	}
}

// gives reports whether a message has each of some facts, which are set apart by spaces, whole and in their order.
func gives(p problem.Problem, facts string) bool {
	each := lists.Map(strings.Fields(facts), regexp.QuoteMeta)
	return facts == "" || regexp.MustCompile(`(?s)\W`+strings.Join(each, `\W(.*\W)?`)+`\W`).MatchString(" "+p.Message+" ")
}

func refused(t *testing.T, cases map[string]problemCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := c.generate()
			problems, ok := errors.AsType[generator.Problems](err)
			if !ok {
				t.Fatalf("not refused: %v", err)
			}
			c.check(t, problems)
		})
	}
}

func edit(pairs ...string) setup { return setup{edits: pairs} }

func config(yaml string) setup { return setup{config: yaml} }

func TestClustersThatAreRefused(t *testing.T) {
	refused(t, map[string]problemCase{
		"not AWS":           {edit("cloudProvider: aws", "cloudProvider: gce"), "not-aws", "cluster.yaml:6: spec.cloudProvider: ", "on gce"},
		"no OIDC provider":  {edit("enableAWSOIDCProvider: true", "enableAWSOIDCProvider: false"), "no-oidc-provider", "cluster.yaml:11: spec.serviceAccountIssuerDiscovery.enableAWSOIDCProvider: ", ""},
		"no iam":            {setup{extend: true, edits: []string{"  iam: {useServiceAccountExternalPermissions: true}\n", ""}}, "no-role", "cluster.yaml:5: spec.iam.useServiceAccountExternalPermissions: ", ""},
		"NTH left on":       {setup{extend: true, cluster: "nodeTerminationHandler: {}"}, "termination-handler", "cluster.yaml:16: spec.nodeTerminationHandler.enabled: ", ""},
		"second role":       {setup{extend: true, edits: []string{"iam: {", "iam: {serviceAccountExternalPermissions: [{name: karpenter, namespace: kube-system}], "}}, "set-by-kops", "cluster.yaml:10: ", "spec.iam.statements"},
		"new Kubernetes":    {edit("1.34.3", "1.38.0"), "kubernetes-unsupported", "cluster.yaml:8: spec.kubernetesVersion: ", "1.26 to 1.37 not 1.38"},
		"old Kubernetes":    {edit("1.34.3", "1.25.0"), "kubernetes-unsupported", "cluster.yaml:8: spec.kubernetesVersion: ", ""},
		"two regions":       {edit("us-east-1b", "us-west-2b"), "bad-zone", "cluster.yaml:14: spec.subnets[1].zone: ", ""},
		"long name":         {edit("test.example.com", strings.Repeat("a", 107)), "over-limit", "cluster.yaml:4: metadata.name: ", "107 characters"},
		"name with a path":  {edit("name: test.example.com", "name: ../../etc"), "bad-name", "cluster.yaml:4: metadata.name: ", ""},
		"group with a path": {edit("name: workers", "name: ../workers"), "invalid-name", "group.yaml:4: metadata.name: ", ""},
		"unknown subnet":    {edit("[a, b]", "[a, z]"), "unknown-subnet", "group.yaml:10: spec.subnets[1]: ", `"z" a, b`},
		"subnet twice":      {edit("name: b,", "name: a,", "[a, b]", "[a]"), "repeated-object", "cluster.yaml:14: spec.subnets[1].name: ", ""},
		"old kops":          {setup{kops: "1.33.1"}, "kops-version", "--kops-version: ", "1.34 to 1.37"},
		"short account":     {setup{flags: func(in *generator.Input) { in.AccountID = "123" }}, "bad-account", "--account-id: ", "12"},
		"low memory limit":  {setup{cluster: "karpenter: {memoryRequest: 2Gi, memoryLimit: 1Gi}"}, "conflicting-fields", "cluster.yaml:15: spec.karpenter.memoryLimit: ", "below spec.karpenter.memoryRequest"},
	})
}

func TestConfigsThatAreRefused(t *testing.T) {
	queue := func(options string) setup { return config("interruption: {enabled: true, queue: {" + options + "}}") }
	extend := func(yaml string) setup { return setup{extend: true, config: yaml} }
	statement := func(fields string) setup { return config("iam: {statements: [{" + fields + "}]}") }
	patch := func(kind, operation string) setup {
		return config("patches:\n- target: {kind: " + kind + "}\n  patch: '[" + operation + "]'")
	}
	const at = "config.yaml:4: spec."
	refused(t, map[string]problemCase{
		"unknown field":    {config("interuption: {}"), "unknown-field", at + "interuption: ", `"interruption"`},
		"wrong shape":      {config("interruption: true"), "wrong-type", at + "interruption: ", ""},
		"newer format":     {edit("kops-karpenter/v1alpha1\nkind: KarpenterAddon", "kops-karpenter/v2\nkind: KarpenterAddon"), "wrong-api-version", "config.yaml:1: apiVersion: ", ""},
		"kops's version":   {edit("kops-karpenter/v1alpha1\nkind: KarpenterAddon", "kops.k8s.io/v1alpha2\nkind: KarpenterAddon"), "wrong-api-version", "config.yaml:1: apiVersion: ", "reads kops-karpenter/v1alpha1"},
		"AWS's key":        {queue("kmsKeyARN: alias/aws/sqs"), "invalid-key", at + "interruption.queue.kmsKeyARN: ", "EventBridge"},
		"key by alias":     {queue("kmsKeyARN: 'arn:aws:kms:us-east-1:123456789012:alias/a'"), "invalid-key", at, "describe-key"},
		"key elsewhere":    {queue("kmsKeyARN: 'arn:aws:kms:eu-west-1:123456789012:key/a'"), "invalid-key", at, "in eu-west-1"},
		"queue elsewhere":  {queue("existing: 'https://sqs.eu-west-1.amazonaws.com/123456789012/q'"), "queue-elsewhere", at + "interruption.queue.existing: ", "in eu-west-1"},
		"another's queue":  {queue("existing: 'arn:aws:sqs:us-east-1:999999999999:q'"), "queue-elsewhere", at, "account 999999999999"},
		"NTH's queue":      {queue("existing: test-example-com-nth"), "queue-shared", at, "each would delete"},
		"FIFO":             {queue("existing: q.fifo"), "invalid-queue", at, "standard queue"},
		"queue on 1.37":    {setup{extend: true, kops: "1.37", config: queue("deadLetter: true").config}, "owned-by-kops", at + "interruption.queue: ", ""},
		"unknown gate":     {config("controller: {featureGates: {NodeRepar: true}}"), "unknown-gate", at + "controller.featureGates.NodeRepar: ", `"NodeRepair"`},
		"too new a gate":   {setup{extend: true, edits: []string{"{enabled: true}", "{enabled: true, featureGates: CapacityBuffer=true}"}}, "too-new", "cluster.yaml:15: spec.karpenter.featureGates: ", "1.14"},
		"gate of kops":     {extend("controller: {featureGates: {NodeRepair: true}}"), "set-by-kops", at, "add NodeRepair=true to spec.karpenter.featureGates"},
		"setting of kops":  {extend("controller: {settings: {logLevel: info}}"), "set-by-kops", at, "spec.karpenter.logLevel"},
		"env of kops":      {extend("controller: {env: [{name: AWS_REGION, value: x}]}"), "set-by-kops", at, "standalone mode"},
		"replicas of kops": {extend("controller: {replicas: 2}"), "set-by-kops", at + "controller.replicas: ", ""},
		"boundary of kops": {extend("iam: {permissionsBoundary: x}"), "set-by-kops", at, "spec.iam.permissionsBoundary in the Cluster"},
		"new setting":      {extend("controller: {settings: {legacyNodeRepair: true}}"), "too-new", at, "came with Karpenter 1.15"},
		"bad setting":      {config("controller: {settings: {amiRefreshInterval: 10s}}"), "wrong-type", at, "at least 1m"},
		"other name":       {config("controller: {settings: {clusterName: other}}"), "other-cluster-name", at, "create-tags"},
		"bad scheduler":    {config("controller: {settings: {schedulerConfig: {nothing: 1}}}"), "bad-setting", at, "would not start"},
		"two leaders":      {config("controller: {replicas: 2, settings: {disableLeaderElection: true}}"), "no-leader", at, "each launch"},
		"queue by env":     {config("controller: {env: [{name: INTERRUPTION_QUEUE, value: q}]}"), "has-own-field", at, "queue.existing"},
		"bad path":         {config("iam: {path: kubernetes}"), "bad-value", at + "iam.path: ", "/kubernetes/"},
		"no resource":      {statement("Effect: Allow, Action: 's3:*'"), "bad-statement", at + "iam.statements[0]: ", "Resource and NotResource"},
		"whole policy":     {statement("Statement: []"), "bad-statement", at, "whole policy"},
		"bad operator":     {statement("Effect: Allow, Action: '*', Resource: '*', Condition: {StringEqual: {a: b}}"), "bad-statement", at, "no such operator"},
		"curly quote":      {statement("Effect: Allow, Action: '*', Resource: 'arn:aws:s3:::“a”'"), "bad-statement", at, "U+00FF"},

		"patch of nothing": {config("patches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: x}}'}]"), "patch-no-target", at + "patches[0]: ", ""},
		"not a patch":      {config("patches: [{patch: hello}]"), "bad-patch", at + "patches[0]: ", "neither"},
		"patch renames":    {patch("NodePool", `{"op": "replace", "path": "/metadata/name", "value": "x"}`), "bad-patch", "config.yaml:5: spec.patches[0]: ", ""},
		"patch unlabels":   {patch("NodePool", `{"op": "remove", "path": "/metadata/labels"}`), "bad-patch", "config.yaml:5: spec.patches[0]: ", ""},
		"patch misspells":  {patch("Deployment", `{"op": "add", "path": "/spec/replica", "value": 1}`), "bad-patch", "config.yaml:5: spec.patches[0]: ", `"spec.replica"`},
		"patch of a pool":  {patch("NodePool", `{"op": "add", "path": "/spec/weight", "value": 0}`), "crd-rejects", at + "patches: ", "NodePool spec.weight"},
		"patch adds field": {patch("NodePool", `{"op": "add", "path": "/spec/wait", "value": 0}`), "bad-patch", "config.yaml:5: spec.patches[0]: ", `"spec.wait"`},
	})
}

func TestPoolsThatAreRefused(t *testing.T) {
	const at = "spec.nodePools.workers."
	on := func(kops, yaml string) setup { return setup{extend: true, kops: kops, config: pool(yaml)} }
	kubelet := func(version, fields string) setup {
		return setup{group: "kubelet: {" + fields + "}", edits: []string{"1.34.3", version}}
	}
	refused(t, map[string]problemCase{
		"misspelt field": {config(pool("nodePool:\n  disruption:\n    consolidateAftr: 5m")), "unknown-field", "config.yaml:8: " + at + "nodePool.disruption.consolidateAftr: ", `"consolidateAfter"`},
		"schedule with no duration": {config(pool("nodePool:\n  disruption:\n    budgets:\n    - nodes: 10%\n    - {nodes: '0', schedule: '@daily'}")),
			"crd-rejects", "config.yaml:8: " + at + "nodePool.disruption.budgets: ", "'schedule' set with 'duration'"},
		"weight on a static pool":  {setup{group: "minSize: 1", config: pool("nodePool:\n  disruption: {}\n  weight: 5")}, "crd-rejects", "config.yaml:8: " + at + "nodePool.weight: ", "static"},
		"weight on a kops's pool":  {setup{extend: true, group: "minSize: 1", config: pool("nodePool:\n  weight: 5")}, "crd-rejects", "config.yaml:7: " + at + "nodePool.weight: ", "static"},
		"out of range":             {config(pool("nodePool: {weight: 500}")), "crd-rejects", "config.yaml:6: " + at + "nodePool.weight: ", "100"},
		"days":                     {config(pool("nodePool: {template: {spec: {expireAfter: 30d}}}")), "wrong-type", "config.yaml:6: " + at + "nodePool.template.spec.expireAfter: ", "720h"},
		"bad cron":                 {config(pool("nodePool: {disruption: {budgets: [{nodes: 1, schedule: '61 * * * *', duration: 1h}]}}")), "invalid-schedule", "config.yaml:6: " + at + "nodePool.disruption.budgets[0].schedule: ", "cron"},
		"bad capacity type":        {config(pool("nodePool: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [Spot]}]}}}")), "karpenter-rejects", "config.yaml:6: " + at + "nodePool.template.spec.requirements: ", "no valid values"},
		"spec twice":               {config(pool("nodePool: {spec: {weight: 1}}")), "unknown-field", "config.yaml:6: ", "up one level"},
		"gates in the class":       {config(pool("nodeClass: {kubelet: {featureGates: {NodeSwap: true}}}")), "unknown-field", "config.yaml:6: " + at + "nodeClass.kubelet.featureGates: ", "InstanceGroup"},
		"swap in the class":        {config(pool("nodeClass: {kubelet: {memorySwap: {}}}")), "unknown-field", "config.yaml:6: ", "on the InstanceGroup"},
		"joining tag":              {config(pool("nodeClass: {tags: {KubernetesCluster: null}}")), "joining-tag", "config.yaml:6: " + at + `nodeClass.tags.KubernetesCluster: `, ""},
		"field of kops":            {on("1.36", "nodeClass: {amiSelectorTerms: [{id: ami-1}]}"), "owned-by-kops", "config.yaml:6: " + at + "nodeClass.amiSelectorTerms: ", "image InstanceGroup"},
		"limit of kops":            {on("1.37", "nodePool: {limits: {nodes: 3}}"), "owned-by-kops", "config.yaml:6: " + at + "nodePool.limits.nodes: ", "maxSize"},
		"tag of kops":              {on("1.36", "nodeClass: {tags: {Name: x}}"), "owned-by-kops", "config.yaml:6: ", "cloudLabels"},
		"new field":                {on("1.36", "nodeClass: {enclaveOptions: {enabled: true}}"), "too-new", "config.yaml:6: " + at + "nodeClass.enclaveOptions: ", "1.15 1.36 1.13.0"},
		"new value":                {on("1.36", "nodePool: {disruption: {consolidationPolicy: Balanced}}"), "too-new", "config.yaml:6: ", "Balanced 1.14"},
		"new operator":             {on("1.34", "nodePool: {template: {spec: {requirements: [{key: a, operator: Gte, values: [1]}]}}}"), "too-new", "config.yaml:6: " + at + "nodePool.template.spec.requirements[0].operator: ", "1.9"},
		"label on kops's pool":     {on("1.37", "nodePool: {template: {metadata: {labels: {team: a}}}}"), "owned-by-kops", "config.yaml:6: " + at + "nodePool.template.metadata.labels: ", "nodeLabels"},
		"new label":                {on("1.35", "nodePool: {template: {metadata: {labels: {node-role.kubernetes.io/ci: ''}}}}"), "too-new", "config.yaml:6: " + at + `nodePool.template.metadata.labels["node-role.kubernetes.io/ci"]: `, "1.9"},
		"new label of Karpenter's": {on("1.35", "nodePool: {template: {metadata: {labels: {karpenter.k8s.aws/instance-tenancy: default}}}}"), "too-new", "config.yaml:6: " + at + `nodePool.template.metadata.labels["karpenter.k8s.aws/instance-tenancy"]: `, "1.9"},
		"misspelt limit":           {config(pool("nodePool: {limits: {cpus: 8, nvidia.com/gpu: 0}}")), "unknown-resource", "config.yaml:6: " + at + "nodePool.limits.cpus: ", `"cpu"`},
		"no user data":             {config(pool("nodeClass: {userData: null}")), "no-nodeup", "config.yaml:6: " + at + "nodeClass.userData: ", ""},
		"other profile":            {config(pool("nodeClass: {instanceProfile: other}")), "foreign-role", "config.yaml:6: " + at + "nodeClass.instanceProfile: ", "spec.iam.profile"},
		"no such group":            {config("nodePools: {worker: {}}"), "unknown-group", "config.yaml:4: spec.nodePools.worker: ", `"workers"`},
		"ASG with nodes":           {setup{config: pool("{}"), edits: []string{"manager: Karpenter", "maxSize: 3"}}, "group-has-nodes", "group.yaml:7: spec.maxSize: ", ""},
		"ASG in extend mode":       {setup{extend: true, config: pool("{}"), edits: donor}, "group-has-asg", "config.yaml:5: spec.nodePools.workers: ", ""},
		"Karpenter group on 1.37":  {setup{kops: "1.37"}, "kops-rejects", "group.yaml:7: spec.manager: ", "0"},
		"static and no gate":       {setup{group: "minSize: 1", config: "controller: {featureGates: {StaticCapacity: false}}"}, "gate-off", "group.yaml:11: spec.minSize: ", "StaticCapacity"},
		"taint with no effect":     {setup{group: "taints: [a]"}, "invalid-taint", "group.yaml:11: spec.taints[0]: ", "NoSchedule"},
		"bad label of the group":   {setup{group: "nodeLabels: {a: b c}", config: pool("nodePool: {weight: 1}")}, "crd-rejects", "group.yaml:11: spec.nodeLabels: ", ""},
		"too much user data":       {setup{group: "additionalUserData: [{name: a, type: text/plain, content: " + strings.Repeat("a", 16200) + "}]"}, "user-data-too-large", "group.yaml:11: spec.additionalUserData: ", "16384"},
		"untagged subnets":         {setup{cluster: "DisableSubnetTags: true", edits: []string{"[a, b]", "[a]"}}, "subnet-not-selectable", "cluster.yaml:15: spec.DisableSubnetTags: ", ""},
		"swap with failSwapOn":     {kubelet("1.34.3", "memorySwapBehavior: LimitedSwap"), "kubelet-fails", "group.yaml:11: spec.kubelet.failSwapOn: ", ""},
		"UnlimitedSwap":            {kubelet("1.30.0", "memorySwapBehavior: UnlimitedSwap, failSwapOn: false"), "kubelet-fails", "group.yaml:11: spec.kubelet.memorySwapBehavior: ", "LimitedSwap NoSwap"},
		"swap before its default":  {kubelet("1.29.0", "memorySwapBehavior: LimitedSwap, failSwapOn: false"), "kubelet-fails", "group.yaml:11: spec.kubelet.featureGates.NodeSwap: ", ""},
		"swap gate locked":         {kubelet("1.34.0", "featureGates: {NodeSwap: false}"), "kubelet-fails", "group.yaml:11: spec.kubelet.featureGates.NodeSwap: ", ""},
		"reservation out of range": {kubelet("1.34.0", "kubeReserved: {memory: 1e999999999}"), "karpenter-rejects", "group.yaml:11: spec.kubelet: ", ""},
	})
}

func TestWarnings(t *testing.T) {
	quiet := func(yaml string) string { return "nodePool: {template: {spec: {expireAfter: Never}}, " + yaml + "}" }
	budget := func(fields string) setup { return config(pool(quiet("disruption: {budgets: [{" + fields + "}]}"))) }
	group := func(yaml string) setup { return setup{group: yaml, config: pool(graceful)} }
	edited := func(pairs ...string) setup { return setup{edits: pairs, config: pool(graceful)} }
	patched := func(yaml string) setup { return setup{extend: true, group: yaml, config: pool(graceful)} }
	template := func(yaml string) setup {
		return config(pool("nodePool: {template: {spec: {expireAfter: Never, " + yaml + "}}}"))
	}
	class := func(yaml string) setup { return config(pool("nodeClass: {" + yaml + "}\n" + graceful)) }
	const at, inClass = "config.yaml:6: spec.nodePools.workers.nodePool.", "config.yaml:6: spec.nodePools.workers.nodeClass."
	for name, c := range map[string]problemCase{
		"expiry":              {config(pool("nodePool: {template: {spec: {expireAfter: 1h}}}")), "expiry-can-hang", at + "template.spec.expireAfter: ", "terminationGracePeriod"},
		"zero budget":         {budget("nodes: 0%"), "budget-zero", at + "disruption.budgets[0].nodes: ", ""},
		"zero all day":        {budget("nodes: 0, schedule: '@daily', duration: 24h, reasons: [Empty]}, {nodes: 1"), "budget-zero", at + "disruption.budgets[0].nodes: ", "[Empty]"},
		"zero by night":       {budget("nodes: 0, schedule: '@daily', duration: 23h}, {nodes: 1"), "", "", ""},
		"zero on weekdays":    {budget("nodes: 0, schedule: '* * * * 1-5', duration: 1h}, {nodes: 1"), "", "", ""},
		"ten per cent":        {budget("nodes: 10%"), "", "", ""},
		"consolidation off":   {config(pool(quiet("disruption: {consolidateAfter: Never}"))), "no-consolidation", at + "disruption.consolidateAfter: ", "WhenEmpty"},
		"moving name":         {edited("ami-0123456789abcdef0", "ubuntu/noble-*"), "moving-image", "group.yaml:8: spec.image: ", ""},
		"moving parameter":    {edited("ami-0123456789abcdef0", "ssm:/aws/service/x/current/id"), "moving-image", "group.yaml:8: spec.image: ", ""},
		"pinned parameter":    {edited("ami-0123456789abcdef0", "ssm:/aws/service/x/20260610/id"), "", "", ""},
		"static pool":         {group("minSize: 2"), "static-pool", "group.yaml:11: spec.minSize: ", ""},
		"swap with no space":  {group("kubelet: {failSwapOn: false, memorySwapBehavior: LimitedSwap}"), "no-swap-space", "group.yaml:11: spec.kubelet.memorySwapBehavior: ", "swapon"},
		"two architectures":   {group("mixedInstancesPolicy: {instances: [t4g.large]}"), "kops-rejects", "group.yaml:11: spec.mixedInstancesPolicy.instances[0]: ", "t4g.large arm64"},
		"NTH's tag":           {group("cloudLabels: {aws-node-termination-handler/managed: ''}"), "tag-left-off", "group.yaml:11: spec.cloudLabels", ""},
		"misspelt for kops":   {group("rootVolumSize: 5"), "unknown-field", "group.yaml:11: spec.rootVolumSize: ", `"rootVolumeSize"`},
		"left out by kops":    {patched("volumes: [{device: /dev/xvdd, size: 1}]"), "unused-field", "group.yaml:11: spec.volumes: ", ""},
		"lasting taint":       {patched("taints: ['karpenter.sh/unregistered=:NoExecute']"), "lasting-startup-taint", "group.yaml:11: spec.taints: ", ""},
		"no guard":            {setup{kops: "1.35", config: pool(graceful)}, "no-unregistered-taint", "group.yaml:5: spec.kubelet.taints: ", "karpenter.sh/unregistered"},
		"mixed sizes by ENI":  {edited("calico", "amazonvpc", "t3.large", "'t3.large,m5.8xlarge'"), "pods-per-node", "group.yaml:5: spec.kubelet.maxPods: ", "110"},
		"zero limit":          {config(pool(quiet("limits: {nodes: 0}"))), "limit-zero", at + "limits.nodes: ", ""},
		"taint removed":       {setup{group: "taints: ['a:NoSchedule']", config: template("taints: []").config}, "taint-left-out", at + "template.spec.taints: ", ""},
		"other class":         {template("nodeClassRef: {name: default}"), "other-class", at + "template.spec.nodeClassRef.name: ", ""},
		"other role":          {class("role: other"), "foreign-role", inClass + "role: ", ""},
		"the node role":       {class("role: nodes.test.example.com"), "", "", ""},
		"no corrections":      {class("kubelet: null"), "kubelet-differs", inClass + "kubelet: ", ""},
		"kubelet only":        {class("kubelet: {cpuCFSQuota: false}"), "kubelet-differs", inClass + "kubelet.cpuCFSQuota: ", ""},
		"more pods":           {class("kubelet: {maxPods: 200}"), "kubelet-differs", inClass + "kubelet.maxPods: ", "110"},
		"instance store":      {class("instanceStorePolicy: RAID0"), "instance-store-unused", inClass + "instanceStorePolicy: ", "nodeup"},
		"reservation of kops": {setup{extend: true, config: class("capacityReservationSelectorTerms: [{id: cr-1}]").config}, "reservations-unused", inClass + "capacityReservationSelectorTerms: ", "reserved"},
		"reservation":         {class("capacityReservationSelectorTerms: [{id: cr-1}]"), "", "", ""},
		"early root volume":   {setup{extend: true, kops: "1.36.1", group: "rootVolumeSize: 9", config: pool(graceful)}, "unused-field", "group.yaml:11: spec.rootVolumeSize: ", "1.36.2"},
		"late merge":          {group("cloudLabels: {a: b, <<: {a: c}}"), "late-merge", "group.yaml:11: spec.cloudLabels.a: ", "<<"},
		"types by config":     {setup{edits: []string{"calico", "amazonvpc", "t3.large", "m6i.4xlarge"}, config: template("requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large, m6i.4xlarge]}]").config}, "pods-per-node", "group.yaml:5: spec.kubelet.maxPods: ", "110"},
		"idle patch":          {config(pool(graceful) + "patches: [{target: {kind: Secret}, patch: '[{\"op\": \"remove\", \"path\": \"/a\"}]'}]"), "patch-no-change", "config.yaml:7: spec.patches[0]: ", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.flags = withInterruption
			c.check(t, c.render(t).Warnings)

			c.flags = func(in *generator.Input) { in.Interruption, in.Strict = new(true), true }
			_, err := c.generate()
			refusal, _ := errors.AsType[generator.Problems](err)
			c.check(t, refusal)
		})
	}
	contains(t, config("interruption: {enabled: false}").render(t).warnings(), "config.yaml:4: spec.interruption.enabled: nothing handles")
}

func TestAllErrorsComeAtOnce(t *testing.T) {
	_, err := setup{
		edits:  []string{"us-east-1b", "us-west-2b", "[a, b]", "[a, z]"},
		config: "controller: {replica: 1, featureGates: {Nope: true}}\niam: {path: x}\n" + pool("nodePool: {weight: 0}"),
	}.generate()
	problems, _ := errors.AsType[generator.Problems](err)
	var places []string
	for _, p := range problems {
		places = append(places, fmt.Sprintf("%s:%d", p.File, p.Line))
	}
	equal(t, places, []string{"cluster.yaml:14", "config.yaml:4", "config.yaml:4", "config.yaml:5", "config.yaml:8", "group.yaml:10"})
}

func TestOneBadClusterDoesNotHideAnother(t *testing.T) {
	bad := strings.NewReplacer("test.example.com", "bad.example.com", "calico: {}", "calico: []").Replace(clusterText)
	inputs, err := generator.Load(generator.Source{Name: "all.yaml", Data: []byte(clusterText + "---\n" + bad)})
	check(t, err)
	_, err = generator.Generate(inputs[0])
	contains(t, fmt.Sprint(err), "all.yaml:24: spec.networking.calico: this is a list")
	_, err = generator.Generate(inputs[1])
	check(t, err)
}
