package input

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestAFilePastALimitIsRefusedQuickly(t *testing.T) {
	// Allocated in all, which bounds the peak. Both caps leave room for a busy machine.
	const maxBytes, maxTime = 1 << 30, 60 * time.Second

	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	merges := "a0: &a0 {a: b}\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, c := range map[string]struct{ text, want string }{
		"file size":       {strings.Repeat("#", MaxFileSize+1), "limit of 32 MiB"},
		"document size":   {"a: " + strings.Repeat("x", MaxDocumentSize), "limit of 4 MiB"},
		"documents":       {strings.Repeat("---\n", 5_000_000), "limit of 50000 documents"},
		"JSON documents":  {strings.Repeat("{}", 5_000_000), "limit of 50000 documents"},
		"nesting":         {strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2), "limit of 64 levels"},
		"extreme nesting": {strings.Repeat("[", 1_000_000), "limit of 64 levels"},
		"a cycle":         {"a: &a [*a]", "limit of 64 levels"},
		"aliases":         {laughs, "aliases repeat more than"},
		"merges":          {merges, "aliases repeat more than"},
		"aliased text":    {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 1000) + "]", "aliases repeat more than"},
		"values":          {strings.Repeat("--- ["+strings.Repeat("1,", 100_000)+"]\n", 100), "limit of 1000000 values"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			var report Report
			runtime.ReadMemStats(&before)
			start := time.Now()
			docs := ParseYAML("f", []byte(c.text), &report)
			took := time.Since(start)
			runtime.ReadMemStats(&after)

			if len(docs) > 0 || len(report.Errors) != 1 || !strings.Contains(report.Errors[0].Message, c.want) {
				t.Errorf("got %d documents and %v, want one error with %q", len(docs), report.Errors, c.want)
			}
			if used := after.TotalAlloc - before.TotalAlloc; used > maxBytes || took > maxTime {
				t.Errorf("the refusal took %d MiB and %s", used>>20, took)
			}
		})
	}
}
