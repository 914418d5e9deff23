package generator_test

import (
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
)

var t3Large = ec2types.InstanceTypeInfo{
	InstanceType:  "t3.large",
	VCpuInfo:      &ec2types.VCpuInfo{DefaultVCpus: new(int32(2))},
	MemoryInfo:    &ec2types.MemoryInfo{SizeInMiB: new(int64(8192))},
	ProcessorInfo: &ec2types.ProcessorInfo{SupportedArchitectures: []ec2types.ArchitectureType{"x86_64"}},
	NetworkInfo: &ec2types.NetworkInfo{
		DefaultNetworkCardIndex: new(int32(0)), Ipv4AddressesPerInterface: new(int32(12)),
		NetworkCards: []ec2types.NetworkCardInfo{{MaximumNetworkInterfaces: new(int32(3))}},
	},
}

// Karpenter's own model of a node, given our class, must leave what the kubelet would.
func TestKarpenterPlansTheTrueCapacity(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		want string
	}{
		"kops's defaults":    {setup{}, `{pods: "110", cpu: "2", memory: 8092Mi}`},
		"reservations":       {setup{group: "kubelet: {maxPods: 60, kubeReserved: {cpu: 100m}, systemReserved: {memory: 92Mi}}"}, `{pods: "60", cpu: 1900m, memory: 8000Mi}`},
		"no memory eviction": {setup{cluster: "kubelet: {evictionHard: 'nodefs.available<5%'}"}, `{pods: "110", cpu: "2", memory: 8Gi}`},
		"the VPC CNI":        {edit("calico", "amazonvpc"), `{pods: "35", cpu: "2", memory: 8092Mi}`},
		"with none of ours":  {config(pool("nodeClass: {kubelet: null}")), `{pods: "35", cpu: 1930m, memory: 7452Mi}`},
	} {
		t.Run(name, func(t *testing.T) {
			class := all[awsv1.EC2NodeClass](t, c.render(t).objects(), "EC2NodeClass")[0]
			kubelet, err := awsv1.ParseKubeletConfig(class.Spec.Kubelet)
			check(t, err)
			maxPods, _ := kubelet.MaxPodsValue()
			model := instancetype.NewInstanceType(options.ToContext(t.Context(), &options.Options{}), t3Large, "us-east-1", nil, nil,
				class.Spec.BlockDeviceMappings, nil, nil, maxPods, kubelet.PodsPerCore, kubelet.KubeReserved, kubelet.SystemReserved,
				kubelet.EvictionHard, kubelet.EvictionSoft, class.AMIFamily(), nil)

			left, overhead := model.Capacity, model.Overhead.Total()
			cpu, memory := left.Cpu(), left.Memory()
			cpu.Sub(*overhead.Cpu())
			memory.Sub(*overhead.Memory())
			equalsYAML(t, map[string]any{"pods": left.Pods(), "cpu": cpu, "memory": memory}, c.want)
		})
	}
}
