//go:build e2e

package apply_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const (
	stoppedPool = `apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  interruption: {enabled: true}
  nodePoolDefaults:
    nodePool: {disruption: {budgets: [{nodes: "0"}]}}
  nodePools:
    workers: {launch: false, corrections: false}
`
	poolOnKopsClass = stoppedPool + `    team-a:
      instanceGroup: workers
      nodePool:
        template:
          metadata: {labels: {example.com/team: a}}
          spec:
            taints: [{key: example.com/team, value: a, effect: NoSchedule}]
            requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}]
  objects:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: spare}, value: -5}
  - apiVersion: karpenter.sh/v1alpha1
    kind: NodeOverlay
    metadata: {name: dearer}
    spec: {priceAdjustment: +25%, requirements: [{key: karpenter.k8s.aws/instance-generation, operator: Lt, values: [5]}]}
`
)

// TestPoolOnKopsClass has a NodePool of ours on the EC2NodeClass that kops makes.
func TestPoolOnKopsClass(t *testing.T) {
	s := newScene(t, lab.Kops136)
	s.CreateCluster(s.kops, s.Edited(s.ExtendSpec(), "  cloudProvider: aws\n", "  cloudProvider: aws\n  addons:\n  - manifest: "+s.ChannelURL()+"\n"))
	s.WriteFile("addon.yaml", poolOnKopsClass)
	s.cli("update", "-f", "addon.yaml", "--yes").MustRun()
	s.boot(s.ChannelURL())
	s.WaitForClass("workers")
	hashes := func() string {
		return s.Field("nodepool/workers", `{.metadata.annotations.karpenter\.sh/nodepool-hash}`) + " " +
			s.Field("ec2nodeclass/workers", `{.metadata.annotations.karpenter\.k8s\.aws/ec2nodeclass-hash}`)
	}
	unpatched := hashes()
	s.follow(s.apply("--yes"), 0, nil)
	s.Equal("the limit that stops kops's pool", "0", s.Field("nodepool/workers", "{.spec.limits.cpu}"))
	s.Equal("the overlay", "+25%", s.Field("nodeoverlay/dearer", "{.spec.priceAdjustment}"))

	// kops's pool is cheaper and would take the pod, if it launched.
	taint := corev1.Taint{Key: "example.com/team", Value: "a", Effect: corev1.TaintEffectNoSchedule}
	join := func(kops lab.KopsVersion) *karpv1.NodeClaim {
		s.WaitForClass("workers")
		claim := s.Launch(func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: taint.Key, Operator: corev1.TolerationOpExists}}
		})
		node := s.SetUpNode(claim)
		s.Equal("the node", []string{"team-a", "workers", "m5.xlarge", "a", string(kops)}, []string{
			node.Labels[karpv1.NodePoolLabelKey], claim.Spec.NodeClassRef.Name, node.Labels[corev1.LabelInstanceTypeStable], node.Labels[taint.Key], string(node.Nodeup),
		})
		s.Equal("whether it keeps pods off until it has its taint", true, slices.ContainsFunc(node.Kubelet.RegisterWithTaints, func(t corev1.Taint) bool {
			return t.MatchTaint(&karpv1.UnregisteredNoExecuteTaint)
		}))
		s.Equal("whether it has the pool's taint", true, slices.Contains(node.Spec.Taints, taint))
		return claim
	}
	first := join(lab.Kops136)
	s.Equal("the hashes of kops's pool and class", unpatched, hashes())
	uid := s.Field("nodepool/team-a", "{.metadata.uid}")

	s.kops = lab.Kops137
	s.expectNothingLeft(s.follow(s.apply("--yes"), 0, nil))
	s.Equal("the pool", uid, s.Field("nodepool/team-a", "{.metadata.uid}"))
	s.WaitUntilDrifted(first) // kops has renewed the user data
	join(lab.Kops137)

	s.WriteFile("addon.yaml", stoppedPool)
	s.Contains(s.cli("update", "-f", "addon.yaml", "--yes").Run().Stderr, "--allow-pool-deletion")
	s.cli("update", "-f", "addon.yaml", "--allow-pool-deletion", "--yes").MustRun()
	s.controlPlane.ApplyChannels()
	s.Equal("what is left", "nodepool.karpenter.sh/workers\nec2nodeclass.karpenter.k8s.aws/workers\n",
		s.Kubectl("get", "nodepools,ec2nodeclasses,nodeoverlays", "-o", "name").MustRun().Stdout)
	s.Equal("our priority class", "", s.Kubectl("get", "priorityclass/spare", "--ignore-not-found", "-o", "name").MustRun().Stdout)
}
