package generator_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/nodeup"
	"k8s.io/kops/pkg/model/resources"
	"k8s.io/kops/upup/pkg/fi"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
)

// The two revisions of the class of the group "workers", as revisionOf shows them.
const (
	firstRevision  = "NodeupConfigHash, workers.test.example.com"
	latestRevision = "# NodeupConfigHash, workers.karpenter.test.example.com"

	// earlierHistory is what releases before revisions wrote in the facts of a package with the pool.
	earlierHistory = "history: {nodeConfigs: {workers: 0123456789abcdef}}"
)

func kopsScript(t *testing.T, hash string) string {
	t.Helper()
	resource, err := (&resources.NodeUpScript{BootConfig: &nodeup.BootConfig{
		InstanceGroupName: "workers", NodeupConfigHash: hash,
		ConfigServer: &nodeup.ConfigServerOptions{Servers: []string{"https://10.0.0.1:3988/"}},
	}}).Build()
	check(t, err)
	script, err := fi.ResourceAsString(resource)
	check(t, err)
	return script
}

// withScript is a listed group of size 0, with kops's script for a node config that has the hash.
func withScript(t *testing.T, hash, facts string) setup {
	return setup{
		config: pool(graceful), facts: facts, flags: withInterruption,
		edits: append([]string{`"#!/bin/bash\necho nodeup\n"`, strconv.Quote(kopsScript(t, hash))}, donor...),
	}
}

func revisionOf(r rendered) string {
	before, _, _ := strings.Cut(r.spec("EC2NodeClass", "userData").(string), "NodeupConfigHash")
	return fmt.Sprintf("%sNodeupConfigHash, %s", before[strings.LastIndex(before, "\n")+1:], r.spec("EC2NodeClass", "tags", "Name"))
}

// historyAfter is the history that a live command gathers once the package is published.
func historyAfter(t *testing.T, published *addons.Package) string {
	t.Helper()
	parsed, err := contents.Parse(published)
	check(t, err)
	group := &kops.InstanceGroup{}
	group.Name = "workers"
	earlier := parsed.Facts.History
	earlier.Classes = history.ClassHistory(earlier, parsed.Objects, []*kops.InstanceGroup{group})
	text, err := yaml.Marshal(map[string]api.History{"history": earlier})
	check(t, err)
	return string(text)
}

func mentionsPool(r rendered) bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, "workers") })
}

func TestANewPoolHasTheLatestRevision(t *testing.T) {
	live := withScript(t, "one", historyAfter(t, nil)).render(t)
	equal(t, revisionOf(live), latestRevision)
	equal(t, mentionsPool(live), false)
	equal(t, live.warnings(), "")
	samePackage(t, withScript(t, "one", historyAfter(t, live.Package)).render(t).Package, live.Package)

	// Facts without a history may be of a published pool, so the render says what it would do to that.
	offline := withScript(t, "one", "").render(t)
	samePackage(t, offline.Package, live.Package)
	equal(t, mentionsPool(offline), true)
}

func TestAPublishedClassKeepsItsRevisionUntilItsNodesAreReplacedAnyway(t *testing.T) {
	const patch = "patches: [{target: {kind: EC2NodeClass}, patch: '- {op: add, path: /spec/tags/team, value: %s}'}]\n"
	publishedWith := func(facts string) setup {
		s := withScript(t, "one", facts)
		s.config = fmt.Sprintf(patch, "a") + s.config
		return s
	}
	published := publishedWith(earlierHistory).render(t)
	equal(t, revisionOf(published), firstRevision)
	equal(t, published.spec("EC2NodeClass", "userData"), any(strings.TrimSuffix(kopsScript(t, "one"), "\n")))
	equal(t, mentionsPool(published), true)
	equal(t, published.warnings(), "")
	history := historyAfter(t, published.Package)
	samePackage(t, publishedWith(history).render(t).Package, published.Package)

	for name, c := range map[string]struct {
		change func(*setup)
		want   string
	}{
		"a limit":              {func(s *setup) { s.edits = append(s.edits, "nodePool: {", "nodePool: {limits: {cpu: 8}, ") }, firstRevision},
		"interruptions":        {func(s *setup) { s.flags = nil }, firstRevision},
		"a new node config":    {func(s *setup) { s.edits = withScript(t, "two", "").edits }, latestRevision},
		"a tag on the group":   {func(s *setup) { s.group = "cloudLabels: {a: b}" }, latestRevision},
		"a tag in the config":  {func(s *setup) { s.config += "    nodeClass: {tags: {a: b}}\n" }, latestRevision},
		"a tag from a patch":   {func(s *setup) { s.edits = append(s.edits, "value: a", "value: b") }, latestRevision},
		"more of the userData": {func(s *setup) { s.group = "additionalUserData: [{name: a, type: text/x-shellscript, content: b}]" }, latestRevision},
	} {
		t.Run(name, func(t *testing.T) {
			s := publishedWith(history)
			c.change(&s)
			next := s.render(t)
			equal(t, revisionOf(next), c.want)

			// It stays so, both when the facts are gathered again and when those of the package are used offline.
			s.facts = historyAfter(t, next.Package)
			samePackage(t, s.render(t).Package, next.Package)
			sources := s.sources()
			sources[len(sources)-1].Data = next.Package.Files[addons.FactsFile]
			offline, err := generate(sources, s.flags)
			check(t, err)
			samePackage(t, offline.Package, next.Package)
		})
	}
}

func TestWhatTheUserSetsIsInNoRevision(t *testing.T) {
	script := strconv.Quote(kopsScript(t, "mine"))
	for name, c := range map[string]struct{ config, group, facts, want string }{
		"a name on the group": {group: "cloudLabels: {Name: mine}", want: "# NodeupConfigHash, mine"},
		"a name in a patch":   {config: "patches: [{target: {kind: EC2NodeClass}, patch: '- {op: add, path: /spec/tags/Name, value: mine}'}]\n" + pool("{}"), want: "# NodeupConfigHash, mine"},
		"user data":           {config: pool("nodeClass: {userData: " + script + "}"), facts: historyAfter(t, nil), want: "NodeupConfigHash, workers.karpenter.test.example.com"},
		// Earlier releases recorded no node config for such a pool.
		"user data, with earlier facts": {config: pool("nodeClass: {userData: " + script + "}"), want: firstRevision},
	} {
		t.Run(name, func(t *testing.T) {
			s := withScript(t, "one", c.facts)
			if s.group = c.group; c.config != "" {
				s.config = c.config
			}
			equal(t, revisionOf(s.render(t)), c.want)
		})
	}
}

func TestUserDataThatOnlyFitsAsItIsKeepsItsHash(t *testing.T) {
	script := kopsScript(t, "one")
	s := setup{edits: []string{`"#!/bin/bash\necho nodeup\n"`, strconv.Quote(script + strings.Repeat("#", 16<<10-len(script)))}}
	r := s.render(t)
	equal(t, revisionOf(r), firstRevision)
	equal(t, mentionsPool(r), true)
}

func TestARevisionOfALaterReleaseIsRefused(t *testing.T) {
	refused(t, map[string]problemCase{
		"revision 3": {setup{facts: "history: {classes: {workers: {revision: 3}}}"}, "facts.yaml:7: spec.history.classes.workers.revision: ", "not 3"},
	})
}

func TestANameThatKopsTakesForItsOwnGetsAWarning(t *testing.T) {
	s := withScript(t, "one", "")
	s.group = "cloudLabels: {Name: workers.test.example.com}"
	r := s.render(t)
	equal(t, r.spec("EC2NodeClass", "tags", "Name"), any("workers.test.example.com"))
	problemCase{at: "group.yaml:13: spec.cloudLabels: ", says: "launch templates"}.check(t, r.Warnings)
}
