package importer_test

import (
	"fmt"
	"strings"
	"testing"
)

// Each pool has a class of its own, which is the most work for that many pools.
func BenchmarkImportOf500Pools(b *testing.B) {
	documents := strings.Split(poolsText, "---\n")
	var pools []string
	for i := range 500 {
		named := strings.NewReplacer("batch", fmt.Sprint("batch-", i), "default", fmt.Sprint("class-", i), "instancegroup: workers", fmt.Sprint("instancegroup: workers, team: t", i))
		pools = append(pools, named.Replace(documents[1]), named.Replace(documents[2]))
	}
	s := setup{pools: strings.Join(pools, "---\n")}
	for b.Loop() {
		if result, err := s.run(b); err != nil || len(result.Unharmed) != 500 {
			b.Fatal(err)
		}
	}
}
