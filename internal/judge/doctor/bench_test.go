//go:build unix

package doctor

import (
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/status"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// BenchmarkDoctor reads a cluster over loopback, examines it and writes the text.
func BenchmarkDoctor(b *testing.B) {
	for _, size := range []struct{ nodes, waiting int }{{250, 0}, {500, 0}, {1000, 0}, {2000, 0}, {2000, 5000}} {
		b.Run(fmt.Sprintf("nodes=%d/pods=%d/waiting=%d", size.nodes, size.nodes*podsPerNode, size.waiting), func(b *testing.B) {
			measure(b, largeWorld(size.nodes).crowd(size.waiting), func(s *stage) {
				report, err := s.run(b.Context())
				if err == nil {
					err = report.WriteText(io.Discard)
				}
				if err != nil || report.count("pod-disruption-budget") != size.nodes/10 || report.podsExplained() != size.waiting {
					b.Fatalf("the report is wrong, or: %v", err)
				}
			})
		})
	}
}

// BenchmarkStatus is here to have the same cluster.
func BenchmarkStatus(b *testing.B) {
	const nodes, waiting = 2000, 5000
	measure(b, largeWorld(nodes).crowd(waiting), func(s *stage) {
		read, _, err := state.Read(b.Context(), s.sources, state.ForStatus())
		if err != nil {
			b.Fatal(err)
		}
		report := status.Of(read, now)
		if err := report.WriteText(io.Discard); err != nil || len(report.NotSeen) > 0 || *report.WaitingPods != waiting || report.Pools[0].Nodes.Drifted != nodes {
			b.Fatalf("the report is wrong, or: %v %v", err, report.NotSeen)
		}
	})
}

// measure reports CPU time too, which other work on the machine disturbs less than it does the clock.
func measure(b *testing.B, w *world, command func(*stage)) {
	s := newStage(b, w)
	command(s) // the server encodes its pages
	b.ReportAllocs()
	start := cpuTime(b)
	for b.Loop() {
		s.requests, s.awsCalls = nil, nil
		command(s)
	}
	b.ReportMetric(float64((cpuTime(b)-start).Milliseconds())/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(len(s.requests)), "kube-requests")
	b.ReportMetric(float64(len(s.awsCalls)), "aws-calls")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
