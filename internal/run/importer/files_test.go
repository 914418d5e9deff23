package importer_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/run/importer"
)

// A folder has the text of each file by its path. A path that starts with + is that of a file named with -f.
type folder map[string]string

func (f folder) run(t *testing.T) (*importer.Result, error) {
	files := setup{}.cluster()
	for _, path := range slices.Sorted(maps.Keys(f)) {
		name, named := strings.CutPrefix(path, "+")
		files = append(files, generator.Source{Name: name, Data: []byte(f[path]), InFolder: !named})
	}
	return importer.Run(t.Context(), importer.Request{Files: files, Options: options})
}

const (
	debugValues = "{logLevel: debug, settings: {interruptionQueue: mine}}"
	fluxHead    = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: karpenter, namespace: flux-system}\nspec:\n"
	fluxChart   = fluxHead + "  chart: {spec: {chart: karpenter, version: 1.15.1}}\n"
	argoHead    = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: autoscaler}\nspec:\n"
	argoChart   = "chart: karpenter, repoURL: public.ecr.aws/karpenter, targetRevision: 1.15.1"
	otherValues = "serviceAccount: {annotations: {eks.amazonaws.com/role-arn: 'arn:aws:iam::123456789012:role/dns'}}"
	sopsFooter  = "sops: {mac: 'ENC[AES256_GCM,data:x]'}\n"
)

func TestValuesAreFoundWhereverTheyAreKept(t *testing.T) {
	for name, files := range map[string]folder{
		"a HelmRelease": {"release.yaml": fluxChart + "  values: " + debugValues},
		"an OCIRepository": {"release.yaml": fluxHead + "  chartRef: {kind: OCIRepository, name: chart}\n  values: " + debugValues,
			"chart.yaml": "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: chart}, spec: {url: 'oci://public.ecr.aws/karpenter/karpenter', ref: {tag: 1.15.1}}}"},
		"a ConfigMap and a Secret": {
			"release.yaml": fluxChart + "  valuesFrom: [{kind: ConfigMap, name: a}, {kind: Secret, name: b, valuesKey: queue, targetPath: settings.interruptionQueue}, {kind: Secret, name: c, optional: true}]",
			"a.yaml":       "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  values.yaml: |\n    logLevel: debug\n",
			"b.yaml":       "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {queue: mine}}"},
		"a generated ConfigMap": {"a/release.yaml": fluxChart + "  valuesFrom: [{kind: ConfigMap, name: a}]\n  values: {settings: {interruptionQueue: mine}}",
			"a/kustomization.yaml": "configMapGenerator: [{name: a, files: [values.yaml=mine.yaml]}]", "a/mine.yaml": "logLevel: debug"},
		"a patch of a HelmRelease": {"a-prod/patch.yaml": fluxHead + "  values: " + debugValues, "base/release.yaml": fluxChart + "  values: {logLevel: error}"},
		"an Application's text":    {"app.yaml": argoHead + "  source: {" + argoChart + ", helm: {values: '" + debugValues + "'}}"},
		"an Application's object and parameters": {"app.yaml": argoHead + "  source: {" + argoChart +
			", helm: {valuesObject: {logLevel: debug, settings: {interruptionQueue: old}}, parameters: [{name: settings.interruptionQueue, value: mine}]}}"},
		"an Application's files": {"app.yaml": argoHead + "  sources: [{ref: git}, {" + argoChart + ", helm: {valueFiles: [$git/env/b.yaml, $git/env/a.yaml]}}]",
			"repo/env/a.yaml": "logLevel: debug", "repo/env/b.yaml": "{logLevel: error, settings: {interruptionQueue: mine}}"},
		"a chart that depends on it": {"a/Chart.yaml": "{apiVersion: v2, name: a, dependencies: [{name: karpenter, version: 1.15.1}]}", "a/values.yaml": "karpenter: " + debugValues},
		"a kustomization":            {"kustomization.yaml": "helmCharts: [{name: karpenter, version: 1.15.1, valuesInline: " + debugValues + "}]"},
		"a helmfile": {"helmfile.yaml": "releases: [{name: a, chart: 'oci://public.ecr.aws/karpenter/karpenter', version: 1.15.1, values: [a.yaml], set: [{name: logLevel, value: debug}]}]",
			"a.yaml": "settings: {interruptionQueue: mine}"},
		"a file for each cluster": {
			"karpenter/values.yaml":       "{logLevel: error, controller: {image: {tag: 1.15.1}}}",
			"karpenter/values-test.yaml":  "{logLevel: debug, settings: {clusterName: test.example.com, interruptionQueue: mine}}",
			"karpenter/values-other.yaml": "settings: {clusterName: other.example.com, interruptionQueue: other}"},
		"a rendered Deployment": {"all.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter}, spec: {template: {spec: {containers: [{name: controller, " +
			"image: 'public.ecr.aws/karpenter/controller:1.15.1', env: [{name: KUBERNETES_MIN_VERSION, value: 1.19.0-0}, {name: KARPENTER_SERVICE, value: karpenter}, " +
			"{name: LOG_LEVEL, value: debug}, {name: INTERRUPTION_QUEUE, value: mine}, {name: FEATURE_GATES, value: 'ReservedCapacity=true,NodeRepair=false'}]}]}}}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files["dns/values.yaml"] = otherValues
			files["dns/release.yaml"] = strings.ReplaceAll(fluxChart, "karpenter", "dns") + "  values: {" + otherValues + "}"
			result, err := files.run(t)
			if err != nil {
				t.Fatal(err)
			}
			spec := specIn(t, result)
			equal(t, "the version, settings, queue and role", []any{"1.15.1", map[string]any{"logLevel": "debug"}, "mine", "", 0},
				[]any{spec.Controller.Version, spec.Controller.Settings, spec.Interruption.Queue.Existing, spec.IAM.Role, len(spec.Controller.Env)})
			if len(result.NotKept)+len(result.Costs) > 0 {
				t.Errorf("not kept: %v; costs: %v", result.NotKept, result.Costs)
			}
		})
	}
}

func TestEveryFileIsAccountedFor(t *testing.T) {
	dump := cloudtest.Must(kube.MarshalValue(map[string]any{"apiVersion": "v1", "kind": "List", "items": cloudtest.Must(kube.Parse([]byte(
		setup{}.poolsText() + "---\n{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: a}}")))}))
	result, err := folder{
		"+apps/dns/values.yaml":      otherValues,
		"+empty.yaml":                "",
		"+service.yaml":              "{apiVersion: v1, kind: Service, metadata: {name: a}}",
		"apps/karpenter/values.yaml": bundledTag,
		"apps/ingress/values.yaml":   "controller: {image: {tag: v1.11.2}, replicaCount: 2}",
		"chart/templates/a.yaml":     "{{- if .Values.a }}\nkind: Service\n{{- end }}\n",
		"dump.yaml":                  string(dump),
		"gke.yaml":                   "{apiVersion: container.gcp.upbound.io/v1beta1, kind: NodePool, metadata: {name: a}}",
		"old.yaml":                   "# apiVersion: karpenter.sh/v1\n# kind: NodePool\n",
		"patch.yaml":                 "- {op: remove, path: /spec/replicas}",
		"secret.yaml":                "apiVersion: v1\nkind: Secret\n" + sopsFooter,
	}.run(t)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the account", map[importer.Use][]string{
		importer.ReadSpecs:        {"cluster.yaml", "facts.yaml"},
		importer.ReadObjects:      {"dump.yaml"},
		importer.ReadValues:       {"apps/karpenter/values.yaml"},
		importer.SkippedValues:    {"apps/dns/values.yaml", "apps/ingress/values.yaml"},
		importer.SkippedKind:      {"service.yaml", "dump.yaml", "gke.yaml", "patch.yaml"},
		importer.SkippedEmpty:     {"empty.yaml", "old.yaml"},
		importer.SkippedNotYAML:   {"chart/templates/a.yaml"},
		importer.SkippedEncrypted: {"secret.yaml"},
	}, result.Account)
	equal(t, "the warnings", []string{
		"gave-nothing apps/dns/values.yaml", "expiry-can-hang dump.yaml:11 spec.template.spec.expireAfter", "gave-nothing empty.yaml", "gave-nothing service.yaml",
	}, facts(result.Warnings))
	equal(t, "the role", "", specIn(t, result).IAM.Role)
	expectText(t, result.Describe(), "read: pools, classes and overlays: dump.yaml\n", "skipped: encrypted: secret.yaml\n", "replaces no node of these pools: batch, general.\n")
}

func TestWhatMayHoldAPoolOrValuesIsNeverSkipped(t *testing.T) {
	pools := setup{}.poolsText()
	for want, files := range map[string]folder{
		"fused-documents a.yaml:4 apiVersion":          {"a.yaml": strings.Repeat("apiVersion: v1\nkind: List\nitems: []\n", 2), "b.yaml": pools},
		"unknown-kind a.yaml:2 kind":                   {"a.yaml": strings.Replace(pools, "kind: NodePool", "kind: Nodepool", 1)},
		"wrong-api-version a.yaml:1 apiVersion":        {"a.yaml": strings.Replace(pools, "karpenter.sh/v1", "carpenter.sh/v1", 1)},
		"encrypted karpenter/values.yaml:2 sops":       {"karpenter/values.yaml": "settings: {interruptionQueue: 'ENC[x]'}\n" + sopsFooter},
		"encrypted a.yaml:7 sops":                      {"a.yaml": fluxChart + "  values: {logLevel: 'ENC[x]'}\n" + sopsFooter},
		"kustomized kustomization.yaml:1 patches":      {"a.yaml": pools, "kustomization.yaml": "patches: [{path: p.yaml, target: {kind: NodePool}}]"},
		"values-not-found a.yaml:6 spec.valuesFrom[0]": {"a.yaml": fluxChart + "  valuesFrom: [{kind: Secret, name: elsewhere}]"},
		"values-disagree karpenter/b.yaml:1 logLevel":  {"karpenter/a.yaml": "logLevel: debug", "karpenter/b.yaml": "logLevel: error"},
		"wrong-type a.yaml:9 spec.source.helm.valuesObject.settings": {
			"a.yaml": argoHead + "  source:\n    chart: karpenter\n    helm:\n      valuesObject:\n        settings: [a]\n"},
		"wrong-type a.yaml:9 settings": {"a.yaml": argoHead + "  source:\n    chart: karpenter\n    helm:\n      values: |\n        settings: [a]\n"},
	} {
		_, err := files.run(t)
		refused, _ := errors.AsType[problem.List](err)
		equal(t, "the errors", []string{want}, facts(refused))
	}
	_, err := folder{"a.yaml": pools, "templates/pool.yaml": "{{- range .Values.pools }}\nkind: NodePool\n{{- end }}\n"}.run(t)
	expectText(t, err, "templates/pool.yaml:")
}

func TestAFluxReleaseOfTheCRDsIsSuspendedBeforeItGoes(t *testing.T) {
	result := cloudtest.Must(folder{
		"crds.yaml": strings.ReplaceAll(fluxChart, "karpenter", "karpenter-crd") + "  targetNamespace: kube-system\n", "release.yaml": fluxChart, "pools.yaml": setup{}.poolsText(),
	}.run(t))
	equal(t, "the warnings", []string{
		"delivered-by-flux-release crds.yaml:3 metadata.name", "expiry-can-hang pools.yaml:7 spec.template.spec.expireAfter", "delivered-by-flux pools.yaml:14",
	}, facts(result.Warnings))
	expectText(t, result.Warnings, "spec.suspend: true", "kubectl delete secret --namespace flux-system --selector name=kube-system-karpenter-crd,owner=helm")
}

func TestWhatImportCannotReadOfAFolderIsNamed(t *testing.T) {
	result := cloudtest.Must(folder{
		"release.yaml": fluxChart + "  postRenderers: [{kustomize: {}}]\n", "buffer.yaml": "{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: a}}",
	}.run(t))
	expectText(t, facts(result.Warnings), "post-renderers release.yaml:6 spec.postRenderers")
	equal(t, "what is not kept", []string{"not-imported buffer.yaml:1 kind"}, facts(result.NotKept))
}
