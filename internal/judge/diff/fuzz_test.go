package diff

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// FuzzCompare gives one file of a package any content.
func FuzzCompare(f *testing.F) {
	bases := []*addons.Package{build(f, standalone()), build(f, extend())}
	random := rand.New(rand.NewPCG(1, 2))
	for i, base := range bases {
		for j, name := range kube.SortedKeys(base.Files) {
			for range 25 {
				f.Add(uint8(i), uint8(j), mutate(random, base.Files[name]))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which, file uint8, content []byte) {
		before := bases[int(which)%len(bases)]
		after := &addons.Package{Metadata: before.Metadata, Files: map[string][]byte{}}
		for i, name := range kube.SortedKeys(before.Files) {
			if after.Files[name] = before.Files[name]; i == int(file)%len(before.Files) {
				after.Files[name] = content
			}
		}
		forward, back := ComparePairs([]Pair{{Old: before, New: after}}), ComparePairs([]Pair{{Old: after, New: before}})
		if forward.Empty() != back.Empty() || forward.Has(WidensIAM) != back.Has(NarrowsIAM) {
			t.Errorf("the two directions disagree:\n%s\n%s", forward, back)
		}
		if (len(forward.Changes) == 0) != (len(forward.Effects) == 0) {
			t.Errorf("a change without a consequence, or the reverse:\n%s", forward)
		}
		if again := ComparePairs([]Pair{{Old: before, New: after}}); again.String() != forward.String() {
			t.Errorf("two runs disagree:\n%s\n%s", forward, again)
		}
		var out bytes.Buffer
		if err := forward.WriteJSON(&out); err != nil || !json.Valid(out.Bytes()) {
			t.Errorf("the JSON is not valid: %v", err)
		}
		checkMarkdown(t, markdownOf(t, forward))
		checkPrintable(t, forward.String())
	})
}

var mutable = regexp.MustCompile(`"[^"\n]*"|\[[^][\n]*\]|\{[^{}\n]*\}|[\w./-]+`)

// mutate swaps a word, a list or a map for a value of another type. Unlike a flipped bit, that often still parses.
func mutate(random *rand.Rand, data []byte) []byte {
	values := []string{"null", "[]", "{}", "[null]", "[[1]]", `{"name":1}`, "0", "-1.5", "true", `""`, `"*"`, "\"EVIL\\n```\""}
	spans := mutable.FindAllIndex(data, -1)
	span := spans[random.IntN(len(spans))]
	return slices.Concat(data[:span[0]], []byte(values[random.IntN(len(values))]), data[span[1]:])
}
