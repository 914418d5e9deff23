package generator_test

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

func seeds() []string {
	rich := setup{
		cluster: "cloudLabels: {a: b}\negressProxy: {httpProxy: {host: p, port: 1}}\nassets: {containerProxy: r.example.com}\nkubelet: {maxPods: 9, evictionHard: 'memory.available<1Gi'}",
		group:   "maxSize: 4\ntaints: ['a=b:NoSchedule']\nvolumes: [{device: /dev/xvdd, size: 5}]\nadditionalUserData: [{name: a, type: text/plain, content: b}]\nmixedInstancesPolicy: {instanceRequirements: {cpu: {min: 1}}}",
		config: "interruption: {enabled: true, queue: {existing: q, deadLetter: true}}\ncontroller: {settings: {isolatedVPC: true}, env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}\n" +
			"iam: {statements: [{Effect: Allow, Action: ['s3:*'], Resource: '*', Condition: {Bool: {a: true}}}]}\npatches: [{target: {kind: NodePool}, patch: '[{\"op\": \"add\", \"path\": \"/spec/weight\", \"value\": 1}]'}]\n" +
			pool("nodePool: {limits: {cpu: 8}, disruption: {budgets: [{nodes: 0, schedule: '@daily', duration: 1h}]}, template: {spec: {startupTaints: [{key: a, effect: NoExecute}]}}}\nnodeClass: {tags: {c: d}, kubelet: {podsPerCore: 2}}"),
	}
	var texts []string
	for _, rich.extend = range []bool{false, true} {
		var docs []string
		for _, source := range rich.sources() {
			docs = append(docs, string(source.Data))
		}
		texts = append(texts, strings.Join(docs, "---\n"))
	}
	return texts
}

// rendersOrIsRefused holds for any input: it is refused with Problems, or gives a package that reads back.
func rendersOrIsRefused(t *testing.T, text string) (renders bool) {
	inputs, err := generator.Load(generator.Source{Name: "fuzz.yaml", Data: []byte(text)})
	errs := []error{err}
	for _, in := range inputs {
		in.KopsVersion = "1.36"
		result, err := generator.Generate(in)
		if errs = append(errs, err); err == nil {
			renders = true
			_, objectsErr := result.Package.Objects()
			_, indexErr := result.Package.Index()
			errs = append(errs, objectsErr, indexErr, contents.VerifyChannel(result.Package.Files))
		}
	}
	for _, err := range errs {
		if _, refused := errors.AsType[generator.Problems](err); err != nil && !refused {
			t.Fatalf("%v, for:\n%s", err, text)
		}
	}
	return renders
}

func FuzzLoadAndGenerate(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { rendersOrIsRefused(t, text) })
}

// Unlike the fuzzer's, these changes mostly keep the YAML valid, and so reach the later stages.
func TestSeededMutations(t *testing.T) {
	values := []string{"null", "[]", "{}", "[null]", "[{}]", "{a: null}", "-1", "0", "''", "true", "1e999999999", "99999999999", "'a b'", "../x", "'*'", "*a", `"\0"`, strings.Repeat("x", 1100)}
	token := regexp.MustCompile(`\{[^{}]*\}|\[[^\[\]]*\]|'[^']*'|[\w./@-]+`)
	word := regexp.MustCompile(`[\w./@-]+`)
	random, rendered := rand.New(rand.NewPCG(5, 6)), 0
	for _, seed := range seeds() {
		equal(t, rendersOrIsRefused(t, seed), true)
		spans := slices.Concat(token.FindAllStringIndex(seed, -1), word.FindAllStringIndex(seed, -1))
		for range 400 {
			span := spans[random.IntN(len(spans))]
			if rendersOrIsRefused(t, seed[:span[0]]+values[random.IntN(len(values))]+seed[span[1]:]) {
				rendered++
			}
		}
	}
	if rendered < 60 {
		t.Errorf("only %d mutations got through the loader", rendered)
	}
}
