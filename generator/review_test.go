package generator_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// withoutUserData makes a setup one for review.
func withoutUserData(s setup) setup {
	s.edits = append(slices.Clip(s.edits), `, userData: "#!/bin/bash\necho nodeup\n"`, "")
	return s
}

func compare(t *testing.T, before, after *addons.Package) *diff.Report {
	t.Helper()
	report := diff.ComparePairs([]diff.Pair{{Name: before.Cluster, Old: before, New: after}})
	check(t, report.Err())
	return report
}

// onNodes returns the gravest effect on nodes and its subjects, as in "replaces nodes (may): image a to b".
func onNodes(report *diff.Report) string {
	if !report.Has(diff.DeletesNodes, diff.ReplacesNodes, diff.Rejected) {
		return ""
	}
	words, _, _ := strings.Cut(report.Effects[0].String(), ":")
	return words + ": " + strings.Join(report.Effects[0].Subjects, ", ")
}

// The lab checks most edits against kops. These are about the words, and about what the lab's cluster cannot show.
func TestAReviewNamesTheEdit(t *testing.T) {
	const noDNS, proxy = "topology: {dns: {type: None}}", "egressProxy: {httpProxy: {host: proxy}}"
	const addon = "addons: [{manifest: s3://state/other}]"
	gossip := []string{"name: test.example.com", "name: test.k8s.local"}
	thirdSubnet := []string{"  - {name: b,", "  - {name: c, zone: us-east-1c, type: Public}\n  - {name: b,"}
	otherGroup := func(image string) string {
		return "\n---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: other}\nspec: {role: Node, image: " + image + "}\n"
	}
	for _, c := range []struct {
		before, after setup
		want          string
	}{
		{after: edit("1.34.3", "1.34.4"), want: "replaces nodes: kubernetesVersion 1.34.3 to 1.34.4"},
		{before: setup{kops: "1.36.1"}, want: "replaces nodes: kopsVersion 1.36.1 to 1.36.2"},
		{after: setup{cluster: "kubeDNS: {nodeLocalDNS: {enabled: true}}"}, want: "replaces nodes: kubeDNS.nodeLocalDNS.enabled set to true"},
		{before: setup{group: "packages: [jq]"}, want: "replaces nodes: packages removed"},
		{after: setup{cluster: "kubeProxy: {enabled: false}"}, want: "replaces nodes: kubeProxy.enabled set to false"},
		{after: setup{cluster: "hooks: [{name: a, manifest: b}]"}, want: "replaces nodes: hooks"},
		{after: setup{cluster: "hooks: [{name: a, manifest: b, roles: [Master]}]"}},
		{after: setup{cluster: "containerd: {version: 2.1.4}"}, want: "replaces nodes (may): containerd.version set to 2.1.4"},
		{after: setup{cluster: "channel: alpha"}, want: "replaces nodes (may): channel"},
		{before: edit("[a, b]\n", "[a, b]"+otherGroup("ubuntu")), after: edit("[a, b]\n", "[a, b]"+otherGroup("flatcar")), want: "replaces nodes: anyGroupRunsFlatcar set to true"},

		{after: setup{edits: thirdSubnet}},
		{before: setup{cluster: noDNS}, after: setup{cluster: noDNS, edits: thirdSubnet}, want: "replaces nodes (may): networking.subnets"},
		{after: setup{cluster: addon}},
		{before: setup{edits: gossip}, after: setup{cluster: addon, edits: gossip}, want: "replaces nodes (may): addons"},
		{after: setup{cluster: "masterPublicName: a.example.com"}},
		{before: setup{cluster: proxy}, after: setup{cluster: proxy + "\nmasterPublicName: a.example.com"}, want: "replaces nodes (may): api.publicName"},
		{after: edit("calico: {}", "calico: {version: v3.30.0}")},
	} {
		for _, extend := range []bool{false, true} {
			c.before.extend, c.after.extend = extend, extend
			report := compare(t, withoutUserData(c.before).render(t).Package, withoutUserData(c.after).render(t).Package)
			if got := onNodes(report); got != c.want || (got != "" && report.Empty()) {
				t.Errorf("extend=%v: got %q, want %q:\n%s", extend, got, c.want, report)
			}
		}
	}
}

func TestAReviewOfKopsPools(t *testing.T) {
	for _, c := range [][3]string{
		{"minSize: 5", "minSize: 1", "deletes nodes: minSize 5 to 1"},
		{"minSize: 5", "", "rejected: minSize"},
		{"minSize: 1", "minSize: 5", ""},
		{"", "maxSize: 9", ""},
		{"", "spotDurationInMinutes: 60", "replaces nodes (may): capacityTypes on-demand to spot"},
		{"", "mixedInstancesPolicy: {instances: [m5.large]}", ""},
	} {
		report := compare(t, setup{extend: true, group: c[0]}.render(t).Package, setup{extend: true, group: c[1]}.render(t).Package)
		if got := onNodes(report); got != c[2] || report.Empty() {
			t.Errorf("%q to %q: got %q, want %q:\n%s", c[0], c[1], got, c[2], report)
		}
	}
}

func TestAReviewBesideALiveCluster(t *testing.T) {
	// The user data of stored facts is as it was, and kops will change it.
	equal(t, onNodes(compare(t, setup{}.render(t).Package, edit("1.34.3", "1.34.4").render(t).Package)), "replaces nodes (may): kubernetesVersion 1.34.3 to 1.34.4")
	// A stand-in says nothing of the real script.
	equal(t, onNodes(compare(t, setup{}.render(t).Package, withoutUserData(setup{}).render(t).Package)), "replaces nodes (may): ")

	// An edit that kops applies is no change to what we publish, and the report says that it cannot see one.
	sized := func(minSize string, review bool) *addons.Package {
		flags := func(in *generator.Input) { in.KopsAddon, in.RecordKopsPools = kopsAddon(t), review }
		return setup{extend: true, flags: flags, group: "minSize: " + minSize}.render(t).Package
	}
	samePackage(t, sized("5", false), sized("1", false))
	equal(t, unknownGroups(compare(t, sized("5", false), sized("1", false))), []string{"workers"})
	equal(t, onNodes(compare(t, sized("5", true), sized("1", true))), "deletes nodes: minSize 5 to 1")
}

func unknownGroups(report *diff.Report) []string {
	for _, note := range report.Notes {
		if slices.Contains(note.Subjects, "workers") {
			return note.Subjects
		}
	}
	return nil
}

func TestSecretsStayOutOfPackagesAndReports(t *testing.T) {
	const spec = `fileAssets: [{name: a, path: /a, content: SECRET}]
hooks: [{name: a, manifest: SECRET}, {execContainer: {image: a, command: [SECRET], environment: {TOKEN: SECRET}}}]
sysctlParameters: [net.ipv4.tcp_fastopen_key=SECRET]
containerd: {configOverride: SECRET, configAdditions: {password: SECRET}, registryMirrors: {docker.io: ["https://a:SECRET@b"]}}
`
	const ofCluster = `egressProxy: {httpProxy: {host: "a:SECRET@proxy"}}
assets: {fileRepository: "https://files/SECRET"}
kubeAPIServer: {oidcClientID: SECRET}
`
	for _, extend := range []bool{false, true} {
		with := func(secret string) *addons.Package {
			return withoutUserData(setup{extend: extend, cluster: spec + ofCluster, group: spec, edits: []string{"SECRET", secret}}).render(t).Package
		}
		before, after := with("hunter1"), with("hunter2")
		for name, content := range after.Files {
			// Our controller needs the proxy's password, as kops's own addons do.
			if bytes.Contains(bytes.ReplaceAll(content, []byte("value: http://a:hunter2@proxy"), nil), []byte("hunter")) {
				t.Errorf("%s holds the secret", name)
			}
		}
		if digest := regexp.MustCompile(` [0-9a-f]{13,}\b`).Find(after.Files[addons.FactsFile]); digest != nil {
			t.Errorf("the facts hold the digest %s", digest)
		}
		report := compare(t, before, after)
		equal(t, report.Effects[0].Consequence, diff.ReplacesNodes)
		checkShowsNoSecret(t, report)
	}

	// User data has to be in a package, but not in a report.
	with := func(secret string) *addons.Package {
		return setup{group: "additionalUserData: [{name: a, type: text/x-shellscript, content: " + secret + "}]", edits: []string{"echo nodeup", "http_proxy=http://a:hunter0@b"}}.render(t).Package
	}
	checkShowsNoSecret(t, compare(t, with("hunter1"), with("hunter2")))
}

func checkShowsNoSecret(t *testing.T, report *diff.Report) {
	t.Helper()
	var text bytes.Buffer
	check(t, report.WriteJSON(&text))
	if leak := regexp.MustCompile(`hunter|hidden\) [0-9a-f]{4}`).Find(text.Bytes()); leak != nil || report.Empty() {
		t.Errorf("the report is empty, or shows %q:\n%s", leak, report)
	}
}

// asFirstReleased returns a package as the first release wrote it, which made this digest of the same input.
func asFirstReleased(t *testing.T, p *addons.Package, digest string) *addons.Package {
	var facts api.Facts
	check(t, yaml.Unmarshal(p.Files[addons.FactsFile], &facts))
	facts.Spec.History = api.History{NodeConfigs: map[string]string{"workers": digest}}
	data, err := yaml.Marshal(facts)
	check(t, err)
	p.Files[addons.FactsFile] = data
	if pools, ours := p.Files["manifests/pools.yaml"]; ours {
		pools = bytes.Replace(pools, []byte("Name: workers.karpenter."), []byte("Name: workers."), 1)
		p.Files["manifests/pools.yaml"] = bytes.Replace(pools, []byte("    exit 1"), []byte("    # Digest of the node's configuration: "+digest+"\n    exit 1"), 1)
	}
	return p
}

func TestAReviewAcrossAnUpgradeOfThisTool(t *testing.T) {
	for extend, digest := range map[bool]string{false: "59977308e67b1bfe", true: "88ce18b8341413f1"} {
		render := func(s setup) *addons.Package {
			if s.extend = extend; !extend {
				s.edits, s.config = slices.Concat(s.edits, donor), pool("{}")
			}
			return withoutUserData(s).render(t).Package
		}
		old := asFirstReleased(t, render(setup{}), digest)
		for want, after := range map[string]setup{
			"":                       {},
			"replaces nodes (may): ": edit("1.34.3", "1.34.4"),
		} {
			report := compare(t, old, render(after))
			equal(t, onNodes(report), want)
			equal(t, unknownGroups(report), []string{"workers"})
		}
		// A digest that is withheld is not one that differs.
		report := compare(t, old, render(setup{cluster: "hooks: [{name: a, manifest: b, roles: [Master]}]"}))
		equal(t, onNodes(report), "")
		equal(t, unknownGroups(report), []string{"workers"})
	}
}
