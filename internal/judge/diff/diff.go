// Package diff compares rendered packages, and says what the difference does to each cluster.
// It also forecasts what a package does to the live objects.
package diff

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// A Pair is the two states of one cluster. Either may be nil.
type Pair struct {
	// Name is what the report calls it.
	Name     string
	Old, New *addons.Package
	// Err says why a side could not be had. The pair is then a failure, and not an addition or a removal.
	Err error

	oldParsed, newParsed *contents.Package
}

// ComparePairs compares the pairs in parallel. One that cannot be compared is among the report's failures.
func ComparePairs(pairs []Pair) *Report {
	pairs = slices.SortedStableFunc(slices.Values(pairs), func(a, b Pair) int { return strings.Compare(a.Name, b.Name) })
	crds := &crdCache{}
	return merge(pairs, parallel.Map(pairs, func(pair Pair) result { return comparePair(pair, crds) }))
}

// CompareParsed compares two packages of one cluster that are parsed already. An empty one stands for none.
func CompareParsed(before, after *contents.Package) *Report {
	return ComparePairs([]Pair{{Name: after.Cluster, Old: before.Public(), New: after.Public(), oldParsed: before, newParsed: after}})
}

// An Entry is a package, or the reason why there is none.
type Entry struct {
	Package *addons.Package
	Err     error
}

// A Set is one side of a comparison, by the names under which its packages are matched.
type Set map[string]Entry

// Add puts an entry in the set. A name that is there already becomes an error.
func (s Set) Add(name string, entry Entry) {
	if _, taken := s[name]; taken {
		entry = Entry{Err: fmt.Errorf("more than one package is for %s", name)}
	}
	s[name] = entry
}

// Match pairs the entries that have the same name.
func Match(before, after Set) []Pair {
	var pairs []Pair
	for _, name := range kube.SortedKeys(before, after) {
		pair := Pair{Name: name, Old: before[name].Package, New: after[name].Package}
		if err := after[name].Err; err != nil {
			pair.Err = fmt.Errorf("new: %w", err)
		} else if err := before[name].Err; err != nil {
			pair.Err = fmt.Errorf("old: %w", err)
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// result is what one cluster adds to the report.
type result struct {
	effects []Effect
	changes []Change
	notes   []Note
	err     error
}

// A comparison is the work on one cluster.
type comparison struct {
	result
	before, after *side
	crds          *crdCache
	// specEdits has the change in kops's spec for each pool that has one.
	specEdits map[string]Change
	// unexplained has the kind, such as Service, of each change that no effect accounts for.
	unexplained []string
}

func comparePair(pair Pair, crds *crdCache) result {
	if pair.Err != nil {
		return result{err: pair.Err}
	}
	c := &comparison{crds: crds}
	// Without this test, the diff of 100 clusters that do not change takes four times as long.
	if !identical(pair.Old, pair.New) {
		if err := c.run(pair); err != nil {
			return result{err: err}
		}
	}
	c.noteUnrecordedGroups(pair)
	if hasAssumedFacts(pair.Old) || hasAssumedFacts(pair.New) {
		c.notes = append(c.notes, Note{Code: "facts-assumed", Text: "Some facts were assumed, so a change in the real ones, such as node user data, does not show"})
	}
	return c.result
}

func (c *comparison) run(pair Pair) (err error) {
	if c.before, err = readSide(pair.Old, pair.oldParsed, pair.New); err != nil {
		return fmt.Errorf("old: %w", err)
	}
	if c.after, err = readSide(pair.New, pair.newParsed, pair.Old); err != nil {
		return fmt.Errorf("new: %w", err)
	}
	c.matchForms()
	c.compareMetadata()
	c.comparePools()
	c.compareController()
	c.compareObjects()
	c.compareInterruptions()
	c.compareIAM()
	c.compareCloud()
	if err := c.compareCRDs(); err != nil {
		return err
	}
	c.compareFiles()
	c.conclude()
	return nil
}

// conclude calls the remaining changes "in place". If there is no change, it names the files whose bytes differ all the same.
func (c *comparison) conclude() {
	if len(c.unexplained) > 0 || (len(c.changes) > 0 && len(c.effects) == 0) {
		c.effect(Effect{Code: "other-changes", Consequence: InPlace, Reason: "these change without touching a node", Subjects: countKinds(c.unexplained)})
	}
	if c.after.Empty() {
		// Removing a channel deletes nothing. All of this happens only if the user goes on to run delete.
		for i := range c.effects {
			c.effects[i].May = c.effects[i].Consequence != InPlace
		}
	}
	if files := DifferingFiles(&c.before.Package.Package, &c.after.Package.Package); len(c.changes) == 0 && len(c.effects) == 0 && len(files) > 0 {
		c.notes = append(c.notes, Note{Code: "files-differ", Text: "These files differ, to no effect", Subjects: files})
	}
}

func (c *comparison) effect(effects ...Effect) { c.effects = append(c.effects, effects...) }

// change records a change. It is in place, unless an effect has explained it.
func (c *comparison) change(change Change, explained bool) {
	c.changes = append(c.changes, change)
	if !explained {
		c.unexplained = append(c.unexplained, change.Kind)
	}
}

func identical(a, b *addons.Package) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(a.Metadata, b.Metadata) && maps.EqualFunc(a.Files, b.Files, bytes.Equal)
}

func hasAssumedFacts(p *addons.Package) bool { return p != nil && len(p.AssumedFacts) > 0 }

// countKinds turns the kinds Rule, Queue, Rule into "Queue", "Rule (2)".
func countKinds(kinds []string) []string {
	if len(kinds) == 0 {
		return []string{packageKind}
	}
	counts := map[string]int{}
	for _, kind := range kinds {
		counts[kind]++
	}
	names := kube.SortedKeys(counts)
	for i, kind := range names {
		if counts[kind] > 1 {
			names[i] = fmt.Sprintf("%s (%d)", kind, counts[kind])
		}
	}
	return names
}
