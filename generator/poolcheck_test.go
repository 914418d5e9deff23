package generator_test

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// This file tests internal/render/poolcheck through the generator, as a user meets it.

const withPrefixes = "amazonvpc: {env: [{name: ENABLE_PREFIX_DELEGATION, value: 'true'}]}"

func budgets(list string) setup { return ofPool("disruption: {budgets: [" + list + "]}") }

func onENIs(maxPods string) setup {
	return ofGroup("kubelet: {maxPods: "+maxPods+"}").with("calico", "amazonvpc")
}

func besideUtility(terms string) setup {
	return ofClass("subnetSelectorTerms: ["+terms+"]").with("1b, type: Public}", "1b, type: Private}\n  - {name: u, zone: us-east-1b, type: Utility}", "type: Public", "type: Private")
}

func TestSettingsThatDoNotDoWhatTheySeemTo(t *testing.T) {
	adding := func(list, budget string) adviceCase {
		return adviceCase{budgets(list), "budget-gap", "budgets", budget, fix(list, list+", "+budget)}
	}
	limit := func(limits string, code problem.Code, facts, better string) adviceCase {
		return adviceCase{ofPool("limits: {"+limits+"}").with("t3.large", "r6a.8xlarge"), code, "limits", facts, fix(limits, better)}
	}
	lookalike := func(key, meant, value string) adviceCase {
		return adviceCase{ofTemplate("requirements: [{key: " + key + ", operator: In, values: [" + value + "]}]"), "lookalike-key", "requirements[0].key", meant, fix(key, meant)}
	}
	const (
		sunday, ofCluster = "{nodes: 20%, schedule: '0 2 * * sun', duration: 3h}", "{tags: {KubernetesCluster: test.example.com}}"
		ofNodes, marked   = "{tags: {Name: nodes.test.example.com}}", "[{deviceName: /dev/xvda}, {deviceName: /dev/xvdb, rootVolume: true, ebs: {volumeSize: 9Gi}}]"
	)
	tryAdvice(t, map[string]adviceCase{
		"a weekly window":      adding(sunday, `{nodes: "0", schedule: "0 5 * * sun", duration: 165h}`),
		"the same, as a limit": adding(sunday, `{nodes: "20%"}`),
		"a daily window":       adding("{nodes: '1', schedule: '0 23 * * *', duration: 90m}", `{nodes: "0", schedule: "30 0 * * *", duration: 22h30m}`),
		"a pause":              adding("{nodes: '0', schedule: '0 9 * * mon-fri', duration: 8h}", "{nodes: 10%}"),
		"no reason at all":     adding("{nodes: '1', reasons: []}, {nodes: '1', reasons: [Underutilized]}", "{nodes: 10%, reasons: [Drifted]}"),
		"a reason left out":    adding("{nodes: '1', reasons: [Drifted]}", "{nodes: 10%, reasons: [Underutilized]}"),

		"too few CPUs":      limit("cpu: 20", "limit-below-node", "r6a.8xlarge 32", "cpu: 32"),
		"too little memory": limit("memory: 100Gi", "limit-below-node", "262144Mi", "memory: 262144Mi"),
		"a limit on GPUs":   limit("gpu: 8", "unknown-resource", "nvidia.com/gpu", "nvidia.com/gpu: 8"),
		"a limit of 0":      {ofPool("limits: {cpu: 0}"), "limit-zero", "limits.cpu", "", fix("limits: {cpu: 0}}", "}, launch: false")},

		"a family in another domain": lookalike("node.kubernetes.io/instance-family", "karpenter.k8s.aws/instance-family", "c6i"),
		"a key of EKS":               lookalike("eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type", "spot"),

		"no metadata service":   {ofClass("metadataOptions: {httpEndpoint: disabled}"), "metadata-off", "httpEndpoint", "", fix("httpEndpoint: disabled", "")},
		"a variable in a tag":   {ofClass("subnetSelectorTerms: [{tags: {a: '${cluster}'}}]"), "variable-in-selector", "tags.a", "", fix("${cluster}", "b")},
		"a variable in a name":  {ofClass("amiSelectorTerms: [{name: '{{ .Values.image }}', owner: self}]"), "variable-in-selector", "[0].name", "", fix("{{ .Values.image }}", "b")},
		"every security group":  {ofClass("securityGroupSelectorTerms: [" + ofCluster + "]"), "selects-too-much", "[0]", "masters.test.example.com {tags {Name nodes.test.example.com}}", fix(ofCluster, ofNodes)},
		"the same, by wildcard": {ofClass("securityGroupSelectorTerms: [{name: '*.test.example.com'}]"), "selects-too-much", "[0]", "masters.test.example.com", fix("*.test", "nodes.test")},
		"every subnet":          {besideUtility(ofCluster), "selects-too-much", "[0]", "u", fix("com}}]", "com, SubnetType: Private}}]")},
		"a disk that is unused": {ofClass("blockDeviceMappings: " + marked), "not-the-root-device", "rootVolume", "", fix("role: Node", "role: Node\n  volumeMounts: QUOTED")},

		"too few addresses":       {onENIs("100"), "too-few-addresses", "kubelet.maxPods", "a t3.large 35 pods", fix("maxPods: 100", "")},
		"the same, with prefixes": {onENIs("100"), "too-few-addresses", "kubelet.maxPods", "", fix("amazonvpc: {}", withPrefixes)},
		"the same, on the class":  {ofClass("kubelet: {maxPods: 100}").with("calico: {}", "cilium: {ipam: eni}"), "too-few-addresses", "nodeClass.kubelet.maxPods", "", fix("t3.large", "m6i.4xlarge")},
	})

	for _, s := range []setup{ofPool("limits: {cpu: 1}"), ofClass("metadataOptions: {httpEndpoint: disabled}"), ofClass("subnetSelectorTerms: [{tags: {a: '${b}'}}]")} {
		if _, err := s.generate(); err == nil {
			t.Errorf("a pool that cannot work is rendered: %s", s.config)
		}
	}
}

func TestSettingsThatDoWhatTheySeemToGetNoWarning(t *testing.T) {
	for name, s := range map[string]setup{
		"two windows with no gap":    budgets("{nodes: '0', schedule: '0 8 * * *', duration: 12h}, {nodes: '2', schedule: '0 20 * * *', duration: 12h}"),
		"no limit on empty nodes":    budgets("{nodes: '1', reasons: [Drifted, Underutilized]}"),
		"a reason that cannot arise": ofPool("disruption: {consolidationPolicy: WhenEmpty, budgets: [{nodes: '1', reasons: [Drifted]}]}"),
		"a limit of one node":        ofPool("limits: {cpu: 2, memory: 7600Mi}"),
		"a type of an unknown size":  ofPool("limits: {cpu: 1}").with("t3.large", "i4i.large"),
		"a label of one's own":       ofTemplate("requirements: [{key: example.com/zone, operator: Exists}, {key: node.kubernetes.io/lifecycle, operator: In, values: [a]}]"),
		"an old name of a label":     requires("old-type In t3.large"),
		"a dollar in a tag":          ofClass("subnetSelectorTerms: [{tags: {price: $5}}]"),
		"a tag of one's own":         ofClass("securityGroupSelectorTerms: [{tags: {KubernetesCluster: test.example.com, karpenter.sh/discovery: a}}]"),
		"a utility subnet by name":   besideUtility("{tags: {Name: u.test.example.com}}"),
		"no utility subnet":          ofClass("subnetSelectorTerms: [{tags: {KubernetesCluster: test.example.com}}]"),
		"as many pods as addresses":  onENIs("35"),
		"a small type with a GPU":    edit("calico", "amazonvpc", "t3.large", "g6.xlarge"),
		"many pods on Calico":        ofGroup("kubelet: {maxPods: 200}"),
		"prefixes with Cilium":       ofGroup("kubelet: {maxPods: 100}").with("calico: {}", "cilium: {ipam: eni, extraConfig: {aws-enable-prefix-delegation: 'true'}}"),
	} {
		t.Run(name, func(t *testing.T) { equal(t, s.problems(t), nil) })
	}
}
