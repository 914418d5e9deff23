package importer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awsoptions "github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// plannedStorage asks Karpenter how much ephemeral storage it expects on a node of a class.
func plannedStorage(t *testing.T, class *kube.Object) string {
	info := ec2types.InstanceTypeInfo{
		InstanceType: "m5.large", ProcessorInfo: &ec2types.ProcessorInfo{SupportedArchitectures: []ec2types.ArchitectureType{"x86_64"}},
		VCpuInfo: &ec2types.VCpuInfo{DefaultVCpus: new(int32(2))}, MemoryInfo: &ec2types.MemoryInfo{SizeInMiB: new(int64(8192))},
		NetworkInfo: &ec2types.NetworkInfo{
			DefaultNetworkCardIndex: new(int32(0)), Ipv4AddressesPerInterface: new(int32(10)), MaximumNetworkInterfaces: new(int32(3)),
			NetworkCards: []ec2types.NetworkCardInfo{{MaximumNetworkInterfaces: new(int32(3))}},
		},
	}
	spec := typed[awsv1.EC2NodeClass](class).Spec
	planned := instancetype.NewInstanceType(awsoptions.ToContext(t.Context(), &awsoptions.Options{}), info, "us-east-1", nil, nil,
		spec.BlockDeviceMappings, spec.InstanceStorePolicy, nil, nil, nil, nil, nil, nil, nil, awsv1.AMIFamilyCustom, nil)
	return planned.Capacity.StorageEphemeral().String()
}

func TestKarpenterPlansWithTheSameDisk(t *testing.T) {
	const root, data = "{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi}}", "{deviceName: /dev/xvdb, ebs: {volumeSize: 500Gi}}"
	for _, c := range [][2]string{
		{data + ", " + root, "50Gi"},
		{root + ", " + data, "500Gi"},
		{strings.Replace(data, "ebs", "rootVolume: true, ebs", 1) + ", " + root, "500Gi"},
	} {
		s := setup{edits: inClass("blockDeviceMappings: [" + c[0] + "]")}
		result := s.mustRun(t)
		s.expectSameHashes(t, result)
		// The plan must also outlast the imported block.
		for _, when := range []setup{s, {ofKops: nextScript()}} {
			equal(t, "the storage with "+c[0], c[1], plannedStorage(t, named(t, when.delivered(t, result.Config), kube.NodeClass, "default")))
		}
	}
}

// A picker writes YAML from seeded choices.
type picker struct{ *rand.Rand }

func (p picker) one(choices ...string) string { return choices[p.IntN(len(choices))] }

// some returns about half of the choices, in any order, for a map or a list on one line.
func (p picker) some(choices ...string) string {
	p.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return strings.Join(slices.DeleteFunc(choices, func(string) bool { return p.IntN(2) == 0 }), ", ")
}

func (p picker) pool(name, class string) string {
	requirements := p.some(
		"{key: karpenter.sh/capacity-type, operator: In, values: ["+p.one("spot", "on-demand", "spot, on-demand")+"]}",
		"{key: kubernetes.io/arch, operator: In, values: [amd64]}",
		"{key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ['1']}",
		"{key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ['33']}",
		"{key: karpenter.k8s.aws/instance-family, operator: "+p.one("Exists, minValues: 2", "In, values: [m5, c5], minValues: 2", "NotIn, values: [t2]")+"}",
		"{key: node.kubernetes.io/instance-type, operator: NotIn, values: [t3.large]}",
		"{key: example.com/tier, operator: "+p.one("Exists", "DoesNotExist", "In, values: [a, b]")+"}")
	template := p.some("expireAfter: "+p.one("Never", "720h", "90m"), "terminationGracePeriod: 1h",
		"taints: ["+p.some("{key: a, effect: NoSchedule}", "{key: a, value: b, effect: NoExecute}", "{key: b, value: '1', effect: PreferNoSchedule}")+"]",
		"startupTaints: ["+p.some("{key: node.cilium.io/agent-not-ready, value: 'true', effect: NoExecute}", "{key: c, effect: NoSchedule}")+"]")
	metadata := p.some("labels: {"+p.some("team: a", "version: '1.10'", "'on': 'no'")+"}", "annotations: {a: b}")
	disruption := p.some("consolidationPolicy: WhenEmpty", "budgets: ["+p.one("{nodes: '0'}", "{nodes: 20%}, {nodes: '0', schedule: '@daily', duration: 1h, reasons: [Drifted]}")+"]")
	rest := p.some("disruption: {consolidateAfter: "+p.one("0s", "Never", "300s")+", "+disruption+"}",
		p.one("limits: {cpu: 100, memory: 1Ti}, weight: 10", "limits: {cpu: '1k'}", "limits: {}", "replicas: 2", "replicas: 2, weight: 10"))
	return fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {template: {metadata: {%s}, spec: "+
		"{nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %s}, requirements: [%s], %s}}, %s}}\n", name, metadata, class, requirements, template, rest)
}

func (p picker) class(name string) string {
	marked := p.one("a", "b", "", "")
	disk := func(letter, size string) string {
		mark := map[bool]string{true: "rootVolume: true, "}[letter == marked]
		return "{deviceName: /dev/xvd" + letter + ", " + mark + "ebs: {volumeSize: " + size + ", " + p.some("volumeType: "+p.one("gp3", "gp2"), "encrypted: "+p.one("true", "false")) + "}}"
	}
	fields := p.some("blockDeviceMappings: ["+p.some(disk("a", p.one("50Gi", "128Gi")), disk("b", "500Gi"), disk("c", "70G"))+"]",
		"kubelet: {"+p.some("maxPods: "+p.one("110", "30"), "podsPerCore: 8", "kubeReserved: {cpu: 100m}", "systemReserved: {memory: 1Gi}", "evictionHard: {memory.available: 5%}")+"}",
		"instanceStorePolicy: RAID0", "detailedMonitoring: true", "associatePublicIPAddress: "+p.one("true", "false"), "metadataOptions: {httpPutResponseHopLimit: 2}")
	return fmt.Sprintf("---\n{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: %s}, spec: {amiFamily: Custom, amiSelectorTerms: [{id: ami-0123456789abcdef0}], "+
		"%s: nodes.test.example.com, securityGroupSelectorTerms: [{id: sg-0123456789abcdef0}], subnetSelectorTerms: [{id: subnet-0123456789abcdef0}], userData: USER_DATA, "+
		"tags: {KubernetesCluster: test.example.com, kops.k8s.io/instancegroup: workers, %s}, %s}}\n", name, p.one("role", "instanceProfile"), p.some("Name: a", "cost: '1'"), fields)
}

func (p picker) setup() setup {
	class := p.one("default", "workers", "a")
	s := setup{pools: p.class(class) + p.pool(p.one("a", "workers"), class) + p.pool("b", class)}
	s.userData = p.one(kopsScript(), strings.TrimSpace(kopsScript()), inParts(kopsScript()))
	s.edits = []string{"{cilium: {}}", p.one("{cilium: {}}", "{calico: {}}", "{amazonvpc: {}}"),
		"  role: Node", "  role: Node\n  " + p.one("nodeLabels: {c: d}", "rootVolumeSize: 50", "volumes: [{device: /dev/xvdd, size: 20}]", "taints: [g=h:NoSchedule]")}
	return s
}

// Generated pools and classes are imported with the same meaning, or refused at a field of theirs.
func TestMeaningIsKeptOrTheFieldIsRefused(t *testing.T) {
	const cases = 60
	imported := 0
	for seed := range uint64(cases) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := picker{rand.New(rand.NewPCG(seed, 0))}.setup()
			result, err := s.run(t)
			if refused, _ := errors.AsType[problem.List](err); err != nil {
				if len(refused) == 0 || slices.ContainsFunc(refused, func(p problem.Problem) bool {
					return p.File != "pools.yaml" || p.Field == "" || p.Code == "meaning-changes"
				}) {
					t.Errorf("%v\n%s", err, s.pools)
				}
				return
			}
			imported++
			s.expectSameHashes(t, result)
			originals, delivered := cloudtest.Must(kube.Parse([]byte(s.poolsText()))), s.delivered(t, result.Config)
			class := named(t, delivered, kube.NodeClass, originals[0].GetName())
			equal(t, "the planned storage", plannedStorage(t, originals[0]), plannedStorage(t, class))
			for _, pool := range originals[1:] {
				expectSameMeaning(t, pool, named(t, delivered, kube.NodePool, pool.GetName()))

				var config map[string]any
				cloudtest.Must(0, yaml.Unmarshal(result.Config, &config))
				delete(kube.Entries(config, "spec", "nodePools"), pool.GetName())
				equal(t, "the class without the pool "+pool.GetName(), kube.SpecOf(class),
					kube.SpecOf(named(t, s.delivered(t, cloudtest.Must(yaml.Marshal(config))), kube.NodeClass, class.GetName())))
			}
		})
	}
	if imported < cases/2 {
		t.Errorf("only %d of %d were imported", imported, cases)
	}
}
