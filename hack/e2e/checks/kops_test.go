//go:build e2e

package checks_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

func warnings(t *testing.T, kops lab.KopsVersion, text string) string {
	inputs, err := generator.Load(generator.Source{Name: "input", Data: []byte(text)})
	check(t, err)
	inputs[0].KopsVersion = string(kops)
	result, err := generator.Generate(inputs[0])
	check(t, err)
	return generator.Problems(result.Warnings).Error()
}

// previewFails does not wait out the ten minutes for which kops retries an addon that it cannot render.
func previewFails(t *testing.T, kops *lab.Command) (fails bool, log string) {
	const hopeless = "error rendering addon"
	process := kops.Start()
	lab.Eventually(t, "kops's preview", func() error {
		if process.Running() && !strings.Contains(process.Log(), hopeless) {
			return errors.New("it is still running")
		}
		return nil
	})
	if process.Running() {
		process.Stop()
		return true, process.Log()
	}
	status, _ := process.Wait(0)
	return status != 0, process.Log()
}

// We must say that kops will fail exactly when it does.
func TestWhatKopsRejects(t *testing.T) {
	const sound = "role: Node, machineType: t3.large, subnets: [" + lab.Region + "a]"
	ranges := func(fields string) string {
		return sound + ", mixedInstancesPolicy: {instanceRequirements: {" + fields + "}}"
	}
	for _, kops := range []lab.KopsVersion{lab.Kops136, lab.Kops137} {
		t.Run(string(kops), func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			l.StartAWS()
			cluster := strings.NewReplacer(
				"enabled: true\n  api:", "enabled: true\n    featureGates: NodeRepair=true\n  api:",
				"  topology:", "  - {name: private, zone: "+lab.Region+"b, type: Private, cidr: 10.40.9.0/24, egress: External}\n  topology:",
			).Replace(l.ExtendSpec())
			l.Kops(kops, "create", "-f", l.WriteFile("spec.yaml", withWorkers(l, cluster, "workers", "manager: Karpenter, "+sound))).MustRun()
			for _, fields := range []string{
				sound, sound + ", minSize: 0", sound + ", maxSize: 0", sound + ", minSize: 1", sound + ", rootVolumeType: st1",
				sound + ", taints: ['a:NoSchedule', 'a:NoSchedule']", sound + ", mixedInstancesPolicy: {instances: [t4g.large]}",
				strings.Replace(sound, "t3.large", "t3.4xlarge", 1), strings.Replace(sound, "Node", "Bastion", 1), strings.Replace(sound, "]", ", private]", 1),
				ranges("cpu: {min: 1500m}"), ranges("memory: {min: 8Gi, max: 4Gi}"), ranges("excludedInstanceTypes: ['m*']"),
			} {
				spec := withWorkers(l, cluster, "workers", "manager: Karpenter, "+fields)
				// Straight into the state store, so that it is the update that judges it.
				l.WriteS3(l.ConfigBase()+"/instancegroup/workers", []byte(spec[strings.LastIndex(spec, "---")+4:]))
				fails, log := previewFails(t, l.Kops(kops, "update", "cluster"))
				if said := warnings(t, kops, spec); fails != strings.Contains(said, "`kops update cluster` will fail") || fails && fields == sound {
					t.Errorf("with %s we say:\n%s\nand kops fails: %t\n%s", fields, said, fails, log[max(0, len(log)-400):])
				}
			}
		})
	}
}

// The emulator has a copy of what EC2 says of each instance type. A pool that asks for just that must get no warning.
func TestNoRealInstanceTypeIsRuledOut(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	l.StartAWS()
	config := "---\napiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n" +
		"  nodePoolDefaults: {instanceGroup: workers, nodeClass: {amiSelectorTerms: [{id: ami-1}, {id: ami-2}]}}\n  nodePools:\n"
	var pools []string
	for pages := ec2.NewDescribeInstanceTypesPaginator(ec2.NewFromConfig(l.AWS), &ec2.DescribeInstanceTypesInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		check(t, err)
		for _, info := range page.InstanceTypes {
			pools = append(pools, fmt.Sprintf("    %s: {nodePool: {template: {spec: {requirements: [%s]}}}}\n", info.InstanceType, exactly(info)))
		}
	}
	if len(pools) < 1000 {
		t.Errorf("the emulator has only %d types", len(pools))
	}
	for some := range slices.Chunk(pools, 300) {
		for line := range strings.Lines(warnings(t, lab.Kops137, l.StandaloneSpec()+config+strings.Join(some, ""))) {
			expect(t, line, "requirements", false)
		}
	}
}

func exactly(info ec2types.InstanceTypeInfo) string {
	const prefix = "karpenter.k8s.aws/instance-"
	arch := "amd64"
	if strings.HasPrefix(string(info.ProcessorInfo.SupportedArchitectures[0]), "arm64") {
		arch = "arm64"
	}
	values := map[string]any{
		"node.kubernetes.io/instance-type": info.InstanceType, "kubernetes.io/arch": arch,
		prefix + "cpu": *info.VCpuInfo.DefaultVCpus, prefix + "memory": *info.MemoryInfo.SizeInMiB,
	}
	if maker := info.ProcessorInfo.Manufacturer; maker != nil {
		values[prefix+"cpu-manufacturer"] = strings.ToLower(*maker)
	}
	if info.GpuInfo != nil {
		values[prefix+"gpu-count"] = 1
	}
	if storage := info.InstanceStorageInfo; storage != nil && storage.NvmeSupport != ec2types.EphemeralNvmeSupportUnsupported {
		values[prefix+"local-nvme"] = 1
	}
	var requirements []string
	for key, value := range values {
		requirements = append(requirements, fmt.Sprintf("{key: %s, operator: In, values: ['%v']}", key, value))
	}
	return strings.Join(requirements, ", ")
}
