//go:build unix

package yamldoc

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// The clock on the wall says more about the machine's load than about the parser. Allocation does not depend on
// the load, so its budgets are close. Processor time does a little, and is there to catch a loop that allocates nothing.
func TestAFilePastALimitIsRefusedQuickly(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	merges := "a0: &a0 {a: b}\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, c := range map[string]struct {
		text, want string
		mebibytes  uint64
	}{
		"file size":       {strings.Repeat("#", MaxFileSize+1), "limit of 32 MiB", 1},
		"document size":   {"a: " + strings.Repeat("x", MaxDocumentSize), "limit of 4 MiB", 64},
		"documents":       {strings.Repeat("---\n", 5_000_000), "limit of 50000 documents", 160},
		"JSON documents":  {strings.Repeat("{}", 5_000_000), "limit of 50000 documents", 160},
		"nesting":         {strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2), "limit of 64 levels", 1},
		"extreme nesting": {strings.Repeat("[", 1_000_000), "max depth", 24},
		"a cycle":         {"a: &a [*a]", "limit of 64 levels", 1},
		"aliases":         {laughs, "limit of 1000000 values", 288},
		"merges":          {merges, "limit of 1000000 values", 320},
		"aliased text":    {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 1000) + "]", "or 32 MiB", 16},
		"values":          {strings.Repeat("---\n["+strings.Repeat("1,", 100_000)+"]\n", 100), "limit of 1000000 values", 700},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			var report problem.Report
			data := []byte(c.text)
			runtime.GC() // so that the garbage of earlier cases costs this one nothing
			runtime.ReadMemStats(&before)
			start := processorTime(t)
			docs := Parse("f", data, &report)
			took := processorTime(t) - start
			runtime.ReadMemStats(&after)

			if len(docs) > 0 || len(report.Errors) != 1 || !strings.Contains(report.Errors[0].Message, c.want) {
				t.Errorf("got %d documents and %v, want one error with %q", len(docs), report.Errors, c.want)
			}
			allocated, maxTime := (after.TotalAlloc-before.TotalAlloc)>>20, time.Second/2+time.Duration(c.mebibytes)*5*time.Millisecond
			t.Logf("the refusal allocated %d MiB, and took %s of processor time", allocated, took)
			if allocated > c.mebibytes || took > maxTime {
				t.Errorf("the budget is %d MiB and %s", c.mebibytes, maxTime)
			}
		})
	}
}

func processorTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
