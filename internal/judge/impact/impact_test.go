package impact

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const (
	both       = "a:replaced b:replaced"
	newData    = "{userData: two}"
	taint      = "{template: {spec: {taints: [{key: dedicated, effect: NoSchedule}]}}}"
	zeroBudget = "{disruption: {budgets: [{nodes: '0'}]}}"
)

var errDenied = errors.New("denied")

func instanceTypes(list string) string {
	return "{template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [" + list + "]}]}}}"
}

func onlyZoneA(w *world) {
	w.class("{subnetSelectorTerms: [{id: subnet-a}]}").change.Selected["web"] = cloud.Selection{Subnets: []awsv1.Subnet{{ID: "subnet-a", Zone: "us-east-1a"}}}
}

func TestDrift(t *testing.T) {
	selects := func(patch string, selected cloud.Selection) func(*world) {
		return func(w *world) { w.class(patch).change.Selected["web"] = selected }
	}
	const newImage, newGroups = "{amiSelectorTerms: [{name: new}]}", "{securityGroupSelectorTerms: [{id: sg-nodes}, {id: sg-2}]}"
	arm := []corev1.NodeSelectorRequirement{{Key: corev1.LabelArchStable, Operator: "In", Values: []string{"arm64"}}}
	run(t, []scenario{
		{"no change", func(*world) {}, "", "Of Karpenter's 2 nodes, none will be replaced"},
		{"fields outside the hashes", func(w *world) { w.pool("{weight: 5, limits: {cpu: 100}, disruption: {consolidateAfter: 1h}}") }, "", ""},
		{"a default that is written out", func(w *world) { w.pool("{template: {spec: {expireAfter: 720h}}}") }, "", ""},
		{"a label", func(w *world) { w.pool("{template: {metadata: {labels: {tier: x}}}}") }, both, "NodePool changes in spec.template.metadata.labels"},
		{"user data", func(w *world) { w.class(newData) }, both, "EC2NodeClass changes in spec.userData"},
		{"the kubelet", func(w *world) { w.class("{kubelet: {maxPods: 50}}") }, both, "spec.kubelet"},
		{"a type that no node uses", func(w *world) { w.pool(instanceTypes("m5.large, m5.xlarge")) }, "", ""},
		{"a type that one node uses", func(w *world) { w.pool(instanceTypes("m5.xlarge")) }, "a:replaced", "no longer allows node.kubernetes.io/instance-type=m5.large"},
		{"a claim that is not launched", func(w *world) { w.pool(instanceTypes("m5.xlarge")).a.Status.Conditions = nil }, "", ""},
		{"a node that is going anyway", func(w *world) { w.class(newData).a.DeletionTimestamp = &metav1.Time{Time: now} }, "b:replaced", "leaves out 1 node"},
		{"a pool that was deleted, with one node orphaned", func(w *world) {
			w.Pools.Value, w.a.OwnerReferences = nil, []metav1.OwnerReference{{Kind: "NodePool", Name: "web"}}
		}, "b:may-be-replaced", "1 may be replaced. That leaves out 1 node"},
		{"a field that this release does not know", func(w *world) { w.class("{future: true}") }, "a:may-be-replaced b:may-be-replaced", "future"},

		{"another image", selects(newImage, cloud.Selection{Images: []awsv1.AMI{{ID: "ami-new"}}}), both, "changes to ami-new"},
		{"another name for the image", selects(newImage, cloud.Selection{Images: []awsv1.AMI{{ID: "ami-arm", Requirements: arm}, {ID: "ami-old"}}}), "", ""},
		{"an image that was not resolved", selects(newImage, cloud.Selection{Err: errDenied}), "a:may-be-replaced b:may-be-replaced", "denied"},
		{"one zone less", onlyZoneA, "b:replaced", "no subnet in us-east-1b"},
		{"another subnet in the zone", selects("{subnetSelectorTerms: [{id: subnet-a}, {id: subnet-2}]}",
			cloud.Selection{Subnets: []awsv1.Subnet{{ID: "subnet-a", Zone: "us-east-1a"}, {ID: "subnet-2", Zone: "us-east-1b"}}}), "b:replaced", "subnet-b"},
		{"instances unread", func(w *world) { onlyZoneA(w); w.Instances = state.Part[map[string]state.Instance]{Err: errDenied} }, "a:may-be-replaced b:replaced", ""},
		{"one more security group", selects(newGroups, cloud.Selection{SecurityGroups: []awsv1.SecurityGroup{{ID: "sg-nodes"}, {ID: "sg-2"}}}), both, "sg-2"},
		{"the same security group", selects(newGroups, cloud.Selection{SecurityGroups: []awsv1.SecurityGroup{{ID: "sg-nodes"}}}), "", ""},
		{"reservations", func(w *world) {
			w.class("{capacityReservationSelectorTerms: [{id: cr-2}]}").a.Labels[awsv1.LabelCapacityReservationID] = "cr-1"
		}, "a:may-be-replaced", ""},
		{"a zone that kops's class keeps", func(w *world) { w.change.GroupZones = map[string][]string{"web": {"us-east-1a"}} },
			"note", "ec2 delete-tags --resources subnet-b --tags Key=kops.k8s.io/instance-group/web"},
		{"a zone whose tag Terraform removes", func(w *world) {
			w.change.GroupZones, w.change.Untags = map[string][]string{"web": {"us-east-1a"}}, true
		},
			"b:replaced", "no subnet in us-east-1b"},

		{"drifted before", func(w *world) { w.class(newData).applied("NodeClassDrift") }, "a:still-drifted b:still-drifted", ""},
		{"drifted again", func(w *world) { w.class(newData).applied("NodeClassDrift").class("{userData: three}") }, "a:still-drifted b:still-drifted", ""},
		{"a class is put back", func(w *world) { w.class(newData).applied("NodeClassDrift").class("{userData: one}") }, "a:restored b:restored", ""},
		{"a class is put back after a launch", func(w *world) {
			w.class(newData).applied("NodeClassDrift").addNode("web", "c", "m5.large", "a")
			w.class("{userData: one}")
		}, "a:restored b:restored c:replaced", ""},
		{"a pool is put back", func(w *world) { w.pool(taint).applied("NodePoolDrifted").pool("{template: {spec: {taints: null}}}") }, "a:restored b:restored", ""},
		{"drifted for a reason of EC2's", func(w *world) { w.applied("InstanceTypeNotFound") }, "a:still-drifted b:still-drifted", "InstanceTypeNotFound"},
		{"a budget is lifted", func(w *world) { w.class(newData).pool(zeroBudget).applied("NodeClassDrift").pool("{disruption: null}") }, "a:released b:released", ""},
		{"a limit is lifted", func(w *world) {
			w.class(newData).pool("{limits: {cpu: 0}}").applied("NodeClassDrift").pool("{limits: null}")
		}, "a:released b:released", ""},
		{"empty nodes are let go", func(w *world) {
			delete(w.Pods.Value.ByNode, "a")
			w.pool("{disruption: {consolidateAfter: Never}}").applied().pool("{disruption: null}")
		}, "a:deleted", "empty"},
		{"a static pool shrinks", func(w *world) { w.pool("{replicas: 2}").applied().pool("{replicas: 1}") }, "surplus:1", "1 of 2 nodes will be deleted"},
		{"a pool of someone else's stays", func(w *world) {
			w.Pools.Value[0].Raw.SetLabels(nil)
			w.Classes.Value[0].Raw.SetLabels(nil)
			w.change.Objects = nil
		}, "", ""},
	})
}

func TestAnotherKarpenter(t *testing.T) {
	move := func(w *world, from, to uint64) *world {
		w.change.Before, w.change.After = release.KarpenterFor(release.V(from, 0)), release.KarpenterFor(release.V(to, 0))
		annotations := w.Classes.Value[0].Raw.GetAnnotations()
		annotations[awsv1.AnnotationEC2NodeClassHashVersion] = w.change.Before.ClassHash
		w.Classes.Value[0].Raw.SetAnnotations(annotations)
		return w
	}
	controller := func(bundle string) *kube.Object {
		return must(kube.Parse([]byte("{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: kube-system}, " +
			"spec: {template: {spec: {containers: [{name: controller, env: [{name: CLUSTER_CA_BUNDLE, value: " + bundle + "}]}]}}}}")))[0]
	}
	run(t, []scenario{
		{"across 1.12", func(w *world) { move(w, 8, 13) }, "", ""},
		{"a new hash version and a new class", func(w *world) { move(w, 13, 15).class(newData) }, "a:may-be-replaced b:may-be-replaced", "may take the old nodes for new ones"},
		{"the same, for a caller that restarts them", func(w *world) { move(w, 13, 15).class(newData).change.Restarts = true }, both, ""},
		{"a new hash version and a new pool", func(w *world) { move(w, 13, 15).class(newData).pool("{template: {spec: {expireAfter: Never}}}") }, both, ""},
		{"the same hash version and a new class", func(w *world) { move(w, 13, 14).class(newData) }, both, ""},
		{"a drifted node keeps its old hash", func(w *world) { move(w.applied("RequirementsDrifted"), 13, 15) }, "a:still-drifted b:still-drifted", ""},
		{"newer than we know", func(w *world) { move(w, 15, 16) }, "a:may-be-replaced b:may-be-replaced", "upgrade guide"},
		{"another CA bundle", func(w *world) {
			w.Controller.Value, w.change.Objects = &state.Controller{Raw: controller("one")}, append(w.change.Objects, controller("two"))
		}, both, "CA bundle"},
	})
}

func TestPaceAndHolds(t *testing.T) {
	grace := func(w *world) { w.b.Spec.TerminationGracePeriod = &metav1.Duration{Duration: 2 * time.Hour} }
	marked := map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	run(t, []scenario{
		{"the default budget", func(w *world) { w.class(newData) }, both, "Pace: 1 node at a time."},
		{"a budget of zero", func(w *world) { w.class(newData).pool(zeroBudget) }, both, "a budget is 0"},
		{"a pause", func(w *world) {
			w.class(newData).pool("{disruption: {budgets: [{nodes: '5'}, {nodes: '0', reasons: [Drifted]}]}}")
		}, both, "is paused"},
		{"a budget for another reason", func(w *world) { w.class(newData).pool("{disruption: {budgets: [{nodes: '0', reasons: [Empty]}]}}") }, both, "any number"},
		{"a window", func(w *world) {
			w.class(newData).pool("{disruption: {budgets: [{nodes: '5'}, {nodes: '0', schedule: 0 9 * * *, duration: 8h}]}}")
		}, both, `5 nodes at a time; none for 8 hours from each "0 9 * * *" (UTC), which is now`},
		{"at its limit", func(w *world) { w.class(newData).pool("{limits: {nodes: 2}}") }, both, "at its limit (nodes 2 of 2)"},
		{"a closed budget", func(w *world) { w.class(newData).guard(w.db()) }, both + " blocks:b", "Deployment shop/db keeps 1 node of web for now, through PodDisruptionBudget db"},
		{"an open budget", func(w *world) { w.class(newData).guard(w.db()).Status.DisruptionsAllowed = 1 }, both, ""},
		{"a budget on a node that stays", func(w *world) { w.pool(instanceTypes("m5.xlarge")).guard(w.db()) }, "a:replaced", ""},
		{"a marked pod", func(w *world) { w.class(newData).db().Annotations = marked }, both + " blocks:b", "through do-not-disrupt"},
		{"a grace period kills", func(w *world) { grace(w); w.class(newData).guard(w.db()) }, both + " killed:b", "at most 2 hours into the drain"},
		{"a grace period for new nodes only", func(w *world) { w.pool("{template: {spec: {terminationGracePeriod: 1h}}}").guard(w.db()) }, both + " blocks:b", ""},
		{"a marked node outlasts a grace period", func(w *world) {
			grace(w)
			w.class(newData).guard(w.db())
			w.Nodes.Value[1].Annotations = marked
		}, both + " blocks:b", "on the Node"},
	})
}

func TestStranded(t *testing.T) {
	selects := func(w *world, key, value string) *world {
		w.db().Spec.NodeSelector = map[string]string{key: value}
		return w
	}
	requests := func(w *world, pairs ...string) *world {
		w.db().Spec.Containers[0].Resources.Requests = amounts(pairs...)
		return w
	}
	remove := func(w *world) { w.change.Objects = w.change.Objects[2:] }
	const ebsZone = "topology.ebs.csi.aws.com/zone"
	run(t, []scenario{
		{"a taint", func(w *world) {
			w.pool(taint).db().Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: "Exists"}}
		},
			both + " api:taint", "No pool could take 1 running pod"},
		{"a startup taint", func(w *world) { w.pool(strings.Replace(taint, "taints", "startupTaints", 1)) }, both, ""},
		{"another pool takes them", func(w *world) { w.pool(taint).addPool("spare") }, both, ""},
		{"a label", func(w *world) { selects(w, "team", "web").pool("{template: {metadata: {labels: {team: shop}}}}") }, both + " db:label", "cannot be replaced"},
		{"a label that no pool ever had", func(w *world) { selects(w, "by-hand", "x").pool("{weight: 5}") }, "", ""},
		{"the same, on a node that goes", func(w *world) { selects(w, "by-hand", "x").class(newData) }, both + " db:label", ""},
		{"a zone", func(w *world) { onlyZoneA(selects(w, corev1.LabelTopologyZone, "us-east-1b")) }, "b:replaced db:zone", ""},
		{"a volume's zone", func(w *world) { w.mount(w.db(), ebsZone, "us-east-1b"); onlyZoneA(w) }, "b:replaced db:volume", ""},
		{"a subnet that kops is yet to make", func(w *world) {
			w.mount(w.db(), ebsZone, "us-east-1b")
			w.class("{subnetSelectorTerms: [{id: subnet-a}, {tags: {Name: new}}]}").change.Selected["web"] = cloud.Selection{
				Subnets: []awsv1.Subnet{{ID: "subnet-a", Zone: "us-east-1a"}}, Unmatched: []string{cloud.SubnetTerms},
			}
		}, "b:replaced", ""},
		{"a local volume", func(w *world) { w.class(newData).mount(w.db(), corev1.LabelHostname, "b") }, both + " db:volume", "evicted"},
		{"too few CPUs", func(w *world) { requests(w, "cpu", "3").pool(instanceTypes("m5.large")) }, "b:replaced db:instance-type", "too small for cpu 3."},
		{"all of the memory", func(w *world) { requests(w, "memory", "8Gi").pool(instanceTypes("m5.large, c5.xlarge")) }, "b:replaced db:instance-type", "too small for memory 8192Mi."},
		{"nearly all of it", func(w *world) { requests(w, "memory", "7Gi").pool(instanceTypes("m5.large")) }, "b:replaced ?", "may be too small"},
		{"nearly all of the type that it runs on", func(w *world) { requests(w, "memory", "14Gi").class(newData) }, both, ""},
		{"a type of unknown size", func(w *world) { w.pool(instanceTypes("m5.large, x2idn.16xlarge")); requests(w, "cpu", "3") }, "b:replaced ?", ""},
		{"no GPU", func(w *world) { requests(w, "nvidia.com/gpu", "1").pool(instanceTypes("m5.large")) }, "b:replaced db:instance-type", "too small for 1 GPU."},
		{"an architecture", func(w *world) { selects(w, corev1.LabelArchStable, "amd64").pool(instanceTypes("m7g.xlarge")) }, both + " db:instance-type", ""},
		{"a limit below today's use", func(w *world) { w.pool("{limits: {cpu: 4}}") }, "api:limit db:limit", "uses cpu 6 of 4"},
		{"a limit at today's use", func(w *world) { w.pool("{limits: {cpu: 6}}") }, "", ""},
		{"a limit that was too low before", func(w *world) { w.pool("{limits: {cpu: 4}}").applied().pool("{weight: 5}") }, "", ""},
		{"the last pool goes", remove, "a:deleted b:deleted api:no-pool db:no-pool", "all at once"},
		{"one of two pools goes", func(w *world) { selects(w, "team", "web").addPool("spare"); remove(w) }, "a:deleted b:deleted db:no-pool", "NodePool spare"},
		{"an autoscaling group has room", func(w *world) { selects(w, "team", "web").addNode("", "asg", "m5.large", "a"); remove(w) },
			"a:deleted b:deleted db:no-pool ?", "shop/api would get a node"},
		{"it has room for one pod of two", func(w *world) { w.addNode("", "asg", "m5.large", "a"); remove(w) }, "a:deleted b:deleted db:no-pool ?", "shop/api would get a node"},
		{"cluster-autoscaler can make more room", func(w *world) {
			w.addNode("", "asg", "m5.large", "a")
			w.Neighbors.Value.Autoscalers = []string{"kube-system/cluster-autoscaler"}
			remove(w)
		}, "a:deleted b:deleted ?", "not known whether every running pod"},
		{"an autoscaling group is full", func(w *world) { w.addNode("", "asg", "m5.large", "a"); w.addPod("asg", "shop/other"); remove(w) },
			"a:deleted b:deleted api:no-pool db:no-pool", ""},
	})
}

func TestUnknownIsNeverZero(t *testing.T) {
	run(t, []scenario{
		{"pools", func(w *world) { w.Pools.Err = errDenied }, "?", "It is not known what happens"},
		{"classes", func(w *world) { w.Classes.Err = errDenied }, "?", "denied"},
		{"claims", func(w *world) { w.Claims.Err = errDenied }, "?", "denied"},
		{"nodes", func(w *world) { w.Nodes.Err = errDenied }, "?", "denied"},
		{"pods", func(w *world) { w.pool(taint).Pods = state.Part[state.Pods]{Err: errDenied} }, both + " ?", "not known whether every running pod"},
		{"budgets", func(w *world) { w.class(newData).PDBs.Err = errDenied }, both + " ?", "denied"},
		{"volumes", func(w *world) {
			w.mount(w.db(), corev1.LabelTopologyZone, "us-east-1b")
			onlyZoneA(w)
			w.Volumes = state.Part[state.Volumes]{Err: errDenied}
		}, "b:replaced ?", "denied"},
	})
}

// largeWorld has 50 pools, whose classes all change and of which every tenth gets a taint. Its 2,500 Deployments are in 100 namespaces.
// Each has requests and a budget of its own, and every fifth has volumes.
func largeWorld(nodes int) *world {
	const pools, podsPerNode, deployments = 50, 25, 2500
	w := emptyWorld()
	for i := range pools {
		w.addPool(fmt.Sprint("pool-", i))
		if w.edit(2*i+1, newData); i%10 == 0 {
			w.edit(2*i, taint)
		}
	}
	for i := range nodes {
		pool, name, zone := fmt.Sprint("pool-", i%pools), fmt.Sprint("node-", i), "ab"[i/pools%2:][:1]
		w.addNode(pool, name, "m5.xlarge", zone)
		for j := range podsPerNode {
			n := (i + pools*(i/pools*podsPerNode+j)) % deployments
			pod := w.addPod(name, fmt.Sprintf("team-%d/app-%d", n%100, n))
			pod.Spec.NodeSelector, pod.Spec.Containers[0].Resources.Requests = map[string]string{"team": pool}, amounts("cpu", fmt.Sprint(10+n%97, "m"), "memory", fmt.Sprint(64+n/10, "Mi"))
			if n%5 == 0 {
				w.mount(pod, corev1.LabelTopologyZone, "us-east-1"+zone)
			}
			if i < 2*pools {
				w.guard(pod).Status.DisruptionsAllowed = int32(n % 7)
			}
		}
	}
	return w
}

func TestTheTextOfALargeChangeFitsAScreen(t *testing.T) {
	w := largeWorld(200)
	var text, details strings.Builder
	report := Of(w.State, w.change, now)
	must(0, errors.Join(report.WriteText(&text), report.WriteDetails(&details)))
	if lines := strings.Count(text.String(), "\n"); lines > 24 || strings.Count(details.String(), "will be replaced:") != 50 {
		t.Errorf("the text has %d lines, or the details lack a pool:\n%s", lines, &text)
	}
}

// BenchmarkImpact fails beyond 3 seconds or 1 GB. It counts all that is allocated, which is more than is ever held.
func BenchmarkImpact(b *testing.B) {
	const nodes = 2000
	w := largeWorld(nodes)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.ReportAllocs()
	for b.Loop() {
		report := Of(w.State, w.change, now)
		if must(0, report.WriteText(io.Discard)); report.Count(Replaced) != nodes || !strings.Contains(report.Summary(), "5000 running pods") {
			b.Fatal(report.Summary())
		}
	}
	runtime.ReadMemStats(&after)
	if took, bytes := b.Elapsed()/time.Duration(b.N), before.HeapAlloc+(after.TotalAlloc-before.TotalAlloc)/uint64(b.N); took > 3*time.Second || bytes > 1e9 {
		b.Errorf("it takes %s and %d MB, the State included", took, bytes/1e6)
	}
}
