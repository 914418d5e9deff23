package doctor

import (
	"testing"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/awslabs/operatorpkg/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	channels "k8s.io/kops/channels/pkg/api"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const patcherAddon = "patcher.kops-karpenter"

func ourConfigMap(value string) []*kube.Object {
	return []*kube.Object{parse(`{kind: ConfigMap, data: {key: ` + value + `}, metadata: {name: kops-karpenter-patcher, namespace: kube-system,
  labels: {app.kubernetes.io/managed-by: kops-karpenter, addon.kops.k8s.io/name: ` + patcherAddon + `}}}`)}
}

func poolWith(spec string) *kube.Object {
	return parse(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ci, managedFields: [{manager: kops-karpenter, operation: Apply}]}, spec: ` + spec + `}`)
}

// newPublishedWorld has a package that came through spec.addons.
func newPublishedWorld() *world {
	w := newWorld()
	w.Spec.Value.Channels, w.Spec.Value.AppliedChannels = []string{w.Spec.Value.OurChannel}, []string{w.Spec.Value.OurChannel}
	w.Published.Value = &contents.Package{
		Channel: []*channels.AddonSpec{{Name: new(patcherAddon), ManifestHash: "new"}}, Objects: ourConfigMap("a"),
		Patches: []*kube.Object{poolWith(`{limits: {cpu: "0.5"}}`)},
	}
	w.Applied.Value = map[string]state.Applied{patcherAddon: {Channel: w.Spec.Value.OurChannel, Hash: "new"}}
	w.Labelled.Value, w.Pools.Value[0].Raw = ourConfigMap("a"), poolWith(`{limits: {cpu: 500m, memory: 1Gi}}`)
	w.Patcher.Value = &state.Patcher{CronJob: &batchv1.CronJob{ObjectMeta: madeAgo("kube-system/kops-karpenter-patcher", day)}}
	w.Patcher.Value.Spec.Schedule, w.Patcher.Value.Status.LastSuccessfulTime = "*/2 * * * *", new(ago(time.Minute))
	return w
}

func TestDelivery(t *testing.T) {
	additional := func(w *world) {
		w.Spec.Value.Channels = nil
		w.Bootstrap.Value = state.Bootstrap{Hashes: map[string]string{store.AdditionalAddon: "h"}, Staged: ourConfigMap("a"), Shipped: ourConfigMap("a")}
		w.Applied.Value = map[string]state.Applied{store.AdditionalAddon: {Hash: "h"}}
	}
	failed := func(w *world, age time.Duration) {
		w.Patcher.Value.Jobs = []*batchv1.Job{{ObjectMeta: madeAgo("run-1", age), Status: batchv1.JobStatus{
			Conditions: []batchv1.JobCondition{{Type: "Failed", Status: "True", LastTransitionTime: ago(age)}},
		}}}
	}
	succeeded := func(w *world, age time.Duration) { w.Patcher.Value.Status.LastSuccessfulTime = new(ago(age)) }
	heldBy := func(w *world, manager string) {
		w.Published.Value.Files = map[string][]byte{"patches/pool-ci.yaml": cloudtest.Must(kube.Marshal(w.Published.Value.Patches...))}
		w.Pools.Value[0].Raw = poolWith(`{limits: {cpu: "7"}}`)
		w.Pools.Value[0].Raw.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:limits":{"f:cpu":{}}}}`)}})
	}
	runScenarios(t, newPublishedWorld, []scenario{
		{"healthy", func(*world) {}, "", ""},
		{"never picked up", func(w *world) { w.Applied.Value, w.Labelled.Value = nil, nil }, "channel-not-picked-up", "--force"},
		{"not even applied by kops", func(w *world) { w.Applied.Value, w.Spec.Value.AppliedChannels = nil, nil }, "channel-not-picked-up", "kops-karpenter apply"},
		{"the pods follow other channels", func(w *world) { w.ControlPlane.Value.Channels = map[string][]string{"cp": {"other"}} }, "channel-not-picked-up", "kops-channels on cp"},
		{"picked up, and failing", func(w *world) {
			w.ControlPlane.Value.Channels, w.Applied.Value = map[string][]string{"cp": w.Spec.Value.Channels}, nil
		}, "not-applied", "no record of applying it"},
		{"someone else's entry", func(w *world) { w.Spec.Value.Channels = append(w.Spec.Value.Channels, "s3://b/other.yaml") }, "channel-not-picked-up", "other.yaml"},
		{"an older version", func(w *world) { w.Published.Value.Channel[0].ManifestHash, w.Published.Value.Objects = "newer", nil }, "not-applied", "last applied new."},
		{"kops's own addon", func(w *world) { w.Bootstrap.Value.Hashes = map[string]string{"karpenter.sh": "h"} }, "not-applied", "karpenter.sh"},
		{"as additional objects", additional, "", ""},
		{"a CRD gains our label on the way", func(w *world) {
			additional(w)
			const crd = "{kind: CustomResourceDefinition, metadata: {name: nodepools}}"
			w.Published.Value.Files = map[string][]byte{"manifests/crds.yaml": []byte(crd)}
			stored := store.Marked([]*kube.Object{parse(crd), ourConfigMap("a")[0]})
			w.Bootstrap.Value.Staged, w.Bootstrap.Value.Shipped = stored, stored
		}, "", ""},
		{"not stored", func(w *world) { additional(w); w.Bootstrap.Value.Staged = nil }, "not-shipped", "kops-karpenter apply"},
		{"not shipped", func(w *world) {
			additional(w)
			w.Bootstrap.Value.Shipped, w.Labelled.Value = ourConfigMap("b"), ourConfigMap("b")
		}, "not-shipped", "kops-karpenter apply"},
		{"shipped, not applied", func(w *world) { additional(w); w.Applied.Value = nil }, "not-applied", ""},

		{"deleted", func(w *world) { w.Labelled.Value = nil }, "object-differs", "addons.k8s.io/" + patcherAddon + "-"},
		{"edited", func(w *world) { additional(w); w.Labelled.Value = ourConfigMap("b") }, "object-differs", "addons.k8s.io/cluster-addons.kops.k8s.io-"},
		{"a patch is not in force", func(w *world) { w.Pools.Value[0].Raw = poolWith(`{limits: {cpu: 1}}`) }, "object-differs", "spec.limits.cpu"},

		{"a patch that the patcher has yet to apply", func(w *world) {
			w.Pools.Value[0].Raw = poolWith(`{limits: {cpu: 1}}`)
			w.Labelled.Value[0].SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kops", Time: new(ago(time.Second))}})
		}, "patch-pending", "The patch of NodePool ci is pending"},
		{"a new patcher", func(w *world) {
			w.Pools.Value[0].Raw, w.Patcher.Value.CreationTimestamp, w.Patcher.Value.Status.LastSuccessfulTime = poolWith(`{}`), ago(time.Minute), nil
		}, "patch-pending", "spec.limits.cpu"},
		{"a field that another manager holds", func(w *world) { heldBy(w, "kubectl-patch"); succeeded(w, time.Hour); failed(w, time.Minute) },
			"patch-conflict", `spec.limits.cpu is "7", set by the manager kubectl-patch, and our patch says "0.5"`},
		{"the command that frees it", func(w *world) { heldBy(w, "kubectl-patch") }, "patch-conflict",
			`'jsonpath={.data.pool-ci\.yaml}' | kubectl -n kube-system apply --server-side --force-conflicts`},
		{"a field that kops has begun to set", func(w *world) { heldBy(w, "kops") }, "patch-conflict", "kops-karpenter apply"},

		{"kops has moved to 1.37", func(w *world) {
			w.Published.Value.Mode, w.Published.Value.InterruptionQueue = "extend", "ours"
			w.Spec.Value.KopsMakesQueue, w.Controller.Value.Queue.Value = true, w.Cluster.KopsQueue()
		}, "queue-differs", "kops-karpenter apply"},
		{"the package has moved to 1.37", func(w *world) {
			w.Published.Value.Mode, w.Published.Value.KopsVersion, w.Published.Value.InterruptionQueue = "extend", "1.37.0", w.Cluster.KopsQueue()
		}, "queue-differs", "kops-karpenter apply"},
		{"the queue is overridden", func(w *world) { w.Published.Value.InterruptionQueue = "ours" }, "queue-differs", "INTERRUPTION_QUEUE-"},
		{"the queue is overridden, standalone", func(w *world) { w.Published.Value.InterruptionQueue, w.Published.Value.Mode = "ours", "standalone" }, "queue-differs", "controller.kops-karpenter-"},
		{"the queue is on its way", func(w *world) { w.Published.Value.InterruptionQueue, w.Applied.Value = "ours", nil }, "queue-differs channel-not-picked-up", "has not arrived"},

		{"suspended", func(w *world) { w.Patcher.Value.Spec.Suspend = new(true) }, "patcher-failing", "suspended"},
		{"failing", func(w *world) { succeeded(w, time.Hour); failed(w, time.Minute); w.Pools.Value[0].Raw = poolWith(`{}`) }, "patcher-failing", "logs job/run-1"},
		{"failed once", func(w *world) { succeeded(w, 3*time.Minute); failed(w, time.Minute) }, "", "TOO YOUNG: 1 [patcher-failing]"},
		{"recovered", func(w *world) { w.options.MinAge = 0; failed(w, time.Hour) }, "", ""},
		{"never runs", func(w *world) { w.Patcher.Value.Status.LastSuccessfulTime = nil }, "patcher-failing", "never succeeded"},

		{"an object left behind", func(w *world) { w.Published.Value.Objects = nil }, "left-behind", "delete configmap"},
		{"a patch left behind", func(w *world) { w.Published.Value.Patches = nil }, "left-behind", "--field-manager=kops-karpenter"},
		{"all left behind", func(w *world) {
			w.Published.Value, w.Spec.Value.Channels, w.Resources.Value.Changes = nil, nil, []cloud.Change{{Action: cloud.Delete, Kind: "queue", Name: "q"}}
		}, "left-behind left-behind left-behind", "kops-karpenter delete"},
	})
}

func TestPools(t *testing.T) {
	notReady := func(age time.Duration) []metav1.Condition {
		return []metav1.Condition{{Type: "Ready", Status: "False", LastTransitionTime: ago(age)}, {Type: "SubnetsReady", Status: "False", Reason: "SubnetsNotFound"}}
	}
	poolNotReady := func(w *world) {
		w.pool.Status.Conditions = []status.Condition{{Type: "Ready", Status: "False"}, {Type: "NodeClassReady", Status: "False", Reason: "NodeClassNotFound"}}
	}
	runScenarios(t, newWorld, []scenario{
		{"a class takes its pool with it", func(w *world) { w.Classes.Value[0].Conditions = notReady(time.Hour); poolNotReady(w) }, "class-not-ready", "SubnetsNotFound"},
		{"a class that has just broken", func(w *world) { w.Classes.Value[0].Conditions = notReady(time.Second); poolNotReady(w) }, "class-not-ready", ""},
		{"a class that Karpenter has yet to judge", func(w *world) {
			w.Classes.Value[0].Conditions = []metav1.Condition{{Type: "Ready", Status: "Unknown", LastTransitionTime: ago(time.Minute)}}
			poolNotReady(w)
		}, "", "No problems found (1 too young to report)."},
		{"a pool", poolNotReady, "pool-not-ready", "NodeClassNotFound"},
		{"no status", func(w *world) { w.pool.Status.Conditions = nil }, "pool-not-ready", "never given"},
		{"launches fail", func(w *world) {
			w.pool.Status.Conditions = append(w.pool.Status.Conditions, status.Condition{Type: "NodeRegistrationHealthy", Status: "False", LastTransitionTime: ago(time.Hour)})
		}, "pool-launches-fail", ""},
	})
}

func TestAZoneThatTheGroupHasDropped(t *testing.T) {
	twoZones := func() *world {
		w := newWorld()
		class := &w.Classes.Value[0]
		class.Raw = parse("{kind: EC2NodeClass, metadata: {name: ci}, spec: {subnetSelectorTerms: [{tags: {kops.k8s.io/instance-group/ci: 'true'}}]}}")
		class.Subnets = []awsv1.Subnet{{ID: "subnet-a", Zone: "us-east-1a"}, {ID: "subnet-b", Zone: "us-east-1b"}}
		w.claim.Labels[corev1.LabelTopologyZone], w.Spec.Value.GroupZones = "us-east-1b", map[string][]string{"ci": {"us-east-1a"}}
		return w
	}
	runScenarios(t, twoZones, []scenario{
		{"the command", func(*world) {}, "zone-not-dropped", "ec2 delete-tags --resources subnet-b --tags Key=kops.k8s.io/instance-group/ci"},
		{"what stays", func(*world) {}, "zone-not-dropped", "It has 1 node there."},
		{"the group lists both", func(w *world) { w.Spec.Value.GroupZones["ci"] = []string{"us-east-1a", "us-east-1b"} }, "", ""},
		{"the group is gone", func(w *world) { w.Spec.Value.GroupZones = nil }, "", ""},
		{"the user has chosen the subnets", func(w *world) {
			w.Classes.Value[0].Raw = parse("{kind: EC2NodeClass, metadata: {name: ci}, spec: {subnetSelectorTerms: [{id: subnet-a}, {id: subnet-b}]}}")
		}, "", ""},
	})
}
