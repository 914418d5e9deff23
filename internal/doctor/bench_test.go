//go:build unix

package doctor

import (
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"
)

// BenchmarkDoctor reads a cluster over loopback, examines it and writes the text.
// It reports CPU time too, which other work on the machine disturbs less than it does the clock.
func BenchmarkDoctor(b *testing.B) {
	for _, nodes := range []int{250, 500, 1000, 2000} {
		b.Run(fmt.Sprintf("nodes=%d/pods=%d", nodes, nodes*podsPerNode), func(b *testing.B) {
			s := newStage(b, largeWorld(nodes))
			once := func() {
				s.requests, s.awsCalls = nil, nil
				report, err := s.run(b.Context())
				if err == nil {
					err = report.WriteText(io.Discard)
				}
				if err != nil || report.count(heldByPDB) != nodes/10 {
					b.Fatalf("the report is wrong, or: %v", err)
				}
			}
			once() // the server encodes its pages
			b.ReportAllocs()
			start := cpuTime(b)
			for b.Loop() {
				once()
			}
			b.ReportMetric(float64((cpuTime(b)-start).Milliseconds())/float64(b.N), "cpu-ms/op")
			b.ReportMetric(float64(len(s.requests)), "kube-requests")
			b.ReportMetric(float64(len(s.awsCalls)), "aws-calls")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
