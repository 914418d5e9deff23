package importer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/run/importer"
)

const bundledTag = "controller: {image: {tag: 1.15.3}}\n"

const withQueue = "settings: {interruptionQueue: mine}\n"

var noLimit = api.Resources{Limits: corev1.ResourceList{corev1.ResourceMemory: {}}}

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
			equal(t, "the config", api.ConfigSpec{Controller: api.Controller{Version: version, Resources: noLimit}}, specIn(t, result))
			if len(result.NotKept)+len(result.Costs) > 0 {
				t.Errorf("not kept: %v; costs: %v", result.NotKept, result.Costs)
			}
		})
	}
}

func TestAnotherMinorVersionAsksForItsCRDs(t *testing.T) {
	const values = "controller: {image: {tag: 1.13.0}}\n" + withQueue
	result := cloudtest.Must(setup{}.importValues(t, values))
	equal(t, "the warnings", []string{"crds-needed values.yaml:1 controller.image.tag"}, facts(result.Warnings))
	expectText(t, result.Warnings, "karpenter-crd --version 1.13.0")

	files := append(setup{}.cluster(), source("values.yaml", values))
	var crds []generator.Source
	for _, file := range cloudtest.Must(filepath.Glob(cloudtest.Must(cloudtest.Must(modcache.ReleaseOf("1.13.0")).CRDs()) + "/*.yaml")) {
		crds = append(crds, source(file, string(cloudtest.Must(os.ReadFile(file)))))
	}
	equal(t, "the version", "1.13.0", setup{}.generate(t, result.Config, crds...).Package.KarpenterVersion)
	result = cloudtest.Must(importer.Run(t.Context(), importer.Request{Files: append(files, crds...), Options: options}))
	equal(t, "the warnings with the CRDs", []string(nil), facts(result.Warnings))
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
	equal(t, "what is not kept", []string{
		"no-field more-values.yaml:1 fullnameOverride", "no-field more-values.yaml:2 serviceAccount.annotations",
		"image-repository more-values.yaml:4 controller.image.repository", "no-field more-values.yaml:5 controller.sidecarContainer",
		"variable-is-ours more-values.yaml:6 controller.env[0]", "indirect-role more-values.yaml:6 controller.env[1]",
	}, facts(result.NotKept))
}

func TestValuesThatTheChartIgnoresAreListed(t *testing.T) {
	result := cloudtest.Must(setup{}.importValues(t, bundledTag+`resources: {requests: {cpu: 1}}
settings:
  batchMaxDuraton: 1s
  featureGates: {drift: true, spotToSpotConsolidation: true}
`))
	equal(t, "what is not kept", []string{
		"ignored-by-chart values.yaml:2 resources", "ignored-by-chart values.yaml:4 settings.batchMaxDuraton", "ignored-by-chart values.yaml:5 settings.featureGates.drift",
	}, facts(result.NotKept))
	var suggested []string
	for _, lost := range result.NotKept {
		_, name, _ := strings.Cut(lost.Message, "did you mean ")
		suggested = append(suggested, name)
	}
	equal(t, "the suggestions", []string{"controller.resources?", "batchMaxDuration?", ""}, suggested)
	equal(t, "the gates", map[string]bool{"spotToSpotConsolidation": true}, specIn(t, result).Controller.FeatureGates)
}

func TestTheControllerKeepsItsMemoryLimitOrItsLackOfOne(t *testing.T) {
	for resources, want := range map[string]string{"{}": "", "{requests: {memory: 2Gi}}": "", "{limits: {cpu: 2}}": "", "{limits: {memory: 4Gi}}": "4Gi"} {
		pod, _ := setup{}.podOf(t, cloudtest.Must(setup{}.importValues(t, bundledTag, "controller: {resources: "+resources+"}")))
		got := ""
		if limit, has := pod.Spec.Containers[0].Resources.Limits[corev1.ResourceMemory]; has {
			got = limit.String()
		}
		equal(t, "the limit for "+resources, want, got)
	}
}

func TestOnTheHostsNetworkTheControllerLeavesKopsItsPorts(t *testing.T) {
	result := cloudtest.Must(setup{}.importValues(t, bundledTag+withQueue+"hostNetwork: true"))
	pod, env := setup{}.podOf(t, result)
	equal(t, "the network and the ports", []any{true, "8180", "8181"}, []any{pod.Spec.HostNetwork, env["METRICS_PORT"], env["HEALTH_PROBE_PORT"]})
	equal(t, "the warnings", []string(nil), facts(result.Warnings))

	result = cloudtest.Must(setup{}.importValues(t, bundledTag+withQueue, "hostNetwork: true\ncontroller: {metrics: {port: 10249}}"))
	equal(t, "the warnings for kube-proxy's port", []string{"port-taken more-values.yaml:1 hostNetwork"}, facts(result.Warnings))
}

func TestAnUnknownVersionIsNoAllClear(t *testing.T) {
	result := setup{more: "logLevel: debug"}.mustRun(t)
	equal(t, "the cost", problem.Code("version-unknown"), result.Costs[0].Code)
	equal(t, "the unharmed pools", 0, len(result.Unharmed))
	setup{}.expectSameHashes(t, setup{more: bundledTag}.mustRun(t))
}

func TestBadValuesAreRefusedWhereTheyStand(t *testing.T) {
	for values, want := range map[string]string{
		"settings: {clusterName: other}":                  "settings.clusterName",
		"replicas: many":                                  "replicas",
		"tolerations: {key: a}":                           "tolerations",
		"controller: {env: [text]}":                       "controller.env[0]",
		"controller: {env: {A: b}}":                       "controller.env",
		"settings: {featureGates: [nodeRepair]}":          "settings.featureGates",
		"karpenter: {controller: {image: {tag: 0.37.0}}}": "karpenter.controller.image.tag",
	} {
		_, err := setup{}.importValues(t, values)
		if refused, _ := errors.AsType[problem.List](err); len(refused) != 1 || refused[0].File != "values.yaml" || refused[0].Line != 1 || refused[0].Field != want {
			t.Errorf("%s: want an error at %s, got %v", values, want, err)
		}
	}
	if _, err := (setup{edits: []string{"enabled: false", "enabled: true"}}).importValues(t, bundledTag); !problem.Has(err, "kops-has-karpenter") {
		t.Errorf("beside kops's Karpenter the error is %v", err)
	}
}

func TestFromALiveRelease(t *testing.T) {
	t.Run("of Helm", func(t *testing.T) {
		testLiveRelease(t, "", "kube-system", "delivered-by-helm", "--namespace default --selector name=crds,owner=helm")
	})
	t.Run("of Flux", func(t *testing.T) {
		testLiveRelease(t, "helm.toolkit.fluxcd.io/name: a, helm.toolkit.fluxcd.io/namespace: flux-system", "flux-system", "delivered-by-flux-release",
			"spec.suspend: true", "kubectl --context "+statetest.Name+" get helmrelease a --namespace flux-system", "--namespace flux-system --selector name=crds,owner=helm")
	})
}

func testLiveRelease(t *testing.T, labels, secretNamespace, warning string, steps ...string) {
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
  labels: {` + labels + `}
  annotations: {meta.helm.sh/release-name: karpenter, meta.helm.sh/release-namespace: kube-system}
spec: {template: {spec: {containers: [{name: controller, image: "public.ecr.aws/karpenter/controller:1.15.1"}]}}}
---
apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.karpenter.v1, namespace: ` + secretNamespace + `, labels: {owner: helm, name: karpenter, status: deployed}}
data: {release: ` + encode([]byte(encode(packed.Bytes()))) + `}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.karpenter.sh
  labels: {` + labels + `}
  annotations: {meta.helm.sh/release-name: crds, meta.helm.sh/release-namespace: default}
`)
	run := func() (*importer.Result, error) {
		return importer.Run(t.Context(), importer.Request{Name: statetest.Name, Stored: store.Open(), Access: cluster.Access(), Options: func(*generator.Input) {}})
	}

	result := cloudtest.Must(run())
	equal(t, "the controller", api.Controller{Version: "1.15.1", Resources: noLimit, Settings: map[string]any{"logLevel": "debug"}}, specIn(t, result).Controller)
	equal(t, "the first warning", warning, facts(result.Warnings)[0])
	expectText(t, result.Warnings, steps...)

	cluster.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[strings.HasSuffix(r.URL.Path, "secrets")]
	}
	_, err := run()
	expectText(t, err, "helm get values karpenter --namespace "+secretNamespace+" --all")
}

func TestOtherSpellingsOfAValueGiveTheSameConfig(t *testing.T) {
	const values = bundledTag + "replicas: 2\nhostNetwork: true\nserviceMonitor: {enabled: false}\nsettings: {isolatedVPC: true, disableDryRun: false}"
	want := cloudtest.Must(setup{}.importValues(t, values)).Config
	for _, spelling := range [][]string{{"true", "TRUE", "false", "False"}, {"true", "yes", "false", "off"}, {": 2", ": '2'"}} {
		got := cloudtest.Must(setup{}.importValues(t, strings.NewReplacer(spelling...).Replace(values))).Config
		equal(t, fmt.Sprint("the config with ", spelling), string(want), string(got))
	}
}

func TestWhatAReleaseLacksOrWeDoNotKnowIsListed(t *testing.T) {
	const later = "\nsettings: {enableZonalShift: true, featureGates: {rebootForRepair: true}}"
	for values, want := range map[string][]string{
		"controller: {image: {tag: 1.9.0}}" + later:              {"ignored-by-chart values.yaml:2 settings.enableZonalShift", "ignored-by-chart values.yaml:2 settings.featureGates.rebootForRepair"},
		bundledTag + later:                                       nil,
		"controller: {image: {tag: 1.99.0}}\nsettings: {new: 1}": {"no-field values.yaml:2 settings.new"},
	} {
		equal(t, "what is not kept of "+values, want, facts(cloudtest.Must(setup{}.importValues(t, values)).NotKept))
	}
}
