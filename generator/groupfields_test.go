package generator_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/kops/pkg/apis/kops"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

// throughNodeup lists the fields that reach the node in the configuration that its user data points to.
var throughNodeup = []string{
	"volumeMounts", "hooks", "fileAssets", "sysctlParameters", "compressUserData", "updatePolicy", "containerd", "packages",
}

// samples has a value for each other field, in v1alpha3. A field that is not here has its own fields here.
var samples = map[string]string{
	"manager": "CloudGroup", "role": "Bastion", "image": "ubuntu/other", "minSize": "1", "maxSize": "3",
	"autoscale": "true", "autoscalePriority": "5", "machineType": "m5.large", "subnets": "[c]", "zones": "[us-east-1a]",
	"maxPrice": `"0.1"`, "spotDurationInMinutes": "60", "cpuCredits": "unlimited", "associatePublicIP": "false",
	"additionalSecurityGroups": "[sg-1]", "cloudLabels": "{a: b}", "nodeLabels": "{a: b}", "tenancy": "dedicated",
	"kubelet": "{maxPods: 20}", "taints": "['a=b:NoSchedule']", "capacityRebalance": "true", "suspendProcesses": "[AZRebalance]",
	"additionalUserData": "[{name: a, type: text/x-shellscript, content: b}]", "externalLoadBalancers": "[{loadBalancerName: a}]",
	"detailedInstanceMonitoring": "true", "iam.profile": "arn:aws:iam::123456789012:instance-profile/p", "securityGroupOverride": "sg-1",
	"instanceProtection": "true", "rollingUpdate": "{maxSurge: 1}", "instanceInterruptionBehavior": "stop",
	"guestAccelerators": "[{acceleratorCount: 1}]", "maxInstanceLifetime": "24h", "gcpProvisioningModel": "SPOT",
	"volumes": "[{device: /dev/xvdd, size: 20}]",

	"rootVolume.size": "50", "rootVolume.type": "io2", "rootVolume.iops": "5000", "rootVolume.throughput": "500",
	"rootVolume.optimization": "true", "rootVolume.encryption": "false", "rootVolume.encryptionKey": "key",

	"instanceMetadata.httpPutResponseHopLimit": "2", "instanceMetadata.httpTokens": "optional",

	"mixedInstancesPolicy.instances": "[m5.large]", "mixedInstancesPolicy.onDemandAllocationStrategy": "prioritized",
	"mixedInstancesPolicy.onDemandBase": "1", "mixedInstancesPolicy.onDemandAboveBase": "0",
	"mixedInstancesPolicy.spotAllocationStrategy": "lowest-price", "mixedInstancesPolicy.spotInstancePools": "2",
	"mixedInstancesPolicy.instanceRequirements.cpu.min": "2", "mixedInstancesPolicy.instanceRequirements.cpu.max": "8",
	"mixedInstancesPolicy.instanceRequirements.memory.min": "2Gi", "mixedInstancesPolicy.instanceRequirements.memory.max": "8Gi",
	"mixedInstancesPolicy.instanceRequirements.excludedInstanceTypes": "[m3.*]",
}

func TestNoFieldOfAGroupIsDroppedInSilence(t *testing.T) {
	renderWith := func(t *testing.T, path string) (pools, said string) {
		sources := setup{cluster: "- {name: c, zone: us-east-1c, type: Public, id: subnet-c}"}.sources()
		var group map[string]any
		check(t, yaml.Unmarshal([]byte(strings.Replace(groupText, "v1alpha2", "v1alpha3", 1)), &group))
		if path != "" {
			var sample any
			check(t, yaml.Unmarshal([]byte(samples[path]), &sample))
			for _, key := range slices.Backward(strings.Split("spec."+path, ".")) {
				sample = map[string]any{key: sample}
			}
			overlay(group, sample.(map[string]any))
		}
		var err error
		sources[1].Data, err = yaml.Marshal(group)
		check(t, err)
		result, err := generate(sources, func(in *generator.Input) { in.KopsVersion = "1.36" })
		check(t, err)
		return string(result.Package.Files["manifests/pools.yaml"]), rendered{t, result}.warnings()
	}
	plain, _ := renderWith(t, "")

	var walk func(prefix string, fields reflect.Type)
	walk = func(prefix string, fields reflect.Type) {
		for field := range fields.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			path := prefix + name
			switch {
			case slices.Contains(throughNodeup, path):
			case path == "warmPool": // refused; see TestWarmPools
			case samples[path] != "":
				t.Run(path, func(t *testing.T) {
					pools, said := renderWith(t, path)
					if strings.Contains(said, "unknown field") || (pools == plain && !strings.Contains(said, " spec."+path+": not carried over")) {
						t.Errorf("the field changes nothing in the pool, and no warning says so:\n%s", said)
					}
				})
			case field.Type.Kind() == reflect.Pointer && field.Type.Elem().Kind() == reflect.Struct:
				walk(path+".", field.Type.Elem())
			default:
				t.Errorf("%s is new: carry it over or warn about it, and give it a sample", path)
			}
		}
	}
	walk("", reflect.TypeFor[kops.InstanceGroupSpec]())
}
