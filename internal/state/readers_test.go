package state_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A world is a cluster in which kops runs Karpenter, with an interruption queue.
type world struct {
	*statetest.Store
	t   *testing.T
	api *statetest.API
}

var kopsQueue = names.Cluster(statetest.Name).KopsQueue()

func newWorld(t *testing.T) *world {
	s := statetest.New(t)
	s.Extend = true
	s.UpdateCluster("1.37.0")
	s.SetKopsTarget(store.Direct)
	cloudtest.Must(s.AWS.SQS.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &kopsQueue}))
	w := &world{s, t, s.NewAPI()}
	w.api.Deliver()
	// The account in memory cannot say which rules feed a queue.
	w.onAWS("ListRuleNamesByTarget", func(func() (any, error)) (any, error) { return &eventbridge.ListRuleNamesByTargetOutput{}, nil })
	return w
}

// onAWS has a function answer each call of one operation.
func (w *world) onAWS(operation string, answer func(send func() (any, error)) (any, error)) {
	w.AWS = cloudtest.Intercept(w.AWS, func(called string, send func() (any, error)) (any, error) {
		if called == operation {
			return answer(send)
		}
		return send()
	})
}

// forbid has the API server refuse the requests whose paths end in one of the names.
func (w *world) forbid(ends ...string) {
	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[slices.Contains(ends, path.Base(r.URL.Path))]
	}
}

func (w *world) try(wanted state.Wanted) (*state.State, error) {
	c := w.Open()
	c.ReachThrough(w.api.Access())
	found, _, err := state.Read(w.t.Context(), c.Sources(), wanted)
	return found, err
}

func (w *world) read(wanted state.Wanted) *state.State {
	w.t.Helper()
	found, err := w.try(wanted)
	if err != nil {
		w.t.Fatal(err)
	}
	return found
}

var forDoctor = state.ForDoctor(state.Sources{})

// unknownParts names the parts that have an error. It fails if one of them also has a value, which could pass for the whole.
func unknownParts(t *testing.T, s *state.State) (unknown []string) {
	t.Helper()
	for field, part := range reflect.ValueOf(*s).Fields() {
		if strings.HasPrefix(field.Type.Name(), "Part[") && !part.FieldByName("Err").IsNil() {
			unknown = append(unknown, field.Name)
			if !part.FieldByName("Value").IsZero() {
				t.Errorf("%s is unknown, and has the value %v", field.Name, part.FieldByName("Value"))
			}
		}
	}
	return lists.Set(unknown)
}

// expectLost reads a world before and after a fault, and expects the fault to make exactly some parts unknown.
func expectLost(t *testing.T, parts string, fault func(*world)) *state.State {
	t.Helper()
	w := newWorld(t)
	before := unknownParts(t, w.read(forDoctor))
	fault(w)
	after := w.read(forDoctor)
	if lost := lists.Without(unknownParts(t, after), before); !slices.Equal(lost, lists.Set(strings.Fields(parts))) {
		t.Errorf("got the unknown parts %v, want %s", lost, parts)
	}
	return after
}

func TestAForbiddenListLosesOnlyThePartsThatRestOnIt(t *testing.T) {
	for resource, parts := range map[string]string{
		"nodepools":            "Pools",
		"ec2nodeclasses":       "Classes StaleLive",
		"nodeclaims":           "Claims",
		"nodes":                "Nodes",
		"pods":                 "Pods Running ControlPlane SchedulingEvents Volumes",
		"poddisruptionbudgets": "PDBs Labelled",
		"deployments":          "Neighbors Labelled",
		names.Controller:       "Controller Running Role",
		names.Patcher:          "Patcher",
		"namespaces":           "", // kops's records are then read from kube-system alone
	} {
		t.Run(resource, func(t *testing.T) { expectLost(t, parts, func(w *world) { w.forbid(resource) }) })
	}
}

func TestADeniedCallToAWSLosesOnlyThePartsThatRestOnIt(t *testing.T) {
	for operation, parts := range map[string]string{
		"GetCallerIdentity":         "Account KopsTarget Resources Instances Queue QueueTags Key Role Rules DeadLetters",
		"GetQueueAttributes":        "Queue QueueTags Key Role Rules DeadLetters",
		"ListRules":                 "Resources Rules DeadLetters",
		"GetRolePolicy":             "Resources Role",
		"DescribeInstances":         "Instances",
		"DescribeAutoScalingGroups": "KopsTarget",
		"ListQueueTags":             "QueueTags",
	} {
		t.Run(operation, func(t *testing.T) {
			expectLost(t, parts, func(w *world) {
				w.onAWS(operation, func(func() (any, error)) (any, error) { return nil, cloudtest.Error("AccessDenied", "no") })
			})
		})
	}
}

func TestAWSIsNotReadWithCredentialsOfAnotherAccount(t *testing.T) {
	expectLost(t, "Account KopsTarget Resources Instances Queue QueueTags Key Role Rules DeadLetters", func(w *world) {
		w.api.Add(controller("kube-system", "[{name: AWS_ROLE_ARN, value: 'arn:aws:iam::999999999999:role/other'}]"))
	})
}

func TestAQueueThatIsGoneIsAbsentAndNotUnknown(t *testing.T) {
	found := expectLost(t, "", func(w *world) {
		cloudtest.Must(w.AWS.SQS.DeleteQueue(t.Context(), &sqs.DeleteQueueInput{QueueUrl: &kopsQueue}))
	})
	if found.Queue.Value != nil {
		t.Errorf("got %v", found.Queue.Value)
	}
}

func TestAQueueIsSampledUntilItIsSeenEmpty(t *testing.T) {
	for _, c := range []struct{ offered, want []int }{
		{[]int{0, 9}, []int{0}},
		{[]int{4, 0, 9}, []int{4, 0}},
		{[]int{4, 5, 6, 9}, []int{4, 5, 6}},
	} {
		w, looks := newWorld(t), 0
		w.onAWS("GetQueueAttributes", func(send func() (any, error)) (any, error) {
			out, err := send()
			out.(*sqs.GetQueueAttributesOutput).Attributes["ApproximateNumberOfMessages"] = fmt.Sprint(c.offered[looks])
			looks++
			return out, err
		})
		if got := lists.Map(w.read(forDoctor).Queue.Value.Depths, func(d state.Depth) int { return d.Waiting }); !slices.Equal(got, c.want) {
			t.Errorf("of %v: got %v, want %v", c.offered, got, c.want)
		}
	}
}

// controller returns Karpenter's Deployment as its chart labels it.
func controller(namespace, env string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: %s, labels: {app.kubernetes.io/name: karpenter}},
  spec: {template: {spec: {serviceAccountName: karpenter, containers: [{name: controller, env: %s}]}}}}`, namespace, env)
}

func TestTheControllerIsFoundWhereverItAndItsSettingsAre(t *testing.T) {
	w, role := newWorld(t), cloudtest.Place.IAMARN("role/injected")
	w.api.Remove(func(o *kube.Object) bool { return o.GetKind() == kube.Deployment })
	w.api.Add(controller("other", "[{name: INTERRUPTION_QUEUE, valueFrom: {configMapKeyRef: {name: settings, key: queue}}}]"))
	w.api.Add("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: other}, data: {queue: mine}}")
	w.api.Add("{apiVersion: v1, kind: ServiceAccount, metadata: {name: karpenter, namespace: other, annotations: {" + names.RoleAnnotation + ": '" + role + "'}}}")
	found := w.read(forDoctor)
	if c := found.Controller.Value; c == nil || c.Queue.Value != "mine" || c.RoleARN.Value != role {
		t.Fatalf("got %+v", found.Controller)
	}
	if got := found.Neighbors.Value.Karpenters; !slices.Equal(got, []string{"other/karpenter"}) {
		t.Errorf("got the other Karpenters %v", got)
	}

	w.api.Add(controller("other", "[{name: INTERRUPTION_QUEUE, valueFrom: {secretKeyRef: {name: settings, key: queue}}}]"))
	if found := w.read(forDoctor); found.Controller.Value.Queue.Err == nil || found.Running.Err == nil {
		t.Errorf("a setting from a Secret passes for none: %+v", found.Controller.Value.Queue)
	}
}

func TestWithoutKopsControllersConfigWeakerEvidenceProvesTheCluster(t *testing.T) {
	record := func(base string) string {
		return `{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, annotations: {addons.k8s.io/dns: '{"channel":"` + base + `/addons/bootstrap-channel.yaml"}'}}}`
	}
	setting := func(cluster string) string {
		return controller("kube-system", "[{name: CLUSTER_NAME, value: "+cluster+"}]")
	}
	w := newWorld(t)
	base := w.read(forDoctor).Spec.Value.ConfigBase
	w.forbid("kops-controller")
	for _, c := range []struct{ base, setting, want string }{
		{base, "other.example.com", "read"},
		{"s3://elsewhere/" + statetest.Name, statetest.Name, "refused"},
		{"", statetest.Name, "read"},
		{"", "other.example.com", "refused"},
		{"", "''", "unknown"},
	} {
		w.api.Add(record(c.base))
		if c.base == "" {
			w.api.Add("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}")
		}
		w.api.Add(setting(c.setting))
		found, err := w.try(forDoctor)
		got := "read"
		if errors.Is(err, state.ErrOtherCluster) {
			got = "refused"
		} else if err != nil || found.Pools.Err != nil {
			got = "unknown"
		}
		if got != c.want {
			t.Errorf("with addons from %q and CLUSTER_NAME=%s the cluster is %s (%v), want %s", c.base, c.setting, got, err, c.want)
		}
	}
}

func TestPodsAreSortedByNodeAndKeepWhatTheSchedulerReserves(t *testing.T) {
	w := newWorld(t)
	w.api.Add(`
{apiVersion: v1, kind: Pod, metadata: {name: placed, namespace: a}, spec: {nodeName: one,
  initContainers: [{name: sidecar, restartPolicy: Always, resources: {requests: {cpu: 500m}}}],
  containers: [{name: a, env: [{name: TOKEN, value: secret}], resources: {requests: {cpu: 1}}}, {name: b, resources: {requests: {cpu: 1}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: refused, namespace: a}, status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: a}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ended, namespace: a}, status: {phase: Failed}}
`)
	pods := w.read(forDoctor).Pods.Value
	if len(pods.Waiting) != 2 || pods.Unschedulable != 1 || len(pods.ByNode["one"]) != 1 {
		t.Fatalf("got %+v", pods)
	}
	containers := pods.ByNode["one"][0].Spec.Containers
	if len(containers) != 1 || !containers[0].Resources.Requests.Cpu().Equal(resource.MustParse("2500m")) || containers[0].Env != nil {
		t.Errorf("got %+v", containers)
	}
}

func TestInstancesAreThoseOfThePoolsAndThoseThatClaimsName(t *testing.T) {
	w, owned := newWorld(t), names.Cluster(statetest.Name).OwnershipTag()
	w.Account.Instances = []cloudtest.Instance{
		{ID: "i-pool", State: "running", Tags: map[string]string{owned: "owned", "karpenter.sh/nodepool": "workers"}},
		{ID: "i-group", State: "running", Tags: map[string]string{owned: "owned"}},
		{ID: "i-foreign", State: "running", Tags: map[string]string{"karpenter.sh/nodepool": "workers"}},
		{ID: "i-untagged", State: "stopped"},
	}
	w.api.Add("{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: a}, spec: {nodeClassRef: {kind: EC2NodeClass}}, status: {providerID: 'aws:///us-east-1a/i-untagged'}}")
	w.api.Add("{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: b}, spec: {nodeClassRef: {kind: Other}}, status: {providerID: 'aws:///us-east-1a/i-foreign'}}")
	found := w.read(forDoctor)
	if got := kube.SortedKeys(found.Instances.Value); !slices.Equal(got, []string{"i-pool", "i-untagged"}) || len(found.Claims.Value) != 1 {
		t.Errorf("got %v, and %d claims", got, len(found.Claims.Value))
	}
}

func TestHelmsValuesComeFromItsDeployedRevision(t *testing.T) {
	secret := func(name, status, release string) string {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		cloudtest.Must(io.WriteString(writer, release))
		cloudtest.Must(0, writer.Close())
		encoded := base64.StdEncoding.EncodeToString(base64.StdEncoding.AppendEncode(nil, packed.Bytes()))
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: kube-system, labels: {owner: helm, name: k, status: %s}}, data: {release: '%s'}}", name, status, encoded)
	}
	w := newWorld(t)
	deployment := w.api.Get(kube.Deployment, names.Controller)
	deployment.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "k", "meta.helm.sh/release-namespace": "kube-system"})
	w.api.Put(deployment)
	w.api.Add(secret("v1", "superseded", `{"config": {"logLevel": "error"}}`))
	if values := w.read(state.ForImport()).Setup.Value.Values; values.Err == nil {
		t.Errorf("with no deployed revision: got %v", values.Value)
	}
	w.api.Add(secret("v2", "deployed", `{"config": {"logLevel": `))
	if values := w.read(state.ForImport()).Setup.Value.Values; values.Err == nil {
		t.Errorf("with a damaged revision: got %v", values.Value)
	}
	w.api.Add(secret("v2", "deployed", `{"config": {"logLevel": "debug"}, "chart": {"values": {"logLevel": "info"}}}`))
	if values := w.read(state.ForImport()).Setup.Value.Values; values.Err != nil || values.Value.User["logLevel"] != "debug" || values.Value.Chart["logLevel"] != "info" {
		t.Errorf("got %+v", values)
	}
	w.forbid("nodeoverlays")
	if setup := w.read(state.ForImport()).Setup; setup.Err == nil {
		t.Error("a setup that may lack objects passes for the whole")
	}
}

func TestWithoutTheStateStoreTheClusterIsStillRead(t *testing.T) {
	w := newWorld(t)
	found, _, err := state.Read(t.Context(), state.Sources{Cluster: statetest.Name, Kube: w.api.Access(), Timeout: state.DefaultTimeout}, forDoctor)
	if err != nil || found.Spec.Err == nil || found.Published.Err == nil || found.Account.Err == nil || len(found.Pools.Value) != 1 {
		t.Errorf("got %v, with the unknown parts %v", err, unknownParts(t, found))
	}
}
