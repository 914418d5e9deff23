package generator_test

import (
	"fmt"
	"strings"
	"testing"
)

// Each case has an input that cannot work, and the same input after the fix that its warning advises.
func TestPoolsThatCannotWork(t *testing.T) {
	requires := func(requirements, class string) setup {
		return config(pool("nodePool: {template: {spec: {expireAfter: Never, requirements: [" + requirements + "]}}}\nnodeClass: {" + class + "}"))
	}
	const arm = "{key: kubernetes.io/arch, operator: In, values: [arm64]}, {key: node.kubernetes.io/instance-type, operator: In, values: [m7g.xlarge]}"
	disk := func(device string) setup {
		return requires("{key: kubernetes.io/os, operator: In, values: [linux]}", "blockDeviceMappings: [{deviceName: "+device+", ebs: {volumeSize: 300Gi}}]")
	}
	groups := func(n int, fields string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "\n---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: g%d}\nspec: {role: Node, machineType: t3.large, subnets: [a], %s}", i, fields)
		}
		return "subnets: [a, b]" + text.String()
	}
	withGroups := func(extend bool, n int, fields string) setup {
		return setup{extend: extend, edits: []string{"subnets: [a, b]", groups(n, fields)}}
	}
	withID := []string{"name: b, zone", "name: b, id: subnet-0123456789abcdef0, zone"}
	const driver = "taints: ['ebs.csi.aws.com/agent-not-ready=:NoExecute']"
	declared := pool("nodePool: {template: {spec: {startupTaints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]}}}")
	mixed := "mixedInstancesPolicy: {onDemandAboveBase: 0}"

	for name, test := range map[string]struct {
		broken, fixed setup
		at, says      string
	}{
		"another architecture": {requires(arm, ""), requires(arm, "amiSelectorTerms: [{id: ami-0fedcba9876543210}]"), "requirements", "no node is ever launched, since the group's image is amd64"},
		"another root device":  {disk("/dev/sda1"), disk("/dev/xvda"), "deviceName", "is a second disk"},
		"a driver's taint":     {setup{group: driver}, setup{group: driver, config: declared}, "spec.taints", "the pool has it for good"},
		"minSize 0":            {setup{extend: true, group: "minSize: 0"}, setup{extend: true}, "spec.minSize", "kops 1.36 rejects this"},
		"maxSize 0":            {setup{extend: true, group: "maxSize: 0"}, setup{extend: true, group: "maxSize: 1"}, "spec.maxSize", "kops 1.36 rejects this"},
		"a subnet with an id":  {setup{extend: true, edits: withID}, setup{edits: withID}, "spec.subnets", "which kops never puts on one that has an id"},
		"no subnet tags":       {setup{extend: true, cluster: "DisableSubnetTags: true"}, setup{extend: true}, "ubnetTags", "find their subnets by tags"},
		"too many subnet tags": {withGroups(true, 45, "manager: Karpenter"), withGroups(true, 44, "manager: Karpenter"), "spec.subnets[0]", "over EC2's limit of 50"},
		"a spot ASG":           {withGroups(true, 1, "maxPrice: '0.1'"), withGroups(false, 1, "maxPrice: '0.1'"), "spec.maxPrice", "nothing drains this ASG"},
		"a mixed ASG":          {withGroups(true, 1, mixed), withGroups(true, 1, mixed+", minSize: 0, maxSize: 0"), "onDemandAboveBase", "nothing drains this ASG"},
	} {
		t.Run(name, func(t *testing.T) {
			found := false
			for _, warning := range test.broken.render(t).Warnings {
				found = found || strings.Contains(warning.Message, test.says) && strings.Contains(warning.Field, test.at) && warning.Line > 0
			}
			if !found {
				t.Errorf("want %q at %s, among:\n%s", test.says, test.at, test.broken.render(t).warnings())
			}
			if warnings := test.fixed.render(t).warnings(); strings.Contains(warnings, test.says) {
				t.Errorf("after the fix:\n%s", warnings)
			}
		})
	}
	moved := setup{group: driver, config: declared}.render(t)
	equalsYAML(t, moved.spec("NodePool", "template", "spec", "startupTaints"), "[{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]")
	equal(t, moved.spec("NodePool", "template", "spec", "taints"), nil)
}
