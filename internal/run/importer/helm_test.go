package importer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/run/importer"
	"github.com/kops-karpenter/kops-karpenter/internal/state/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud/cloudtest"
)

const bundledTag = "controller: {image: {tag: 1.15.3}}\n"

// importValues imports values files, each laid over the one before.
func (s setup) importValues(t *testing.T, texts ...string) (*importer.Result, error) {
	files := s.cluster()
	for i, text := range texts {
		files = append(files, source(strings.Repeat("more-", i)+"values.yaml", text))
	}
	return importer.Run(t.Context(), importer.Request{Files: files, Options: options})
}

func specIn(t *testing.T, result *importer.Result) api.ConfigSpec {
	t.Helper()
	var config api.Config
	if err := yaml.UnmarshalStrict(result.Config, &config); err != nil {
		t.Fatal(err)
	}
	return config.Spec
}

func (s setup) podOf(t *testing.T, result *importer.Result) (corev1.PodTemplateSpec, map[string]string) {
	t.Helper()
	deployment := kube.OfKind(s.delivered(t, result.Config), kube.Deployment)[0]
	pod, _ := kube.PodTemplate(deployment)
	env := map[string]string{}
	for _, v := range kube.ControllerContainer(deployment).Env {
		env[v.Name] = v.Value
	}
	return pod, env
}

func TestTheDefaultsOfEachChartLeaveOnlyTheVersion(t *testing.T) {
	for _, release := range modcache.Releases {
		t.Run(release.Version, func(t *testing.T) {
			text := cloudtest.Must(os.ReadFile(filepath.Join(cloudtest.Must(release.Chart()), "values.yaml")))
			var values struct {
				Controller struct{ Image struct{ Tag string } }
			}
			cloudtest.Must(0, yaml.Unmarshal(text, &values))
			result, err := setup{}.importValues(t, string(text))
			if err != nil {
				t.Fatal(err)
			}
			// A chart's source names the release before its own, and 1.8 is older than any that we ship.
			version := strings.Replace(values.Controller.Image.Tag, "1.8.1", "1.9.0", 1)
			equal(t, "the config", api.ConfigSpec{Controller: api.Controller{Version: version}}, specIn(t, result))
			if len(result.NotKept)+len(result.Costs) > 0 {
				t.Errorf("not kept: %v; costs: %v", result.NotKept, result.Costs)
			}
		})
	}
}

func TestAnotherMinorVersionAsksForItsCRDs(t *testing.T) {
	const values = "controller: {image: {tag: 1.13.0}}"
	result := cloudtest.Must(setup{}.importValues(t, values))
	expectText(t, result.Warnings, "values.yaml:1: controller.image.tag", "karpenter-crd --version 1.13.0")

	files := append(setup{}.cluster(), source("values.yaml", values))
	var crds []generator.Source
	for _, file := range cloudtest.Must(filepath.Glob(cloudtest.Must(cloudtest.Must(modcache.ReleaseOf("1.13.0")).CRDs()) + "/*.yaml")) {
		crds = append(crds, source(file, string(cloudtest.Must(os.ReadFile(file)))))
	}
	equal(t, "the version", "1.13.0", setup{}.generate(t, result.Config, crds...).Package.KarpenterVersion)
	for _, warning := range cloudtest.Must(importer.Run(t.Context(), importer.Request{Files: append(files, crds...), Options: options})).Warnings {
		if strings.Contains(warning.Message, "CRDs") {
			t.Errorf("with the CRDs: %s", warning)
		}
	}
}

func TestValuesReachThePod(t *testing.T) {
	var s setup
	result, err := s.importValues(t, bundledTag+`
logLevel: debug
podLabels: {team: old, tier: gone}
settings: {batchMaxDuration: 20s, batchIdleDuration: 3s}
`, `USER-SUPPLIED VALUES:
podLabels: {team: platform, tier: null}
priorityClassName: system-node-critical
tolerations: [{key: system, operator: Exists}]
settings:
  clusterName: test.example.com
  interruptionQueue: mine
  vmMemoryOverheadPercent: 0.1
  featureGates: {spotToSpotConsolidation: true, reservedCapacity: false}
extraVolumes: [{name: token, emptyDir: {}}, {name: scratch, emptyDir: {}}]
controller:
  resources: {requests: {cpu: 1}}
  metrics: {port: 9090}
  extraVolumeMounts: [{name: token, mountPath: /token/}, {name: scratch, mountPath: /scratch}]
  env:
  - {name: BATCH_IDLE_DURATION, value: 5s}
  - {name: AWS_REGION, value: us-east-1}
  - {name: AWS_ROLE_ARN, value: "arn:aws:iam::123456789012:role/mine"}
  - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /token/jwt}
  - {name: GOGC, value: "50"}
`)
	if err != nil {
		t.Fatal(err)
	}
	pod, env := s.podOf(t, result)
	for name, want := range map[string]string{
		"LOG_LEVEL": "debug", "BATCH_MAX_DURATION": "20s", "BATCH_IDLE_DURATION": "5s", "VM_MEMORY_OVERHEAD_PERCENT": "0.1", "METRICS_PORT": "9090",
		"INTERRUPTION_QUEUE": "mine", "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/mine", "GOGC": "50",
	} {
		equal(t, name, want, env[name])
	}
	expectText(t, env["FEATURE_GATES"], "SpotToSpotConsolidation=true", "ReservedCapacity=false")
	equal(t, "the labels", []string{"platform", ""}, []string{pod.Labels["team"], pod.Labels["tier"]})
	equal(t, "the priority class", "system-node-critical", pod.Spec.PriorityClassName)
	equal(t, "the last toleration", "system", pod.Spec.Tolerations[len(pod.Spec.Tolerations)-1].Key)
	equal(t, "the request", "1", pod.Spec.Containers[0].Resources.Requests.Cpu().String())
	var volumes []string
	for _, volume := range pod.Spec.Volumes {
		volumes = append(volumes, volume.Name)
	}
	equal(t, "the volumes", []string{"scratch", "token-amazonaws-com"}, volumes)
	if len(result.NotKept)+len(result.Costs) > 0 {
		t.Errorf("not kept: %v; costs: %v", result.NotKept, result.Costs)
	}
}

func TestValuesThatChooseNodesTakeTheControllerOffTheControlPlane(t *testing.T) {
	s := setup{edits: []string{"  minSize: 0\n  maxSize: 0\n", "  minSize: 2\n  maxSize: 2\n  nodeLabels: {role: system}\n", "  kubelet: {taints", "  # {taints"}}
	pod, _ := s.podOf(t, cloudtest.Must(s.importValues(t, bundledTag+"nodeSelector: {role: system}")))
	equal(t, "the selector", map[string]string{"kubernetes.io/os": "linux", "role": "system"}, pod.Spec.NodeSelector)
}

func TestWithoutAnOIDCProviderTheControllerKeepsAnInstanceRole(t *testing.T) {
	s := setup{edits: []string{"  serviceAccountIssuerDiscovery:", "  #", "  iam:", "  #"}}
	equal(t, "the role", api.RoleControlPlane, specIn(t, cloudtest.Must(s.importValues(t, bundledTag+"hostNetwork: true"))).IAM.Role)
}

func TestValuesThatAreNotKept(t *testing.T) {
	result := cloudtest.Must(setup{}.importValues(t, bundledTag, `fullnameOverride: autoscaler
serviceAccount: {annotations: {example.com/a: b}}
controller:
  image: {repository: mirror.example.com/karpenter}
  sidecarContainer: [{name: proxy}]
  env: [{name: AWS_REGION, value: eu-west-1}, {name: AWS_ROLE_ARN, valueFrom: {secretKeyRef: {name: a, key: b}}}]
`))
	expectText(t, result.NotKept, "more-values.yaml:1: fullnameOverride", ":2: serviceAccount.annotations", ":4: controller.image.repository",
		":5: controller.sidecarContainer", ":6: controller.env[0]: the controller has AWS_REGION=us-east-1", "controller.env[1]: the role's ARN is in another object")
}

func TestAnUnknownVersionIsNoAllClear(t *testing.T) {
	result := setup{more: "logLevel: debug"}.mustRun(t)
	expectText(t, result.Costs, "helm get values --all")
	equal(t, "the unharmed pools", 0, len(result.Unharmed))
	setup{}.expectSameHashes(t, setup{more: bundledTag}.mustRun(t))
}

func TestBadValuesAreRefusedWhereTheyStand(t *testing.T) {
	for values, want := range map[string]string{
		"settings: {clusterName: other}":                  "values.yaml:1: settings.clusterName: Karpenter finds its instances",
		"settings: {batchMaxDuraton: 1s}":                 "values.yaml:1: settings.batchMaxDuraton: Karpenter has no such setting",
		"settings: {featureGates: {drift: true}}":         "values.yaml:1: settings.featureGates.drift: Karpenter has no gate",
		"replicas: many":                                  "values.yaml:1: replicas:",
		"tolerations: {key: a}":                           "values.yaml:1: tolerations:",
		"controller: {env: [text]}":                       "values.yaml:1: controller.env[0]",
		"controller: {env: {A: b}}":                       "values.yaml:1: controller.env: this should be a list",
		"settings: {featureGates: [nodeRepair]}":          "values.yaml:1: settings.featureGates: this should be a map",
		"karpenter: {controller: {image: {tag: 0.37.0}}}": "values.yaml:1: karpenter.controller.image.tag: kops-karpenter ships Karpenter from 1.9.0 on",
	} {
		_, err := setup{}.importValues(t, values)
		expectText(t, err, want)
	}
	_, err := setup{edits: []string{"enabled: false", "enabled: true"}}.importValues(t, bundledTag)
	expectText(t, err, "spec.karpenter.enabled: kops runs a Karpenter of its own")
}

func TestFromALiveRelease(t *testing.T) {
	store := statetest.New(t)
	store.UpdateCluster("1.36.2")
	cluster := store.NewAPI()
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	cloudtest.Must(zip.Write([]byte(`{"chart": {"values": {"logLevel": "info", "replicas": 2}}, "config": {"logLevel": "debug"}}`)))
	cloudtest.Must(0, zip.Close())
	encode := base64.StdEncoding.EncodeToString
	cluster.Add(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
  namespace: kube-system
  annotations: {meta.helm.sh/release-name: karpenter, meta.helm.sh/release-namespace: kube-system}
spec: {template: {spec: {containers: [{name: controller, image: "public.ecr.aws/karpenter/controller:1.15.1"}]}}}
---
apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.karpenter.v1, namespace: kube-system, labels: {owner: helm, name: karpenter, status: deployed}}
data: {release: ` + encode([]byte(encode(packed.Bytes()))) + `}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.karpenter.sh
  annotations: {meta.helm.sh/release-name: crds, meta.helm.sh/release-namespace: default}
`)
	run := func() (*importer.Result, error) {
		return importer.Run(t.Context(), importer.Request{Name: statetest.Name, Stored: store.Open(), Access: cluster.Access(), Options: func(*generator.Input) {}})
	}

	result := cloudtest.Must(run())
	equal(t, "the controller", api.Controller{Version: "1.15.1", Settings: map[string]any{"logLevel": "debug"}}, specIn(t, result).Controller)
	expectText(t, result.Warnings, "kubectl delete secret --namespace default --selector name=crds,owner=helm")

	cluster.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[strings.HasSuffix(r.URL.Path, "secrets")]
	}
	_, err := run()
	expectText(t, err, "helm get values karpenter --namespace kube-system --all")
}
