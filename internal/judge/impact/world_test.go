package impact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/awslabs/operatorpkg/status"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

var now = time.Date(2026, 6, 17, 12, 0, 0, 0, time.UTC) // a Wednesday

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const poolAndClass = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: NAME, labels: {app.kubernetes.io/managed-by: kops}}
spec:
  template:
    metadata: {labels: {team: NAME}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: NAME}
      requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.xlarge, c5.xlarge]}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: NAME, labels: {app.kubernetes.io/managed-by: kops}}
spec:
  amiFamily: Custom
  amiSelectorTerms: [{ssmParameter: /old}]
  subnetSelectorTerms: [{tags: {kops.k8s.io/instance-group/NAME: "true"}}]
  securityGroupSelectorTerms: [{name: nodes}]
  kubelet: {maxPods: 110}
  userData: one
status:
  amis: [{id: ami-old, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]
  subnets: [{id: subnet-a, zone: us-east-1a}, {id: subnet-b, zone: us-east-1b}]
  securityGroups: [{id: sg-nodes}]
`

// A world starts with the pool web, which has an m5.large in zone a and an m5.xlarge in zone b, each with a pod.
// Its change starts as none.
type world struct {
	*state.State
	change Change
	a, b   *karpv1.NodeClaim
}

func emptyWorld() *world {
	w := &world{State: &state.State{}, change: Change{Before: release.Standalone, After: release.Standalone, Selected: map[string]cloud.Selection{}}}
	w.Instances.Value, w.Pods.Value.ByNode = map[string]state.Instance{}, map[string][]*corev1.Pod{}
	w.Volumes.Value = state.Volumes{Claims: map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, Volumes: map[string]*corev1.PersistentVolume{}}
	return w
}

func newWorld() *world {
	w := emptyWorld()
	w.addPool("web")
	w.a, w.b = w.addNode("web", "a", "m5.large", "a"), w.addNode("web", "b", "m5.xlarge", "b")
	w.addPod("a", "shop/api")
	w.addPod("b", "shop/db")
	return w
}

func (w *world) addPool(name string) {
	objects := must(kube.Parse([]byte(strings.ReplaceAll(poolAndClass, "NAME", name))))
	w.change.Objects = append(w.change.Objects, objects...)
	w.Pools.Value, w.Classes.Value = append(w.Pools.Value, state.Pool{}), append(w.Classes.Value, state.Class{})
	w.serve(len(w.Pools.Value) - 1)
}

// serve makes the change's pool and class the live ones, with the hashes that Karpenter itself takes of them.
func (w *world) serve(i int) {
	rawPool, rawClass := kube.WithDefaults(w.change.Objects[2*i]), kube.WithDefaults(w.change.Objects[2*i+1])
	pool, class := &karpv1.NodePool{}, &awsv1.EC2NodeClass{}
	must(0, cmp.Or(kube.Convert(rawPool.Object, pool), kube.Convert(rawClass.Object, class)))
	rawPool.SetAnnotations(map[string]string{karpv1.NodePoolHashAnnotationKey: pool.Hash()})
	rawClass.SetAnnotations(map[string]string{
		awsv1.AnnotationEC2NodeClassHash: class.Hash(new("the cluster's CA")), awsv1.AnnotationEC2NodeClassHashVersion: awsv1.EC2NodeClassHashVersion,
	})
	if old := w.Pools.Value[i].NodePool; old != nil {
		pool.Status = old.Status
	}
	w.Pools.Value[i], w.Classes.Value[i] = state.Pool{NodePool: pool, Raw: rawPool}, state.Class{Raw: rawClass}
}

// pool and class merge a patch into the spec of the first pool or class of the change.
func (w *world) pool(patch string) *world  { return w.edit(0, patch) }
func (w *world) class(patch string) *world { return w.edit(1, patch) }

func (w *world) edit(i int, patch string) *world {
	merged := must(jsonpatch.MergePatch(must(w.change.Objects[i].MarshalJSON()), must(yaml.YAMLToJSON([]byte("spec: "+patch)))))
	w.change.Objects[i] = must(kube.Parse(merged))[0]
	return w
}

// applied makes the change so far a thing of the past, for which Karpenter has marked both nodes as drifted if a reason is given.
func (w *world) applied(reason ...string) *world {
	w.serve(0)
	for _, reason := range reason {
		drifted(w.a, reason)
		drifted(w.b, reason)
	}
	return w
}

func drifted(claim *karpv1.NodeClaim, reason string) {
	claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{Type: karpv1.ConditionTypeDrifted, Status: "True", Reason: reason})
}

func (w *world) addNode(pool, name, instanceType, zone string) *karpv1.NodeClaim {
	i := slices.IndexFunc(w.Pools.Value, func(p state.Pool) bool { return p.Name == pool })
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname: name, corev1.LabelInstanceTypeStable: instanceType, corev1.LabelTopologyZone: "us-east-1" + zone, corev1.LabelArchStable: "amd64",
	}}}
	node.Spec.ProviderID, node.Status.Allocatable = "aws:///zone/i-"+name, amounts("cpu", "2", "memory", "7Gi")
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "True"}}
	if w.Nodes.Value = append(w.Nodes.Value, node); i < 0 {
		return nil
	}
	node.Labels[karpv1.NodePoolLabelKey], node.Labels["team"], node.Labels[karpv1.NodeInitializedLabelKey] = pool, pool, "true"
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: node.Labels, Annotations: w.Classes.Value[i].Raw.GetAnnotations()}}
	claim.Annotations[karpv1.NodePoolHashAnnotationKey] = w.Pools.Value[i].Hash()
	claim.Status = karpv1.NodeClaimStatus{ProviderID: node.Spec.ProviderID, NodeName: name, ImageID: "ami-old"}
	claim.Status.Conditions = []status.Condition{{Type: karpv1.ConditionTypeLaunched, Status: "True"}}
	w.Claims.Value = append(w.Claims.Value, claim)
	w.Instances.Value["i-"+name] = state.Instance{ID: "i-" + name, SubnetID: "subnet-" + zone, SecurityGroups: []string{"sg-nodes"}}
	w.Pools.Value[i].Status.Resources = amounts("cpu", "6", "nodes", "2")
	return claim
}

func amounts(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

// addPod adds a pod of a Deployment, which takes most of its node.
func (w *world) addPod(node, deployment string) *corev1.Pod {
	namespace, name, _ := strings.Cut(deployment, "/")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: fmt.Sprint(name, "-5d8f7-", node, len(w.Pods.Value.ByNode[node])), Labels: map[string]string{"app": name, "pod-template-hash": "5d8f7"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name + "-5d8f7", Controller: new(true)}},
	}}
	pod.Spec = corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts("cpu", "1200m", "memory", "1Gi")}}}}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}}
	w.Pods.Value.ByNode[node] = append(w.Pods.Value.ByNode[node], pod)
	return pod
}

// db is the pod on node b.
func (w *world) db() *corev1.Pod { return w.Pods.Value.ByNode["b"][0] }

func (w *world) guard(pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Labels["app"]}}
	pdb.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	w.PDBs.Value = append(w.PDBs.Value, pdb)
	return pdb
}

// mount gives a pod a volume that is bound to a label's value.
func (w *world) mount(pod *corev1.Pod, label, value string) {
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}}}
	w.Volumes.Value.Claims[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: pod.Name}}
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: "In", Values: []string{value}}}}
	w.Volumes.Value.Volumes[pod.Name] = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
	}}
}

// A scenario edits the world, and gives all the facts that the report must have, and words that its text must have.
type scenario struct {
	name        string
	edit        func(*world)
	facts, says string
}

func run(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld()
			s.edit(w)
			report := Of(w.State, w.change, now)
			var text strings.Builder
			must(0, report.WriteText(&text))
			if got := factsOf(report); got != s.facts || !strings.Contains(strings.Join(strings.Fields(text.String()), " "), s.says) {
				t.Errorf("got %q, want %q and the words %q:\n%s", got, s.facts, s.says, &text)
			}
			if report.PodsKnown && slices.ContainsFunc(report.Unknown, func(question string) bool { return !strings.Contains(question, "PodDisruptionBudgets") }) {
				t.Errorf("the pods count as known, despite %q", report.Unknown)
			}
			if quiet := s.facts == "" || s.facts == "a:still-drifted b:still-drifted"; report.Empty() != quiet {
				t.Errorf("Empty is %t", report.Empty())
			}
		})
	}
}

func factsOf(r *Report) string {
	var facts []string
	for _, pool := range r.Pools {
		for _, claim := range pool.Claims {
			facts = append(facts, claim.Name+":"+string(claim.Fate))
		}
		if pool.Surplus > 0 {
			facts = append(facts, fmt.Sprint("surplus:", pool.Surplus))
		}
		for _, hold := range pool.Holds {
			facts = append(facts, map[bool]string{true: "blocks:", false: "killed:"}[hold.KilledAfter == ""]+strings.Join(hold.Nodes, ","))
		}
	}
	for _, stranded := range r.Stranded {
		facts = append(facts, strings.TrimPrefix(stranded.Workload, "Deployment shop/")+":"+string(stranded.Cause))
	}
	return strings.Join(slices.Concat(facts, slices.Repeat([]string{"?"}, len(r.Unknown)), slices.Repeat([]string{"note"}, len(r.Notes))), " ")
}
