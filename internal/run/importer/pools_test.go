package importer_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/run/importer"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func inParts(script string) string {
	return "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\n\n" + script +
		"\n--B\nContent-Type: text/x-shellscript\n\n#!/bin/sh\necho ${MINE}\n--B--\n"
}

func inClass(fields string) []string {
	return []string{"  amiFamily:", "  " + fields + "\n  amiFamily:"}
}

func onGroup(fields string) []string { return []string{"  role: Node", "  role: Node\n  " + fields} }

const karpenterGroup = "  minSize: 0\n  maxSize: 0"

func TestHashesStay(t *testing.T) {
	bare := strings.TrimSpace(kopsScript())
	ofTemplate := "Content-Type: multipart/mixed; boundary=B\r\n\r\n--B\r\n\r\n" + kopsScript() + "\r\n--B\r\n\r\necho more\r\n--B--\r\n"
	for name, s := range map[string]setup{
		"a newline at the end":         {},
		"no newline":                   {userData: bare},
		"blank lines at both ends":     {userData: "\n" + bare + "\n\n\n"},
		"our own way with the hash":    {userData: strings.Replace(bare, "\nNodeupConfigHash", "\n# NodeupConfigHash", 1)},
		"no hash":                      {userData: strings.Replace(kopsScript(), "\nNodeupConfigHash", "\nNoHash", 1)},
		"parts of the user's":          {userData: inParts(kopsScript())},
		"parts of kops's":              {userData: ofTemplate, ofKops: ofTemplate},
		"other parts than kops's":      {userData: inParts(kopsScript()), ofKops: ofTemplate},
		"a script that fetches kops's": {userData: "#!/bin/bash\naws s3 cp s3://state/nodeupscript.sh - | bash\n"},
		"a role":                       {edits: []string{"instanceProfile:", "role:"}},
		"another image":                {edits: []string{"{id: ami-0123456789abcdef0}", "{id: ami-0aaaaaaaaaaaaaaaa}"}},
		"a disk with few fields":       {edits: inClass("blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi, volumeType: gp2}}]")},
		"only a second disk":           {edits: inClass("blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 50Gi}}]")},
		"part of the kubelet":          {edits: inClass("kubelet: {maxPods: 50, kubeReserved: {cpu: 100m}}")},
		"reservations":                 {edits: inClass("capacityReservationSelectorTerms: [{id: cr-0123456789abcdef0}]")},
		"kops's Name tag":              {edits: []string{"instancegroup: workers}", "instancegroup: workers, Name: workers.test.example.com}"}},
		"labels and annotations":       {edits: []string{"metadata: {name: default}", "metadata: {name: default, labels: {a: b}, annotations: {c: d}}"}},
		"a group with more":            {edits: onGroup("taints: [a=b:NoSchedule]\n  nodeLabels: {c: d}\n  instanceMetadata: {httpPutResponseHopLimit: 3}\n  detailedInstanceMonitoring: true")},
		"names of the group":           {edits: []string{"name: default", "name: workers", "name: general", "name: workers"}},
		"a group with sizes":           {edits: []string{karpenterGroup, "  manager: Karpenter\n  minSize: 2\n  maxSize: 5", "name: general", "name: workers"}},
		"a static pool":                {edits: []string{"limits: {cpu: 100}", "replicas: 3"}},
		"beside kops's pools":          {edits: []string{karpenterGroup, "  manager: Karpenter", "{enabled: false}", "{enabled: true}"}},
		"defaults that they lack": {more: configHead + "spec: {nodePoolDefaults: {nodePool: {weight: 5, template: {spec: {terminationGracePeriod: 1h}}}, " +
			"nodeClass: {tags: {cost: x}}}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := s.mustRun(t)
			s.expectSameHashes(t, result)
			for _, want := range kube.OfKind(cloudtest.Must(kube.Parse([]byte(s.poolsText()))), kube.NodePool) {
				expectSameMeaning(t, want, named(t, s.delivered(t, result.Config), kube.NodePool, want.GetName()))
			}
		})
	}
}

// expectSameMeaning compares what the hash leaves out, and the requirements as Karpenter's scheduler reads them.
func expectSameMeaning(t *testing.T, wantObject, gotObject *kube.Object) {
	t.Helper()
	want, got := typed[karpv1.NodePool](wantObject).Spec, typed[karpv1.NodePool](gotObject).Spec
	equal(t, "the disruption", want.Disruption.Budgets, got.Disruption.Budgets)
	equal(t, "the consolidation", fmt.Sprint(want.Disruption.ConsolidationPolicy, want.Disruption.ConsolidateAfter.Duration), fmt.Sprint(got.Disruption.ConsolidationPolicy, got.Disruption.ConsolidateAfter.Duration))
	equal(t, "the sizes", []any{want.Limits, want.Weight, want.Replicas}, []any{got.Limits, got.Weight, got.Replicas})
	wanted := scheduling.NewNodeSelectorRequirementsWithMinValues(want.Template.Spec.Requirements...)
	has := scheduling.NewNodeSelectorRequirementsWithMinValues(got.Template.Spec.Requirements...)
	for key := range wanted.Keys().Union(has.Keys()) {
		a, b := wanted.Get(key), has.Get(key)
		equal(t, "the requirement on "+key, []any{a.String(), a.MinValues()}, []any{b.String(), b.MinValues()})
	}
}

func TestTheConfigHasOnlyWhatDiffers(t *testing.T) {
	s := setup{}
	result := s.mustRun(t)
	want := strings.ReplaceAll(string(cloudtest.Must(os.ReadFile("testdata/two-pools.yaml"))), "DIGEST", userdata.Digest(kopsScript()))
	equal(t, "the config", want, string(result.Config))

	var served []*kube.Object
	for _, object := range cloudtest.Must(kube.Parse([]byte(s.poolsText()))) {
		object = kube.WithDefaults(object)
		object.SetAnnotations(map[string]string{"karpenter.sh/nodepool-hash": "1", "kubectl.kubernetes.io/last-applied-configuration": "{}"})
		object.Object["status"] = map[string]any{"conditions": []any{}}
		served = append(served, object)
	}
	list := cloudtest.Must(kube.MarshalValue(map[string]any{"apiVersion": "v1", "kind": "List", "items": served}))
	equal(t, "the config for the objects as kubectl get prints them", want, string(setup{pools: string(list)}.mustRun(t).Config))
	equal(t, "the config of a second import", want, string(setup{more: want}.mustRun(t).Config))
}

func TestOurOwnObjectsNeedNoFields(t *testing.T) {
	const config = configHead + "metadata:\n  name: test.example.com\nspec:\n  nodePools:\n    workers: {}\n"
	ours := kube.OfKind(setup{}.delivered(t, []byte(config)), kube.NodePool, kube.NodeClass)
	s := setup{pools: string(cloudtest.Must(kube.Marshal(ours...)))}
	equal(t, "the config that is found again", config, string(s.mustRun(t).Config))

	s.more = config
	result := s.mustRun(t)
	equal(t, "the config in force", config, string(result.Config))
	equal(t, "the notes", []problem.Code{"passed-over", "passed-over"}, result.Notes.Codes())
}

func TestAnImportedPoolFollowsKopsFromItsNextChange(t *testing.T) {
	plain := []byte(configHead + "spec: {nodePools: {workers: {}}}")
	later := setup{ofKops: nextScript()}
	ordinary := typed[awsv1.EC2NodeClass](named(t, later.delivered(t, plain), kube.NodeClass, "workers")).Spec

	config := setup{}.mustRun(t).Config
	objects := later.delivered(t, config)
	got := typed[awsv1.EC2NodeClass](named(t, objects, kube.NodeClass, "default")).Spec
	equal(t, "what comes from the group", []any{ordinary.UserData, ordinary.Tags, ordinary.Kubelet.String(), ordinary.BlockDeviceMappings},
		[]any{got.UserData, got.Tags, got.Kubelet.String(), got.BlockDeviceMappings})
	for _, want := range kube.OfKind(cloudtest.Must(kube.Parse([]byte(later.poolsText()))), kube.NodePool) {
		pool := named(t, objects, kube.NodePool, want.GetName())
		expectSameMeaning(t, want, pool)
		expectText(t, typed[karpv1.NodePool](pool).Spec.Template.Spec.StartupTaints[0].Key, "cilium")
	}
	expectText(t, later.generate(t, config).Notes, "so each follows its group: batch, general")
	expectText(t, setup{}.generate(t, config).Notes, "stays as it was imported until kops changes the user data of its group: batch, general")

	withParts := later.delivered(t, setup{userData: inParts(kopsScript())}.mustRun(t).Config)
	equal(t, "the user data with the user's parts", inParts(*ordinary.UserData+"\n"), *typed[awsv1.EC2NodeClass](named(t, withParts, kube.NodeClass, "default")).Spec.UserData)
}

func TestAGroupWithoutTheUnregisteredTaintIsNoObstacle(t *testing.T) {
	s := setup{edits: []string{"  kubelet: {taints", "  # {taints"}}
	result := s.mustRun(t)
	s.expectSameHashes(t, result)
	expectText(t, result.Warnings, "pods can land on a new node before Karpenter has given it the taint batch")
}

func TestAnEditToAHeldPoolTakesEffect(t *testing.T) {
	config := strings.Replace(string(setup{}.mustRun(t).Config), "&default-class\n", "&default-class\n        kubelet: {maxPods: 20}\n", 1)
	class := typed[awsv1.EC2NodeClass](named(t, setup{}.delivered(t, []byte(config)), kube.NodeClass, "default"))
	equal(t, "the kubelet", `{"maxPods":20}`, class.Spec.Kubelet.String())
}

func TestWhatIsNotKept(t *testing.T) {
	edited := strings.Replace(kopsScript(), "download-release\necho", "echo secret\ndownload-release\necho", 1)
	for name, c := range map[string]struct {
		setup
		notKept, cost string
	}{
		"a stale script":    {setup{ofKops: nextScript()}, "stale-script pools.yaml:37 spec.userData", "spec.tags spec.userData]"},
		"a line of its own": {setup{userData: edited}, "own-lines pools.yaml:37 spec.userData", ""},
		"no tag to join by": {setup{edits: []string{", kops.k8s.io/instancegroup: workers", ""}}, "fields-gained pools.yaml:29", "hash-changes batch [spec.tags]"},
		"a class of no pool": {setup{pools: poolsText + "---\n" + strings.Replace(poolsText[strings.LastIndex(poolsText, "apiVersion"):], "default", "spare", 1)},
			"unused-class pools.yaml:41", ""},
		"a pool without its class": {setup{pools: poolsText[:strings.Index(poolsText, "---")], group: "workers"}, "", "class-unseen"},
		"a taint of the defaults": {setup{more: configHead + "spec: {nodePoolDefaults: {nodePool: {template: {spec: {taints: [{key: x, effect: NoSchedule}]}}}}}"},
			"fields-gained pools.yaml:14", "hash-changes batch"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := c.mustRun(t)
			expectText(t, facts(result.NotKept), c.notKept)
			var costs string
			for _, cost := range result.Costs {
				costs += fmt.Sprintln(cost.Code, cost.Pool, cost.Subjects)
			}
			expectText(t, costs, c.cost)
			equal(t, "whether there is a cost", c.cost != "", len(result.Costs) > 0)
			if said := result.Describe(); strings.Contains(said, "echo secret") {
				t.Errorf("user data is shown: %s", said)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	extend := []string{karpenterGroup, "  manager: Karpenter", "{enabled: false}", "{enabled: true}"}
	for want, s := range map[string]setup{
		"pools.yaml:33: spec.instanceProfile: kops admits only":       {edits: []string{"instanceProfile: nodes", "instanceProfile: other"}},
		"pools.yaml:10: spec.template.spec.requirements[0].operator":  {edits: []string{"operator: In, values: [c, m]", "operator: Is, values: [c, m]"}},
		"pools.yaml:5: spec.limit: unknown field":                     {edits: []string{"limits:", "limit:"}},
		"pools.yaml:1: apiVersion: only karpenter.sh/v1 can be":       {edits: []string{"karpenter.sh/v1\n", "karpenter.sh/v1beta1\n"}},
		"pools.yaml:14: metadata.name: NodePool general is also at":   {edits: []string{"name: batch", "name: general"}},
		`instancegroup"]: the cluster test.example.com has no Instan`: {edits: []string{"instancegroup: workers", "instancegroup: worker"}},
		"spec.maxSize: a pool takes only the node configuration":      {edits: []string{"maxSize: 0", "maxSize: 3"}},
		`nodeClassRef.name: the input has no EC2NodeClass "default"`:  {edits: []string{"metadata: {name: default}", "metadata: {name: other}"}},
		"pools.yaml:3: metadata.name: kops 1.36.2 makes its own":      {edits: append(extend, "name: general", "name: workers")},
		"more.yaml:3: spec.nodePools.gone: the cluster":               {more: configHead + "spec: {nodePools: {gone: {}}}"},
		"more.yaml:3: spec.nodePool: this belongs at":                 {more: configHead + "spec: {nodePool: {}}"},
		"more.yaml:2: kind: Provisioner is from Karpenter v0":         {more: "apiVersion: karpenter.sh/v1alpha5\nkind: Provisioner\n"},
		"pools.yaml:1: spec: this NodePool has no spec":               {pools: "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: 3}"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := s.run(t)
			if _, refused := errors.AsType[generator.Problems](err); !refused {
				t.Fatalf("the error is %v", err)
			}
			expectText(t, err, want)
		})
	}
}

func TestTheConfigInForceStays(t *testing.T) {
	shared := configHead + "spec: {interruption: {enabled: true, queue: {deadLetter: true}}, nodePools: {workers: {}}}\n"
	own := configHead + "metadata: {name: test.example.com}\nspec: {inherit: true, interruption: {queue: {deadLetter: false}}}\n"
	overlay := "apiVersion: karpenter.sh/v1alpha1\nkind: NodeOverlay\nmetadata: {name: cheap, uid: x}\nspec: {priceAdjustment: -10%, requirements: []}\n"
	s := setup{more: shared + "---\n" + overlay + "---\n" + own}
	result := s.mustRun(t)
	expectText(t, result.Config, "inherit: true", "deadLetter: false", "kind: NodeOverlay", "priceAdjustment: -10%")
	s.expectSameHashes(t, result, source("shared.yaml", shared))
	equal(t, "the pools", []string{"batch", "general", "workers"}, kube.NamesOfKind(s.delivered(t, result.Config, source("shared.yaml", shared)), kube.NodePool))
}

func TestAPoolOnTheClassOfKops(t *testing.T) {
	s := setup{edits: []string{
		karpenterGroup, "  manager: Karpenter", "{enabled: false}", "{enabled: true}",
		"metadata: {name: default}", "metadata: {name: workers, labels: {app.kubernetes.io/managed-by: kops}}", "name: default", "name: workers",
	}}
	result := s.mustRun(t)
	equal(t, "the notes", []problem.Code{"passed-over"}, result.Notes.Codes())
	want := hashes(kube.OfKind(cloudtest.Must(kube.Parse([]byte(s.poolsText()))), kube.NodePool))
	equal(t, "the hashes", want, hashes(s.delivered(t, result.Config)))
	equal(t, "the unharmed pools", []string{"batch", "general"}, result.Unharmed)
}

func TestOtherOwnersAreNamed(t *testing.T) {
	result := setup{edits: []string{"metadata: {name: batch}", `metadata: {name: batch, annotations: {meta.helm.sh/release-name: pools}, ` +
		`managedFields: [{manager: helm, fieldsV1: {"f:spec": {}}}, {manager: karpenter, fieldsV1: {"f:status": {}}}]}`}}.mustRun(t)
	equal(t, "the warnings", []problem.Code{"expiry-can-hang", "lasting-manager", "delivered-by-helm"}, result.Warnings.Codes())
	expectText(t, result.Warnings, "the Helm release pools", "the NodePool batch", ": helm will", `select(.manager != "helm")`, "| kubectl patch nodepool/batch")
	if strings.Contains(string(result.Config), "helm") {
		t.Errorf("the config has Helm's annotation:\n%s", result.Config)
	}
}

func TestFromTheCluster(t *testing.T) {
	store := statetest.New(t)
	store.UpdateCluster("1.36.2")
	api := store.NewAPI()
	s := setup{userData: store.Read("igconfig/node/workers/nodeupscript.sh")}
	api.Add(s.poolsText())
	run := func() (*importer.Result, error) {
		return importer.Run(t.Context(), importer.Request{Name: statetest.Name, Stored: store.Open(), Access: api.Access(), Options: func(*generator.Input) {}})
	}

	result := cloudtest.Must(run())
	equal(t, "the unharmed pools", []string{"batch", "general"}, result.Unharmed)
	expectText(t, result.Notes.Codes(), "new-pool")
	got := hashes(cloudtest.Must(store.RenderFiles([]generator.Source{source("addon.yaml", string(result.Config))}).Objects()))
	for name, want := range hashes(cloudtest.Must(kube.Parse([]byte(s.poolsText())))) {
		equal(t, "the hash of "+name, want, got[name])
	}
	equal(t, "the writes", 0, len(api.Writes))

	api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[strings.HasSuffix(r.URL.Path, "nodeoverlays")]
	}
	if _, err := run(); err == nil {
		t.Error("there is a config, although the overlays could not be read")
	}
	api.Refuse = nil
	api.Identify("other.example.com")
	if _, err := run(); !errors.Is(err, state.ErrOtherCluster) {
		t.Errorf("for another cluster the error is %v", err)
	}
}

// trueOfExamples has the warnings that the provider's examples earn on a kops cluster, with the files.
var trueOfExamples = map[problem.Code][]string{
	"expiry-can-hang": {"*"},
	// On EKS, its image alias stood for both architectures.
	"no-image-for-architecture": {"large-instances.yaml"},
	"instance-store-unused":     {"instance-store-ephemeral-storage.yaml"},
}

func TestTheExamplesOfTheProvider(t *testing.T) {
	files := cloudtest.Must(filepath.Glob(filepath.Join(cloudtest.Must(modcache.Dir(modcache.Provider)), "examples/v1/*.yaml")))
	if len(files) < 20 {
		t.Fatalf("there are %d examples", len(files))
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			s := setup{pools: string(cloudtest.Must(os.ReadFile(file)))}
			result, err := s.run(t)
			if strings.HasPrefix(filepath.Base(file), "windows") {
				expectText(t, err, "spec.template.spec.requirements[", "kops's nodes run Linux")
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			expectText(t, result.NotKept.Codes(), "not-kops-user-data")
			expectText(t, result.Costs, "replaces nodes")
			for _, warning := range result.Warnings {
				if !slices.Contains(trueOfExamples[warning.Code], "*") && !slices.Contains(trueOfExamples[warning.Code], filepath.Base(file)) {
					t.Errorf("%s: %s", warning.Code, warning)
				}
			}
			objects := s.delivered(t, result.Config)
			for _, object := range kube.OfKind(cloudtest.Must(kube.Parse([]byte(s.pools))), kube.NodePool) {
				rendered := named(t, objects, kube.NodePool, object.GetName())
				if object.GetName() == "arm64" {
					expectText(t, result.NotKept.Codes(), "no-image")
					kube.SpecOf(object)["limits"] = map[string]any{"cpu": "0"}
				}
				expectSameMeaning(t, object, rendered)
				equal(t, "the annotations", object.GetAnnotations(), rendered.GetAnnotations())

				// The nodes are kops's, and so have its role label and Cilium's taint.
				got := typed[karpv1.NodePool](rendered)
				delete(got.Spec.Template.Labels, "node-role.kubernetes.io/node")
				if len(got.Spec.Template.Labels) == 0 {
					got.Spec.Template.Labels = nil
				}
				if !slices.ContainsFunc(got.Spec.Template.Spec.StartupTaints, func(taint corev1.Taint) bool { return !strings.Contains(taint.Key, "cilium") }) {
					got.Spec.Template.Spec.StartupTaints = nil
				}
				equal(t, "the hash of the rest", typed[karpv1.NodePool](object).Hash(), got.Hash())
			}
		})
	}
}
