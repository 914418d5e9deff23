// Package diff compares rendered packages, and says what the difference does to each cluster.
// It also forecasts what a package does to the live objects.
package diff

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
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
	crds := &sync.Map{}
	return merge(parallel.Map(pairs, func(pair Pair) result { return comparePair(pair, crds) }))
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
		pairs = append(pairs, Pair{Name: name, Old: before[name].Package, New: after[name].Package, Err: ofSides(before[name].Err, after[name].Err)})
	}
	return pairs
}

// ofSides returns the error of the new side, or else of the old one, and says which it is.
func ofSides(oldErr, newErr error) error {
	switch {
	case newErr != nil:
		return fmt.Errorf("new: %w", newErr)
	case oldErr != nil:
		return fmt.Errorf("old: %w", oldErr)
	}
	return nil
}

// result is what one cluster adds to the report.
type result struct {
	name     string
	metadata addons.Metadata
	effects  []Effect
	changes  []Change
	notes    []Note
	err      error
}

// A comparison is the work on one cluster.
type comparison struct {
	result
	before, after *side
	// unexplained counts, by their kind, the changes that no effect accounts for.
	unexplained map[string]int
}

func comparePair(pair Pair, crds *sync.Map) result {
	c := &comparison{result: result{name: pair.Name, metadata: cmp.Or(pair.New, pair.Old, &addons.Package{}).Metadata}, unexplained: map[string]int{}}
	// Without this test, the diff of 100 clusters that do not change takes four times as long.
	if pair.Err == nil && !identical(pair.Old, pair.New) {
		pair.Err = c.run(pair, crds)
	}
	if pair.Err != nil {
		return result{name: pair.Name, err: pair.Err}
	}
	c.noteUnrecordedGroups(pair)
	if hasAssumedFacts(pair.Old) || hasAssumedFacts(pair.New) {
		c.note("facts-assumed", "Some facts were assumed, so a change in the real ones, such as node user data, does not show")
	}
	return c.result
}

func (c *comparison) run(pair Pair, crds *sync.Map) error {
	var oldErr, newErr error
	c.before, oldErr = readSide(pair.Old, pair.oldParsed, pair.New)
	c.after, newErr = readSide(pair.New, pair.newParsed, pair.Old)
	if err := ofSides(oldErr, newErr); err != nil {
		return err
	}
	c.matchForms()
	c.compareMetadata()
	c.comparePools()
	c.compareController()
	c.compareObjects()
	c.compareInterruptions()
	c.compareIAM()
	c.compareCloud()
	if err := c.compareCRDs(crds); err != nil {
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
		c.note("files-differ", "These files differ, to no effect", files...)
	}
}

func (c *comparison) effect(effects ...Effect) { c.effects = append(c.effects, effects...) }

func (c *comparison) note(code problem.Code, text string, subjects ...string) {
	c.notes = append(c.notes, Note{Code: code, Text: text, Subjects: subjects})
}

// change records a change. It is in place, unless an effect has explained it.
func (c *comparison) change(change Change, explained bool) {
	c.changes = append(c.changes, change)
	if !explained {
		c.unexplained[change.Kind]++
	}
}

func identical(a, b *addons.Package) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(a.Metadata, b.Metadata) && maps.EqualFunc(a.Files, b.Files, bytes.Equal)
}

func hasAssumedFacts(p *addons.Package) bool { return p != nil && len(p.AssumedFacts) > 0 }

// countKinds reads "Queue", "Rule (2)".
func countKinds(counts map[string]int) []string {
	if len(counts) == 0 {
		return []string{packageKind}
	}
	return lists.Map(kube.SortedKeys(counts), func(kind string) string {
		return strings.TrimSuffix(fmt.Sprintf("%s (%d)", kind, counts[kind]), " (1)")
	})
}
