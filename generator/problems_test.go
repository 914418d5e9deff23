package generator_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

// A problemCase gives exactly one error or warning, which starts with at and holds says.
type problemCase struct {
	setup
	at, says string
}

func (c problemCase) check(t *testing.T, problems []generator.Problem) {
	t.Helper()
	if text := generator.Problems(problems).Error(); len(problems) != 1 || !strings.HasPrefix(text, c.at) || !strings.Contains(text, c.says) {
		t.Errorf("got:\n%s\nwant one problem that starts with %q and holds %q", text, c.at, c.says)
	}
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
		"not AWS":           {edit("cloudProvider: aws", "cloudProvider: gce"), "cluster.yaml:6: spec.cloudProvider: ", "on gce"},
		"no OIDC provider":  {edit("enableAWSOIDCProvider: true", "enableAWSOIDCProvider: false"), "cluster.yaml:11: spec.serviceAccountIssuerDiscovery.enableAWSOIDCProvider: ", "set this to true"},
		"no iam":            {setup{extend: true, edits: []string{"  iam: {useServiceAccountExternalPermissions: true}\n", ""}}, "cluster.yaml:5: spec.iam.useServiceAccountExternalPermissions: ", "set it to true"},
		"NTH left on":       {setup{extend: true, cluster: "nodeTerminationHandler: {}"}, "cluster.yaml:16: spec.nodeTerminationHandler.enabled: ", "set this to false"},
		"second role":       {setup{extend: true, edits: []string{"iam: {", "iam: {serviceAccountExternalPermissions: [{name: karpenter, namespace: kube-system}], "}}, "cluster.yaml:10: ", "spec.iam.statements"},
		"new Kubernetes":    {edit("1.34.3", "1.38.0"), "cluster.yaml:8: spec.kubernetesVersion: ", "1.26 to 1.37, not 1.38"},
		"old Kubernetes":    {edit("1.34.3", "1.25.0"), "cluster.yaml:8: spec.kubernetesVersion: ", "upgrade Kubernetes"},
		"two regions":       {edit("us-east-1b", "us-west-2b"), "cluster.yaml:14: spec.subnets[1].zone: ", "one region"},
		"long name":         {edit("test.example.com", strings.Repeat("a", 107)), "cluster.yaml:4: metadata.name: ", "107 characters"},
		"name with a path":  {edit("name: test.example.com", "name: ../../etc"), "cluster.yaml:4: metadata.name: ", "not a cluster name"},
		"group with a path": {edit("name: workers", "name: ../workers"), "group.yaml:4: metadata.name: ", "cannot name a pool"},
		"unknown subnet":    {edit("[a, b]", "[a, z]"), "group.yaml:10: spec.subnets[1]: ", `"z" is not a subnet of this cluster; it has a, b`},
		"subnet twice":      {edit("name: b,", "name: a,", "[a, b]", "[a]"), "cluster.yaml:14: spec.subnets[1].name: ", "also named"},
		"old kops":          {setup{kops: "1.33.1"}, "--kops-version: ", "1.34 to 1.37"},
		"short account":     {setup{flags: func(in *generator.Input) { in.AccountID = "123" }}, "--account-id: ", "12 digits"},
		"low memory limit":  {setup{cluster: "karpenter: {memoryRequest: 2Gi, memoryLimit: 1Gi}"}, "cluster.yaml:15: spec.karpenter.memoryLimit: ", "below spec.karpenter.memoryRequest"},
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
		"unknown field":    {config("interuption: {}"), at + "interuption: ", `did you mean "interruption"?`},
		"wrong shape":      {config("interruption: true"), at + "interruption: ", "should be a map"},
		"newer format":     {edit("kops-karpenter/v1alpha1\nkind: KarpenterAddon", "kops-karpenter/v2\nkind: KarpenterAddon"), "config.yaml:1: apiVersion: ", "this release reads"},
		"kops's version":   {edit("kops-karpenter/v1alpha1\nkind: KarpenterAddon", "kops.k8s.io/v1alpha2\nkind: KarpenterAddon"), "config.yaml:1: apiVersion: ", "reads kops-karpenter/v1alpha1"},
		"AWS's key":        {queue("kmsKeyARN: alias/aws/sqs"), at + "interruption.queue.kmsKeyARN: ", "EventBridge cannot use"},
		"key by alias":     {queue("kmsKeyARN: 'arn:aws:kms:us-east-1:123456789012:alias/a'"), at, "describe-key"},
		"key elsewhere":    {queue("kmsKeyARN: 'arn:aws:kms:eu-west-1:123456789012:key/a'"), at, "in eu-west-1"},
		"queue elsewhere":  {queue("existing: 'https://sqs.eu-west-1.amazonaws.com/123456789012/q'"), at + "interruption.queue.existing: ", "in eu-west-1"},
		"another's queue":  {queue("existing: 'arn:aws:sqs:us-east-1:999999999999:q'"), at, "account 999999999999"},
		"NTH's queue":      {queue("existing: test-example-com-nth"), at, "each would delete"},
		"FIFO":             {queue("existing: q.fifo"), at, "standard queue"},
		"queue on 1.37":    {setup{extend: true, kops: "1.37", config: queue("deadLetter: true").config}, at + "interruption.queue: ", "standalone mode"},
		"unknown gate":     {config("controller: {featureGates: {NodeRepar: true}}"), at + "controller.featureGates.NodeRepar: ", `did you mean "NodeRepair"?`},
		"too new a gate":   {setup{extend: true, edits: []string{"{enabled: true}", "{enabled: true, featureGates: CapacityBuffer=true}"}}, "cluster.yaml:15: spec.karpenter.featureGates: ", "came with Karpenter 1.14"},
		"gate of kops":     {extend("controller: {featureGates: {NodeRepair: true}}"), at, "add NodeRepair=true to spec.karpenter.featureGates"},
		"setting of kops":  {extend("controller: {settings: {logLevel: info}}"), at, "spec.karpenter.logLevel"},
		"env of kops":      {extend("controller: {env: [{name: AWS_REGION, value: x}]}"), at, "standalone mode"},
		"replicas of kops": {extend("controller: {replicas: 2}"), at + "controller.replicas: ", "standalone mode"},
		"boundary of kops": {extend("iam: {permissionsBoundary: x}"), at, "spec.iam.permissionsBoundary in the Cluster"},
		"new setting":      {extend("controller: {settings: {legacyNodeRepair: true}}"), at, "came with Karpenter 1.15"},
		"bad setting":      {config("controller: {settings: {amiRefreshInterval: 10s}}"), at, "at least 1m"},
		"other name":       {config("controller: {settings: {clusterName: other}}"), at, "create-tags"},
		"bad scheduler":    {config("controller: {settings: {schedulerConfig: {nothing: 1}}}"), at, "would not start"},
		"two leaders":      {config("controller: {replicas: 2, settings: {disableLeaderElection: true}}"), at, "each launch"},
		"queue by env":     {config("controller: {env: [{name: INTERRUPTION_QUEUE, value: q}]}"), at, "queue.existing"},
		"bad path":         {config("iam: {path: kubernetes}"), at + "iam.path: ", "/kubernetes/"},
		"no resource":      {statement("Effect: Allow, Action: 's3:*'"), at + "iam.statements[0]: ", "exactly one of Resource and NotResource"},
		"whole policy":     {statement("Statement: []"), at, "whole policy"},
		"bad operator":     {statement("Effect: Allow, Action: '*', Resource: '*', Condition: {StringEqual: {a: b}}"), at, "no such operator"},
		"curly quote":      {statement("Effect: Allow, Action: '*', Resource: 'arn:aws:s3:::“a”'"), at, "U+00FF"},

		"patch of nothing": {config("patches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: x}}'}]"), at + "patches[0]: ", "it can name"},
		"not a patch":      {config("patches: [{patch: hello}]"), at + "patches[0]: ", "neither"},
		"patch renames":    {patch("NodePool", `{"op": "replace", "path": "/metadata/name", "value": "x"}`), "config.yaml:5: spec.patches[0]: ", "leave names"},
		"patch unlabels":   {patch("NodePool", `{"op": "remove", "path": "/metadata/labels"}`), "config.yaml:5: spec.patches[0]: ", "known to be ours"},
		"patch misspells":  {patch("Deployment", `{"op": "add", "path": "/spec/replica", "value": 1}`), "config.yaml:5: spec.patches[0]: ", `unknown field "spec.replica"`},
		"patch of a pool":  {patch("NodePool", `{"op": "add", "path": "/spec/weight", "value": 0}`), at + "patches: ", "NodePool workers: spec.weight: "},
		"patch adds field": {patch("NodePool", `{"op": "add", "path": "/spec/wait", "value": 0}`), "config.yaml:5: spec.patches[0]: ", `unknown field "spec.wait"`},
	})
}

func TestPoolsThatAreRefused(t *testing.T) {
	const at = "spec.nodePools.workers."
	on := func(kops, yaml string) setup { return setup{extend: true, kops: kops, config: pool(yaml)} }
	kubelet := func(version, fields string) setup {
		return setup{group: "kubelet: {" + fields + "}", edits: []string{"1.34.3", version}}
	}
	refused(t, map[string]problemCase{
		"misspelt field": {config(pool("nodePool:\n  disruption:\n    consolidateAftr: 5m")), "config.yaml:8: " + at + "nodePool.disruption.consolidateAftr: ", `did you mean "consolidateAfter"?`},
		"schedule with no duration": {config(pool("nodePool:\n  disruption:\n    budgets:\n    - nodes: 10%\n    - {nodes: '0', schedule: '@daily'}")),
			"config.yaml:8: " + at + "nodePool.disruption.budgets: ", "'schedule' must be set with 'duration'"},
		"weight on a static pool":  {setup{group: "minSize: 1", config: pool("nodePool:\n  disruption: {}\n  weight: 5")}, "config.yaml:8: " + at + "nodePool.weight: ", "static"},
		"weight on a kops's pool":  {setup{extend: true, group: "minSize: 1", config: pool("nodePool:\n  weight: 5")}, "config.yaml:7: " + at + "nodePool.weight: ", "static"},
		"out of range":             {config(pool("nodePool: {weight: 500}")), "config.yaml:6: " + at + "nodePool.weight: ", "less than or equal to 100"},
		"days":                     {config(pool("nodePool: {template: {spec: {expireAfter: 30d}}}")), "config.yaml:6: " + at + "nodePool.template.spec.expireAfter: ", "720h"},
		"bad cron":                 {config(pool("nodePool: {disruption: {budgets: [{nodes: 1, schedule: '61 * * * *', duration: 1h}]}}")), "config.yaml:6: " + at + "nodePool.disruption.budgets[0].schedule: ", "cron"},
		"bad capacity type":        {config(pool("nodePool: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [Spot]}]}}}")), "config.yaml:6: " + at + "nodePool.template.spec.requirements: ", "no valid values"},
		"spec twice":               {config(pool("nodePool: {spec: {weight: 1}}")), "config.yaml:6: ", "up one level"},
		"gates in the class":       {config(pool("nodeClass: {kubelet: {featureGates: {NodeSwap: true}}}")), "config.yaml:6: " + at + "nodeClass.kubelet.featureGates: ", "on the InstanceGroup"},
		"swap in the class":        {config(pool("nodeClass: {kubelet: {memorySwap: {}}}")), "config.yaml:6: ", "on the InstanceGroup"},
		"joining tag":              {config(pool("nodeClass: {tags: {KubernetesCluster: null}}")), "config.yaml:6: " + at + `nodeClass.tags.KubernetesCluster: `, "a node joins only if"},
		"field of kops":            {on("1.36", "nodeClass: {amiSelectorTerms: [{id: ami-1}]}"), "config.yaml:6: " + at + "nodeClass.amiSelectorTerms: ", "set image on the InstanceGroup"},
		"limit of kops":            {on("1.37", "nodePool: {limits: {nodes: 3}}"), "config.yaml:6: " + at + "nodePool.limits.nodes: ", "set maxSize"},
		"tag of kops":              {on("1.36", "nodeClass: {tags: {Name: x}}"), "config.yaml:6: ", "set cloudLabels"},
		"new field":                {on("1.36", "nodeClass: {enclaveOptions: {enabled: true}}"), "config.yaml:6: " + at + "nodeClass.enclaveOptions: ", "came with Karpenter 1.15, and kops 1.36 has 1.13.0"},
		"new value":                {on("1.36", "nodePool: {disruption: {consolidationPolicy: Balanced}}"), "config.yaml:6: ", "Balanced came with Karpenter 1.14"},
		"new operator":             {on("1.34", "nodePool: {template: {spec: {requirements: [{key: a, operator: Gte, values: [1]}]}}}"), "config.yaml:6: " + at + "nodePool.template.spec.requirements[0].operator: ", "1.9"},
		"label on kops's pool":     {on("1.37", "nodePool: {template: {metadata: {labels: {team: a}}}}"), "config.yaml:6: " + at + "nodePool.template.metadata.labels: ", "set nodeLabels"},
		"new label":                {on("1.35", "nodePool: {template: {metadata: {labels: {node-role.kubernetes.io/ci: ''}}}}"), "config.yaml:6: " + at + `nodePool.template.metadata.labels["node-role.kubernetes.io/ci"]: `, "1.9"},
		"new label of Karpenter's": {on("1.35", "nodePool: {template: {metadata: {labels: {karpenter.k8s.aws/instance-tenancy: default}}}}"), "config.yaml:6: " + at + `nodePool.template.metadata.labels["karpenter.k8s.aws/instance-tenancy"]: `, "came with Karpenter 1.9"},
		"misspelt limit":           {config(pool("nodePool: {limits: {cpus: 8, nvidia.com/gpu: 0}}")), "config.yaml:6: " + at + "nodePool.limits.cpus: ", `did you mean "cpu"?`},
		"no user data":             {config(pool("nodeClass: {userData: null}")), "config.yaml:6: " + at + "nodeClass.userData: ", "no node joins"},
		"other profile":            {config(pool("nodeClass: {instanceProfile: other}")), "config.yaml:6: " + at + "nodeClass.instanceProfile: ", "spec.iam.profile"},
		"no such group":            {config("nodePools: {worker: {}}"), "config.yaml:4: spec.nodePools.worker: ", `did you mean "workers"?`},
		"ASG with nodes":           {setup{config: pool("{}"), edits: []string{"manager: Karpenter", "maxSize: 3"}}, "group.yaml:7: spec.maxSize: ", "copy it under a new name"},
		"ASG in extend mode":       {setup{extend: true, config: pool("{}"), edits: donor}, "config.yaml:5: spec.nodePools.workers: ", "manager: Karpenter"},
		"Karpenter group on 1.37":  {setup{kops: "1.37"}, "group.yaml:7: spec.manager: ", "size 0"},
		"static and no gate":       {setup{group: "minSize: 1", config: "controller: {featureGates: {StaticCapacity: false}}"}, "group.yaml:11: spec.minSize: ", "StaticCapacity"},
		"taint with no effect":     {setup{group: "taints: [a]"}, "group.yaml:11: spec.taints[0]: ", "NoSchedule"},
		"bad label of the group":   {setup{group: "nodeLabels: {a: b c}", config: pool("nodePool: {weight: 1}")}, "group.yaml:11: spec.nodeLabels: ", "b c"},
		"too much user data":       {setup{group: "additionalUserData: [{name: a, type: text/plain, content: " + strings.Repeat("a", 16200) + "}]"}, "group.yaml:11: spec.additionalUserData: ", "EC2 takes 16384"},
		"untagged subnets":         {setup{cluster: "DisableSubnetTags: true", edits: []string{"[a, b]", "[a]"}}, "cluster.yaml:15: spec.DisableSubnetTags: ", "give its id"},
		"swap with failSwapOn":     {kubelet("1.34.3", "memorySwapBehavior: LimitedSwap"), "group.yaml:11: spec.kubelet.failSwapOn: ", "set this to false"},
		"UnlimitedSwap":            {kubelet("1.30.0", "memorySwapBehavior: UnlimitedSwap, failSwapOn: false"), "group.yaml:11: spec.kubelet.memorySwapBehavior: ", "LimitedSwap or NoSwap"},
		"swap before its default":  {kubelet("1.29.0", "memorySwapBehavior: LimitedSwap, failSwapOn: false"), "group.yaml:11: spec.kubelet.featureGates.NodeSwap: ", "needs this gate"},
		"swap gate locked":         {kubelet("1.34.0", "featureGates: {NodeSwap: false}"), "group.yaml:11: spec.kubelet.featureGates.NodeSwap: ", "locked on"},
		"reservation out of range": {kubelet("1.34.0", "kubeReserved: {memory: 1e999999999}"), "group.yaml:11: spec.kubelet: ", "out of range"},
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
		"expiry":              {config(pool("nodePool: {template: {spec: {expireAfter: 1h}}}")), at + "template.spec.expireAfter: ", "terminationGracePeriod"},
		"zero budget":         {budget("nodes: 0%"), at + "disruption.budgets[0].nodes: ", "always zero"},
		"zero all day":        {budget("nodes: 0, schedule: '@daily', duration: 24h, reasons: [Empty]}, {nodes: 1"), at + "disruption.budgets[0].nodes: ", "[Empty]"},
		"zero by night":       {budget("nodes: 0, schedule: '@daily', duration: 23h}, {nodes: 1"), "", ""},
		"zero on weekdays":    {budget("nodes: 0, schedule: '* * * * 1-5', duration: 1h}, {nodes: 1"), "", ""},
		"ten per cent":        {budget("nodes: 10%"), "", ""},
		"consolidation off":   {config(pool(quiet("disruption: {consolidateAfter: Never}"))), at + "disruption.consolidateAfter: ", "WhenEmpty"},
		"moving name":         {edited("ami-0123456789abcdef0", "ubuntu/noble-*"), "group.yaml:8: spec.image: ", "replaces every node"},
		"moving parameter":    {edited("ami-0123456789abcdef0", "ssm:/aws/service/x/current/id"), "group.yaml:8: spec.image: ", "replaces every node"},
		"pinned parameter":    {edited("ami-0123456789abcdef0", "ssm:/aws/service/x/20260610/id"), "", ""},
		"static pool":         {group("minSize: 2"), "group.yaml:11: spec.minSize: ", "not a floor"},
		"swap with no space":  {group("kubelet: {failSwapOn: false, memorySwapBehavior: LimitedSwap}"), "group.yaml:11: spec.kubelet.memorySwapBehavior: ", "swapon"},
		"two architectures":   {group("mixedInstancesPolicy: {instances: [t4g.large]}"), "group.yaml:11: spec.mixedInstancesPolicy.instances[0]: ", "t4g.large is arm64"},
		"NTH's tag":           {group("cloudLabels: {aws-node-termination-handler/managed: ''}"), "group.yaml:11: ", "drain them too"},
		"misspelt for kops":   {group("rootVolumSize: 5"), "group.yaml:11: spec.rootVolumSize: ", `kops ignores; did you mean "rootVolumeSize"?`},
		"left out by kops":    {patched("volumes: [{device: /dev/xvdd, size: 1}]"), "group.yaml:11: spec.volumes: ", "kops leaves it out"},
		"lasting taint":       {patched("taints: ['karpenter.sh/unregistered=:NoExecute']"), "group.yaml:11: spec.taints: ", "no pod fits"},
		"no guard":            {setup{kops: "1.35", config: pool(graceful)}, "group.yaml:5: spec.kubelet.taints: ", "karpenter.sh/unregistered"},
		"mixed sizes by ENI":  {edited("calico", "amazonvpc", "t3.large", "'t3.large,m5.8xlarge'"), "group.yaml:5: spec.kubelet.maxPods: ", "at most 110"},
		"zero limit":          {config(pool(quiet("limits: {nodes: 0}"))), "config.yaml:6: ", "no node is ever launched"},
		"taint removed":       {setup{group: "taints: ['a:NoSchedule']", config: template("taints: []").config}, at + "template.spec.taints: ", "still registers"},
		"other class":         {template("nodeClassRef: {name: default}"), at + "template.spec.nodeClassRef.name: ", "not in the package"},
		"other role":          {class("role: other"), inClass + "role: ", "admits only"},
		"the node role":       {class("role: nodes.test.example.com"), "", ""},
		"no corrections":      {class("kubelet: null"), inClass + "kubelet: ", "an EKS node"},
		"kubelet only":        {class("kubelet: {cpuCFSQuota: false}"), inClass + "kubelet.cpuCFSQuota: ", "never reaches"},
		"more pods":           {class("kubelet: {maxPods: 200}"), inClass + "kubelet.maxPods: ", "takes 110"},
		"instance store":      {class("instanceStorePolicy: RAID0"), inClass + "instanceStorePolicy: ", "nodeup"},
		"reservation of kops": {setup{extend: true, config: class("capacityReservationSelectorTerms: [{id: cr-1}]").config}, inClass + "capacityReservationSelectorTerms: ", "reserved"},
		"reservation":         {class("capacityReservationSelectorTerms: [{id: cr-1}]"), "", ""},
		"early root volume":   {setup{extend: true, kops: "1.36.1", group: "rootVolumeSize: 9", config: pool(graceful)}, "group.yaml:11: spec.rootVolumeSize: ", "1.36.2"},
		"late merge":          {group("cloudLabels: {a: b, <<: {a: c}}"), "group.yaml:11: spec.cloudLabels.a: ", "put the << first"},
		"types by config":     {setup{edits: []string{"calico", "amazonvpc", "t3.large", "m6i.4xlarge"}, config: template("requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large, m6i.4xlarge]}]").config}, "group.yaml:5: spec.kubelet.maxPods: ", "at most 110"},
		"idle patch":          {config(pool(graceful) + "patches: [{target: {kind: Secret}, patch: '[{\"op\": \"remove\", \"path\": \"/a\"}]'}]"), "config.yaml:7: spec.patches[0]: ", "changes nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			c.flags = withInterruption
			if r := c.render(t); c.at == "" {
				equal(t, r.warnings(), "")
				return
			}
			c.check(t, c.render(t).Warnings)

			c.flags = func(in *generator.Input) { in.Interruption, in.Strict = new(true), true }
			_, err := c.generate()
			contains(t, fmt.Sprint(err), c.says)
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
