package kube

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

func parseOne(t *testing.T, text string) *Object {
	t.Helper()
	objects, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

// A write is an object as one manager stores it. A manager whose name starts with kubectl or argocd updates, and any other applies.
type write struct{ manager, object string }

// stored returns an object after some writes, with the managedFields that the API server's own code gives it.
func stored(t *testing.T, writes ...write) *Object {
	t.Helper()
	live := KindNamed(parseOne(t, writes[0].object).GetKind()).Object("")
	types := applyconfigurations.NewTypeConverter(scheme.Scheme)
	if IsPoolOrClass(live) {
		types, _ = crdTypes()
	}
	manager := managedfieldstest.NewFakeFieldManager(types, live.GroupVersionKind())
	for _, w := range writes {
		var written runtime.Object
		var err error
		if strings.HasPrefix(w.manager, "kubectl") || strings.HasPrefix(w.manager, "argocd") {
			written, err = manager.Update(live, WithDefaults(parseOne(t, w.object)), w.manager)
		} else {
			written, err = manager.Apply(live, parseOne(t, w.object), w.manager, true)
		}
		if err != nil {
			t.Fatal(err)
		}
		live = WithDefaults(written.(*Object))
	}
	return live
}

func object(apiVersion, kind, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, labels: {%s: %s}}, %s}", apiVersion, kind, names.ManagedByLabel, names.Manager, fields)
}

func pool(spec string) string { return object("karpenter.sh/v1", NodePool, "spec: {"+spec+"}") }

func deployment(pod, container string) string {
	return object("apps/v1", Deployment, "spec: {template: {spec: {"+pod+" containers: [{name: c, "+container+"}]}}}")
}

func TestCompare(t *testing.T) {
	const env, c = "env: [{name: A, value: '1.1'}]", "spec.template.spec.containers[c]."
	controller, limited := deployment("", env), pool("limits: {cpu: '100'}")
	requiring := func(items string) string { return pool("template: {spec: {requirements: [" + items + "]}}") }
	labelled := func(labels string) string { return pool("template: {metadata: {labels: {" + labels + "}}}") }
	binding := func(subjects string) string { return object(rbac, "RoleBinding", "subjects: ["+subjects+"]") }
	for name, test := range map[string]struct {
		// kops applies the wanted object, and then comes another write. With first, that write is the only one.
		wanted string
		then   write
		first  bool
		want   string
	}{
		"a PodTemplate's template": {wanted: object("v1", PodTemplateKind, "template: {spec: {priorityClassName: a}}"),
			then: write{"kubectl-edit", object("v1", PodTemplateKind, "template: {spec: {priorityClassName: b}}")}, want: "template.spec.priorityClassName (set by kubectl-edit)"},
		"a PriorityClass's value": {wanted: object("scheduling.k8s.io/v1", PriorityClass, "value: 1"),
			then: write{"helm", object("scheduling.k8s.io/v1", PriorityClass, "value: 2")}, want: "value (set by helm)"},
		"1.10 for 1.1":        {wanted: controller, then: write{"kubectl-set", deployment("", "env: [{name: A, value: '1.10'}]")}, want: c + "env[A].value (set by kubectl-set)"},
		"a missing variable":  {wanted: controller, then: write{"kubectl-set", deployment("", "")}, want: c + "env[A]"},
		"an added variable":   {wanted: controller, then: write{"helm", deployment("", "env: [{name: B}]")}, want: c + "env[B] (added by helm)"},
		"an added field":      {wanted: controller, then: write{"kubectl-edit", deployment("hostNetwork: true,", env)}, want: "spec.template.spec.hostNetwork (added by kubectl-edit)"},
		"our patch":           {wanted: controller, then: write{names.Manager, deployment("", "env: [{name: B}]")}},
		"an earlier package":  {wanted: controller, then: write{"kops", deployment("hostNetwork: true,", env)}, want: "spec.template.spec.hostNetwork (added by kops)"},
		"defaults of Argo CD": {wanted: controller, first: true, then: write{"argocd-controller", deployment("dnsPolicy: ClusterFirst,", env)}},
		"a variable of Argo CD": {wanted: controller, first: true, then: write{"argocd-controller", deployment("", "env: [{name: B}, {name: A, value: '1.1'}]")},
			want: c + "env[B] (added by argocd-controller)"},
		"a restart": {wanted: controller, then: write{"rollout", object("apps/v1", Deployment, "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")}},
		"a quantity and a zero value": {wanted: deployment("hostNetwork: false,", "resources: {requests: {cpu: '0.5'}}"),
			then: write{"kops", deployment("", "resources: {requests: {cpu: 500m}}")}},
		"a wider selector": {wanted: deployment("nodeSelector: {a: b},", env), then: write{"helm", deployment("nodeSelector: {a: b, c: d},", env)},
			want: "spec.template.spec.nodeSelector (set by helm)"},
		"an added subject": {wanted: binding("{name: a}"), then: write{"kubectl-edit", binding("{name: a}, {name: b}")}, want: "subjects (set by kubectl-edit)"},
		"a lost label": {wanted: limited, then: write{"kubectl-label", strings.Replace(limited, names.ManagedByLabel, "other", 1)},
			want: `metadata.labels["app.kubernetes.io/managed-by"]`},
		"a CRD's defaults":  {wanted: pool("disruption: {budgets: [{reasons: [Empty]}]}"), first: true, then: write{"kubectl-create", pool("disruption: {budgets: [{reasons: [Empty]}]}")}},
		"a changed default": {wanted: limited, then: write{"helm", pool("disruption: {consolidateAfter: 1h}")}, want: "spec.disruption.consolidateAfter (added by helm)"},
		"an added limit":    {wanted: limited, then: write{"helm", pool("limits: {nvidia.com/gpu: 1}")}, want: `spec.limits["nvidia.com/gpu"] (added by helm)`},
		"an added requirement": {wanted: requiring("{key: a}"), then: write{"kubectl-edit", requiring("{key: a}, {key: b}")},
			want: "spec.template.spec.requirements (set by kubectl-edit)"},
		"a field added to an item": {wanted: requiring("{key: a}"), then: write{"helm", requiring("{key: a, minValues: 2}")}, want: "spec.template.spec.requirements (set by helm)"},
		"a label added to nodes":   {wanted: labelled("a: b"), then: write{"helm", labelled("a: b, c: d")}, want: "spec.template.metadata.labels (set by helm)"},
	} {
		t.Run(name, func(t *testing.T) {
			writes, wanted := []write{{names.KopsManager, test.wanted}, test.then}, parseOne(t, test.wanted)
			if found := Compare(stored(t, writes[0]), wanted); len(found) > 0 {
				t.Errorf("the object as it was applied differs in %v", found)
			}
			if test.first {
				writes = writes[1:]
			}
			if got := fmt.Sprint(Compare(stored(t, writes...), wanted)); got != "["+test.want+"]" {
				t.Errorf("got %s, want [%s]", got, test.want)
			}
		})
	}
}

func TestComparePatch(t *testing.T) {
	const c, patched = "spec.template.spec.containers[c].", "resources: {limits: {cpu: 500m}}, env: [{name: A, value: '1'}]"
	live := stored(t, write{"kops", deployment("hostNetwork: true,", "env: [{name: OF_KOPS}]")}, write{names.Manager, deployment("", patched)})
	for patch, want := range map[string]string{
		patched: "",
		strings.Replace(patched, "500m", "0.5", 1): "",
		strings.Replace(patched, "500m", "1", 1):   c + "resources.limits.cpu",
		patched + ", image: other":                 c + "image",
		"env: [{name: A, value: '1'}]":             c + "resources.limits.cpu",
		"resources: {limits: {cpu: 500m}}":         c + "env[A]",
	} {
		if got := strings.Join(Paths(ComparePatch(live, parseOne(t, deployment("", patch)))), " "); got != want {
			t.Errorf("%s: got %q, want %q", patch, got, want)
		}
	}
}

func TestAfterApply(t *testing.T) {
	live := stored(t, write{"kops", pool("weight: 1")}, write{"kubectl-edit", pool("weight: 1, limits: {cpu: '1'}")}, write{"helm", pool("limits: {memory: 1Ti}, future: [1]")})
	wanted := parseOne(t, pool("replicas: 2"))
	after, err := AfterApply(live, wanted, KopsManagers...)
	if err != nil {
		t.Fatal(err)
	}
	if want := WithDefaults(parseOne(t, pool("replicas: 2, limits: {memory: 1Ti}, future: [1]"))); fmt.Sprint(SpecOf(after)) != fmt.Sprint(SpecOf(want)) {
		t.Errorf("got %v", SpecOf(after))
	}
	for _, d := range Compare(live, wanted) {
		if stays := d.Path == "spec.limits.memory" || d.Path == "spec.future"; d.UndoneByKops() == stays {
			t.Errorf("%s: undone is %t", d, d.UndoneByKops())
		}
	}
}
