package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

const (
	day      = 24 * time.Hour
	queueARN = "arn:aws:sqs:us-east-1:123456789012:events"
	roleARN  = "arn:aws:iam::123456789012:role/karpenter"
	nodeName = "i-0a1b2c3d4e5f60001"
)

var now = time.Date(2026, 6, 17, 12, 0, 0, 0, time.UTC) // a Wednesday

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// A world starts as a healthy cluster with a queue of its user's own, and one busy node.
type world struct {
	*state.State
	options Options
	pool    *karpv1.NodePool
	claim   *karpv1.NodeClaim
	node    *corev1.Node
	queue   *state.Queue
}

func newWorld() *world {
	w := &world{State: &state.State{Cluster: "shop.example.com"}, options: Options{Ages: check.Ages{Now: now, MinAge: DefaultMinAge, IdleAge: DefaultIdleAge}}}
	w.Spec.Value = state.Spec{Region: "us-east-1", KopsRunsKarpenter: true, OurChannel: "s3://state/shop.example.com/addons/kops-karpenter/channel.yaml"}
	w.Commands = shell.Commands{Cluster: "shop.example.com", Region: "us-east-1"}
	w.Account.Value = names.Account{ID: "123456789012", Region: "us-east-1"}
	w.Instances.Value, w.Pods.Value.ByNode = map[string]state.Instance{}, map[string][]*corev1.Pod{}
	w.Controller.Value = &state.Controller{
		Deployment: &appsv1.Deployment{ObjectMeta: madeAgo("kube-system/karpenter", 100*day), Status: appsv1.DeploymentStatus{AvailableReplicas: 1}},
		Raw:        parse("{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: kube-system}}"),
	}
	w.Controller.Value.Queue.Value, w.Controller.Value.RoleARN.Value = "events", roleARN
	w.queue = &state.Queue{Name: "events", ARN: queueARN, URL: "https://sqs.example.com/events", Depths: []state.Depth{{}},
		Policy: statements(`{"Effect":"Allow","Principal":{"Service":"events.amazonaws.com"},"Action":"sqs:SendMessage"}`)}
	w.Queue.Value = w.queue
	w.Role.Value = &state.Role{Name: "karpenter", ARN: roleARN}
	w.grant(`{"Effect":"Allow","Action":"sqs:*","Resource":"` + queueARN + `"}`)
	for _, name := range []string{"spot", "state", "health"} {
		w.addRule(name, patternFor(eventNamed(name)))
	}

	w.pool = &karpv1.NodePool{ObjectMeta: madeAgo("ci", 100*day)}
	w.pool.Labels = map[string]string{names.ManagedByLabel: "kops"}
	w.pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Kind: "EC2NodeClass", Name: "ci"}
	w.pool.Spec.Disruption = karpv1.Disruption{
		ConsolidateAfter: karpv1.MustParseNillableDuration("0s"), ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
		Budgets: []karpv1.Budget{{Nodes: "10%"}},
	}
	w.pool.Status.Conditions = []status.Condition{{Type: "Ready", Status: "True"}}
	w.Pools.Value = []state.Pool{{NodePool: w.pool, Raw: parse("{kind: NodePool, metadata: {name: ci}}")}}
	w.Classes.Value = []state.Class{{Raw: parse("{kind: EC2NodeClass, metadata: {name: ci}}"), Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}}}
	w.claim, w.node = w.addNode()
	return w
}

func madeAgo(name string, age time.Duration) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, CreationTimestamp: ago(age), Annotations: map[string]string{}}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		meta.Namespace, meta.Name = namespace, name
	}
	return meta
}

func parse(text string) *unstructured.Unstructured {
	objects, err := kube.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return objects[0]
}

func statements(list ...string) string { return `{"Statement":[` + strings.Join(list, ",") + `]}` }

func (w *world) grant(list ...string) {
	w.Role.Value.Policies = []iam.Document{{Name: "the inline policy main", JSON: statements(list...)}}
}

func (w *world) addRule(name, pattern string) {
	w.Rules.Value = append(w.Rules.Value, state.Rule{
		Name: name, ARN: "arn:aws:events:us-east-1:123456789012:rule/" + name, Pattern: pattern, Enabled: true,
		Targets: []state.Target{{ID: "1", ARN: w.queue.ARN}},
	})
}

// addNode adds a healthy node with three DaemonSet pods and two busy ones.
func (w *world) addNode() (*karpv1.NodeClaim, *corev1.Node) {
	n := len(w.Claims.Value) + 1
	id := fmt.Sprintf("i-0a1b2c3d4e5f6%04d", n)
	claim, node := &karpv1.NodeClaim{ObjectMeta: madeAgo(fmt.Sprintf("ci-x7k2%d", n), 95*day)}, &corev1.Node{ObjectMeta: madeAgo(id, 95*day)}
	claim.Labels = map[string]string{karpv1.NodePoolLabelKey: "ci"}
	claim.Spec.NodeClassRef, claim.Finalizers = w.pool.Spec.Template.Spec.NodeClassRef, []string{karpv1.TerminationFinalizer}
	claim.Status = karpv1.NodeClaimStatus{ProviderID: "aws:///us-east-1a/" + id, NodeName: id, LastPodEventTime: ago(94 * day)}
	for _, name := range []string{"Launched", "Registered", "Initialized"} {
		setCondition(claim, name, "True", 95*day)
	}
	node.Labels = map[string]string{karpv1.NodePoolLabelKey: "ci", karpv1.NodeInitializedLabelKey: "true"}
	node.Spec.ProviderID, node.Finalizers = claim.Status.ProviderID, []string{karpv1.TerminationFinalizer}
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("8")}
	setReady(node, "True", 95*day)
	w.Claims.Value, w.Nodes.Value = append(w.Claims.Value, claim), append(w.Nodes.Value, node)
	w.Instances.Value[id] = state.Instance{ID: id, State: "running", Pool: "ci", Launched: now.Add(-95 * day)}
	for _, name := range []string{"cni", "kube-proxy", "logs"} {
		w.addPodTo(id, "kube-system/"+name, ownedBy("apps/v1", "DaemonSet"))
	}
	w.addPodTo(id, "shop/web", requests("cpu", "3"))
	w.addPodTo(id, "shop/api", requests("cpu", "3"))
	return claim, node
}

func setCondition(claim *karpv1.NodeClaim, name string, state metav1.ConditionStatus, age time.Duration) {
	others := slices.DeleteFunc(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == name })
	claim.Status.Conditions = append(others, status.Condition{Type: name, Status: state, Reason: name, LastTransitionTime: ago(age)})
}

func setReady(node *corev1.Node, state corev1.ConditionStatus, age time.Duration) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: state, LastTransitionTime: ago(age)}}
}

type podEdit = func(*corev1.Pod)

func (w *world) addPod(name string, edits ...podEdit) *corev1.Pod {
	return w.addPodTo(nodeName, name, edits...)
}

func (w *world) addPodTo(node, name string, edits ...podEdit) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: madeAgo(name, 94*day), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main"}}}}
	pod.Labels = map[string]string{"app": pod.Name}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(ago(94 * day)), Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}}
	for _, edit := range edits {
		edit(pod)
	}
	w.Pods.Value.ByNode[node] = append(w.Pods.Value.ByNode[node], pod)
	return pod
}

func ownedBy(apiVersion, kind string) podEdit {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind}}
	}
}

func requests(name corev1.ResourceName, amount string) podEdit {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{name: resource.MustParse(amount)}
	}
}

func doNotDisrupt(value string) podEdit {
	return func(pod *corev1.Pod) { pod.Annotations[karpv1.DoNotDisruptAnnotationKey] = value }
}

func inPhase(phase corev1.PodPhase) podEdit {
	return func(pod *corev1.Pod) { pod.Status.Phase = phase }
}

func unready(pod *corev1.Pod) { pod.Status.Conditions[0].Status = "False" }

func toleratesAll(pod *corev1.Pod) {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func deletedAgo(d time.Duration) podEdit {
	return func(pod *corev1.Pod) { pod.DeletionTimestamp = new(ago(d)) }
}

// guard adds a budget that allows the pod no disruption.
func (w *world) guard(pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: madeAgo(pod.Namespace+"/"+pod.Name, 100*day)}
	pdb.Spec = policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}}
	pdb.Status = policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	w.PDBs.Value = append(w.PDBs.Value, pdb)
	return pdb
}

func (w *world) empty() *world {
	w.Pods.Value.ByNode[nodeName] = w.Pods.Value.ByNode[nodeName][:3]
	return w
}

func (w *world) drift() *world {
	setCondition(w.claim, "Drifted", "True", 3*day)
	return w
}

func (w *world) delete() *world {
	w.claim.DeletionTimestamp, w.node.DeletionTimestamp = new(ago(5*time.Hour)), new(ago(5*time.Hour))
	return w
}

func (w *world) loseNode() { w.Nodes.Value = w.Nodes.Value[1:] }

func (w *world) setInstance(state string, age time.Duration) {
	instance := w.Instances.Value[nodeName]
	instance.State, instance.Changed = state, now.Add(-age)
	w.Instances.Value[nodeName] = instance
}

// A scenario changes the world, and gives the codes of the findings that must follow, and words that they must have.
// The code "?" stands for something that was not checked.
type scenario struct {
	name   string
	change func(*world)
	codes  string
	says   string
}

func runScenarios(t *testing.T, start func() *world, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			w := start()
			s.change(w)
			report := Examine(w.State, w.options)
			s.verify(t, report)
			w.options.MinAge, w.options.IdleAge = 0, 0
			ageless := Examine(w.State, w.options)
			for _, code := range allCodes() {
				if all := ageless.count(code); all != report.count(code)+report.HeldBack[code] {
					t.Errorf("with no ages there are %d of %s, but %d are reported and %d counted as held back", all, code, report.count(code), report.HeldBack[code])
				}
			}
		})
	}
}

func (s scenario) verify(t *testing.T, report *Report) {
	t.Helper()
	var codes []string
	for _, f := range report.Findings {
		codes = append(codes, string(f.Code))
		if !slices.Contains(allCodes(), f.Code) {
			t.Errorf("no check lists the code %s, so --ignore would refuse it", f.Code)
		}
		if f.Object.Kind == "" || f.Object.Name == "" || f.Summary == "" || len(f.Evidence) == 0 || len(f.Fixes) == 0 {
			t.Errorf("a finding lacks its object, summary, evidence or fix: %+v", f)
		}
	}
	if len(report.NotChecked) > 0 {
		codes = append(codes, "?")
	}
	text := textOf(t, report)
	if got := strings.Join(codes, " "); got != s.codes {
		t.Errorf("got the codes %q, want %q:\n%s", got, s.codes, text)
	} else if !strings.Contains(strings.Join(strings.Fields(text), " "), s.says) {
		t.Errorf("the report does not say %q:\n%s", s.says, text)
	}
}

func textOf(t *testing.T, report *Report) string {
	t.Helper()
	var text strings.Builder
	if err := report.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func eventNamed(name string) release.Event {
	return release.Events[slices.IndexFunc(release.Events, func(e release.Event) bool { return e.Name == name })]
}

func patternFor(e release.Event) string {
	return jsondoc.Line(map[string]any{"source": []string{e.Source}, "detail-type": []string{e.DetailType}})
}

func allCodes() codes {
	return slices.Concat(lists.Map(checks, func(c namedCheck) codes { return c.codes })...)
}
