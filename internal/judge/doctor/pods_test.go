package doctor

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// These are worded as Karpenter 1.15 words them. The lab has the real ones.
const (
	overLimit     = "all available instance types exceed limits for nodepool (NodePool=ci)"
	ofCI          = `, requirements=karpenter.sh/capacity-type In [on-demand], karpenter.sh/nodepool In [ci], kubernetes.io/os In [linux], resources={"cpu":"1"}`
	tooLargeForCI = "no instance type has enough resources" + ofCI
)

func (w *world) addPool(name string) *karpv1.NodePool {
	pool := w.pool.DeepCopy()
	pool.Name, pool.Spec.Limits, pool.Status.Resources = name, nil, nil
	w.Pools.Value = append(w.Pools.Value, state.Pool{NodePool: pool, Raw: parse("{kind: NodePool, metadata: {name: " + name + "}}")})
	return pool
}

func (w *world) limit(name corev1.ResourceName, used, limit string) {
	w.pool.Spec.Limits, w.pool.Status.Resources = karpv1.Limits{name: resource.MustParse(limit)}, corev1.ResourceList{name: resource.MustParse(used)}
}

// addWaiting adds a pod that has been unschedulable for three minutes.
func (w *world) addWaiting(name string, edits ...podEdit) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: madeAgo(name, 3*time.Minute), Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
	pod.UID, pod.Labels = types.UID(name), map[string]string{}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: "False", Reason: corev1.PodReasonUnschedulable, Message: "0/1 nodes are available."}}
	for _, edit := range append([]podEdit{requests("cpu", "1")}, edits...) {
		edit(pod)
	}
	w.Pods.Value.Waiting = append(w.Pods.Value.Waiting, pod)
	return pod
}

func (w *world) waiting(edits ...podEdit) *corev1.Pod {
	return w.addWaiting(fmt.Sprint("shop/web-", len(w.Pods.Value.Waiting)), edits...)
}

func (w *world) event(object corev1.ObjectReference, age time.Duration, reason, message string) {
	w.SchedulingEvents.Value = append(w.SchedulingEvents.Value, state.Event{Object: object, Reason: reason, Message: message, Time: now.Add(-age)})
}

func (w *world) refuse(pod *corev1.Pod, reason string) {
	w.event(corev1.ObjectReference{Kind: "Pod", UID: pod.UID}, 2*time.Minute, "FailedScheduling", "Failed to schedule pod, "+reason)
}

func (w *world) nominate(pod *corev1.Pod, claim *karpv1.NodeClaim) {
	w.event(corev1.ObjectReference{Kind: "Pod", UID: pod.UID}, time.Minute, "Nominated", "Pod should schedule on: nodeclaim/"+claim.Name)
}

func (w *world) shortOf(code string, age time.Duration) {
	w.event(corev1.ObjectReference{Kind: kube.NodeClaim, Name: "ci-gone1"}, age, "InsufficientCapacityError",
		"NodeClaim ci-gone1 event: creating instance, insufficient capacity, with fleet error(s), "+code+": no.")
}

// addStarting adds a claim for two CPUs, whose instance has not joined.
func (w *world) addStarting(age time.Duration) *karpv1.NodeClaim {
	claim, _ := w.addNode()
	w.Nodes.Value = w.Nodes.Value[:len(w.Nodes.Value)-1]
	claim.CreationTimestamp, claim.Status.NodeName, claim.Status.Conditions = ago(age), "", nil
	claim.Spec.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("2")}
	return claim
}

func selects(key, value string) podEdit {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

func term(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

func needs(terms ...corev1.NodeSelectorTerm) podEdit {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
	}
}

func gated(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }

func forAnHour(pod *corev1.Pod) { pod.CreationTimestamp = ago(time.Hour) }

// mounts gives a pod a volume in a zone, as the EBS driver makes it.
func (w *world) mounts(zone string) podEdit {
	return func(pod *corev1.Pod) {
		volumes := &w.Volumes.Value
		if volumes.Claims == nil {
			volumes.Claims, volumes.Volumes = map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}
		}
		name := fmt.Sprint("data-", len(volumes.Claims))
		volumes.Claims[types.NamespacedName{Namespace: pod.Namespace, Name: name}] = &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name},
		}
		volumes.Volumes[name] = &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term("topology.ebs.csi.aws.com/zone", "In", zone)}}},
		}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}})
	}
}

func newWorldWithZones() *world {
	w := newWorld()
	w.Classes.Value[0].Subnets, w.pool.Spec.Template.Labels = []awsv1.Subnet{{Zone: "us-east-1b"}, {Zone: "us-east-1a"}}, map[string]string{"team": "ci"}
	return w
}

// matches is what a report says of a young pod that a pool would take.
const matches = "TOO YOUNG: 1 [pod-unexplained]"

func TestPodsThatMatchNoPool(t *testing.T) {
	taint := func(w *world, effect corev1.TaintEffect) {
		w.pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "team", Value: "ci", Effect: effect}}
	}
	require := func(w *world, key string, values ...string) {
		w.pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: key, Operator: "In", Values: values}}
	}
	otherNode := func(w *world) {
		node := &corev1.Node{ObjectMeta: madeAgo("i-asg", day)}
		node.Labels, w.Nodes.Value = map[string]string{"kops.k8s.io/instancegroup": "system"}, append(w.Nodes.Value, node)
	}
	unbound := func(w *world, mode storagev1.VolumeBindingMode) {
		w.waiting(w.mounts(""))
		w.Volumes.Value.Claims[types.NamespacedName{Namespace: "shop", Name: "data-0"}].Spec = corev1.PersistentVolumeClaimSpec{StorageClassName: new("gp3")}
		w.Volumes.Value.Classes = map[string]*storagev1.StorageClass{"gp3": {VolumeBindingMode: &mode, AllowedTopologies: []corev1.TopologySelectorTerm{{
			MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: []string{"us-east-1c"}}},
		}}}}
	}
	runScenarios(t, newWorldWithZones, []scenario{
		{"an unknown label", func(w *world) { w.waiting(selects("disk", "ssd")) }, "no-pool-matches", "NodePool ci: the pod needs disk In [ssd], and the pool sets no such label."},
		{"another value", func(w *world) { w.waiting(selects("team", "web")) }, "no-pool-matches", "the pool has team In [ci]"},
		{"a label of AWS's", func(w *world) { w.waiting(selects("karpenter.k8s.aws/instance-family", "m7i")) }, "", matches},
		{"the class's label", func(w *world) {
			w.pool.Spec.Template.Spec.NodeClassRef.Group = "karpenter.k8s.aws"
			w.waiting(selects("karpenter.k8s.aws/ec2nodeclass", "ci"))
		}, "", matches},
		{"an old name of a label", func(w *world) {
			require(w, corev1.LabelArchStable, "amd64")
			w.waiting(selects("beta.kubernetes.io/arch", "arm64"))
		}, "no-pool-matches", "[amd64]"},
		{"a zone without a subnet", func(w *world) { w.waiting(selects(corev1.LabelTopologyZone, "us-east-1c")) }, "no-pool-matches", "are in us-east-1a and us-east-1b"},
		{"a zone that only the pool and the pod share", func(w *world) {
			require(w, corev1.LabelTopologyZone, "us-east-1a", "us-east-1c")
			w.waiting(needs(term(corev1.LabelTopologyZone, "In", "us-east-1b", "us-east-1c")))
		}, "no-pool-matches", "subnets of its class"},
		{"the second term", func(w *world) { w.waiting(needs(term("disk", "Exists"), term("team", "In", "ci"))) }, "", matches},
		{"neither term", func(w *world) { w.waiting(needs(term("disk", "Exists"), term("team", "NotIn", "ci"))) }, "no-pool-matches", "; or else the pod needs team NotIn [ci]"},
		{"a label that must be absent", func(w *world) { w.waiting(needs(term("disk", "DoesNotExist"))) }, "", matches},
		{"a taint", func(w *world) { taint(w, "NoSchedule"); w.waiting() }, "no-pool-matches", `[{"key":"team","value":"ci","effect":"NoSchedule"}]`},
		{"a taint that is tolerated", func(w *world) { taint(w, "NoSchedule"); w.waiting(toleratesAll) }, "", matches},
		{"a taint that is a preference", func(w *world) { taint(w, "PreferNoSchedule"); w.waiting() }, "", matches},
		{"each pool has its reason", func(w *world) {
			w.addPool("arm").Spec.Template.Labels = nil
			taint(w, "NoSchedule")
			w.waiting(selects("team", "ci"))
		}, "no-pool-matches", "NodePool ci: the pod does not tolerate the taint team=ci:NoSchedule. - NodePool arm: the pod needs team In [ci]"},
		{"many pools", func(w *world) {
			for i := range 20 {
				w.addPool(fmt.Sprint("pool-", i))
			}
			w.waiting(selects("disk", "ssd"))
		}, "no-pool-matches", "doctor pod --name shop.example.com shop/web-0` explains the other pools"},
		{"pods that ask for the same", func(w *world) {
			w.waiting(selects("disk", "ssd"))
			w.waiting(selects("disk", "ssd"), forAnHour)
			w.waiting(selects("disk", "hdd"))
		}, "no-pool-matches no-pool-matches", "2 pods in shop have no node: no pool matches [no-pool-matches] - web-1 and web-0 have waited for up to 60 minutes."},

		{"a volume in the pool's zone", func(w *world) { w.waiting(w.mounts("us-east-1a")) }, "", matches},
		{"a volume elsewhere", func(w *world) { w.waiting(w.mounts("us-east-1c")) }, "volume-zone", "the pod's volume needs topology.kubernetes.io/zone In [us-east-1c]"},
		{"a volume that the pool's requirements rule out", func(w *world) { require(w, corev1.LabelTopologyZone, "us-east-1b"); w.waiting(w.mounts("us-east-1a")) }, "volume-zone", "PersistentVolumeClaim data-0"},
		{"a volume that the pod rules out", func(w *world) { w.waiting(w.mounts("us-east-1a"), selects(corev1.LabelTopologyZone, "us-east-1b")) }, "volume-zone", "the pod's selector"},
		{"volumes in two zones", func(w *world) { w.waiting(w.mounts("us-east-1a"), w.mounts("us-east-1b")) }, "volume-zone", "another volume"},
		{"a volume that is yet to be made", func(w *world) { unbound(w, storagev1.VolumeBindingWaitForFirstConsumer) }, "volume-zone", "us-east-1c"},
		{"volumes unread", func(w *world) { w.waiting(w.mounts("us-east-1c")); w.Volumes.Err = errors.New("denied") }, "?", "denied"},

		{"a gate", func(w *world) { w.waiting(gated, forAnHour); w.waiting(gated) }, "", "2 pods: a scheduling gate"},
		{"a DaemonSet's", func(w *world) { w.waiting(ownedBy("apps/v1", "DaemonSet"), forAnHour) }, "", "1 pod: it is a DaemonSet's"},
		{"preempting", func(w *world) { w.waiting(forAnHour).Status.NominatedNodeName = nodeName }, "", "making room"},
		{"another scheduler's", func(w *world) { w.waiting(forAnHour).Status.Conditions = nil }, "", "not found it unschedulable"},
		{"a node by name", func(w *world) { w.waiting(selects(corev1.LabelHostname, nodeName)) }, "", "by name"},
		{"a missing claim", func(w *world) { w.waiting(w.mounts("us-east-1a"), forAnHour); w.Volumes.Value.Claims = nil }, "", "is missing"},
		{"a claim that binds at once", func(w *world) { unbound(w, storagev1.VolumeBindingImmediate) }, "", "bound first"},
		{"it shuns Karpenter", func(w *world) { w.waiting(needs(term(karpv1.NodePoolLabelKey, "DoesNotExist"))) }, "", "does not manage"},
		{"it selects an autoscaling group", func(w *world) { otherNode(w); w.waiting(selects("kops.k8s.io/instancegroup", "system"), forAnHour) }, "", "does not manage"},
		{"an autoscaling group may yet take it", func(w *world) { otherNode(w); taint(w, "NoSchedule"); w.waiting() }, "", "TOO YOUNG: 1 [no-pool-matches]"},
		{"an autoscaling group has not", func(w *world) { otherNode(w); taint(w, "NoSchedule"); w.waiting(forAnHour) }, "no-pool-matches", "like i-asg"},
	})
}

func TestPodsThatAPoolMatches(t *testing.T) {
	ownedByUser := func(w *world) { w.pool.Labels = nil }
	failing := func(w *world, reason string) {
		claim := w.addStarting(time.Minute)
		claim.Status.ProviderID = ""
		delete(w.Instances.Value, "i-0a1b2c3d4e5f60002")
		claim.Status.Conditions = []status.Condition{{Type: "Launched", Status: "Unknown", Reason: reason}}
		w.waiting()
	}
	runScenarios(t, newWorld, []scenario{
		{"at its limit", func(w *world) { w.limit("cpu", "8", "8"); w.refuse(w.waiting(), overLimit) }, "pool-at-limit", "uses cpu 8 of 8. Fix: Raise the limit, at spec.nodePools.ci.nodePool.limits"},
		{"memory, in units that compare", func(w *world) { w.limit("memory", "65000000Ki", "64Gi"); w.refuse(w.waiting(), overLimit) }, "pool-at-limit", "memory 62.0Gi of 64Gi"},
		{"kops's limit on nodes", func(w *world) {
			w.limit("nodes", "1", "1")
			w.refuse(w.waiting(), "node limits have been exhausted for nodepool (NodePool=ci)")
		}, "pool-at-limit", "kops edit instancegroup --name shop.example.com ci"},
		{"the user's own pool", func(w *world) {
			ownedByUser(w)
			w.limit("cpu", "8", "8")
			w.refuse(w.waiting(requests("cpu", "6")), overLimit)
		}, "pool-at-limit", `{"spec":{"limits":{"cpu":"20"}}}`},
		{"room only for smaller types", func(w *world) { w.limit("cpu", "8", "10"); w.refuse(w.waiting(requests("cpu", "4")), tooLargeForCI) }, "pool-at-limit", "cpu 8 of 10"},
		{"a limit on GPUs", func(w *world) { w.limit("nvidia.com/gpu", "0", "0"); w.waiting() }, "", matches},
		{"full, and Karpenter has yet to speak", func(w *world) { w.limit("cpu", "8", "8"); w.waiting() }, "", "TOO YOUNG: 1 [pool-at-limit]"},
		{"full, beside one with room", func(w *world) { w.limit("cpu", "8", "8"); w.addPool("spare"); w.waiting() }, "", matches},
		{"static", func(w *world) { w.pool.Spec.Replicas = new(int64(1)); w.waiting(forAnHour) }, "pool-at-limit", "minSize"},
		{"launch: false", func(w *world) { w.limit("cpu", "8", "0"); w.waiting() }, "pool-stopped", "at spec.nodePools.ci in your config"},
		{"launch: false, beside its successor", func(w *world) { w.limit("cpu", "8", "0"); w.addPool("next"); w.waiting() }, "", matches},
		{"too large", func(w *world) {
			w.refuse(w.waiting(requests("cpu", "200")), "did not tolerate taint (taint=a:NoSchedule); "+tooLargeForCI)
		}, "pod-too-large", "requests cpu 200"},
		{"larger than the limit too", func(w *world) {
			w.limit("cpu", "8", "100")
			w.refuse(w.waiting(requests("cpu", "2000")), tooLargeForCI)
		}, "pod-too-large", "Raise the limit"},
		{"no such type", func(w *world) { w.refuse(w.waiting(), "no instance type met all requirements"+ofCI) }, "no-instance-type", "no instance type met all requirements."},
		{"a pool with no type", func(w *world) {
			w.refuse(w.waiting(), "nodepool requirements filtered out all available instance types")
			w.event(corev1.ObjectReference{Kind: kube.NodePool, Name: "ci"}, time.Minute, "NoCompatibleInstanceTypes", "NodePool requirements filtered out all")
		}, "no-instance-type", "NodePool requirements filtered out all"},
		{"a spread constraint", func(w *world) {
			w.refuse(w.waiting(), "unsatisfiable topology constraint for topology spread, key=zone")
		}, "pod-refused", "spread constraint"},
		{"words that are new", func(w *world) { w.refuse(w.waiting(), "the moon is full") }, "pod-refused", "the moon is full"},
		{"a refusal from before the pool was restored", func(w *world) {
			w.refuse(w.waiting(), "did not tolerate the taint of another pool")
			w.pool.Status.Conditions = []status.Condition{{Type: "Ready", Status: "True", LastTransitionTime: ago(10 * time.Second)}}
		}, "", "TOO YOUNG: 1 [pod-unexplained]"},
		{"its class is broken", func(w *world) {
			w.Classes.Value[0].Conditions = []metav1.Condition{{Type: "SubnetsReady", Status: "False", Reason: "SubnetsNotFound"}}
			w.pool.Status.Conditions = []status.Condition{{Type: "NodeClassReady", Status: "False"}}
			w.waiting()
		}, "class-not-ready pool-unavailable", "NodePool ci matches, and is not Ready. - EC2NodeClass ci has not been Ready"},
		{"it is being deleted", func(w *world) { w.pool.DeletionTimestamp = new(ago(time.Second)); w.waiting() }, "pool-unavailable", "being deleted"},

		{"no capacity for a moment", func(w *world) { w.shortOf("InsufficientInstanceCapacity", time.Minute); w.waiting() }, "", "TOO YOUNG: 1 [no-capacity]"},
		{"no capacity", func(w *world) {
			w.shortOf("InsufficientInstanceCapacity", time.Minute)
			w.refuse(w.waiting(forAnHour), "no instance type had enough resources or had a required offering"+ofCI)
		}, "no-capacity", "(InsufficientInstanceCapacity: no)"},
		{"no capacity, between two tries", func(w *world) {
			w.shortOf("InsufficientInstanceCapacity", time.Minute)
			claim := w.addStarting(time.Second)
			claim.Status.ProviderID = ""
			delete(w.Instances.Value, "i-0a1b2c3d4e5f60002")
			w.nominate(w.waiting(forAnHour), claim)
		}, "no-capacity", ""},
		{"no capacity, long ago", func(w *world) { w.shortOf("InsufficientInstanceCapacity", time.Hour); w.waiting() }, "", matches},
		{"no addresses", func(w *world) { w.shortOf("InsufficientFreeAddressesInSubnet", time.Minute); w.waiting(forAnHour) }, "no-capacity", "no free address"},
		{"a quota", func(w *world) {
			w.shortOf("VcpuLimitExceeded", time.Minute)
			w.shortOf("VcpuLimitExceeded", 2*time.Minute)
			w.waiting()
		}, "quota-exceeded", "service-quotas"},
		{"a spot quota, before the fall back", func(w *world) { w.shortOf("MaxSpotInstanceCountExceeded", time.Second); w.waiting() }, "", "TOO YOUNG: 1 [quota-exceeded]"},
		{"a quota on the claim", func(w *world) { failing(w, "VCPULimitExceeded") }, "quota-exceeded", ""},
		{"a launch is denied", func(w *world) { failing(w, "Unauthorized") }, "launch-fails", "(Unauthorized)"},
		{"a launch is throttled", func(w *world) { failing(w, "RequestLimitExceeded") }, "", "1 [launch-fails]"},

		{"a node that fills the pool is on its way", func(w *world) {
			w.limit("cpu", "8", "8")
			w.nominate(w.waiting(), w.addStarting(time.Minute))
			w.waiting()
		}, "", "1 [nodes-not-joining]"},
		{"the limit has been raised", func(w *world) {
			w.limit("cpu", "8", "16")
			w.refuse(w.waiting(forAnHour), overLimit)
			w.addStarting(time.Minute)
		}, "", "1 [nodes-not-joining]"},
		{"another pod took the room", func(w *world) { w.limit("cpu", "8", "8"); w.refuse(w.waiting(), overLimit); w.addStarting(time.Minute) }, "pool-at-limit", ""},
		{"a smaller pod's node is no answer", func(w *world) { w.refuse(w.waiting(requests("cpu", "200")), tooLargeForCI); w.addStarting(time.Minute) }, "pod-too-large", ""},
		{"it never registers", func(w *world) { w.nominate(w.waiting(forAnHour), w.addStarting(12*time.Minute)) }, "never-registered nodes-not-joining", "get-console-output"},
		{"nor did those before it", func(w *world) {
			w.pool.Status.Conditions = append(w.pool.Status.Conditions, status.Condition{Type: "NodeRegistrationHealthy", Status: "False", LastTransitionTime: ago(time.Hour)})
			w.nominate(w.waiting(forAnHour), w.addStarting(time.Minute))
		}, "pool-launches-fail nodes-not-joining", "Earlier nodes"},
		{"it cannot boot", func(w *world) { staleAs(userdata.CannotBoot)(w); w.nominate(w.waiting(), w.addStarting(time.Minute)) }, "stale-user-data nodes-not-joining", "no node can boot"},
		{"the scheduler disagrees", func(w *world) { w.nominate(w.waiting(forAnHour), w.claim) }, "pod-unexplained", "expects it on Node " + nodeName},
		{"Karpenter is down", func(w *world) { w.Controller.Value.Status.AvailableReplicas = 0; w.waiting(forAnHour) }, "controller-down pod-unexplained", "within its limits. - Karpenter has no available pod."},
		{"events unread", func(w *world) {
			w.SchedulingEvents.Err = errors.New("denied")
			w.waiting(forAnHour)
			w.waiting(selects("disk", "ssd"))
		}, "no-pool-matches ?", ""},
	})
}

func TestMissingPools(t *testing.T) {
	pool := func(manager string) *kube.Object {
		return parse(`{apiVersion: karpenter.sh/v1, kind: NodePool, spec: {template: {metadata: {labels: {team: web}}}},
  metadata: {name: web, labels: {` + names.ManagedByLabel + `: ` + manager + `, addon.kops.k8s.io/name: pools.kops-karpenter}}}`)
	}
	ofKops := func(w *world) {
		w.Spec.Value.KopsPools, w.Bootstrap.Value.KopsAddon = []string{"ci", "web"}, []*kube.Object{pool("kops")}
	}
	runScenarios(t, newPublishedWorld, []scenario{
		{"none at all", func(w *world) {
			w.Pools.Value, w.Claims.Value, w.Nodes.Value, w.Instances.Value = nil, nil, nil, nil
			w.waiting()
		}, "no-pool", "there is no NodePool"},
		{"ours was deleted", func(w *world) {
			w.Published.Value.Objects = append(w.Published.Value.Objects, pool(names.Manager))
			w.waiting(selects("team", "web"))
		}, "object-differs no-pool", "It would match. - NodePool ci: the pod needs team In [web]"},
		{"kops's was deleted", ofKops, "kops-pool-missing", "addons.k8s.io/karpenter.sh-"},
		{"it would not have matched", func(w *world) { ofKops(w); w.waiting(selects("team", "db")) }, "kops-pool-missing no-pool-matches", ""},
		{"kops's is on its way", func(w *world) { ofKops(w); w.Bootstrap.Value.Hashes = map[string]string{store.KarpenterAddon: "new"} }, "not-applied", ""},
		{"a partial update of kops 1.36", func(w *world) { ofKops(w); w.Bootstrap.Value.KopsAddon = nil; w.waiting(selects("team", "web")) }, "kops-pool-missing no-pool", "an update of all groups"},
	})
}

func TestAMissingPoolIsRestoredByItsOwnAddon(t *testing.T) {
	for _, addon := range []names.Addon{names.Pools, names.AddedPools} {
		w := newPublishedWorld()
		pool := parse(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: web}, spec: {template: {metadata: {labels: {team: web}}}}}`)
		pool.SetLabels(contents.AddonLabels(addon))
		w.Published.Value.Objects = append(w.Published.Value.Objects, pool)
		w.waiting(selects("team", "web"))
		findings := Examine(w.State, w.options).Findings
		if !slices.ContainsFunc(findings, func(f check.Finding) bool {
			return f.Code == "no-pool" && strings.HasPrefix(f.Fixes[0].Command, "kops-karpenter apply ") && strings.HasSuffix(f.Fixes[1].Command, " addons.k8s.io/"+addon.Name()+"-")
		}) {
			t.Errorf("the waiting pod's fix does not apply %s again: %+v", addon, findings)
		}
	}
}

func TestOnePod(t *testing.T) {
	forbidden := refuse(http.StatusForbidden, metav1.StatusReasonForbidden)
	for _, test := range []struct{ name, pod, denied, codes, says string }{
		{"by its name", "picky", "", "no-pool-matches", "NodePool pool-11: the pod needs disk"},
		{"with a volume", "shop/db", "", "volume-zone", "The scheduler says: 0/1 nodes are available."},
		{"a young shortage", "shop/unlucky", "", "no-capacity", ""},
		{"a node is coming", "shop/lucky", "", "", "One is on its way."},
		{"not Karpenter's", "shop/twin", "", "", "not for Karpenter to solve: a scheduling gate"},
		{"running", "shop/api", "", "", "has a node, " + nodeName},
		{"in two namespaces", "twin", "", "error", "ci and shop; choose one with --namespace"},
		{"no such pod", "ci/db", "", "error", `no pod "ci/db"`},
		{"pods denied", "db", podsPath, "?", "pods: Forbidden"},
		{"events denied", "lucky", eventsPath, "?", "events: Forbidden"},
		{"volumes denied", "db", volumeClaimsPath, "?", "persistentvolumeclaims: Forbidden"},
		{"volumes denied, and not needed", "picky", volumeClaimsPath, "no-pool-matches", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld()
			w.pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{"us-east-1a"}}}
			for i := range 12 {
				w.addPool(fmt.Sprint("pool-", i)).Spec.Template.Spec.Taints = []corev1.Taint{{Key: "other", Effect: corev1.TaintEffectNoSchedule}}
			}
			w.addWaiting("shop/picky", selects("disk", "ssd"))
			w.addWaiting("shop/db", w.mounts("us-east-1c"))
			w.addWaiting("shop/unlucky", requests("cpu", "4"))
			w.shortOf("InsufficientInstanceCapacity", time.Minute)
			w.nominate(w.addWaiting("shop/lucky"), w.addStarting(time.Minute))
			w.addWaiting("shop/twin", gated)
			w.addWaiting("ci/twin", gated)
			s := newStage(t, w)
			if s.sources.Pod = test.pod; test.denied != "" {
				s.faults[test.denied] = forbidden
			}
			report, err := s.run(t.Context())
			if err != nil {
				if test.codes != "error" || !strings.Contains(err.Error(), test.says) {
					t.Errorf("got the error %q, want %s with %q", err, test.codes, test.says)
				}
				return
			}
			scenario{codes: test.codes, says: test.says}.verify(t, report)
			s.verifyReadOnly(t)
		})
	}
}

// A role from before doctor looked at pods has no right to volumes, and must still do for a healthy cluster.
func TestNothingMoreIsReadWhileNoPodWaits(t *testing.T) {
	s := newStage(t, newWorld())
	if _, err := s.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(s.requests, func(r *http.Request) bool { return r.URL.Path == eventsPath || r.URL.Path == volumeClaimsPath }) {
		t.Error("events or volumes were read")
	}
}

func TestAMissingPoolOfKopsIsNotRuledOutWithoutKopsRecords(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"of what is applied": func(w *world) { w.Applied = state.Part[map[string]state.Applied]{Err: errors.New("forbidden")} },
		"of what it ships":   func(w *world) { w.Bootstrap.Err = errors.New("forbidden") },
	} {
		w := newWorld()
		lose(w)
		results := Examine(w.State, w.options).Checks
		for _, result := range results {
			if (result.Name == "pools" || result.Name == "objects" && w.Bootstrap.Err != nil) && result.Status != NotChecked {
				t.Errorf("without the record %s, the check %s is %s", name, result.Name, result.Status)
			}
		}
	}
}
