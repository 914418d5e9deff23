//go:build e2e

package preview_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
)

// A stranding adds pools, each with a workload that is named for the cause which the second change then gives it.
type stranding struct {
	before, after change
	workloads     []workload
}

// throughGroups strands pods in kops's own pools. The pool "safe" changes too, in a way that its workload tolerates.
var throughGroups = stranding{
	before: change{groups: `taint: {}, label: {nodeLabels: {example.com/team: a}}, instance-type: {machineType: t3.xlarge}, no-pool: {}, safe: {}`},
	after: change{groups: `taint: {taints: ["example.com/team=a:NoSchedule"]}, label: {nodeLabels: {example.com/team: b}},
  instance-type: {machineType: t3.large}, no-pool: null, safe: {taints: ["example.com/team=a:NoSchedule"]}`},
	workloads: []workload{
		{name: "taint"},
		{name: "label", selector: "example.com/team: a"},
		{name: "instance-type", big: true},
		{name: "no-pool"},
		{name: "safe", fields: "tolerations: [{key: example.com/team, operator: Exists}]"},
	},
}

const onlyZoneB = `{nodePool: {template: {spec: {requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}]}}}}`

// throughTheConfig strands pods in pools of ours.
var throughTheConfig = stranding{
	before: change{config: `nodePools: {zone: {instanceGroup: workers}, volume: {instanceGroup: workers}, limit: {instanceGroup: workers}, no-pool: {instanceGroup: workers}}`},
	after:  change{config: `nodePools: {zone: ` + onlyZoneB + `, volume: ` + onlyZoneB + `, limit: {nodePool: {limits: {cpu: "2"}}}, no-pool: null}`},
	workloads: []workload{
		{name: "zone", selector: "topology.kubernetes.io/zone: us-east-1a"},
		{name: "volume", fields: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"},
		{name: "limit", big: true},
		{name: "no-pool"},
	},
}

// volumeInZoneA is bound already, as the controller of volumes would leave it.
const volumeInZoneA = `apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: default, name: data}
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0123456789abcdef0}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: default, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: data}
`

// strand expects the preview to name each workload with its cause, and apply to refuse. It then applies the change
// all the same, takes the nodes away, and sees that Karpenter finds a new one for all but those workloads.
func (s *scene) strand(stranding stranding) {
	s.t.Helper()
	s.previewAndApply(edit{change: stranding.before})
	s.Apply(volumeInZoneA)
	want, workloads := map[string]impact.Cause{}, slices.Clone(stranding.workloads)
	for i, w := range workloads {
		if workloads[i].selector = "karpenter.sh/nodepool: " + w.name + ", " + w.selector; w.name != "safe" {
			want[w.name] = impact.Cause(w.name)
		}
	}
	s.deploy(workloads...)
	workloadOn := s.waitForNodes()

	s.edit(stranding.after)
	report, said := s.preview("--allow-pool-deletion", "--allow-stranded-pods"), map[string]impact.Cause{}
	for _, stranded := range report.Stranded {
		said[strings.TrimPrefix(stranded.Workload, "ReplicaSet default/")] = stranded.Cause
	}
	s.Equal("the stranded workloads", want, said)
	s.Equal("the nodes that are deleted", 1, report.Count(impact.Deleted))
	refused := s.apply("--yes").Run()
	s.Equal("the exit status of a refusal", 1, refused.ExitCode)
	s.Contains(refused.Stderr, "--allow-stranded-pods", "--allow-pool-deletion")
	s.Equal("the drifted nodes after a refusal", map[string]string{}, s.JudgeDrift())

	s.applyAndCompare(report, "--allow-pool-deletion", "--allow-stranded-pods")
	maps.DeleteFunc(workloadOn, func(_, name string) bool { return name == "no-pool" || want[name] == "" && name != "safe" })
	s.remove(slices.Collect(maps.Keys(workloadOn)))
	for name := range want {
		s.waitUntilStranded(name)
	}
	s.workloads = slices.DeleteFunc(s.workloads, func(name string) bool { return want[name] != "" })
	s.waitForNodes()
}

// waitUntilStranded waits until a workload's pod is pending, and Karpenter has said that it has no node for it.
func (s *scene) waitUntilStranded(name string) {
	s.t.Helper()
	lab.Eventually(s.t, "Karpenter to give up on "+name, func() error {
		for _, pod := range s.pods() {
			if pod.Labels["app"] != name || pod.Status.Phase != corev1.PodPending {
				continue
			}
			events, err := s.Kube.CoreV1().Events("default").List(s.t.Context(), metav1.ListOptions{FieldSelector: "source=karpenter,reason=FailedScheduling,involvedObject.name=" + pod.Name})
			if s.NoError(err); len(events.Items) > 0 {
				s.t.Logf("%s: %s", name, events.Items[0].Message)
				return nil
			}
		}
		return fmt.Errorf("no pending pod of %s has such an event", name)
	})
}
