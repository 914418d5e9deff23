package generator_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// An adviceCase is an input with a fault, the problem that it gets, and the edits that a reader of the message would make.
type adviceCase struct {
	setup
	code problem.Code
	// at is a part of the problem's field, and facts are the names and values that its message must give.
	at, facts string
	// fix has pairs of old and new text. QUOTED in the new text stands for the YAML with which the message ends.
	fix []string
}

func fix(pairs ...string) []string { return pairs }

// problems returns the errors, or else the warnings, after edits that must each find their text.
func (s setup) problems(t *testing.T, edits ...string) []generator.Problem {
	t.Helper()
	sources := s.sources()
	for pair := range slices.Chunk(edits, 2) {
		i := slices.IndexFunc(sources, func(source generator.Source) bool { return strings.Contains(string(source.Data), pair[0]) })
		if i < 0 {
			t.Fatalf("the input has no %q", pair[0])
		}
		sources[i].Data = []byte(strings.Replace(string(sources[i].Data), pair[0], pair[1], 1))
	}
	result, err := generate(sources, func(in *generator.Input) {
		in.KopsVersion, in.Interruption = "1.36.2", new(true)
		if s.kops != "" {
			in.KopsVersion = s.kops
		}
		if s.flags != nil {
			s.flags(in)
		}
	})
	if problems, refused := errors.AsType[generator.Problems](err); refused {
		return problems
	}
	check(t, err)
	return result.Warnings
}

// tryAdvice checks that each input gets its problem, and that after the fix it gets no error and no warning at all.
func tryAdvice(t *testing.T, cases map[string]adviceCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			problems := c.problems(t)
			i := slices.IndexFunc(problems, func(p generator.Problem) bool {
				return p.Code == c.code && strings.Contains(p.Field, c.at) && p.Line > 0 && gives(p, c.facts)
			})
			if i < 0 {
				t.Fatalf("want %s at %q with %q, among:\n%s", c.code, c.at, c.facts, generator.Problems(problems))
			}
			edits := slices.Clone(c.fix)
			for j := range edits {
				if strings.Contains(edits[j], "QUOTED") {
					_, advice, _ := strings.Cut(problems[i].Message, " set ")
					_, quoted, _ := strings.Cut(advice, ": ")
					edits[j] = strings.Replace(edits[j], "QUOTED", quoted, 1)
				}
			}
			if left := c.problems(t, edits...); len(left) > 0 {
				t.Errorf("it said:\n%s\nand after the fix:\n%s", problems[i], generator.Problems(left))
			}
		})
	}
}

// The text of these gives a fix something to replace.
func ofPool(fields string) setup {
	return config("nodePools: {workers: {nodePool: {" + fields + "}, nodeClass: {}}}")
}
func ofTemplate(fields string) setup { return ofPool("template: {spec: {" + fields + "}}") }
func ofClass(fields string) setup {
	return config("nodePools: {workers: {nodeClass: {" + fields + "}}}")
}
func ofGroup(fields string) setup { return setup{group: fields, config: "nodePools: {workers: {}}"} }

func (s setup) onKops(version string) setup {
	s.extend, s.kops = true, version
	return s
}

func (s setup) with(edits ...string) setup {
	s.edits = slices.Concat(s.edits, edits)
	return s
}

func (s setup) inGroup(fields string) setup {
	s.group = fields
	return s
}

func (s setup) inCluster(fields string) setup {
	s.cluster = fields
	return s
}

func (s setup) unlisted() setup {
	s.config = "nodePools: {}"
	return s
}

// moreGroups are edits that add groups, each given as the fields of its metadata and of its spec.
func moreGroups(groups ...string) []string {
	text := "subnets: [a, b]"
	for pair := range slices.Chunk(groups, 2) {
		text += "\n---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: " + pair[0] + "}\nspec: {role: Node, image: ami-1, machineType: t3.large, " + pair[1] + "}"
	}
	return []string{"subnets: [a, b]", text}
}

const unregistered = "karpenter.sh/unregistered=:NoExecute"

func TestAdviceOnGroups(t *testing.T) {
	const kubelet, size0 = "kubelet: {", "minSize: 0, maxSize: 0, taints: ['" + unregistered + "']"
	remove := func(field string, code problem.Code) adviceCase {
		name, _, _ := strings.Cut(field, ":")
		return adviceCase{ofGroup(field), code, name, "", fix(field, "")}
	}
	listCopy := fix("nodePools: {workers: {}}", "nodePools: {copy: {}}", "    workers: {root", "    copy: {root")
	asASG := func(copySpec string) setup {
		return ofGroup("").with("manager: Karpenter", "minSize: 3\n  maxSize: 10").with(moreGroups("copy", copySpec)...)
	}
	tryAdvice(t, map[string]adviceCase{
		"a live ASG":               {asASG(size0), "group-has-nodes", "maxSize", "minSize maxSize 0", listCopy},
		"an ASG in extend mode":    {asASG("manager: Karpenter").onKops("1.36"), "group-has-asg", "nodePools.workers", "", listCopy},
		"Karpenter's on kops 1.37": {setup{kops: "1.37", config: "nodePools: {}"}, "kops-rejects", "manager", "0", fix(donor[0], donor[1], "nodePools: {}", "nodePools: {workers: {}}")},
		"a control plane":          {ofGroup("").with("role: Node", "role: Master", "manager: Karpenter", ""), "group-not-workers", "nodePools.workers", "", fix("workers: {}", "")},
		"a misspelt group":         {config("nodePools: {worker: {}}"), "unknown-group", "nodePools.worker", `"workers"`, fix("worker:", "workers:")},
		"no guard":                 {setup{kops: "1.35"}, "no-unregistered-taint", "kubelet.taints", unregistered, fix("role: Node", "role: Node\n  kubelet: {taints: ['"+unregistered+"']}")},
		"the guard on kops's pool": {ofGroup("taints: ['" + unregistered + "']").onKops("1.36"), "lasting-startup-taint", "taints", "", fix("'"+unregistered+"'", "")},
		"a kubelet's taint":        {ofGroup("kubelet: {taints: ['a:NoSchedule']}").onKops("1.36"), "taint-left-out", "kubelet.taints", "spec.taints", fix("kubelet: {taints: ['a:NoSchedule']}", "taints: ['a:NoSchedule']")},
		"no effect":                {ofGroup("taints: [a]"), "invalid-taint", "taints[0]", "key=value:NoSchedule", fix("[a]", "['a=b:NoSchedule']")},
		"a label of Karpenter's":   {ofGroup("nodeLabels: {karpenter.sh/team: a}"), "label-left-off", "nodeLabels", "", fix("karpenter.sh/team", "example.com/team")},
		"a static pool":            {ofGroup("minSize: 2"), "static-pool", "minSize", "", fix("minSize: 2", "")},
		"sizes upside down":        {ofPool("replicas: 3").inGroup("minSize: 3\nmaxSize: 2"), "sizes-reversed", "maxSize", "", fix("maxSize: 2", "maxSize: 3")},
		"static without the gate":  {setup{group: "minSize: 1", config: "controller: {featureGates: {StaticCapacity: false}}"}, "gate-off", "minSize", "", fix("minSize: 1", "")},
		"a limit that caps nothing": {
			ofPool("").inGroup("maxSize: 3\nkubelet: {taints: ['" + unregistered + "']}").onKops("1.35"), "limit-ignored", "maxSize", "nodePool.limits.cpu", fix("workers: {nodePool: {", "workers: {nodePool: {limits: {cpu: 8}"),
		},
		"a moving image":     {edit("ami-0123456789abcdef0", "ubuntu/noble-*"), "moving-image", "image", "", fix("noble-*", "noble-20260610")},
		"no image":           {edit("ami-0123456789abcdef0", "s3://a"), "invalid-image", "image", "ami-<id>", fix("s3://a", "ami-1")},
		"untagged subnets":   {edit("[a, b]", "[a]").inCluster("DisableSubnetTags: true"), "subnet-not-selectable", "ubnetTags", "", fix("name: a,", "name: a, id: subnet-1,")},
		"the same, by terms": {ofClass("").inCluster("DisableSubnetTags: true"), "subnet-not-selectable", "ubnetTags", "nodeClass.subnetSelectorTerms", fix("nodeClass: {", "nodeClass: {subnetSelectorTerms: [{id: subnet-1}]")},
		"a public address":   {ofGroup("associatePublicIp: true").with("type: Public", "type: Private"), "unused-field", "associatePublicIp", "", fix("associatePublicIp: true", "")},
		"a key alone":        {ofGroup("rootVolumeEncryptionKey: k"), "unused-field", "EncryptionKey", "", fix("role: Node", "role: Node\n  rootVolumeEncryption: true")},
		"the root device":    {ofGroup("volumes: [{device: /dev/xvda, size: 9}]"), "invalid-device", "volumes[0].device", "/dev/xvdd", fix("device: /dev/xvda", "device: /dev/xvdd")},
		"no MIME type":       {ofGroup("additionalUserData: [{name: a, type: sh, content: b}]"), "invalid-mime-type", "type", "text/x-shellscript", fix("type: sh", "type: text/x-shellscript")},
		"too much user data": {
			ofGroup("additionalUserData: [{name: a, type: text/plain, content: " + strings.Repeat("a", 16200) + "}]"), "user-data-too-large", "additionalUserData", "fileAssets",
			fix("additionalUserData", "fileAssets", "type: text/plain", "path: /a"),
		},
		"a warm pool":             {ofGroup("warmPool: {}"), "warm-pool", "warmPool", "", fix("warmPool: {}", "")},
		"the handler's tag":       remove("cloudLabels: {aws-node-termination-handler/managed: ''}", "tag-left-off"),
		"a tag of Karpenter's":    remove("cloudLabels: {karpenter.sh/nodepool: a}", "tag-left-off"),
		"a setting of an ASG":     remove("suspendProcesses: [Launch]", "unused-field"),
		"autoscale":               remove("autoscale: true", "unused-field"),
		"a priority":              {ofPool("").inGroup("autoscalePriority: 5"), "unused-field", "autoscalePriority", "nodePool.weight", fix("autoscalePriority: 5", "", "workers: {nodePool: {", "workers: {nodePool: {weight: 5")},
		"a rolling update":        {ofPool("").inGroup("rollingUpdate: {}"), "unused-field", "rollingUpdate", "nodePool.disruption.budgets", fix("rollingUpdate: {}", "", "workers: {nodePool: {", "workers: {nodePool: {disruption: {budgets: [{nodes: 1}]}")},
		"a share of on-demand":    {ofGroup("mixedInstancesPolicy: {onDemandAboveBase: 50}"), "unused-field", "onDemandAboveBase", "0", fix("Base: 50", "Base: 0")},
		"a wildcard":              {ofGroup("mixedInstancesPolicy: {instanceRequirements: {excludedInstanceTypes: ['m*']}}"), "unused-field", "excludedInstanceTypes[0]", "m5.*", fix("m*", "m5.*")},
		"a Dedicated Host":        {ofGroup("tenancy: host"), "unused-field", "tenancy", "", fix("tenancy: host", "tenancy: dedicated")},
		"tenancy in kops's":       {ofGroup("tenancy: dedicated").onKops("1.36"), "unused-field", "tenancy", "", fix("karpenter: {enabled: true}", "")},
		"volumes in kops's":       {ofGroup("volumes: [{device: /dev/xvdd, size: 9}]").onKops("1.36"), "unused-field", "volumes", "spec.nodePools", fix("{workers: {}}", "QUOTED")},
		"user data in kops's":     {ofGroup("additionalUserData: [{name: a, type: text/plain, content: b}]").onKops("1.36"), "unused-field", "additionalUserData", "fileAssets", fix("additionalUserData", "fileAssets", "type: text/plain", "path: /a")},
		"ranges in kops 1.36's":   {ofGroup("mixedInstancesPolicy: {instanceRequirements: {cpu: {min: 4}}}").onKops("1.36"), "unused-field", "instanceRequirements", "", fix("instanceRequirements: {cpu: {min: 4}}", "instances: [t3.xlarge]")},
		"sizes by ENI":            {edit("calico", "amazonvpc", "t3.large", "'t3.large,m5.8xlarge'"), "pods-per-node", "maxPods", "110", fix("role: Node", "role: Node\n  kubelet: {maxPods: 110}", "amazonvpc: {}", withPrefixes)},
		"the same, by types":      {edit("calico", "amazonvpc", "t3.large", "'t3.large,m5.8xlarge'"), "pods-per-node", "maxPods", "", fix("m5.8xlarge", "m5.large")},
		"swap and failSwapOn":     {ofGroup(kubelet + "memorySwapBehavior: LimitedSwap}\nhooks: [{name: swap}]"), "kubelet-fails", "failSwapOn", "", fix(kubelet, kubelet+"failSwapOn: false, ")},
		"no swap space":           {ofGroup(kubelet + "memorySwapBehavior: LimitedSwap, failSwapOn: false}"), "no-swap-space", "memorySwapBehavior", "hooks", fix("role: Node", "role: Node\n  hooks: QUOTED")},
		"swap until a reboot":     {ofGroup("hooks: [{name: a, manifest: \"ExecStart=swapon /s\"}]"), "swap-lost-at-reboot", "hooks[0].manifest", "WantedBy=multi-user.target", fix("/s\"", "/s\\n[Install]\\nWantedBy=multi-user.target\"")},
		"the same, on kops's own": {ofGroup("").inCluster("hooks: [{name: a, manifest: swapon}]").onKops("1.37").unlisted(), "swap-lost-at-reboot", "hooks[0].manifest", "", fix("name: a, manifest", "roles: [Master], name: a, manifest")},
		"the same, by user data":  {ofGroup("additionalUserData: [{name: a, type: text/x-shellscript, content: swapon /s}]"), "swap-lost-at-reboot", "content", "/etc/fstab", fix("swapon /s", "swapon /s; echo /s none swap >>/etc/fstab")},
		"a locked gate":           {ofGroup(kubelet + "featureGates: {NodeSwap: false}}"), "kubelet-fails", "NodeSwap", "", fix("NodeSwap: false", "")},
	})
}

func TestAdviceOnTheConfig(t *testing.T) {
	noClass := func(field string, code problem.Code, at string) adviceCase {
		return adviceCase{ofClass(field), code, at, "", fix(field, "")}
	}
	toGroup := func(s setup, code problem.Code, field, at, groupField string) adviceCase {
		name, _, _ := strings.Cut(groupField, ":")
		return adviceCase{s, code, at, name, fix(field, "", "role: Node", "role: Node\n  "+groupField)}
	}
	kopsPool := func(field, at, groupField string) adviceCase {
		return toGroup(ofPool(field).onKops("1.36"), "owned-by-kops", field, at, groupField)
	}
	kopsClass := func(field, at, groupField string) adviceCase {
		return toGroup(ofClass(field).onKops("1.36"), "owned-by-kops", field, at, groupField)
	}
	const families = "requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}]"
	tryAdvice(t, map[string]adviceCase{
		"expiry":              {ofTemplate("expireAfter: 1h"), "expiry-can-hang", "expireAfter", "terminationGracePeriod", fix("1h", "1h, terminationGracePeriod: 1h")},
		"days":                {ofTemplate("expireAfter: 30d, terminationGracePeriod: 1h"), "wrong-type", "expireAfter", "720h", fix("30d", "720h")},
		"no consolidation":    {ofPool("disruption: {consolidateAfter: Never}"), "no-consolidation", "consolidateAfter", "consolidationPolicy WhenEmpty", fix("consolidateAfter: Never", "consolidateAfter: 1m, consolidationPolicy: WhenEmpty")},
		"a budget of zero":    {ofPool("disruption: {budgets: [{nodes: 0}]}"), "budget-zero", "nodes", "", fix("nodes: 0", "nodes: 0, schedule: '@daily', duration: 8h}, {nodes: 10%")},
		"a limit in bytes":    {ofPool("limits: {memory: 800}"), "limit-below-node", "limits.memory", "", fix("800", "800Gi")},
		"a misspelt limit":    {ofPool("limits: {cpus: 8}"), "unknown-resource", "cpus", `"cpu"`, fix("cpus", "cpu")},
		"a static weight":     {ofPool("weight: 5").inGroup("minSize: 1"), "crd-rejects", "weight", "minSize", fix("minSize: 1", "")},
		"a taint removed":     {ofTemplate("taints: []").inGroup("taints: ['a:NoSchedule']"), "taint-left-out", "taints", "", fix("'a:NoSchedule'", "")},
		"another class":       {ofTemplate("nodeClassRef: {name: other}"), "other-class", "nodeClassRef", "nodeClassName", fix("nodeClassRef: {name: other}", "", "nodeClass: {}", "nodeClassName: other")},
		"no user data":        noClass("userData: null", "no-nodeup", "userData"),
		"other user data":     toGroup(ofClass("userData: echo"), "no-nodeup", "userData: echo", "userData", "additionalUserData: [{name: a, type: text/x-shellscript, content: echo}]"),
		"a joining tag":       noClass("tags: {KubernetesCluster: a}", "joining-tag", "KubernetesCluster"),
		"no kubelet":          noClass("kubelet: null", "kubelet-differs", "kubelet"),
		"another family":      noClass("amiFamily: AL2023", "eks-bootstrap", "amiFamily"),
		"a kubelet's setting": toGroup(ofClass("kubelet: {cpuCFSQuota: false}"), "kubelet-differs", "kubelet: {cpuCFSQuota: false}", "cpuCFSQuota", "kubelet: {cpuCFSQuota: false}"),
		"more pods":           {ofClass("kubelet: {maxPods: 200}"), "kubelet-differs", "maxPods", "spec.kubelet.maxPods", fix("role: Node", "role: Node\n  kubelet: {maxPods: 200}")},
		"the instance store":  {ofClass("instanceStorePolicy: RAID0"), "instance-store-unused", "instanceStorePolicy", "mdadm", fix("role: Node", "role: Node\n  hooks: [{name: a, manifest: mdadm}]")},
		"another profile": {ofClass("instanceProfile: other"), "foreign-role", "instanceProfile", "spec.iam.profile", fix("instanceProfile: other", "",
			"role: Node", "role: Node\n  iam: {profile: 'arn:aws:iam::123456789012:instance-profile/other'}", "{rootDeviceName", "{roleARN: 'arn:aws:iam::123456789012:role/other', rootDeviceName")},
		"a template's name": {ofClass("tags: {Name: asg.test.example.com}").with(moreGroups("asg", "minSize: 1")...), "name-of-launch-template", "Name", "", fix("Name: asg.", "Name: other.")},

		"kops's limit":            kopsPool("limits: {nodes: 3}", "limits.nodes", "maxSize: 3"),
		"kops's labels":           kopsPool("template: {metadata: {labels: {a: b}}}", "labels", "nodeLabels: {a: b}"),
		"kops's taints":           kopsPool("template: {spec: {taints: [{key: a, effect: NoSchedule}]}}", "taints", "taints: ['a:NoSchedule']"),
		"kops's public address":   kopsClass("associatePublicIPAddress: false", "associatePublicIPAddress", "associatePublicIp: false"),
		"kops's security groups":  kopsClass("securityGroupSelectorTerms: [{id: sg-1}]", "securityGroupSelectorTerms", "additionalSecurityGroups: [sg-1]"),
		"kops's tag":              kopsClass("tags: {Name: a}", "Name", "cloudLabels: {Name: a}"),
		"kops's requirements":     {ofTemplate(families).onKops("1.36"), "owned-by-kops", "requirements", "instanceGroup workers", fix("{workers: {nodePool", "{workers: {launch: false}, own: {instanceGroup: workers, nodePool")},
		"kops's image":            {ofClass("amiSelectorTerms: [{id: ami-1}]").onKops("1.36"), "owned-by-kops", "amiSelectorTerms", "instanceGroup workers", fix("{workers: {nodeClass", "{own: {instanceGroup: workers, nodeClass")},
		"kops's family of images": {ofClass("amiFamily: Custom").onKops("1.36"), "owned-by-kops", "amiFamily", "", fix("karpenter: {enabled: true}", "")},
	})
}

func TestAdviceOnTheController(t *testing.T) {
	const part, role = "additionalUserData: [{name: a, type: text/plain, content: mine}]", "arn:aws:iam::123456789012:role/mine"
	const offControlPlane = "controller: {nodeSelector: {node-role.kubernetes.io/control-plane: null, karpenter.example.com/host: a}}"
	tryAdvice(t, map[string]adviceCase{
		"a log encoding":            {setup{cluster: "karpenter: {logEncoding: console}"}, "not-used", "logEncoding", "", fix("logEncoding: console", "")},
		"no replica":                {config("controller: {replicas: 0}"), "no-replicas", "replicas", "1 2", fix("replicas: 0", "replicas: 1")},
		"steps of no monitor":       {config("controller: {serviceMonitor: {relabelings: [{action: drop}]}}"), "not-used", "relabelings", "", fix("{relabelings", "{enabled: true, relabelings")},
		"a tag of no release":       {setup{cluster: "karpenter: {image: 'example.com/karpenter:2.0.0'}"}, "image-tag", "image", "", fix("2.0.0", "1.15.3")},
		"a role with no issuer":     {config("iam: {role: '"+role+"'}").with("Provider: true", "Provider: false"), "no-oidc-provider", "enableAWSOIDCProvider", "spec.iam.role", fix("Provider: false", "Provider: true")},
		"groups that are left out":  {config(offControlPlane), "groups-missing", "nodeSelector", "InstanceGroups", moreGroups("asg", "minSize: 2, nodeLabels: {karpenter.example.com/host: a}")},
		"a gate that is no boolean": {ofGroup("kubelet: {featureGates: {A: maybe}}"), "kubelet-fails", "featureGates.A", `"true" or "false"`, fix("maybe", "'true'")},
		"a template without a part": {config(pool("userDataTemplate: '@NODEUP_SCRIPT@'")).inGroup(part), "template-omits-parts", "userDataTemplate", "", fix("SCRIPT@", "SCRIPT@ mine")},
		"corrections of our pool":   {config(pool("corrections: false")), "no-effect", "corrections", "", fix("corrections: false", "")},
		"a queue that is off": {setup{config: "interruption: {enabled: false, queue: {deadLetter: true}}", flags: func(in *generator.Input) { in.Interruption = nil }},
			"no-effect", "interruption.queue", "", fix("enabled: false", "enabled: true")},
	})
}

func TestAFileThatGaveNothingIsNamed(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service}"
	for _, c := range []struct {
		generator.Source
		want []problem.Code
	}{
		{generator.Source{Data: []byte(service)}, []problem.Code{"gave-nothing"}},
		{generator.Source{Data: []byte(service), InFolder: true}, nil},
		{generator.Source{Data: []byte("# old"), InFolder: true}, nil},
		{generator.Source{Data: []byte("{apiVersion: karpenter.sh/v1, kind: NodePool}"), InFolder: true}, []problem.Code{"not-read"}},
		{generator.Source{Data: []byte("replicas: 2")}, []problem.Code{"not-read"}},
	} {
		c.Name = "more.yaml"
		equal(t, problem.List(setup{more: []generator.Source{c.Source}}.problems(t)).Codes(), c.want)
	}
}
