package generator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

const (
	anyImage = "ami-0123456789abcdef0"
	noble    = "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610"
)

// requires makes a config of requirements such as "category In c m", to which "min=2" adds minValues.
func requires(requirements ...string) setup {
	keys := map[string]string{
		"arch": "kubernetes.io/arch", "os": "kubernetes.io/os", "type": "node.kubernetes.io/instance-type", "capacity": "karpenter.sh/capacity-type",
		"zone": "topology.kubernetes.io/zone", "region": "topology.kubernetes.io/region", "team": "team", "old-type": "beta.kubernetes.io/instance-type",
	}
	var written []string
	for _, requirement := range requirements {
		requirement, least, hasLeast := strings.Cut(requirement, " min=")
		words := strings.Fields(requirement)
		key := keys[words[0]]
		if key == "" {
			key = "karpenter.k8s.aws/instance-" + words[0]
		}
		text := fmt.Sprintf("key: %s, operator: %s, values: [%s]", key, words[1], strings.Join(words[2:], ", "))
		if hasLeast {
			text += ", minValues: " + least
		}
		written = append(written, "{"+text+"}")
	}
	return ofTemplate("requirements: [" + strings.Join(written, ", ") + "]")
}

func TestRequirementsThatCannotBeMet(t *testing.T) {
	const at = "requirements"
	addImages := fix("nodeClass: {}", "nodeClass: {amiSelectorTerms: QUOTED}")
	rootDevices := map[bool]string{true: "/dev/sda1", false: "/dev/xvda"}
	withImage := func(image string, requirements ...string) setup {
		return requires(requirements...).with(anyImage, image, "rootDeviceName: /dev/xvda", "rootDeviceName: "+rootDevices[strings.Contains(image, "ubuntu")])
	}
	ownSubnet := requires("zone In us-east-1a").with("name: b,", "name: b, id: subnet-2,", "nodeClass: {}", "nodeClass: {subnetSelectorTerms: [{id: subnet-2}]}")
	tryAdvice(t, map[string]adviceCase{
		"a listed type":      {requires("type In m6i.large", "cpu Gt 2"), "no-instance-type", at, "instance-cpu m6i.large", fix("[2]", "[1]")},
		"the group's range":  {ofGroup("mixedInstancesPolicy: {instanceRequirements: {cpu: {min: 4}}}"), "no-instance-type", "machineType", "t3.large", fix("t3.large", "t3.xlarge")},
		"family by category": {requires("category In c", "family In m6i", "size In large"), "no-instance-type", at, "karpenter.k8s.aws/instance-category karpenter.k8s.aws/instance-family", fix("[c]", "[c, m]")},
		"no such size":       {requires("family In g5", "size In large"), "no-instance-type", at, "", fix("[large]", "[xlarge]")},
		"too many CPUs":      {requires("family In t3", "cpu Gt 8"), "no-instance-type", at, "", fix("[8]", "[4]")},
		"too much memory":    {requires("family In c6i", "cpu In 4", "memory Gt 8192"), "no-instance-type", at, "", fix("[8192]", "[8191]")},
		"no GPU":             {requires("category In c m r", "gpu-count Gt 0"), "no-instance-type", at, "", fix("[c, m, r]", "[g]")},
		"no local disk":      {requires("family In m6i", "local-nvme Gt 0"), "no-instance-type", at, "", fix("m6i", "m6id")},
		"another maker":      {requires("family In m6i", "cpu-manufacturer In amd"), "no-instance-type", at, "", fix("m6i", "m6a")},
		"a far generation":   {requires("generation Gt 20"), "no-instance-type", at, "karpenter.k8s.aws/instance-generation", fix("[20]", "[2]")},
		"memory in GiB":      {requires("memory Lt 64"), "no-instance-type", at, "MiB", fix("[64]", "[65536]")},
		"Graviton as amd64":  {requires("arch In amd64", "family In m7g"), "no-instance-type", at, "kubernetes.io/arch", fix("m7g", "m7i")},
		"a contradiction":    {requires("cpu Gt 8", "cpu Lt 4"), "requirements-contradict", at, "", fix("[8]", "[1]")},
		"against a label":    {requires("team In a").inGroup("nodeLabels: {team: b}"), "requirements-contradict", at, "team", fix("nodeLabels: {team: b}", "")},
		"spot by a label":    {ofGroup("nodeLabels: {karpenter.sh/capacity-type: spot}"), "requirements-contradict", "machineType", "karpenter.sh/capacity-type", fix("karpenter.sh/capacity-type: spot", "")},

		"a type as a family":     {requires("family In m6i.large"), "no-instance-type", at, "m6i.large karpenter.k8s.aws/instance-family m6i", fix("m6i.large", "m6i")},
		"a family as a category": {requires("category In c5"), "no-instance-type", at, "c5", fix("c5", "m")},
		"an unknown family":      {requires("family In m6"), "no-instance-type", at, "m6", fix("[m6]", "[m6i]")},
		"an unknown size":        {requires("size In 2xl"), "no-instance-type", at, "2xlarge", fix("2xl", "2xlarge")},
		"one unknown type":       {requires("type In m6i.large m6i.larg"), "unknown-value", at, "m6i.larg", fix("m6i.larg]", "m6i.xlarge]")},
		"EC2's word for amd64":   {requires("arch In x86_64"), "no-instance-type", at, "amd64", fix("x86_64", "amd64")},

		"another zone":      {requires("zone In us-east-1c"), "requirement-out-of-reach", at, "us-east-1a us-east-1b", fix("[us-east-1c]", "[us-east-1b]")},
		"a zone left out":   {requires("zone In us-east-1b").with("[a, b]", "[a]"), "requirement-out-of-reach", at, "InstanceGroup", fix("[a]", "[a, b]")},
		"the class's zones": {ownSubnet, "requirement-out-of-reach", at, "us-east-1b", fix("[us-east-1a]", "[us-east-1b]")},
		"another region":    {requires("region In eu-west-1"), "requirement-out-of-reach", at, "us-east-1", fix("eu-west-1", "us-east-1")},
		"Windows":           {requires("os In windows"), "requirement-out-of-reach", at, "linux", fix("windows", "linux")},
		"no reservation":    {requires("capacity In reserved"), "requirement-out-of-reach", at, "capacityReservationSelectorTerms", fix("nodeClass: {}", "nodeClass: {capacityReservationSelectorTerms: [{id: cr-1}]}")},

		"too few types":      {requires("family In m6i", "size In large xlarge", "type Exists min=3"), "too-few-values", at, "3 node.kubernetes.io/instance-type 2", fix("xlarge]", "xlarge, 2xlarge]")},
		"too few families":   {requires("family In m6i m6g min=2"), "too-few-values", at, "1", fix("m6g", "m6a")},
		"too few categories": {requires("category In c m min=2", "family In m5 m6i"), "too-few-values", at, "1", fix(", minValues: 2", "")},
		"too few zones":      {requires("zone Exists min=3"), "too-few-values", at, "2", fix("minValues: 3", "minValues: 2")},
		"a label of no type": {requires("team In a b min=2"), "too-few-values", at, "0", fix(", minValues: 2", "")},

		"only arm64":          {withImage(noble, "arch In arm64", "type In m7g.xlarge"), "no-image-for-architecture", at, "amd64", addImages},
		"only a Graviton":     {withImage(noble, "family In m7g"), "no-image-for-architecture", at, "amd64", addImages},
		"both architectures":  {withImage(noble, "arch In amd64 arm64"), "no-image-for-architecture", at, `[{"name":"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610","owner":"099720109477"},{"name":"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260610","owner":"099720109477"}]`, addImages},
		"both, by types":      {withImage("amazon/al2023-ami-2023.9.20260105.0-kernel-6.1-x86_64", "type In m7i.large m7g.large"), "no-image-for-architecture", at, "kernel-6.1-arm64", addImages},
		"both, by parameter":  {withImage("ssm:/aws/service/canonical/ubuntu/server/24.04/stable/20260610/arm64/hvm/ebs-gp3/ami-id", "arch Exists").with("t3.large", "t4g.large"), "no-image-for-architecture", at, "20260610/amd64/hvm", addImages},
		"both, by an id":      {requires("arch In amd64 arm64"), "no-image-for-architecture", at, `[{"id":"ami-0123456789abcdef0"},{"id":"ami-<arm64 image>"}]`, append(addImages, "ami-<arm64 image>", "ami-1")},
		"both, on kops's own": {withImage(noble, "arch In amd64 arm64").with("{workers: {nodePool", "{own: {instanceGroup: workers, nodePool").onKops("1.36"), "no-image-for-architecture", at, "arm64", addImages},
		"the class's images":  {requires("arch In arm64").with("nodeClass: {}", "nodeClass: {amiSelectorTerms: [{name: mine-x86_64-1, owner: self}]}"), "no-image-for-architecture", at, "amd64", fix("self}", "self}, {id: ami-1}")},
	})
}

func TestNoWarningWithoutCertainty(t *testing.T) {
	bestEffort := requires("family In m6i", "type Exists min=50")
	bestEffort.config += "\ncontroller: {settings: {minValuesPolicy: BestEffort}}"
	disk := "blockDeviceMappings: [{deviceName: /dev/sda1, ebs: {volumeSize: 20Gi}}]"
	for name, s := range map[string]setup{
		"a newer type":            requires("type In m12i.large"),
		"a newer size":            requires("family In m8i", "size In 128xlarge"),
		"a newer family":          requires("family In t9i", "cpu Gt 2"),
		"a newer generation":      requires("category In c", "generation Gt 9"),
		"a newer category":        requires("category In q"),
		"families to come":        requires("category In c", "generation Gt 7", "family Exists min=40"),
		"a label of the hardware": requires("category In g", "gpu-name In l4", "network-bandwidth Gt 1000"),
		"no GPU wanted":           requires("category In c m", "gpu-count DoesNotExist", "gpu-name NotIn l4"),
		"36 CPUs":                 requires("type In c4.8xlarge", "cpu In 36"),
		"some of the zones":       requires("zone In us-east-1a us-east-1c"),
		"subnets by tags":         requires("zone In us-east-1c").with("nodeClass: {}", "nodeClass: {subnetSelectorTerms: [{tags: {a: b}}]}"),
		"a subnet with no zone":   requires("zone In us-east-1c").with("zone: us-east-1b", "id: subnet-2"),
		"images by id":            requires("arch In amd64 arm64").with("nodeClass: {}", "nodeClass: {amiSelectorTerms: [{id: ami-1}]}"),
		"relaxed minValues":       bestEffort,
		"an image of one's own":   edit(anyImage, "windows-free-bottlerocket-successor"),
		"Ubuntu 20.04 on 1.35":    ofGroup("kubelet: {taints: ['"+unregistered+"']}").onKops("1.35").with(anyImage, strings.Replace(noble, "noble-24.04", "focal-20.04", 1)),
		"a disk that is mounted":  ofClass(disk).inGroup("volumeMounts: [{device: /dev/sda1, filesystem: ext4, path: /data}]"),
		"an unknown root device":  ofClass(disk + ", amiSelectorTerms: [{id: ami-1}]"),
		"on-demand up to maxSize": setup{extend: true}.with(moreGroups("asg", "maxSize: 3, mixedInstancesPolicy: {onDemandBase: 3, onDemandAboveBase: 0}")...),
	} {
		t.Run(name, func(t *testing.T) { equal(t, generator.Problems(s.problems(t)).Error(), "") })
	}
}

func TestImagesAndDisksThatDoNotFit(t *testing.T) {
	onNoble := func(s setup) setup {
		return s.with(anyImage, noble, "rootDeviceName: /dev/xvda", "rootDeviceName: /dev/sda1")
	}
	ebs := func(fields string) setup {
		return onNoble(ofClass("blockDeviceMappings: [{deviceName: /dev/sda1, ebs: {" + fields + "}}]"))
	}
	const amazon = "{owner: amazon, name: al2023-ami-2023.9.20260105.0-kernel-6.1-x86_64}"
	os := func(image, name string) adviceCase {
		return adviceCase{edit(anyImage, image), "unsupported-os", "image", name + " 1.36", fix(image, noble)}
	}
	tryAdvice(t, map[string]adviceCase{
		"another root device": {ebs("volumeSize: 300Gi").with("deviceName: /dev/sda1", "deviceName: /dev/xvda"), "not-the-root-device", "deviceName", "/dev/sda1 /dev/xvda", fix("deviceName: /dev/xvda", "deviceName: /dev/sda1")},
		"called the root":     {ofClass("blockDeviceMappings: [{deviceName: /dev/sdb, rootVolume: true}]"), "not-the-root-device", "deviceName", "/dev/xvda", fix("[{deviceName: /dev/sdb, rootVolume: true}]", "QUOTED")},
		"another image":       {onNoble(ofClass("amiSelectorTerms: [" + amazon + "]")), "not-the-root-device", "blockDeviceMappings", "/dev/xvda", fix("nodeClass: {", "nodeClass: {blockDeviceMappings: QUOTED, ")},
		"two root devices":    {onNoble(ofClass("amiSelectorTerms: [{id: ami-1}, " + amazon + "]")), "not-the-root-device", "blockDeviceMappings", "", fix(", "+amazon, "")},
		"a small root":        {onNoble(ofGroup("rootVolumeSize: 5")), "volume-refused", "rootVolumeSize", "8Gi", fix("Size: 5", "Size: 8")},
		"a root on a disk":    {ebs("volumeType: st1"), "volume-refused", "volumeType", "", fix("st1", "gp3")},
		"gp2 with IOPS":       {ebs("volumeType: gp2, iops: 4000"), "volume-refused", "ebs", "", fix("gp2", "gp3")},
		"io2 with throughput": {ebs("volumeType: io2, throughput: 200"), "volume-refused", "ebs", "", fix(", throughput: 200", "")},
		"io1 without IOPS":    {ofClass("blockDeviceMappings: [{deviceName: /dev/xvdd, ebs: {volumeSize: 20Gi, volumeType: io1}}]"), "volume-refused", "ebs", "", fix("io1", "io1, iops: 100")},
		"too many IOPS":       {ebs("volumeSize: 10Gi, iops: 6000"), "volume-refused", "ebs", "12Gi", fix("10Gi", "12Gi")},
		"too much throughput": {ofGroup("rootVolumeSize: 100\nrootVolumeThroughput: 1000"), "volume-refused", "rootVolume", "IOPS 4000", fix("role: Node", "role: Node\n  rootVolumeIops: 4000")},

		"Bottlerocket":   os("amazon/bottlerocket-aws-k8s-1.34-x86_64-v1.50.0-0123abcd", "Bottlerocket"),
		"Windows":        os("amazon/Windows_Server-2022-English-Core-Base-2026.01.14", "Windows"),
		"Amazon Linux 2": os("ssm:/aws/service/ami-amazon-linux-latest/amzn2-ami-hvm-x86_64-gp2:9", "Amazon Linux 2"),
		"Ubuntu 20.04":   os("ubuntu/ubuntu/images/hvm-ssd/ubuntu-focal-20.04-amd64-server-20250101", "Ubuntu 20.04"),
		"by an alias":    {ofClass("amiSelectorTerms: [{alias: bottlerocket@v1.50.0}]"), "unsupported-os", "amiSelectorTerms[0]", "Bottlerocket", fix("amiSelectorTerms: [{alias: bottlerocket@v1.50.0}]", "")},
	})
}

func TestWhatKopsRejectsOrCannotLaunch(t *testing.T) {
	ofKops := func(fields string) setup { return ofGroup(fields).onKops("1.37").unlisted() }
	ranges := func(fields string) setup {
		return ofKops("mixedInstancesPolicy: {instanceRequirements: {" + fields + "}}")
	}
	many := func(fields string) setup {
		var groups []string
		for i := range 45 {
			groups = append(groups, fmt.Sprint("g", i), fields)
		}
		return ofKops("").with(moreGroups(groups...)...)
	}
	oneLess := fix("manager: Karpenter", "minSize: 0\n  maxSize: 0")
	ownClass := fix("nodePools: {}", "nodePools: QUOTED")
	withID := []string{"name: b, zone", "name: b, id: subnet-2, zone"}
	besideASG := func(fields string) setup { return ofKops("").with(moreGroups("asg", fields)...) }
	const autoscaler = "clusterAutoscaler: {enabled: true}"
	tryAdvice(t, map[string]adviceCase{
		"minSize 0":             {ofKops("minSize: 0"), "kops-rejects", "minSize", "", fix("minSize: 0", "")},
		"maxSize 0":             {ofKops("maxSize: 0"), "kops-rejects", "maxSize", "", fix("maxSize: 0", "", "nodePools: {}", "nodePools: {workers: {launch: false}}")},
		"minSize above maxSize": {ofKops("minSize: 3\nmaxSize: 2"), "kops-rejects", "minSize", "", fix("minSize: 3", "minSize: 2")},
		"minSize and no gate":   {ofKops("minSize: 1").with("{enabled: true}", "{enabled: true, featureGates: 'NodeRepair=true'}"), "kops-rejects", "minSize", "", fix("NodeRepair=true", "NodeRepair=true,StaticCapacity=true")},
		"another role":          {ofKops("").with("role: Node", "role: Bastion"), "kops-rejects", "manager", "", fix("manager: Karpenter", "")},
		"a type of volume":      {ofKops("rootVolumeType: gp4"), "kops-rejects", "rootVolumeType", "", fix("gp4", "gp3")},
		"a taint twice":         {ofKops("taints: ['a:NoSchedule', 'a:NoSchedule']"), "kops-rejects", "taints[1]", "", fix(", 'a:NoSchedule'", "")},
		"two types of subnet":   {ofKops("").with("1b, type: Public", "1b, type: Private"), "kops-rejects", "subnets", "", fix("[a, b]", "[b]")},
		"half a CPU":            {ranges("cpu: {min: 1500m}"), "kops-rejects", "cpu.min", "", fix("1500m", "2")},
		"a range upside down":   {ranges("memory: {min: 8Gi, max: 4Gi}"), "kops-rejects", "memory.max", "", fix("4Gi", "8Gi")},
		"a wildcard":            {ranges("excludedInstanceTypes: ['m*']"), "kops-rejects", "excludedInstanceTypes[0]", "", fix("m*", "m5.*")},
		"no such machine":       {ofKops("").with("t3.large", "t3.4xlarge"), "kops-rejects", "machineType", "t3.4xlarge", fix("t3.4xlarge", "m6i.large")},
		"a second architecture": {ofKops("mixedInstancesPolicy: {instances: [t4g.large]}").with(anyImage, noble), "kops-rejects", "instances[0]", "t4g.large arm64 amd64", fix("t4g.large", "")},
		"a GPU in a mixed ASG":  {ofGroup("mixedInstancesPolicy: {instances: [g5.xlarge]}").with(donor...), "kops-rejects", "instances[0]", "", fix("g5.xlarge", "")},
		"too many subnet tags":  {many("manager: Karpenter, subnets: [a]"), "too-many-tags", "subnets[0]", "46 5 50", oneLess},
		"the same, by default":  {many("manager: Karpenter"), "too-many-tags", "subnets[1]", "50", oneLess},
		"a subnet with an id":   {ofKops("").with(withID...), "subnet-not-selectable", "subnets", "", ownClass},
		"no subnet tags":        {ofKops("").with("[a, b]", "[b]").with(withID...).inCluster("DisableSubnetTags: true"), "subnet-not-selectable", "ubnetTags", "", ownClass},
		"a mount of no volume":  {ofKops("volumes: [{device: /dev/xvdd, size: 9}]\nvolumeMounts: [{device: /dev/xvdd, filesystem: ext4, path: /a}]"), "volume-left-out", "volumeMounts[0]", "", ownClass},
		"a type out of range":   {ranges("cpu: {min: 4}"), "no-instance-type", "machineType", "t3.large", fix("t3.large", "t3.xlarge")},
		"the guard as a taint":  {ofKops("taints: ['" + unregistered + "']"), "lasting-startup-taint", "taints", "", fix("'"+unregistered+"'", "")},
		"an OS without nodeup":  {ofKops("").with(anyImage, "amazon/amzn2-ami-hvm-2.0.20260101.0-x86_64-gp2"), "unsupported-os", "image", "Amazon Linux 2", fix("amazon/amzn2-ami-hvm-2.0.20260101.0-x86_64-gp2", noble)},
		"a small root":          {ofKops("rootVolumeSize: 5").with(anyImage, noble), "volume-refused", "rootVolumeSize", "8Gi", fix("Size: 5", "Size: 8")},
		"a spot ASG":            {besideASG("maxPrice: '0.1'"), "spot-asg-undrained", "maxPrice", "", fix("maxPrice: '0.1'", "manager: Karpenter, maxPrice: '0.1'")},
		"a mixed ASG":           {besideASG("mixedInstancesPolicy: {onDemandAboveBase: 0}").onKops("1.36"), "spot-asg-undrained", "onDemandAboveBase", "", fix("karpenter: {enabled: true}", "")},
		"cluster-autoscaler":    {besideASG("maxSize: 9").inCluster(autoscaler), "two-autoscalers", "clusterAutoscaler.enabled", "asg", fix("maxSize: 9", "maxSize: 9, autoscale: false")},
		"the same, turned off":  {besideASG("maxSize: 9").inCluster(autoscaler), "two-autoscalers", "clusterAutoscaler.enabled", "cluster-autoscaler", fix(autoscaler, "clusterAutoscaler: {enabled: false}")},
	})
	notes := func(s setup) string { return strings.Join(s.render(t).Notes, "\n") }
	contains(t, notes(setup{cluster: autoscaler}), "cluster-autoscaler is on and has no group left to scale")
	dedicated := setup{cluster: autoscaler, config: pool(graceful)}.with(moreGroups("asg", "maxSize: 9, taints: ['a:NoSchedule']")...)
	equal(t, strings.Contains(notes(dedicated)+dedicated.render(t).warnings(), "cluster-autoscaler"), false)
}

func TestANoteSaysWhatKopsOwnPoolLacks(t *testing.T) {
	s := setup{extend: true, group: "instanceMetadata: {httpPutResponseHopLimit: 2}\nadditionalUserData: [{name: a, type: text/plain, content: b}]", edits: []string{"calico", "cilium"}}
	for _, lacks := range []string{"workers", "true capacity", "Cilium", "instanceMetadata", "additionalUserData"} {
		contains(t, s.render(t).Notes[0], lacks)
	}

	s.config = pool("corrections: false")
	equal(t, s.render(t).Notes, nil)
	s.config, s.facts = pool("{}"), noNodes
	listed := s.render(t)
	equal(t, listed.Notes, nil)
	equalsYAML(t, listed.spec("EC2NodeClass", "metadataOptions"), "{httpPutResponseHopLimit: 2}")
	equalsYAML(t, listed.spec("EC2NodeClass", "kubelet", "maxPods"), "110")
	equalsYAML(t, listed.spec("NodePool", "template", "spec", "startupTaints"), "[{key: node.cilium.io/agent-not-ready, effect: NoSchedule}]")

	equal(t, len(setup{extend: true, edits: moreGroups("a", "manager: Karpenter", "b", "manager: Karpenter")}.render(t).Notes), 1)
}

func TestRequirementsSetTheGroupsTypesAside(t *testing.T) {
	for requirement, aside := range map[string]bool{
		"category In c m r": true, "generation Gt 2": true, "family NotIn m5": true, "size NotIn nano": true, "cpu Lt 33": true, "memory Gt 2048": true,
		"hypervisor In nitro": true, "gpu-count DoesNotExist": true, "old-type In t3.large m5.large": true, "arch In amd64 arm64": true, "arch Exists": true,
		"arch In amd64": false, "capacity In spot on-demand": false, "zone In us-east-1a": false, "tenancy In default": false, "team In a": false,
	} {
		t.Run(requirement, func(t *testing.T) {
			pool := all[karpv1.NodePool](t, requires(requirement).render(t).objects(), "NodePool")[0]
			types := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...).Get("node.kubernetes.io/instance-type")
			equal(t, []bool{types.Has("t3.large"), types.Has("m5.large")}, []bool{true, aside})
		})
	}

	// Of what Karpenter hashes, only maxPods depends on the types. A change in it would replace the nodes.
	for machine, maxPods := range map[string]string{"m6i.8xlarge": "110", "m6i.large": "null"} {
		r := requires("category In c m r").with("calico", "amazonvpc", "t3.large", machine).render(t)
		equalsYAML(t, r.spec("EC2NodeClass", "kubelet", "maxPods"), maxPods)
		contains(t, r.warnings(), "for some of the pool's instance types Karpenter may plan more")
	}
	equal(t, len(requires("family In m6i c6i", "size In large xlarge").with("calico", "amazonvpc").problems(t)), 0)
}

func TestStartupTaints(t *testing.T) {
	const ebs, listed = "ebs.csi.aws.com/agent-not-ready", "[{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]"
	const onGroup = "taints: ['" + ebs + ":NoExecute']"
	taints := func(r rendered) []any {
		return []any{r.spec("NodePool", "template", "spec", "taints"), r.spec("NodePool", "template", "spec", "startupTaints")}
	}
	for _, key := range []string{ebs, "efs.csi.aws.com/agent-not-ready", "s3.csi.aws.com/agent-not-ready", "cni.istio.io/not-ready", "readiness.k8s.io/cni", "startup-taint.cluster-autoscaler.kubernetes.io/a"} {
		s := ofGroup("taints: ['" + key + ":NoExecute', 'a:NoSchedule']")
		equalsYAML(t, taints(s.render(t)), "[[{key: a, effect: NoSchedule}], [{key: "+key+", effect: NoExecute}]]")
		equal(t, s.problems(t), nil)
	}
	equalsYAML(t, taints(ofTemplate("startupTaints: "+listed).inGroup(onGroup).render(t)), "[null, "+listed+"]")
	equalsYAML(t, taints(ofGroup(onGroup).with("calico", "cilium").render(t)), "[null, [{key: "+ebs+", effect: NoExecute}, {key: node.cilium.io/agent-not-ready, effect: NoSchedule}]]")

	t.Run("a pool that was published with a lasting taint", func(t *testing.T) {
		published := ofGroup(onGroup).publishedBy(t, firstRelease)
		kept := ofGroup(onGroup).after(t, published, withNodes)
		equalsYAML(t, taints(kept), "["+listed+", null]")
		equal(t, problem.List(kept.Warnings).Codes(), []problem.Code{"lasting-startup-taint"})
		equalsYAML(t, taints(ofTemplate("startupTaints: "+listed).inGroup(onGroup).after(t, published, withNodes)), "[null, "+listed+"]")
		equalsYAML(t, taints(ofGroup(onGroup+"\nkubelet: {maxPods: 50}").after(t, published, withNodes)), "[null, "+listed+"]")
	})

	declare := fix("nodePools: {}", "nodePools: {workers: {nodePool: {template: {spec: {startupTaints: "+listed+"}}}}}")
	toKubelet := fix(onGroup, "kubelet: {"+onGroup+"}")
	tryAdvice(t, map[string]adviceCase{
		"in the config":         {ofTemplate("taints: " + listed), "lasting-startup-taint", "taints", "startupTaints", fix("taints:", "startupTaints:")},
		"on kops's pool":        {ofTemplate("").inGroup(onGroup).onKops("1.36"), "lasting-startup-taint", "spec.taints", "kubelet.taints", append(slices.Clone(toKubelet), "spec: {}", "spec: {startupTaints: "+listed+"}")},
		"on an unlisted pool":   {ofGroup(onGroup).onKops("1.36").unlisted(), "lasting-startup-taint", "spec.taints", "kubelet.taints", slices.Concat(toKubelet, declare)},
		"on the kubelet's only": {ofGroup("kubelet: {" + onGroup + "}").onKops("1.36").unlisted(), "taint-left-out", "kubelet.taints", "startupTaints", declare},
	})
}
