package generator_test

import (
	"fmt"
	"strings"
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

const kubeletOnVolume = "rootVolumeSize: 20\nvolumes: [{device: /dev/xvdd, size: 500}]\nvolumeMounts: [{device: /dev/xvdd, filesystem: ext4, path: /var/lib/kubelet}]"

func swapBy(command string) string {
	return "hooks: [{name: swap, manifest: \"" + command + "; mkswap /swap; swapon /swap\\n[Install]\\nWantedBy=multi-user.target\"}]"
}

func TestKarpenterPlansWithWhatTheKubeletsDiskHas(t *testing.T) {
	const marked, mount = "blockDeviceMappings: [{deviceName: /dev/xvdd, rootVolume: true}]", "volumeMounts: [{device: /dev/xvdd, filesystem: ext4, path: /var}]"
	for name, c := range map[string]struct {
		setup
		disks          int
		size, reserved string
	}{
		"the root":               {ofGroup(""), 1, "128Gi", "0"},
		"a volume":               {ofGroup(kubeletOnVolume), 2, "500Gi", "0"},
		"the same, marked":       {ofClass(marked).inGroup(kubeletOnVolume), 2, "500Gi", "0"},
		"a volume of the config": {ofClass("blockDeviceMappings: [{deviceName: /dev/xvdd, ebs: {volumeSize: 9Gi}}]").inGroup(mount), 2, "9Gi", "0"},
		"another folder":         {ofGroup(kubeletOnVolume).with("/var/lib/kubelet", "/var/lib/kube"), 2, "20Gi", "0"},
		"the kubelet elsewhere":  {ofGroup(kubeletOnVolume + "\nkubelet: {rootDir: /kubelet}"), 2, "20Gi", "0"},
		"the instance store":     {ofGroup(mount).with("/dev/xvdd", "/dev/nvme1n1"), 1, "128Gi", "0"},
		"swap by fallocate":      {ofGroup(swapBy("fallocate -l 8G /swap")), 1, "128Gi", "8Gi"},
		"swap by dd":             {ofGroup(swapBy("dd if=/dev/zero of=/swap bs=128M count=32")), 1, "128Gi", "4Gi"},
		"swap of no known size":  {ofGroup(swapBy("fallocate -l $SIZE /swap")), 1, "128Gi", "0"},
		"a file that is no swap": {ofGroup(swapBy("fallocate -l 8G /sw")), 1, "128Gi", "0"},
		"swap on another disk":   {ofGroup(kubeletOnVolume + "\n" + swapBy("fallocate -l 8G /swap")), 2, "500Gi", "0"},
		"room that is reserved":  {ofGroup("kubelet: {systemReserved: {ephemeral-storage: 9Gi}}\n" + swapBy("fallocate -l 8G /swap")), 1, "128Gi", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.render(t)
			disks := all[awsv1.EC2NodeClass](t, r.objects(), "EC2NodeClass")[0].Spec.BlockDeviceMappings
			model := instancetype.NewInstanceType(options.ToContext(t.Context(), &options.Options{}), t3Large, "us-east-1", nil, nil,
				disks, nil, nil, nil, nil, nil, nil, nil, nil, awsv1.AMIFamilyCustom, nil)
			equal(t, []any{len(disks), model.Capacity.StorageEphemeral().String(), r.spec("EC2NodeClass", "kubelet", "kubeReserved", "ephemeral-storage"), r.warnings()},
				[]any{c.disks, c.size, c.reserved, ""})
		})
	}
}

// Each of these is what a pool now gets from kops's spec, and what a published one must not get while it has nodes.
func TestWhatNodesNeedWaitsForAPublishedPool(t *testing.T) {
	const drivers, mixed = "containerd: {nvidiaGPU: {enabled: true}}", "mixedInstancesPolicy: {instances: [m6i.8xlarge]}"
	for name, c := range map[string]struct {
		setup
		kind, path, now, before string
	}{
		"the kubelet's disk": {ofGroup(kubeletOnVolume), "EC2NodeClass", "blockDeviceMappings", "volumeSize:500Gi volumeType:gp3] rootVolume:true", "volumeSize:20Gi volumeType:gp3] rootVolume:true"},
		"room for swap":      {ofGroup(swapBy("fallocate -l 8G /swap")), "EC2NodeClass", "kubelet", "ephemeral-storage:8Gi", "ephemeral-storage:0"},
		"a family with GPUs": {requires("family In g6").inCluster(drivers), "NodePool", "template metadata labels", "[kops.k8s.io/gpu:1 ", "map[node-role"},
		"any type with GPUs": {requires("gpu-count Gt 0").inCluster(drivers), "NodePool", "template metadata labels", "[kops.k8s.io/gpu:1 ", "map[node-role"},
		"an ASG's types":     {ofGroup(mixed).with(donor...), "NodePool", "template spec requirements", "[m6i.8xlarge]", "[m6i.8xlarge t3.large]"},
		"and their pods":     {ofGroup(mixed).with(donor...).with("calico", "amazonvpc"), "EC2NodeClass", "kubelet", "maxPods:110", "memory:0]]"},
	} {
		t.Run(name, func(t *testing.T) {
			field := func(r rendered) string { return fmt.Sprint(r.spec(c.kind, strings.Fields(c.path)...)) }
			published := c.publishedBy(t, secondRelease)
			contains(t, field(c.render(t)), c.now)
			contains(t, field(c.after(t, published, withNodes)), c.before)
			contains(t, field(c.after(t, published, noNodes)), c.now)
		})
	}
	for name, s := range map[string]setup{"no drivers": requires("family In g6"), "some types without": requires("family In g6 m6i").inCluster(drivers)} {
		if s.render(t).spec("NodePool", "template", "metadata", "labels", "kops.k8s.io/gpu") != nil {
			t.Errorf("%s: the pool has the label of GPU nodes", name)
		}
	}
}
