package generator_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

const graceful = "nodePool: {template: {spec: {terminationGracePeriod: 24h}}}"

// donor makes the group an ordinary one of size 0.
var donor = []string{"manager: Karpenter", "minSize: 0\n  maxSize: 0\n  taints: ['karpenter.sh/unregistered=:NoExecute']"}

func TestOneConfigInEachMode(t *testing.T) {
	config := "interruption: {enabled: true}\n" + pool(`nodePool: {limits: {cpu: "200"}, disruption: {consolidateAfter: 5m}, template: {spec: {terminationGracePeriod: 24h}}}`)
	cilium := []string{"calico", "cilium"}
	for name, s := range map[string]setup{
		"standalone": {kops: "1.37", edits: append(cilium, donor...)},
		"kops 1.34":  {kops: "1.34", extend: true, edits: cilium},
		"kops 1.36":  {extend: true, edits: cilium},
	} {
		t.Run(name, func(t *testing.T) {
			s.config, s.facts = config, noNodes
			r := s.render(t)
			equalsYAML(t, r.spec("NodePool", "limits"), `cpu: "200"`)
			equalsYAML(t, r.spec("NodePool", "disruption"), "consolidateAfter: 5m")
			equalsYAML(t, r.spec("NodePool", "template", "spec", "terminationGracePeriod"), "24h")
			equalsYAML(t, r.spec("NodePool", "template", "spec", "startupTaints"), "[{key: node.cilium.io/agent-not-ready, effect: NoSchedule}]")
			equalsYAML(t, r.spec("NodePool", "template", "spec", "taints"), "null")
			equalsYAML(t, r.spec("EC2NodeClass", "kubelet", "maxPods"), "110")
			equal(t, strings.Contains(fmt.Sprint(r.spec("EC2NodeClass", "tags")), "termination-handler"), false)

			// Where kops makes the pools, we have no manifest of pools, and so no rule that prunes one.
			_, whole := r.Package.Files["manifests/pools.yaml"]
			equal(t, whole, name != "kops 1.36")
			equal(t, strings.Contains(string(r.Package.Files["channel.yaml"]), "NodePool"), whole)
			equal(t, r.spec("EC2NodeClass", "userData") != nil, whole)
		})
	}
}

func TestWhatAPoolTakesFromItsGroupAndConfig(t *testing.T) {
	const class, nodePool = "EC2NodeClass", "NodePool"
	image := func(to string) setup { return setup{edits: []string{"ami-0123456789abcdef0", to}} }
	vpcCNI := func(machine string) setup { return setup{edits: []string{"calico", "amazonvpc", "t3.large", machine}} }
	ranges := "mixedInstancesPolicy: {instanceRequirements: {cpu: {min: 1500m, max: 8}, memory: {min: 2G}}}"
	for name, c := range map[string]struct {
		setup
		kind, path, want string
	}{
		"image by owner":    {image("ubuntu/noble/x"), class, "amiSelectorTerms", `[{owner: "099720109477", name: noble/x}]`},
		"image of our own":  {image("golden-1"), class, "amiSelectorTerms", "[{owner: self, name: golden-1}]"},
		"image by SSM":      {image("ssm:/a/b"), class, "amiSelectorTerms", "[{ssmParameter: /a/b}]"},
		"subnet with an id": {setup{edits: append([]string{"name: b,", "name: b, id: subnet-1,"}, donor...), config: pool("{}")}, class, "subnetSelectorTerms", "[{tags: {KubernetesCluster: test.example.com, Name: a.test.example.com}}, {id: subnet-1}]"},
		"private subnets":   {setup{edits: []string{"Public", "Private"}}, class, "associatePublicIPAddress", "false"},
		"IPv6 metadata":     {setup{edits: []string{"name: a,", "name: a, ipv6CIDR: '/64#1',"}}, class, "metadataOptions", "{httpProtocolIPv6: enabled}"},

		"kubelet merge": {setup{cluster: "kubelet: {maxPods: 50, kubeReserved: {cpu: 1, memory: 1Gi}, evictionHard: 'nodefs.available<5%'}", group: "kubelet: {kubeReserved: {memory: 2Gi}, evictionHard: 'memory.available<1Gi'}"},
			class, "kubelet", `{maxPods: 50, kubeReserved: {cpu: "1", memory: 2Gi, ephemeral-storage: "0"}, evictionHard: {memory.available: 1Gi, nodefs.available: 0%}}`},
		"soft eviction":         {setup{group: "kubelet: {evictionSoft: 'memory.available<1Gi', evictionSoftGracePeriod: 'memory.available=1m'}"}, class, "kubelet evictionSoftGracePeriod", "{memory.available: 1m}"},
		"gates stay out":        {setup{group: "kubelet: {featureGates: {MemoryQoS: true}, failSwapOn: false}"}, class, "kubelet featureGates", "null"},
		"few addresses":         {vpcCNI("t3.large"), class, "kubelet maxPods", "null"},
		"many addresses":        {vpcCNI("m6i.12xlarge"), class, "kubelet maxPods", "110"},
		"Cilium on ENIs":        {setup{edits: []string{"calico: {}", "cilium: {ipam: eni}"}}, class, "kubelet maxPods", "null"},
		"taints of the kubelet": {setup{cluster: "kubelet: {taints: ['c=:NoExecute']}", config: "controller: {tolerations: [{key: c}]}", group: "taints: ['a=b:NoSchedule']"}, nodePool, "template spec taints", "[{key: a, value: b, effect: NoSchedule}, {key: c, effect: NoExecute}]"},
		"a GPU":                 {setup{group: "containerd: {nvidiaGPU: {enabled: true}}", edits: []string{"t3.large", "g5.xlarge"}}, nodePool, "template spec taints", "[{key: nvidia.com/gpu, effect: NoSchedule}]"},
		"drivers and no GPU":    {setup{cluster: "containerd: {nvidiaGPU: {enabled: true}}"}, nodePool, "template spec taints", "null"},
		"labels on 1.8":         {setup{extend: true, kops: "1.34", group: "nodeLabels: {kops.k8s.io/instancegroup: w}", config: pool("{}")}, nodePool, "template metadata labels", "{kops.k8s.io/instancegroup: w}"},
		"a static pool":         {setup{group: "minSize: 3"}, nodePool, "replicas", "3"},

		"null removes":      {setup{group: "minSize: 3", config: pool("nodePool: {replicas: null}")}, nodePool, "replicas", "null"},
		"maps merge":        {setup{group: "maxSize: 3", config: pool("nodePool: {limits: {cpu: 2.5}}")}, nodePool, "limits", `{nodes: "3", cpu: "2.5"}`},
		"lists replace":     {setup{config: pool("nodeClass: {subnetSelectorTerms: [{id: subnet-9}]}")}, class, "subnetSelectorTerms", "[{id: subnet-9}]"},
		"taints add up":     {setup{group: "taints: ['a=1:NoSchedule', 'b:NoSchedule']", config: pool("nodePool: {template: {spec: {taints: [{key: a, value: 2, effect: NoSchedule}]}}}")}, nodePool, "template spec taints", `[{key: a, value: "2", effect: NoSchedule}, {key: b, effect: NoSchedule}]`},
		"empty list clears": {setup{group: "taints: ['b:NoSchedule']", config: pool("nodePool: {template: {spec: {taints: []}}}")}, nodePool, "template spec taints", "[]"},
		"volumes merge": {setup{config: pool("nodeClass: {blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeType: gp2}}]}")},
			class, "blockDeviceMappings", "[{deviceName: /dev/xvda, rootVolume: true, ebs: {volumeSize: 128Gi, volumeType: gp2, encrypted: true, deleteOnTermination: true}}]"},
		"merged as kops does":     {setup{group: "cloudLabels: {a: b, <<: {a: c}}"}, class, "tags a", "c"},
		"a role ends the profile": {setup{config: pool("nodeClass: {role: mine}")}, class, "instanceProfile", "null"},
		"older CRDs need a delay": {setup{extend: true, config: pool("nodePool: {disruption: {budgets: [{nodes: 1}]}}")}, nodePool, "disruption", `{consolidateAfter: 0s, budgets: [{nodes: "1"}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			equalsYAML(t, c.render(t).spec(c.kind, strings.Fields(c.path)...), c.want)
		})
	}

	for name, c := range map[string]struct {
		setup
		want []string
	}{
		"Graviton":         {setup{edits: []string{"t3.large", "c7gn.large"}}, []string{"kubernetes.io/arch operator:In values:[arm64]"}},
		"not Graviton":     {setup{edits: []string{"t3.large", "g4dn.xlarge"}}, []string{"kubernetes.io/arch operator:In values:[amd64]"}},
		"spot":             {setup{group: "maxPrice: '1'"}, []string{"capacity-type operator:In values:[spot]"}},
		"fallback":         {setup{group: "mixedInstancesPolicy: {onDemandAboveBase: 0}"}, []string{"capacity-type operator:In values:[on-demand spot]"}},
		"reserved":         {setup{config: pool("nodeClass: {capacityReservationSelectorTerms: [{id: cr-1}]}")}, []string{"values:[on-demand reserved]"}},
		"ranges of an ASG": {setup{group: ranges, edits: donor, config: pool("{}")}, []string{"[amd64]] map[key:karpenter.k8s.aws/instance-cpu"}},
		"ranges":           {setup{group: ranges}, []string{"cpu operator:Gte values:[2]", "cpu operator:Lte values:[8]", "memory operator:Gte values:[1908]"}},
		"ranges on 1.8":    {setup{extend: true, kops: "1.35", group: ranges, config: pool("{}")}, []string{"cpu operator:Gt values:[1]", "cpu operator:Lt values:[9]", "memory operator:Gt values:[1907]"}},
		"replaced by key":  {setup{config: pool("nodePool: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: Exists}]}}}")}, []string{"instance-type operator:Exists] map[key:kubernetes.io/os", "[amd64]] map[key:karpenter.sh/capacity-type"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, want := range c.want {
				contains(t, fmt.Sprint(c.render(t).spec(nodePool, "template", "spec", "requirements")), want)
			}
		})
	}
}

func TestDefaultThresholdsAreThoseThatKopsGivesTheKubelet(t *testing.T) {
	var node struct{ KubeletConfig struct{ EvictionHard string } }
	check(t, yaml.Unmarshal(readFile(t, filepath.Join(kopsFixtures(t), "karpenter/data/aws_s3_object_nodeupconfig-karpenter-nodes-default_content")), &node))
	equalsYAML(t, setup{}.render(t).spec("EC2NodeClass", "kubelet", "evictionHard"), "{"+strings.ReplaceAll(node.KubeletConfig.EvictionHard, "<", ": ")+"}")
}

func TestAdditionalUserDataComesOutOfTheMIMEWhole(t *testing.T) {
	contents := []string{"#!/bin/sh\necho a\n--MIMEBOUNDARY\n--MIMEBOUNDARY--\n---\n{{ .x }} ${Y}", "größe\r\n", "no newline"}
	var parts []string
	for i, content := range contents {
		parts = append(parts, fmt.Sprintf(`{name: 'a "%d".sh', type: text/x-shellscript, content: %q}`, i, content))
	}
	userData := setup{group: "additionalUserData: [" + strings.Join(parts, ", ") + "]"}.render(t).spec("EC2NodeClass", "userData").(string)

	message, err := mail.ReadMessage(strings.NewReader(userData))
	check(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	check(t, err)
	reader := multipart.NewReader(message.Body, params["boundary"])
	for i, want := range append([]string{"#!/bin/bash\necho nodeup\n"}, contents...) {
		part, err := reader.NextPart()
		check(t, err)
		var body io.Reader = part
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, part)
		}
		got, err := io.ReadAll(body)
		check(t, err)
		equal(t, string(got), want)
		equal(t, part.FileName(), []string{"nodeup.sh", `a "0".sh`, `a "1".sh`, `a "2".sh`}[i])
	}
	_, err = reader.NextPart()
	equal(t, fmt.Sprint(err), "EOF")

	// A launch template's user data has these parts already.
	again := setup{group: "additionalUserData: [" + parts[2] + "]", edits: []string{`"#!/bin/bash\necho nodeup\n"`, fmt.Sprintf("%q", userData)}}
	equal(t, again.render(t).spec("EC2NodeClass", "userData"), any(userData))
}

func TestAGroupThatLeavesTheConfigGetsItsFieldsBack(t *testing.T) {
	next := func(facts []byte) rendered {
		sources := setup{extend: true}.sources()
		sources[3].Data = facts
		result, err := generate(sources, nil)
		check(t, err)
		return rendered{t, result}
	}
	released := next(setup{extend: true, config: pool("nodePool: {weight: 5}")}.render(t).Package.Files["facts.yaml"])
	equal(t, len(released.patches()), 3)
	equal(t, released.spec("NodePool"), nil)
	equal(t, released.spec("EC2NodeClass"), nil)
	contains(t, string(released.Package.Files["manifests/patcher.yaml"]), "resourceNames:\n  - workers")
	// The empty patches stay, since nothing says that the job has run.
	samePackage(t, next(released.Package.Files["facts.yaml"]).Package, released.Package)
}

func TestStoredConfigAndFactsGiveTheSamePackage(t *testing.T) {
	s := setup{
		flags: withInterruption, group: "minSize: 1",
		config: "controller: {settings: {vmMemoryOverheadPercent: 0.10, reservedENIs: 1}}\niam: {statements: [{Effect: Deny, Action: '*', Resource: '*'}]}\n" +
			pool("nodePool: {replicas: null, limits: {cpu: 8}}\nnodeClass: {tags: {a: 1.10}}"),
	}
	first := s.render(t).Package
	inputs, err := generator.Load(append(s.sources()[:2],
		generator.Source{Name: "config", Data: first.Files["config.yaml"]}, generator.Source{Name: "facts", Data: first.Files["facts.yaml"]})...)
	check(t, err)
	for range 3 {
		again, err := generator.Generate(inputs[0])
		check(t, err)
		samePackage(t, again.Package, first)
	}
}

func TestWarmPools(t *testing.T) {
	const onCluster, onGroup = "warmPool: {maxSize: 0}", "warmPool: {}"
	refused(t, map[string]problemCase{
		"on the cluster":      {setup{cluster: onCluster, edits: donor, config: pool("{}")}, "warm-pool", "cluster.yaml:15: spec.warmPool: ", ""},
		"on the group":        {setup{group: onGroup, edits: donor, config: pool("{}")}, "warm-pool", "group.yaml:13: spec.warmPool: ", ""},
		"a pool on kops 1.35": {setup{cluster: onCluster, extend: true, kops: "1.35", config: pool("{}")}, "warm-pool", "cluster.yaml:16: spec.warmPool: ", ""},
	})
	for name, c := range map[string]problemCase{
		"kops's pool":         {setup{cluster: onCluster, extend: true}, "warm-pool", "cluster.yaml:16: spec.warmPool: ", ""},
		"kops's pool, listed": {setup{group: onGroup, extend: true, config: pool(graceful)}, "warm-pool", "group.yaml:11: spec.warmPool: ", ""},
	} {
		c.flags = withInterruption
		t.Run(name, func(t *testing.T) { c.check(t, c.render(t).Warnings) })
	}
	t.Run("no pool", func(t *testing.T) {
		equal(t, setup{cluster: onCluster, group: onGroup, edits: donor, flags: withInterruption}.render(t).warnings(), "")
	})
}

func TestALimitOnNodesNeedsKarpenter111(t *testing.T) {
	warnings := func(limits string) []generator.Problem {
		config := pool(strings.Replace(graceful, "{", "{"+limits, 1))
		return setup{extend: true, kops: "1.35", group: "maxSize: 3\ntaints: ['karpenter.sh/unregistered=:NoExecute']", config: config, flags: withInterruption}.render(t).Warnings
	}
	problemCase{code: "limit-ignored", at: "group.yaml:11: spec.maxSize: ", facts: "limits.cpu"}.check(t, warnings(""))
	equal(t, len(warnings("limits: {cpu: 8}, ")), 0)
	equal(t, len(setup{extend: true, group: "maxSize: 3", config: pool(graceful), flags: withInterruption}.render(t).Warnings), 0)
}
