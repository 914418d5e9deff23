package generator_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kops/channels/pkg/channels"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/kopscodecs"
	"k8s.io/kops/pkg/kubemanifest"
	"k8s.io/kops/pkg/model/iam"
	"k8s.io/kops/upup/pkg/fi/utils"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

func kopsFixtures(t *testing.T) string {
	return filepath.Join(moduleDir(t, modcache.Kops), "tests/integration/update_cluster")
}

// forEachFixture passes each spec of kops's own tests, as text and as kops's codec reads it.
func forEachFixture(t *testing.T, test func(t *testing.T, dir string, source generator.Source, cluster *kops.Cluster, groups []*kops.InstanceGroup)) {
	files, err := filepath.Glob(filepath.Join(kopsFixtures(t), "*/in-v1alpha[23].yaml"))
	if err != nil || len(files) < 70 {
		t.Fatalf("found %d fixtures: %v", len(files), err)
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			source := generator.Source{Name: filepath.Base(file), Data: readFile(t, file)}
			docs, err := kube.Split(source.Data)
			check(t, err)
			var cluster *kops.Cluster
			var groups []*kops.InstanceGroup
			for _, doc := range docs {
				switch object, _, _ := kopscodecs.Decode(doc, nil); object := object.(type) {
				case *kops.Cluster:
					cluster = object
				case *kops.InstanceGroup:
					groups = append(groups, object)
				}
			}
			test(t, filepath.Dir(file), source, cluster, groups)
		})
	}
}

func TestLoaderAgreesWithKopsCodec(t *testing.T) {
	forEachFixture(t, func(t *testing.T, _ string, source generator.Source, cluster *kops.Cluster, groups []*kops.InstanceGroup) {
		var loader input.Loader
		loader.Add(input.Parse(source.Name, source.Data, false))
		ours := loader.Clusters()[0]
		equal(t, ours.Spec, cluster.Spec)
		slices.SortFunc(groups, func(a, b *kops.InstanceGroup) int { return strings.Compare(a.Name, b.Name) })
		equal(t, len(ours.Groups), len(groups))
		for i, g := range ours.Groups {
			equal(t, g.Spec, groups[i].Spec)
		}
	})
}

func TestKopsFixturesRenderOrAreRefusedByField(t *testing.T) {
	count := map[bool]int{}
	forEachFixture(t, func(t *testing.T, dir string, source generator.Source, cluster *kops.Cluster, _ []*kops.InstanceGroup) {
		result, err := generate([]generator.Source{source}, withInterruption)
		count[err == nil]++
		if err == nil {
			expected := string(readFile(t, filepath.Join(dir, "kubernetes.tf")))
			refersToKopsRoles(t, rendered{t, result}, expected)
			return
		}
		if discovery := cluster.Spec.ServiceAccountIssuerDiscovery; discovery != nil && discovery.EnableAWSOIDCProvider {
			t.Fatalf("a cluster with an OIDC provider is refused:\n%v", err)
		}
		problems, _ := errors.AsType[generator.Problems](err)
		if len(problems) == 0 || slices.ContainsFunc(problems, func(p generator.Problem) bool { return p.Line == 0 || p.Field == "" }) {
			t.Errorf("not refused by field: %v", err)
		}
	})
	t.Logf("%d render, %d are refused", count[true], count[false])
	if count[true] == 0 || count[false] == 0 {
		t.Error("want some of each")
	}
}

func refersToKopsRoles(t *testing.T, r rendered, terraform string) {
	t.Helper()
	cluster := names.Cluster(r.Package.Cluster)
	if r.Package.Mode == "extend" {
		definesResource(t, terraform, "aws_iam_role", r.cloud().Policies[0].Role)
		return
	}
	contains(t, string(r.Package.Files["iam/inline-support.json"]), ":role/"+cluster.NodeRole()+`"`)
	definesResource(t, terraform, "aws_iam_role", cluster.NodeRole())
	issuer := regexp.MustCompile(`(?s)resource "aws_iam_openid_connect_provider".*?url +=\s"https://(.*?)"`).FindStringSubmatch(terraform)
	contains(t, string(r.Package.Files["iam/trust.json"]), "oidc-provider/"+issuer[1]+`"`)
}

func definesResource(t *testing.T, terraform, kind, name string) {
	t.Helper()
	for _, block := range strings.Split(terraform, "\nresource ") {
		if strings.HasPrefix(block, `"`+kind+`"`) && regexp.MustCompile(`\n  name += "`+regexp.QuoteMeta(name)+`"`).MatchString(block) {
			return
		}
	}
	t.Errorf("kops makes no %s named %s", kind, name)
}

// Every AWS fixture is given an OIDC provider here, and each of its worker groups is made a pool.
// What the pool refers to must be what kops's launch template for that group has.
func TestPoolsReferToWhatKopsMakes(t *testing.T) {
	pools := 0
	forEachFixture(t, func(t *testing.T, dir string, _ generator.Source, cluster *kops.Cluster, groups []*kops.InstanceGroup) {
		terraform, err := os.ReadFile(filepath.Join(dir, "kubernetes.tf"))
		if cluster.GetCloudProvider() != kops.CloudProviderAWS || err != nil {
			return
		}
		byName := map[string]*kops.InstanceGroup{}
		for _, g := range groups {
			byName[g.Name] = g
		}
		result, err := generate(asStandalone(t, cluster, groups), func(in *generator.Input) { in.KopsVersion = "1.36.2" })
		check(t, err)
		for _, class := range all[awsv1.EC2NodeClass](t, rendered{t, result}.objects(), "EC2NodeClass") {
			pools++
			if own := byName[class.Name].Spec.IAM; own == nil || own.Profile == nil {
				definesResource(t, string(terraform), "aws_iam_instance_profile", *class.Spec.InstanceProfile)
			} else {
				contains(t, string(terraform), `name = "`+*class.Spec.InstanceProfile+`"`)
			}
			for _, term := range class.Spec.SecurityGroupSelectorTerms {
				if term.ID == "" {
					definesResource(t, string(terraform), "aws_security_group", term.Tags["Name"])
				} else {
					contains(t, string(terraform), term.ID)
				}
			}
			for _, term := range class.Spec.SubnetSelectorTerms {
				if name := term.Tags["Name"]; name != "" && !regexp.MustCompile(`(?s)resource "aws_subnet"[^}]*"Name" += "`+regexp.QuoteMeta(name)+`"`).Match(terraform) {
					t.Errorf("kops tags no subnet as %s", name)
				}
			}
			if want := launchTemplateTags(string(terraform), class.Name+"."+cluster.Name); want != nil {
				if want["Name"] == class.Name+"."+cluster.Name {
					// Under the launch template's own name, kops would delete Karpenter's launch templates.
					want["Name"] = class.Name + ".karpenter." + cluster.Name
				}
				equal(t, class.Spec.Tags, want)
			}
		}
	})
	if pools < 50 {
		t.Errorf("only %d pools were compared", pools)
	}
}

func asStandalone(t *testing.T, cluster *kops.Cluster, groups []*kops.InstanceGroup) []generator.Source {
	cluster.Spec.Karpenter, cluster.Spec.CloudProvider.AWS.WarmPool = nil, nil
	cluster.Spec.ServiceAccountIssuerDiscovery = &kops.ServiceAccountIssuerDiscoveryConfig{DiscoveryStore: "s3://discovery/x", EnableAWSOIDCProvider: true}
	data, err := kopscodecs.ToVersionedYaml(cluster)
	check(t, err)
	docs, config := [][]byte{data}, configHead+"  nodePools:\n"
	for _, g := range groups {
		if g.Spec.Role == kops.InstanceGroupRoleNode {
			g.Spec.MinSize, g.Spec.MaxSize, g.Spec.WarmPool = new(int32(0)), new(int32(0)), nil
			data, err := kopscodecs.ToVersionedYaml(g)
			check(t, err)
			docs, config = append(docs, data), config+"    "+g.Name+": {}\n"
		}
	}
	return []generator.Source{{Name: "all.yaml", Data: kube.Join(append(docs, []byte(config))...)}}
}

// launchTemplateTags returns the tags of a group's instances, less the two that Karpenter's must not have.
func launchTemplateTags(terraform, name string) map[string]string {
	block := regexp.MustCompile(`(?s)resource "aws_launch_template" "` + strings.ReplaceAll(name, ".", "-") + `".*?tags = \{(.*?)\n +\}`).FindStringSubmatch(terraform)
	if block == nil {
		return nil
	}
	tags := map[string]string{}
	for _, tag := range regexp.MustCompile(`"(.*?)" += "(.*)"`).FindAllStringSubmatch(block[1], -1) {
		if !strings.HasPrefix(tag[1], "kubernetes.io/cluster/") && tag[1] != "aws-node-termination-handler/managed" {
			tags[tag[1]] = tag[2]
		}
	}
	return tags
}

func kopsAddon(t *testing.T) []byte {
	return readFile(t, filepath.Join(kopsFixtures(t), "karpenter/data/aws_s3_object_minimal.example.com-addons-karpenter.sh-k8s-1.19_content"))
}

// differencesFromKops lists where our whole pools differ from kops's, and why.
var differencesFromKops = map[string]string{
	"EC2NodeClass kubelet.evictionHard":                      "kops never mirrors the kubelet's thresholds",
	"EC2NodeClass kubelet.kubeReserved":                      "without explicit zeros, Karpenter assumes EKS's reservations",
	"EC2NodeClass kubelet.maxPods":                           "kops leaves it out unless it is set, and Karpenter then goes by network interfaces",
	"NodePool template.spec.expireAfter":                     "kops leaves Karpenter's expiry, under which a node can hang",
	"NodePool template.spec.requirements kubernetes.io/arch": "the image has one architecture",
}

func TestWholePoolsEqualThoseOfKops(t *testing.T) {
	dir := filepath.Join(kopsFixtures(t), "karpenter")
	groups := map[string]any{}
	for _, name := range []string{"karpenter-nodes-default", "karpenter-nodes-single-machinetype"} {
		script := readFile(t, filepath.Join(dir, "data/aws_s3_object_nodeupscript-"+name+"_content"))
		groups[name] = map[string]string{"userData": string(script), "rootDeviceName": "/dev/xvda"}
	}
	facts, err := json.Marshal(map[string]any{"apiVersion": "kops-karpenter/v1alpha1", "kind": "Facts", "spec": map[string]any{"instanceGroups": groups}})
	check(t, err)
	spec := regexp.MustCompile(`(?s)(\n  karpenter:.*?enabled:) true`).ReplaceAll(readFile(t, filepath.Join(dir, "in-v1alpha2.yaml")), []byte("$1 false"))
	result, err := generate([]generator.Source{{Name: "spec", Data: spec}, {Name: "facts", Data: facts}}, func(in *generator.Input) { in.KopsVersion = "1.36.2" })
	check(t, err)

	theirs, err := kube.Parse(kopsAddon(t))
	check(t, err)
	want, got := flattenPools(theirs), flattenPools(rendered{t, result}.objects())
	equal(t, len(got), 4)
	used := map[string]bool{}
	for object, fields := range got {
		kind, _, _ := strings.Cut(object, " ")
		if script, isClass := want[object]["userData"]; isClass {
			want[object]["userData"] = strings.Replace(script, "\nNodeupConfigHash:", "\n# NodeupConfigHash:", 1)
			// kops never takes its tag off a subnet that the group has dropped, so we name the group's one subnet.
			byTag := "kops.k8s.io/instance-group/" + strings.TrimPrefix(object, "EC2NodeClass ") + ":true"
			want[object]["subnetSelectorTerms"] = strings.Replace(want[object]["subnetSelectorTerms"], byTag, "Name:us-test-1a.minimal.example.com", 1)
		}
		for path := range fields {
			_, inKops := want[object][path]
			for prefix := range differencesFromKops {
				// Only what we add is excused. Whatever kops sets, we must set alike.
				if !inKops && strings.HasPrefix(kind+" "+path, prefix) {
					used[prefix] = true
					delete(fields, path)
				}
			}
		}
	}
	equal(t, got, want)
	equal(t, slices.Sorted(maps.Keys(used)), slices.Sorted(maps.Keys(differencesFromKops)))
}

// flattenPools returns the leaves of each pool's and class's spec, by path.
func flattenPools(objects []*unstructured.Unstructured) map[string]map[string]string {
	flat := map[string]map[string]string{}
	var walk func(into map[string]string, path string, value any)
	walk = func(into map[string]string, path string, value any) {
		if fields, isMap := value.(map[string]any); isMap {
			for key, inner := range fields {
				walk(into, strings.TrimPrefix(path+"."+key, "."), inner)
			}
		} else if strings.HasSuffix(path, "requirements") {
			for _, item := range value.([]any) {
				r := item.(map[string]any)
				into[fmt.Sprint(path, " ", r["key"], " ", r["operator"])] = fmt.Sprint(r["values"])
			}
		} else {
			into[path] = fmt.Sprint(value)
		}
	}
	for _, object := range objects {
		if kind := object.GetKind(); kind == "NodePool" || kind == "EC2NodeClass" {
			flat[kind+" "+object.GetName()] = map[string]string{}
			walk(flat[kind+" "+object.GetName()], "", object.Object["spec"])
		}
	}
	return flat
}

func TestPatchesTouchNoFieldOfKops(t *testing.T) {
	config := configHead + "  nodePools: {karpenter-nodes-default: {nodePool: {weight: 1, limits: {cpu: 9}}}, karpenter-nodes-single-machinetype: {}}\n"
	result, err := generate([]generator.Source{
		{Name: "spec", Data: readFile(t, filepath.Join(kopsFixtures(t), "karpenter/in-v1alpha2.yaml"))}, {Name: "config", Data: []byte(config)},
	}, func(in *generator.Input) { in.KopsVersion, in.KopsAddon = "1.37.0", kopsAddon(t) })
	check(t, err)
	theirs, err := kube.Parse(kopsAddon(t))
	check(t, err)
	ofKops, ours := flattenPools(theirs), flattenPools(rendered{t, result}.patches())
	equal(t, len(ours), 4)
	for object, fields := range ours {
		for path := range fields {
			if _, conflict := ofKops[object][path]; conflict {
				t.Errorf("%s: kops sets %s", object, path)
			}
		}
	}

	newest := release.SupportedKops[len(release.SupportedKops)-1]
	equal(t, slices.Sorted(maps.Keys(envOf(t, theirs))), slices.Sorted(slices.Values(newest.Env)))
	equal(t, result.Package.InterruptionQueue, envOf(t, theirs)["INTERRUPTION_QUEUE"])
}

func TestKopsKeepsRoomForItsOwnPolicy(t *testing.T) {
	for _, length := range []int{1, 20, 60, names.MaxCluster} {
		name := strings.Repeat("a", length)
		p := iam.NewPolicy(name, "aws-us-gov", "us-gov-west-1")
		check(t, iam.AddKarpenterPermissions(p, false, true))
		text, err := p.AsJSON()
		check(t, err)
		if size := len(strings.Join(strings.Fields(text), "")); size > resolve.KopsInlineShare(name) {
			t.Errorf("for a name of %d characters kops takes %d, and we leave it %d", length, size, resolve.KopsInlineShare(name))
		}
		role := iam.IAMNameForServiceAccountRole("karpenter", "kube-system", name)
		equal(t, names.Cluster(name).KopsRole(), role)
	}
}

func TestKopsLoadsTheChannel(t *testing.T) {
	monitor := "controller: {serviceMonitor: {enabled: true}}\n" + pool("{}")
	ofKops, err := kube.Parse(kopsAddon(t))
	check(t, err)
	for _, s := range []setup{{config: monitor}, {extend: true, config: monitor}, {extend: true, kops: "1.34", config: monitor}} {
		r := s.render(t)
		loaded, err := channels.ParseAddons("ours", &url.URL{Scheme: "s3", Host: "state", Path: "/channel.yaml"}, r.Package.Files["channel.yaml"])
		check(t, err)
		shipped := 0
		for _, addon := range loaded.APIObject.Spec.Addons {
			content := r.Package.Files[*addon.Manifest]
			hash, err := utils.HashString(strings.TrimSpace(string(content)))
			check(t, err)
			equal(t, addon.ManifestHash, hash)

			// kops splits a manifest its own way, which must give the same objects.
			objects, err := kubemanifest.LoadObjectsFrom(content)
			check(t, err)
			parsed, err := kube.Parse(content)
			check(t, err)
			for i, object := range objects {
				data, err := yaml.Marshal(object.ToUnstructured().Object)
				check(t, err)
				equalsYAML(t, parsed[i].Object, string(data))
			}
			shipped += len(objects)

			if addon.Prune == nil {
				equal(t, *addon.Name, "crds.kops-karpenter")
				continue
			}
			pruned := map[*unstructured.Unstructured]bool{}
			for _, rule := range addon.Prune.Kinds {
				selector, err := labels.Parse(rule.LabelSelector)
				check(t, err)
				for _, object := range slices.Concat(r.objects(), ofKops, []*unstructured.Unstructured{{}}) {
					if selector.Matches(labels.Set(object.GetLabels())) && object.GetLabels()["addon.kops.k8s.io/name"] != *addon.Name {
						t.Errorf("%s would prune %s %s, which is not its own", *addon.Name, object.GetKind(), object.GetName())
					}
				}
				for _, object := range parsed {
					pruned[object] = pruned[object] || (rule.Kind == object.GetKind() && selector.Matches(labels.Set(object.GetLabels())))
				}
			}
			for object, covered := range pruned {
				if !covered {
					t.Errorf("no rule would prune %s %s once it is dropped", object.GetKind(), object.GetName())
				}
			}
		}
		equal(t, shipped, len(r.objects()))
	}
}
