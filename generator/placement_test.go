package generator_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

const otherGroup = `---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: %s}
spec: {image: ami-0123456789abcdef0, machineType: m6i.large, %s}
`

const (
	controlPlane = "role: Master, subnets: [a]"
	systemGroup  = "role: Node, subnets: [a, b], minSize: 2, maxSize: 2, nodeLabels: {role: system}, taints: ['system=yes:NoSchedule']"
	onSystem     = "nodeSelector: {node-role.kubernetes.io/control-plane: null, role: system}, tolerations: [{key: system, operator: Exists}]"
)

// withGroups adds a control plane and a group named system, each given as the fields of its spec, to a setup that has no warning.
func withGroups(s setup, controlPlane, system string) setup {
	s.config += "\ninterruption: {enabled: true}\n" + pool(graceful)
	s.edits = append(s.edits, "  subnets: [a, b]\n", "  subnets: [a, b]\n"+fmt.Sprintf(otherGroup, "control-plane", controlPlane)+fmt.Sprintf(otherGroup, "system", system))
	return s
}

func placed(controller string) setup {
	return withGroups(config("controller: {"+controller+"}"), controlPlane, systemGroup)
}

func placedInExtendMode(controller string) setup {
	s := placed(controller)
	s.extend = true
	return s
}

func podPatch(spec string) setup {
	return withGroups(config(fmt.Sprintf("patches:\n- patch: %q",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: kube-system}, spec: {template: {spec: {"+spec+"}}}}")), controlPlane, systemGroup)
}

func requiresNodes(expressions string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expressions + "]}]}}}"
}

func (r rendered) pod() corev1.PodTemplateSpec {
	r.t.Helper()
	return all[appsv1.Deployment](r.t, r.objects(), "Deployment")[0].Spec.Template
}

// warned expects exactly one warning of each case, or none of one that has no code.
func warned(t *testing.T, cases map[string]problemCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.check(t, c.render(t).Warnings) })
	}
}

func TestPlacementAddsToOurs(t *testing.T) {
	r := placed(onSystem + `, podLabels: {team: a}, podAnnotations: {note: "${HOME} {{ x }}"}, podDisruptionBudget: {maxUnavailable: 50%},
  resources: {requests: {memory: 2Gi}, limits: {cpu: 0.25}},
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone}, {topologyKey: kubernetes.io/hostname}]}},
  serviceMonitor: {enabled: true, relabelings: [{targetLabel: a, replacement: "${1}"}], metricRelabelings: [{action: labeldrop, regex: b}]}`).render(t)
	equal(t, r.warnings(), "")
	const own = "app.kubernetes.io/instance: karpenter, app.kubernetes.io/name: karpenter"
	pod := r.pod()
	equalsYAML(t, pod.Labels, "{team: a, "+own+"}")
	equal(t, pod.Annotations["note"], "${HOME} {{ x }}")
	equalsYAML(t, pod.Spec.NodeSelector, "{kubernetes.io/os: linux, role: system}")
	equalsYAML(t, pod.Spec.Tolerations, "[{key: node-role.kubernetes.io/control-plane, operator: Exists}, {key: CriticalAddonsOnly, operator: Exists}, {key: system, operator: Exists}]")
	equalsYAML(t, pod.Spec.Affinity, `
nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]}]}}
podAntiAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
  - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {`+own+`}}}
  - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {`+own+`}}}`)
	equalsYAML(t, pod.Spec.Containers[0].Resources, "{requests: {cpu: 250m, memory: 2Gi}, limits: {cpu: 250m, memory: 2Gi}}")
	equalsYAML(t, r.spec("Deployment", "selector", "matchLabels"), "{"+own+"}")
	equalsYAML(t, r.spec("PodDisruptionBudget", "maxUnavailable"), "50%")
	equalsYAML(t, r.spec("ServiceMonitor", "endpoints"),
		`[{port: http-metrics, path: /metrics, relabelings: [{targetLabel: a, replacement: "${1}"}], metricRelabelings: [{action: labeldrop, regex: b}]}]`)

	// The stored config keeps the null.
	sources := placed("").sources()
	sources[2].Data = r.Package.Files["config.yaml"]
	again, err := generate(sources, func(in *generator.Input) { in.KopsVersion = "1.36.2" })
	check(t, err)
	samePackage(t, again.Package, r.Package)
}

func TestPlacementInExtendModeIsAPatch(t *testing.T) {
	const preferred = "{nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}"
	r := placedInExtendMode("podLabels: {team: a, app.kubernetes.io/name: karpenter}, resources: {limits: {cpu: 2}}, affinity: " + preferred).render(t)
	equalsYAML(t, r.spec("Deployment", "template"), `{metadata: {labels: {team: a}}, spec: {affinity: `+preferred+`,
  containers: [{name: controller, env: [{name: INTERRUPTION_QUEUE, value: test-example-com-karpenter}], resources: {limits: {cpu: "2"}}}]}}`)
	equalsYAML(t, setup{extend: true, config: "controller: {podAnnotations: {a: b}}"}.render(t).spec("Deployment"), "{template: {metadata: {annotations: {a: b}}}}")
}

func TestPlacementsThatAreRefused(t *testing.T) {
	const at, patch = "config.yaml:4: spec.controller.", "config.yaml:5: spec.patches[0]: "
	const free = "nodeSelector: {node-role.kubernetes.io/control-plane: null"
	refused(t, map[string]problemCase{
		"a patch drops our tolerations": {podPatch("tolerations: [{key: a, operator: Exists}]"), "unschedulable", patch, "control-plane node-role.kubernetes.io/control-plane:NoSchedule"},
		"a patch selects its own nodes": {podPatch(free + ", karpenter.sh/capacity-type: spot}"), "on-own-nodes", patch, ""},
		"a patch with a bad affinity":   {podPatch(requiresNodes("{key: a, operator: Near}")), "unschedulable", patch, ""},
		"a field selects its own nodes": {placed(free + ", karpenter.sh/nodepool: workers}"), "on-own-nodes", at + "nodeSelector: ", ""},
		"our selector stays":            {placed("nodeSelector: {role: system}"), "unschedulable", at + "nodeSelector: ", "control-plane null"},
		"no toleration":                 {placed(free + ", role: system}"), "unschedulable", at + "nodeSelector: ", "system system=yes:NoSchedule"},
		"another zone":                  {placed(requiresNodes("{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}")), "unschedulable", at + "affinity: ", ""},
		"a tainted control plane":       {withGroups(setup{}, controlPlane+", taints: ['a=b:NoExecute']", systemGroup), "unschedulable", "group.yaml:15: spec.taints: ", "a=b:NoExecute"},
		"an empty group":                {withGroups(config("controller: {"+onSystem+"}"), controlPlane, strings.ReplaceAll(systemGroup, "Size: 2", "Size: 0")), "unschedulable", at, "can never be scheduled"},

		"operator":           {placed("tolerations: [{key: a, operator: exists}]"), "unknown-value", at + "tolerations[0].operator: ", `"Exists"`},
		"value with Exists":  {placed("tolerations: [{key: a, operator: Exists, value: b}]"), "conflicting-fields", at + "tolerations[0].value: ", ""},
		"seconds":            {placed("tolerations: [{key: a, tolerationSeconds: 5}]"), "conflicting-fields", at + "tolerations[0].tolerationSeconds: ", "NoExecute"},
		"bad term":           {placed(requiresNodes("{key: a, operator: In}")), "bad-value", at + "affinity.nodeAffinity.", "cannot read"},
		"no topology":        {placed("affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}"), "missing-field", at + "affinity.podAffinity.", "missing"},
		"selector's label":   {placed("podLabels: {app.kubernetes.io/name: x}"), "conflicting-fields", at + "podLabels", "must stay"},
		"bad annotation":     {placed("podAnnotations: {'a b': c}"), "bad-value", at + "podAnnotations: ", ""},
		"request over limit": {placed("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"), "conflicting-fields", at + "resources.limits.cpu: ", "below spec.controller.resources.requests.cpu"},
		"misspelt resource":  {placed("resources: {limits: {memroy: 1Gi}}"), "unknown-value", at + "resources.limits.memroy: ", `"memory"`},
		"empty resource":     {placed("resources: {requests: {cpu: null}}"), "missing-field", at + "resources.requests.cpu: ", "empty"},
		"budget":             {placed("podDisruptionBudget: {maxUnavailable: 150%}"), "out-of-range", at + "podDisruptionBudget.maxUnavailable: ", "percentage"},
		"relabeling":         {placed("serviceMonitor: {enabled: true, relabelings: [{regex: a}]}"), "missing-field", at + "serviceMonitor.relabelings[0].targetLabel: ", ""},

		"kops's tolerations": {placedInExtendMode("tolerations: [{key: a}]"), "set-by-kops", at + "tolerations: ", ""},
		"kops's selector":    {placedInExtendMode("nodeSelector: {a: b}"), "set-by-kops", at + "nodeSelector: ", ""},
		"kops's affinity":    {placedInExtendMode(requiresNodes("{key: a, operator: Exists}")), "set-by-kops", at + "affinity.nodeAffinity.required", "standalone mode"},
		"kops's budget":      {placedInExtendMode("podDisruptionBudget: {maxUnavailable: 2}"), "set-by-kops", at + "podDisruptionBudget.maxUnavailable: ", ""},
		"kops's limit":       {placedInExtendMode("resources: {limits: {memory: 2Gi}}"), "set-by-kops", at + "resources.limits.memory: ", "spec.karpenter.memoryLimit"},
		"under kops's cpu":   {placedInExtendMode("resources: {limits: {cpu: 100m}}"), "conflicting-fields", at + "resources.limits.cpu: ", "below spec.karpenter.cpuRequest"},
	})
}

func TestPlacementsThatGetAWarning(t *testing.T) {
	const at = "config.yaml:4: spec.controller."
	const byZone = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone}]}}"
	tainted := func(taint string) setup {
		return withGroups(setup{extend: true}, controlPlane+", taints: ['"+taint+"']", systemGroup)
	}
	warned(t, map[string]problemCase{
		"a tolerated taint":  {withGroups(config("controller: {tolerations: [{key: a, value: b}]}"), controlPlane+", taints: ['a=b:NoExecute']", systemGroup), "", "", ""},
		"a passing taint":    {withGroups(setup{}, controlPlane+", taints: ['node.cilium.io/agent-not-ready=true:NoExecute']", systemGroup), "", "", ""},
		"two on the group":   {placed("replicas: 2, " + onSystem + ", " + byZone), "", "", ""},
		"three on the group": {placed("replicas: 3, " + onSystem), "no-room", at + "replicas: ", "2"},
		"one control plane":  {placed("replicas: 2"), "no-room", at + "replicas: ", "control-plane 1"},
		"one zone":           {placed("replicas: 2, " + onSystem + ", " + strings.Replace(byZone, "affinity: {", strings.TrimSuffix(requiresNodes("{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}"), "}")+", ", 1)), "no-room", at + "replicas: ", ""},
		"may be empty":       {withGroups(config("controller: {"+onSystem+"}"), controlPlane, strings.Replace(systemGroup, "minSize: 2", "minSize: 0", 1)), "no-room", "group.yaml:20: spec.minSize: ", ""},
		"also its own nodes": {podPatch("nodeSelector: {node-role.kubernetes.io/control-plane: null}"), "on-own-nodes", "config.yaml:5: spec.patches[0]: ", ""},
		"never evicted":      {placed("podDisruptionBudget: {maxUnavailable: 0}"), "blocks-eviction", at + "podDisruptionBudget.maxUnavailable: ", "rolling-update"},
		"the patcher":        {tainted("CriticalAddonsOnly=true:NoSchedule"), "", "", ""},
	})
	contains(t, tainted("a=b:NoSchedule").render(t).warnings(), "kops's Karpenter can never be scheduled")
	contains(t, fmt.Sprint(placed("nodeSelector: {kubernetes.io/arch: arm64}").render(t).Notes), "selects nodes by kubernetes.io/arch")
}
