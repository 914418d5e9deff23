package diff

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/karpenter-provider-aws/pkg/apis"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// specs is a pool with its class.
type specs struct {
	Pool  karpv1.NodePoolSpec
	Class awsv1.EC2NodeClassSpec
}

// samples has two values for each type that is not filled field by field.
var samples = map[reflect.Type][2]any{
	reflect.TypeFor[karpv1.NillableDuration]():     {karpv1.MustParseNillableDuration("1h"), karpv1.MustParseNillableDuration("Never")},
	reflect.TypeFor[metav1.Duration]():             {metav1.Duration{Duration: time.Hour}, metav1.Duration{Duration: time.Minute}},
	reflect.TypeFor[metav1.Time]():                 {metav1.Unix(1, 0), metav1.Unix(2, 0)},
	reflect.TypeFor[resource.Quantity]():           {resource.MustParse("1Gi"), resource.MustParse("2Gi")},
	reflect.TypeFor[corev1.NodeSelectorOperator](): {corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn},
	reflect.TypeFor[awsv1.KubeletConfiguration]():  {awsv1.KubeletConfiguration{"maxPods": {Raw: []byte("1")}}, awsv1.KubeletConfiguration{"maxPods": {Raw: []byte("2")}}},
}

// fill gives every field a value, so that a field which Karpenter adds is tested without a word here. The variant is 0 or 1.
func fill(v reflect.Value, name string, variant int) {
	if sample, ok := samples[v.Type()]; ok {
		v.Set(reflect.ValueOf(sample[variant]))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprintf("%s-%d", strings.ToLower(name), variant))
		if name == "Alias" {
			v.SetString([]string{"al2023@v1", "bottlerocket@v1"}[variant])
		}
	case reflect.Bool:
		v.SetBool(variant == 0)
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(int64(1 + variant))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name, variant)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name, variant)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, name, variant)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("entry").Convert(v.Type().Key()), value)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name, variant)
		}
	default:
		panic("no sample for " + v.Type().String())
	}
}

func fullSpecs() *specs {
	var s specs
	fill(reflect.ValueOf(&s).Elem(), "", 0)
	s.Pool.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: nodeClassID("").Group, Kind: kube.NodeClass, Name: "workers"}
	return &s
}

// eachMutation visits every way to change one field: another value, none, and for a list one more item.
func eachMutation(v reflect.Value, path, name string, visit func(path string, mutate func())) {
	_, isSample := samples[v.Type()]
	if kind := v.Kind(); kind != reflect.Struct && name != "NodeClassRef" && !strings.HasSuffix(path, "]") && !strings.Contains(path, "NodeClassRef.") {
		visit(path+" unset", v.SetZero)
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && v.Elem().Kind() == reflect.Struct && samples[v.Type().Elem()][0] == nil:
		eachMutation(v.Elem(), path, name, visit)
	case kind == reflect.Struct && !isSample:
		for i := range v.NumField() {
			field := v.Type().Field(i).Name
			eachMutation(v.Field(i), path+"."+field, field, visit)
		}
	case kind == reflect.Slice:
		eachMutation(v.Index(0), path+"[0]", name, visit)
		visit(path+" longer", func() {
			item := reflect.New(v.Type().Elem()).Elem()
			fill(item, name, 1)
			v.Set(reflect.Append(v, item))
		})
	default:
		visit(path+" changed", func() { fill(v, name, 1) })
	}
}

// mutations returns the specs after each mutation, by its name.
func mutations() map[string]*specs {
	all := map[string]*specs{}
	eachMutation(reflect.ValueOf(fullSpecs()).Elem(), "", "", func(path string, _ func()) { all[path] = fullSpecs() })
	for want, s := range all {
		var chosen func()
		eachMutation(reflect.ValueOf(s).Elem(), "", "", func(path string, mutate func()) {
			if path == want {
				chosen = mutate
			}
		})
		chosen()
	}
	return all
}

func (s *specs) pack() *addons.Package {
	object := func(group, kind string, spec any) []byte {
		return []byte(compact(map[string]any{"apiVersion": group + "/v1", "kind": kind, "metadata": map[string]any{"name": "workers"}, "spec": spec}) + "\n")
	}
	p := standalone()
	p.Files[poolsFile] = kube.Join(object(nodePoolID("").Group, kube.NodePool, s.Pool), object(nodeClassID("").Group, kube.NodeClass, s.Class))
	p.Files[addons.ChannelFile] = []byte("kind: Addons\n")
	return p
}

func replacement(r *Report) string {
	i := slices.IndexFunc(r.Effects, func(e Effect) bool { return e.Consequence == ReplacesNodes })
	switch {
	case i < 0:
		return "no"
	case r.Effects[i].May:
		return "may"
	default:
		return "yes"
	}
}

func TestEveryFieldAgreesWithKarpenter(t *testing.T) {
	countKinds := map[string]int{}
	for name, mutated := range mutations() {
		for direction, pair := range map[string][2]*specs{"": {fullSpecs(), mutated}, ", undone": {mutated, fullSpecs()}} {
			t.Run(name[1:]+direction, func(t *testing.T) {
				before, after := pair[0].pack(), pair[1].pack()
				report := compareOne(t, before, after)
				want := karpenterReplaces(t, before, after)
				if got := replacement(report); got != want {
					t.Errorf("replaces nodes: we say %s, Karpenter says %s:\n%s", got, want, report)
				}
				if want := apiServerRejects(t, before, after); report.Has(Rejected) != want {
					t.Errorf("the CRDs reject it: %t:\n%s", want, report)
				}
				countKinds[want]++
			})
		}
	}
	t.Log(countKinds)
	if countKinds["yes"] == 0 || countKinds["may"] == 0 || countKinds["no"] == 0 {
		t.Errorf("some answer never came up: %v", countKinds)
	}
}

func TestRequirementsAgreeWithKarpenter(t *testing.T) {
	var variants []*specs
	for _, texts := range [][]string{
		{}, {"Exists"}, {"DoesNotExist"}, {"In 2"}, {"In 2 4"}, {"In a"}, {"NotIn 2"}, {"NotIn 2 4"},
		{"Gt 1"}, {"Gte 2"}, {"Gt 2"}, {"Lt 5"}, {"Lte 3"}, {"Gt 1", "Lt 3"}, {"Gt 1", "NotIn 3"}, {"Exists", "NotIn 2"},
	} {
		s := fullSpecs()
		s.Pool.Template.Spec.Requirements = nil
		for _, text := range texts {
			words := strings.Fields(text)
			s.Pool.Template.Spec.Requirements = append(s.Pool.Template.Spec.Requirements,
				karpv1.NodeSelectorRequirementWithMinValues{Key: "key-0", Operator: corev1.NodeSelectorOperator(words[0]), Values: words[1:]})
		}
		variants = append(variants, s)
	}
	values := []string{"", "0", "1", "2", "3", "4", "5", "6", "a", "b"}
	drifted := make([][]bool, len(variants))
	for i, s := range variants {
		k := newKarpenter(t, s.pack())
		for _, value := range values {
			n := k.launch()
			n.labels = map[string]string{"key-0": value}
			drifted[i] = append(drifted[i], k.drifted(t, n))
		}
	}
	for i, before := range variants {
		for j, after := range variants {
			want := "no"
			for v := range values {
				if !drifted[i][v] && drifted[j][v] {
					want = "may"
				}
			}
			if report := compareOne(t, before.pack(), after.pack()); replacement(report) != want {
				t.Errorf("%v to %v: Karpenter says %s:\n%s", before.Pool.Template.Spec.Requirements, after.Pool.Template.Spec.Requirements, want, report)
			}
		}
	}
}

var validators = map[string]*cel.Validator{}

// apiServerRejects reports whether a rule of the CRDs fails as an update, and not as a creation.
func apiServerRejects(t *testing.T, before, after *addons.Package) bool {
	was, is := must(kube.Parse(before.Files[poolsFile])), must(kube.Parse(after.Files[poolsFile]))
	for i, u := range is {
		was[i].Object = newObject(was[i], false).fields
		u.Object = newObject(u, false).fields
		schema := kube.CRDSchema(u.GetKind())
		if validators[u.GetKind()] == nil {
			validators[u.GetKind()] = cel.NewValidator(schema, true, 1_000_000)
		}
		created, _ := validators[u.GetKind()].Validate(t.Context(), nil, schema, u.Object, nil, 10_000_000)
		updated, _ := validators[u.GetKind()].Validate(t.Context(), nil, schema, u.Object, was[i].Object, 10_000_000)
		if len(updated) > len(created) {
			return true
		}
	}
	return false
}

func TestDefaultsComeFromTheServedVersion(t *testing.T) {
	for _, crd := range apis.CRDs {
		if len(crd.Spec.Versions) != 1 {
			t.Errorf("%s has %d versions, and schemas reads only the first", crd.Name, len(crd.Spec.Versions))
		}
	}
}
