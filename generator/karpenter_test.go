package generator_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

const crdsFile = "manifests/crds.yaml"

func forEachRelease(t *testing.T, test func(*testing.T, modcache.Release, release.Karpenter)) {
	for _, of := range modcache.Releases {
		t.Run(of.Version, func(t *testing.T) {
			version, err := release.Parse(of.Version)
			check(t, err)
			test(t, of, release.KarpenterFor(version))
		})
	}
}

func pinned(t *testing.T, version string) modcache.Release {
	t.Helper()
	of, err := modcache.ReleaseOf(version)
	check(t, err)
	return of
}

func sourceOf(t *testing.T, of modcache.Release, module, file string) string {
	t.Helper()
	dir, err := of.Dir(module)
	check(t, err)
	return string(readFile(t, filepath.Join(dir, file)))
}

// crdsOf returns the files of a chart's crds folder, under the name of the version.
func crdsOf(t *testing.T, of modcache.Release) []generator.Source {
	t.Helper()
	dir, err := of.CRDs()
	check(t, err)
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	check(t, err)
	var sources []generator.Source
	for _, file := range files {
		sources = append(sources, generator.Source{Name: filepath.Join(of.Version, filepath.Base(file)), Data: readFile(t, file)})
	}
	return sources
}

// onRelease gives a setup a version with its CRDs, and any other fields of the controller.
func onRelease(t *testing.T, of modcache.Release, s setup, controller string) setup {
	t.Helper()
	s.config, s.more = "controller: {version: "+of.Version+", "+controller+"}\n"+s.config, crdsOf(t, of)
	return s
}

func version(text string, crds ...generator.Source) setup {
	return setup{config: "controller: {version: " + text + "}", more: crds}
}

func withImage(s setup, tag string) setup {
	enabled := s.extend
	s.extend, s.cluster = false, fmt.Sprintf("karpenter: {enabled: %t, image: %q}", enabled, "mirror.example.com:5000/karpenter"+tag)
	return s
}

// outcome is "error: ..." with all the errors, "warning: ..." with the warnings about the controller or the CRDs, or else "".
func (s setup) outcome(t *testing.T) string {
	t.Helper()
	result, err := s.generate()
	if err != nil {
		return "error: " + asProblems(t, err).Error()
	}
	warnings := slices.DeleteFunc(result.Warnings, func(p generator.Problem) bool {
		return p.File == "group.yaml" || strings.HasPrefix(p.Message, "nothing handles interruptions")
	})
	if len(warnings) > 0 {
		return "warning: " + generator.Problems(warnings).Error()
	}
	return ""
}

func TestEachReleaseRendersWithItsImageAndThePoolsOfAnyOther(t *testing.T) {
	// A disruption without consolidateAfter is refused by the CRDs before 1.15.
	base := setup{config: pool(`nodePool: {template: {spec: {expireAfter: Never}}, disruption: {budgets: [{nodes: "1"}]}}`), flags: withInterruption}
	want := base.render(t)
	forEachRelease(t, func(t *testing.T, of modcache.Release, _ release.Karpenter) {
		r := onRelease(t, of, base, "").render(t)
		equal(t, r.warnings(), want.warnings())
		equal(t, r.Package.KarpenterVersion, of.Version)
		contains(t, string(r.Package.Files["manifests/controller.yaml"]), "image: public.ecr.aws/karpenter/controller:"+of.Version+"\n")
		equal(t, string(r.Package.Files["manifests/pools.yaml"]), string(want.Package.Files["manifests/pools.yaml"]))
	})
}

func TestTheCRDsOfAReleaseFitNoOther(t *testing.T) {
	alike := []string{"1.11.0", "1.12.0"}
	for _, of := range modcache.Releases {
		crds := crdsOf(t, of)
		for _, asked := range modcache.Releases[:len(modcache.Releases)-1] {
			if of == asked {
				continue // every other test shows that
			}
			if got := version(asked.Version, crds...).outcome(t); slices.Contains(alike, of.Version) && slices.Contains(alike, asked.Version) {
				equal(t, got, "")
			} else {
				contains(t, got, "error: "+of.Version+"/karpenter.")
				contains(t, got, "this CRD is not that of Karpenter "+strings.TrimSuffix(asked.Version, ".0"))
			}
		}
	}
}

func TestAClusterTakesItsCRDsFromThoseOfAFleet(t *testing.T) {
	var all []generator.Source
	for _, of := range modcache.Releases {
		all = append(all, crdsOf(t, of)...)
	}
	for _, of := range []modcache.Release{pinned(t, "1.9.0"), pinned(t, "1.13.0"), pinned(t, "1.14.0"), pinned(t, "1.15.3")} {
		samePackage(t, version(of.Version, all...).render(t).Package, version(of.Version, crdsOf(t, of)...).render(t).Package)
	}
}

func TestCRDsInOtherFormsGiveTheSamePackage(t *testing.T) {
	crds := crdsOf(t, pinned(t, "1.13.0"))
	want := version("1.13.0", crds...).render(t).Package
	samePackage(t, version("1.13.0", generator.Source{Name: crdsFile, Data: want.Files[crdsFile]}).render(t).Package, want)

	// As `kubectl get crd -o yaml` has them after a Helm install.
	objects, err := kube.Parse(want.Files[crdsFile])
	check(t, err)
	var items []any
	for _, crd := range objects {
		annotations := crd.GetAnnotations()
		annotations["meta.helm.sh/release-name"] = "karpenter-crd"
		crd.SetAnnotations(annotations)
		crd.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "Helm"})
		crd.SetResourceVersion("7")
		crd.Object["status"] = map[string]any{"storedVersions": []any{"v1"}}
		items = append(items, crd.Object)
	}
	list, err := kube.MarshalValue(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	check(t, err)
	samePackage(t, version("1.13.0", generator.Source{Name: "live.yaml", Data: list}).render(t).Package, want)
}

func TestThePublishedCRDsServeTheirOwnMinorVersion(t *testing.T) {
	after := func(published *addons.Package, s setup) setup {
		s.flags = func(in *generator.Input) { in.Published = published }
		return s
	}
	first := version("1.13.0", crdsOf(t, pinned(t, "1.13.0"))...).render(t).Package
	samePackage(t, after(first, version("1.13.0")).render(t).Package, first)
	equal(t, after(first, version("1.13.1")).render(t).Package.Files[crdsFile], first.Files[crdsFile])
	samePackage(t, after(first, setup{}).render(t).Package, setup{}.render(t).Package)
	contains(t, after(first, version("1.14.0")).outcome(t), "needs its own CRDs")
	contains(t, after(first, version("1.13.0", crdsOf(t, pinned(t, "1.9.0"))...)).outcome(t), "is not that of Karpenter 1.13")
	// The built-in CRDs have all that we know of, which does not make them those of a later release.
	contains(t, after(withImage(setup{}, ":1.16.0").render(t).Package, version("1.16.0")).outcome(t), "needs its own CRDs")
}

func TestWhatIsSaidOfAVersion(t *testing.T) {
	of113, of115 := crdsOf(t, pinned(t, "1.13.0")), crdsOf(t, pinned(t, "1.15.3"))
	on113 := func(controller, config string) setup {
		return onRelease(t, pinned(t, "1.13.0"), setup{config: config}, controller)
	}
	edited := func(sources []generator.Source, old, replacement string) []generator.Source {
		sources = slices.Clone(sources)
		for i, source := range sources {
			sources[i] = generator.Source{Name: "edited/" + filepath.Base(source.Name), Data: bytes.ReplaceAll(source.Data, []byte(old), []byte(replacement))}
		}
		return sources
	}
	onKubernetes := func(s setup, kubernetes string) setup {
		s.kops, s.edits = "1.37.0", []string{"1.34.3", kubernetes, "manager: Karpenter", "minSize: 1"}
		return s
	}
	balanced := pool("nodePool: {disruption: {consolidationPolicy: Balanced}}")
	for name, c := range map[string]struct {
		setup
		level, text string
	}{
		"a patch release":     {version("v1.15.0"), "", ""},
		"a bare minor":        {version("1.10"), "error", `config.yaml:4: spec.controller.version: "1.10" is not a release`},
		"no version":          {version("latest"), "error", "give all three numbers"},
		"too old":             {version("1.8.2"), "error", "from 1.9.0 on"},
		"another major":       {version("2.0.0"), "error", "a release of v1"},
		"in extend mode":      {setup{extend: true, config: "controller: {version: 1.15.3}"}, "error", "kops 1.36 ships Karpenter 1.13.0"},
		"no CRDs":             {version("1.13.0"), "error", "karpenter-crd --version 1.13.0"},
		"some CRDs":           {version("1.13.0", of113[:2]...), "error", "lack nodepools.karpenter.sh, nodeoverlays.karpenter.sh"},
		"a CRD is cut short":  {version("1.13.0", edited(of113, "storage: true", "")...), "error", "it is incomplete"},
		"a CRD is mistyped":   {version("1.13.0", edited(of113, "served: true", "served: maybe")...), "error", "should be true or false"},
		"nobody needs it":     {version("1.15.3", edited(of113, "served: true", "served: maybe")...), "", ""},
		"two sets that fit":   {version("1.13.0", slices.Concat(of113, edited(of113, "maxItems: 50", "maxItems: 51"))...), "error", "pass only one"},
		"a newer minor":       {version("1.16.0", of115...), "warning", "newer than this release of kops-karpenter knows"},
		"with no CRDs":        {version("1.16.0"), "error", "needs its own CRDs"},
		"with older CRDs":     {version("1.16.0", of113...), "error", "it lacks the field enclaveOptions, which came with 1.15"},
		"on a new Kubernetes": {onKubernetes(version("1.16.0", of115...), "1.38.0"), "warning", "newer than"},
		"with a new gate":     {setup{config: "controller: {version: 1.16.0, featureGates: {Later: true}}", more: of115}, "warning", "passed on as written"},

		"a later Kubernetes": {onKubernetes(on113("", ""), "1.37.0"), "error", "raise spec.controller.version to 1.15"},
		"a later setting":    {on113("settings: {legacyNodeRepair: false}", ""), "error", "came with Karpenter 1.15, and spec.controller.version is 1.13.0"},
		"a later gate":       {on113("featureGates: {capacityBuffer: true}", ""), "error", "came with Karpenter 1.14"},
		"a later value":      {on113("", balanced), "error", "Balanced came with Karpenter 1.14"},
		"a rule of its CRD":  {on113("", pool("nodeClass: {kubelet: {imageGCHighThresholdPercent: 10, imageGCLowThresholdPercent: 20}}")), "error", "Karpenter's CRD rejects this"},

		"v0 of kops's":            {withImage(setup{extend: true}, ":v0.31.3"), "error", "spec.karpenter.image: this is Karpenter 0.31.3"},
		"v0 of ours":              {withImage(setup{}, ":0.37.0@sha256:"+strings.Repeat("a", 64)), "error", "this is Karpenter 0.37.0"},
		"a patch of kops's":       {withImage(setup{extend: true}, ":1.13.1"), "", ""},
		"a tag that is a date":    {withImage(setup{extend: true}, ":2026.10.1"), "", ""},
		"no tag":                  {withImage(setup{}, ""), "", ""},
		"newer than kops's":       {withImage(setup{extend: true}, ":1.15.3-fips"), "warning", "kops 1.36 ships the CRDs and RBAC of 1.13"},
		"than kops's CRDs":        {withImage(setup{extend: true, config: balanced}, ":1.15.3"), "error", "kops 1.36 ships the CRDs of 1.13"},
		"older than kops's":       {withImage(setup{extend: true, kops: "1.37.0", config: balanced}, ":1.13.0"), "error", "spec.karpenter.image is 1.13.0"},
		"older than we know":      {withImage(setup{extend: true}, ":1.5.0"), "warning", "the checks are those of 1.8"},
		"an image alone":          {withImage(setup{}, ":1.13.0"), "warning", "the CRDs are those of 1.15"},
		"an image with its CRDs":  {withImage(setup{more: of113}, ":1.13.0"), "", ""},
		"an image counts":         {withImage(setup{config: balanced}, ":1.13.0"), "error", "spec.karpenter.image is 1.13.0"},
		"a mirror of the version": {withImage(on113("", ""), ":1.13.0"), "", ""},
		"of another patch":        {withImage(on113("", ""), ":1.13.1"), "warning", "make them the same"},
		"of another minor":        {withImage(on113("", ""), ":1.14.0"), "error", "make them the same"},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.outcome(t)
			if level, _, _ := strings.Cut(got, ":"); level != c.level || !strings.Contains(got, c.text) {
				t.Errorf("want a %q with %q, got:\n%s", c.level, c.text, got)
			}
		})
	}
}

func TestAnImageNewerThanKopsGetsTheCallsThatKopsOmits(t *testing.T) {
	old := setup{extend: true, kops: "1.35.2"}
	before, after := old.render(t), withImage(old, ":1.13.0").render(t)
	equal(t, after.Package.KarpenterVersion, "1.13.0")
	equal(t, actions(t, before), nil)
	equal(t, actions(t, after), []string{"ec2:DescribeInstanceStatus", "ec2:DescribePlacementGroups"})
	// kops's CRDs are the same, so the pools must be.
	equal(t, after.Package.Files["manifests/pools.yaml"], before.Package.Files["manifests/pools.yaml"])
}

func TestDiffOfAnUpgradeAndOfADowngrade(t *testing.T) {
	packages := map[string]*addons.Package{"1.16.0": version("1.16.0", crdsOf(t, pinned(t, "1.15.3"))...).render(t).Package, "1.15.0": version("1.15.0").render(t).Package}
	for _, name := range []string{"1.9.0", "1.13.0", "1.15.3"} {
		packages[name] = onRelease(t, pinned(t, name), setup{}, "").render(t).Package
	}
	for _, c := range []struct {
		from, to string
		replaces bool
		shows    []string
	}{
		{"1.15.0", "1.15.3", false, []string{"this upgrade of Karpenter replaces no node", "restarts controller"}},
		{"1.13.0", "1.15.3", false, []string{"this upgrade", "hashes each class anew", "+ CustomResourceDefinition capacitybuffers", "adds v1.spec.enclaveOptions"}},
		{"1.15.3", "1.13.0", false, []string{"this downgrade", "the field enclaveOptions", "the value Balanced", "never pruned", "removes v1.spec.enclaveOptions"}},
		{"1.9.0", "1.13.0", false, []string{"hashes each class anew", "ec2:DescribeInstanceStatus"}},
		{"1.13.0", "1.9.0", false, []string{"narrows IAM", "the field placementGroupSelector"}},
		{"1.15.3", "1.16.0", true, []string{"is not known; see its upgrade guide"}},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			report := diff.ComparePairs([]diff.Pair{{Name: "test", Old: packages[c.from], New: packages[c.to]}})
			check(t, report.Err())
			text := strings.Join(strings.Fields(report.String()), " ")
			equal(t, report.Has(diff.ReplacesNodes), c.replaces)
			equal(t, strings.Contains(text, "replaces no node"), !c.replaces)
			for _, part := range c.shows {
				contains(t, text, part)
			}
		})
	}
}
