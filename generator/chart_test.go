package generator_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// chart renders a release's Helm chart, with as much of Helm as it needs. Settings are laid over its own.
func chart(t *testing.T, of modcache.Release, settings string) []*unstructured.Unstructured {
	dir, err := of.Chart()
	check(t, err)
	var values, overrides map[string]any
	check(t, yaml.Unmarshal(readFile(t, filepath.Join(dir, "values.yaml")), &values))
	check(t, yaml.Unmarshal([]byte("settings: {clusterName: test.example.com, "+settings+"}"), &overrides))
	overlay(values, overrides)

	root := template.New("")
	include := func(name string, data any) (string, error) {
		var out strings.Builder
		err := root.ExecuteTemplate(&out, name, data)
		return out.String(), err
	}
	root.Funcs(sprig.TxtFuncMap()).Funcs(template.FuncMap{
		"include":  include,
		"tpl":      func(text string, _ any) string { return text },
		"required": func(_ string, value any) any { return value },
		"fromYaml": func(text string) (fields map[string]any, err error) {
			err = yaml.Unmarshal([]byte(text), &fields)
			return fields, err
		},
		"toYaml": func(value any) (string, error) {
			data, err := yaml.Marshal(value)
			return strings.TrimSpace(string(data)), err
		},
	})
	template.Must(root.ParseGlob(filepath.Join(dir, "templates/*")))
	data := map[string]any{
		"Values":       values,
		"Release":      map[string]any{"Name": "karpenter", "Namespace": "kube-system", "Service": "Helm"},
		"Chart":        map[string]any{"Name": "karpenter", "Version": "1", "AppVersion": "1"},
		"Capabilities": map[string]any{"KubeVersion": map[string]any{"Version": "v1.34.0", "GitVersion": "v1.34.0"}},
	}
	var objects []*unstructured.Unstructured
	for _, name := range []string{"clusterrole-core", "clusterrole", "role", "rolebinding", "deployment"} {
		text, err := include(name+".yaml", data)
		check(t, err)
		parsed, err := kube.Parse([]byte(text))
		check(t, err)
		objects = append(objects, parsed...)
	}
	return objects
}

func overlay(base, top map[string]any) {
	for key, value := range top {
		if inner, ok := base[key].(map[string]any); ok {
			overlay(inner, value.(map[string]any))
		} else {
			base[key] = value
		}
	}
}

// permissions lists all that the account kube-system/karpenter is bound to.
func permissions(t *testing.T, objects []*unstructured.Unstructured) []string {
	bound := map[string]bool{}
	for _, binding := range slices.Concat(all[rbacv1.RoleBinding](t, objects, "RoleBinding"), all[rbacv1.RoleBinding](t, objects, "ClusterRoleBinding")) {
		equal(t, binding.Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Name: "karpenter", Namespace: "kube-system"}})
		bound[binding.Namespace+"/"+binding.RoleRef.Name] = true
	}
	var granted []string
	for _, role := range slices.Concat(all[rbacv1.Role](t, objects, "Role"), all[rbacv1.Role](t, objects, "ClusterRole")) {
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					if bound[role.Namespace+"/"+role.Name] {
						granted = append(granted, fmt.Sprint(role.Namespace, rule.APIGroups, resource, rule.ResourceNames, verb))
					}
				}
			}
		}
	}
	slices.Sort(granted)
	return slices.Compact(granted)
}

// There is no difference. The chart also has karpenter-admin, which grants the controller nothing:
// it lets anyone with the cluster-wide role admin write pools, and ours come from the channel.
func TestRBACEqualsTheChart(t *testing.T) {
	forEachRelease(t, func(t *testing.T, of modcache.Release, k release.Karpenter) {
		all := []string{"featureGates: {}"}
		if k.Version.AtLeast(release.V(15, 0)) {
			all = append(all, "featureGates: {podDeletionCostManagement: true}")
		}
		for _, gates := range all {
			want := permissions(t, chart(t, of, gates))
			if len(want) < 80 {
				t.Fatalf("the chart grants only %v", want)
			}
			equal(t, permissions(t, onRelease(t, of, setup{}, gates).render(t).objects()), want)
		}
	})
}

func envOf(t testing.TB, objects []*unstructured.Unstructured) map[string]string {
	env := map[string]string{}
	for _, deployment := range all[appsv1.Deployment](t, objects, "Deployment") {
		for _, container := range deployment.Spec.Template.Spec.Containers {
			for _, v := range container.Env {
				switch {
				case v.ValueFrom == nil:
					env[v.Name] = v.Value
				case v.ValueFrom.FieldRef != nil:
					env[v.Name] = v.ValueFrom.FieldRef.FieldPath
				case v.ValueFrom.ResourceFieldRef != nil:
					// A divisor of 0 means 1.
					env[v.Name] = fmt.Sprint(v.ValueFrom.ResourceFieldRef.Resource, v.ValueFrom.ResourceFieldRef.Divisor.MilliValue()%1000)
				}
			}
		}
	}
	return env
}

var envDifferences = map[string]string{
	"KUBERNETES_MIN_VERSION":      "the controller no longer reads it",
	"CLUSTER_ENDPOINT":            "the controller discovers it only on EKS",
	"AWS_REGION":                  "a pod on the control plane cannot reach instance metadata",
	"AWS_ROLE_ARN":                "no webhook injects it",
	"AWS_WEB_IDENTITY_TOKEN_FILE": "no webhook injects it",
}

func TestEnvEqualsTheChart(t *testing.T) {
	values := map[string]string{
		"batchMaxDuration": "30s", "batchIdleDuration": "2s", "clusterCABundle": "Y2E=", "isolatedVPC": "true", "vmMemoryOverheadPercent": "0.05",
		"reservedENIs": `"1"`, "eksControlPlane": "true", "preferencePolicy": "Ignore", "minValuesPolicy": "BestEffort", "disableDryRun": "true",
		"disableClusterStateObservability": "true", "enableZonalShift": "true", "amiRefreshInterval": "2m", "subnetRefreshInterval": "3m",
		"securityGroupRefreshInterval": "4m", "legacyNodeRepair": "true", "enableDRA": "true",
	}
	forEachRelease(t, func(t *testing.T, of modcache.Release, k release.Karpenter) {
		var allSet string
		for _, setting := range release.Settings {
			if values[setting.Name] != "" && k.Version.AtLeast(setting.Since) {
				allSet += setting.Name + ": " + values[setting.Name] + ", "
			}
		}
		for _, settings := range []string{"", allSet} {
			// Our one other default is StaticCapacity, which is on as in kops.
			want := envOf(t, chart(t, of, settings+" featureGates: {staticCapacity: true}"))
			got := envOf(t, onRelease(t, of, setup{edits: donor}, "settings: {"+settings+"}").render(t).objects())
			for name := range envDifferences {
				if got[name] == want[name] {
					t.Errorf("%s is listed as a difference, and is none", name)
				}
				delete(got, name)
				delete(want, name)
			}
			equal(t, got, want)
		}
	})
}

func TestEveryOptionOfTheControllerCanBeSet(t *testing.T) {
	forEachRelease(t, func(t *testing.T, of modcache.Release, k release.Karpenter) {
		ours := map[string]bool{}
		for name := range envOf(t, onRelease(t, of, setup{flags: withInterruption}, "").render(t).objects()) {
			ours[name] = !strings.HasPrefix(name, "AWS_") || name == release.AWSGates
		}
		for _, setting := range release.Settings {
			ours[setting.Env] = setting.Env != "" && k.Version.AtLeast(setting.Since)
		}
		ours["SYSTEM_NAMESPACE"] = false // read by a library
		maps.DeleteFunc(ours, func(_ string, isOption bool) bool { return !isOption })

		read := map[string]bool{}
		for _, module := range []string{modcache.Provider, modcache.Karpenter} {
			for _, match := range regexp.MustCompile(`"([A-Z]+_[A-Z_]+)",`).FindAllStringSubmatch(sourceOf(t, of, module, "pkg/operator/options/options.go"), -1) {
				read[match[1]] = true
			}
		}
		equal(t, ours, read)
	})
}

func TestEachMinorVersionHasATrueRow(t *testing.T) {
	var tested, listed []string
	for _, k := range release.Karpenters {
		if k.Version.AtLeast(release.OldestStandalone) {
			listed = append(listed, k.Version.Short())
		}
	}
	forEachRelease(t, func(t *testing.T, of modcache.Release, k release.Karpenter) {
		tested = append(tested, k.Version.Short())
		versions, class := sourceOf(t, of, modcache.Provider, "pkg/providers/version/version.go"), sourceOf(t, of, modcache.Provider, "pkg/apis/v1/ec2nodeclass.go")
		contains(t, versions, `MinK8sVersion = "`+release.MinKubernetes.Short()+`"`)
		contains(t, versions, `MaxK8sVersion = "`+k.MaxKubernetes.Short()+`"`)
		contains(t, class, `EC2NodeClassHashVersion = "`+k.ClassHash+`"`)
		equal(t, strings.Contains(class, "Hash(caBundle"), k.Version.AtLeast(release.HashesCABundleSince))
		// diff takes the hash of a pool to be the same in all releases.
		contains(t, sourceOf(t, of, modcache.Karpenter, "pkg/apis/v1/nodepool.go"), `NodePoolHashVersion = "v3"`)
	})
	equal(t, tested, listed)
}

func TestStandaloneReleaseIsTheImportedOne(t *testing.T) {
	contains(t, moduleDir(t, modcache.Provider), "@v"+release.Standalone.Version.String())
	equal(t, modcache.Releases[len(modcache.Releases)-1].Version, release.Standalone.Version.String())
}

func TestTheShippedCRDsAreThoseOfTheRelease(t *testing.T) {
	forEachRelease(t, func(t *testing.T, of modcache.Release, _ release.Karpenter) {
		want, got := map[string]any{}, map[string]any{}
		for _, source := range crdsOf(t, of) {
			objects, err := kube.Parse(source.Data)
			check(t, err)
			want[objects[0].GetName()] = objects[0].Object["spec"]
		}
		for _, crd := range kube.OfKind(onRelease(t, of, setup{}, "").render(t).objects(), kube.CRD) {
			got[crd.GetName()] = crd.Object["spec"]
		}
		if len(want) < 4 {
			t.Fatalf("the release has only %d CRDs", len(want))
		}
		equal(t, got, want)
	})
}

// actionDifferences lists the calls that we do not grant, and the grants that are no call.
var actionDifferences = map[string]string{
	"eks:DescribeCluster":                "there is no EKS cluster; CLUSTER_ENDPOINT is set instead",
	"arc-zonal-shift:GetManagedResource": "zonal shift works on an EKS cluster only",
	"iam:GetRole":                        "declared, and never called",
	"sqs:SendMessage":                    "only Karpenter's tests send",
	"timestream:WriteRecords":            "only Karpenter's scale tests write",
	"iam:PassRole":                       "no call: EC2 checks it on a launch",
}

func TestIAMActionsAreTheCallsOfTheController(t *testing.T) { forEachRelease(t, compareActions) }

func compareActions(t *testing.T, of modcache.Release, k release.Karpenter) {
	services := map[string]string{"EC2API": "ec2", "IAMAPI": "iam", "EKSAPI": "eks", "PricingAPI": "pricing", "SSMAPI": "ssm",
		"SQSAPI": "sqs", "ARCZonalShiftAPI": "arc-zonal-shift", "TimestreamWriteAPI": "timestream"}
	file, err := parser.ParseFile(token.NewFileSet(), "sdk.go", sourceOf(t, of, modcache.Provider, "pkg/aws/sdk.go"), 0)
	check(t, err)
	differs := map[string]bool{}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.TypeSpec); ok {
			for _, method := range spec.Type.(*ast.InterfaceType).Methods.List {
				differs[services[spec.Name.Name]+":"+method.Names[0].Name] = true
			}
		}
	}

	want, gates := maps.Clone(actionDifferences), ""
	if !k.Version.AtLeast(release.V(12, 0)) {
		delete(want, "arc-zonal-shift:GetManagedResource")
		want["sqs:GetQueueUrl"] = "called, though not through the interface"
	}
	// With everything on that needs a permission of its own.
	if k.Version.AtLeast(release.V(15, 0)) {
		gates = "featureGates: {RebootForRepair: true}"
	}
	r := onRelease(t, of, setup{flags: withInterruption, config: pool("nodeClass: {role: mine}")}, gates).render(t)
	for _, action := range actions(t, r) {
		differs[action] = !differs[action]
	}
	maps.DeleteFunc(differs, func(_ string, differs bool) bool { return !differs })
	equal(t, slices.Sorted(maps.Keys(differs)), slices.Sorted(maps.Keys(want)))
}

// actions lists the actions in a package's policies.
func actions(t testing.TB, r rendered) []string {
	var found []string
	for _, statement := range statements(t, r) {
		found = append(found, strings.Fields(strings.Trim(fmt.Sprint(statement["Action"]), "[]"))...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func statements(t testing.TB, r rendered) []map[string]any {
	var found []map[string]any
	var errs []error
	for _, p := range r.cloud().Policies {
		var document struct{ Statement []map[string]any }
		errs = append(errs, yaml.Unmarshal(p.Document, &document))
		found = append(found, document.Statement...)
	}
	check(t, errors.Join(errs...))
	return found
}
