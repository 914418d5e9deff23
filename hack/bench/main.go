// Command bench times whole runs of kops-karpenter beside Helm and kops, and prints the table for docs/speed.md.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
)

func main() { lab.Main(run) }

// A subject is a command to time.
type subject struct {
	name    string
	command *lab.Command
	runs    int
	// fresh is a folder to remove before each run, so that the run writes every file.
	fresh string

	wall, cpu []time.Duration
	peak      int64 // bytes
}

func run(t lab.T) {
	l := lab.New(t)
	delete(l.Env, "GOGC") // The programs are timed as users run them.
	provider, err := modcache.Dir(modcache.Provider)
	check(t, err)

	out := filepath.Join(l.Dir, "out")
	render := func(name string, runs, clusters, pools, patches int) *subject {
		input := writeFleet(t, filepath.Join(l.Dir, fmt.Sprintf("in-%d-%d-%d", clusters, pools, patches)), clusters, pools, patches)
		return &subject{name: name, runs: runs, fresh: out, command: l.CLI("render", "-f", input, "--account-id", lab.Account, "--kops-version", "1.37", "--out", out)}
	}
	helm := &subject{name: "`helm template --include-crds`", runs: 31, command: l.Tool("helm", "template", "karpenter", chartWithCRDs(t, provider, l.Dir),
		"--include-crds", "--namespace", "kube-system", "--set", "settings.clusterName=bench", "--set", "settings.interruptionQueue=bench")}
	start := &subject{name: "`version`, which only starts", runs: 31, command: l.CLI("version")}
	one, fleet := render("`render`, 1 cluster", 31, 1, 1, 0), render("`render`, 1,000 clusters", 3, 1000, 1, 0)
	few, many := render("`render`, 50 pools", 7, 1, 50, 0), render("`render`, 500 pools", 7, 1, 500, 0)
	plain, patched := render("`render`, 100 pools", 7, 1, 100, 0), render("`render`, 100 pools with a patch each", 7, 1, 100, 100)

	offline := []*subject{helm, start, one, fleet, few, many, plain, patched}
	takeTurns(t, offline)
	// The lab's servers start only now, so that they do not slow the others.
	kops, preview := previews(l)
	takeTurns(t, []*subject{kops, preview})
	subjects := append(offline, kops, preview)

	fmt.Printf("%s/%s, %d cores\n\n| Command | Runs | Median time | Median CPU time | Peak memory |\n|---|---|---|---|---|\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range subjects {
		fmt.Printf("| %s | %d | %s | %s | %d MB |\n", s.name, s.runs, median(s.wall).Round(time.Millisecond), median(s.cpu).Round(time.Millisecond), s.peak/1e6)
	}
	ratio := func(a, b *subject) float64 { return float64(median(a.wall)) / float64(median(b.wall)) }
	fmt.Printf("\n| Figure | Measured | Goal |\n|---|---|---|\n")
	fmt.Printf("| 1 cluster, against Helm | %.2fx | at most 2x |\n", ratio(one, helm))
	fmt.Printf("| each of 1,000 clusters, against Helm | %.3fx | at most 0.15x, within 500 MB |\n", ratio(fleet, helm)/1000)
	fmt.Printf("| 500 pools, against 50 | %.1fx | at most 12x |\n", ratio(many, few))
	fmt.Printf("| a patch for each of 100 pools, against none | %.2fx | at most 2x |\n", ratio(patched, plain))
	fmt.Printf("| the preview of `apply`, against that of kops alone | %.2fx | at most 1.5x |\n", ratio(preview, kops))
}

// takeTurns measures the subjects in rounds, so that a change in the machine's load falls on all alike. Round 0 warms the caches.
// The first subject has the most runs.
func takeTurns(t lab.T, subjects []*subject) {
	for round := range subjects[0].runs + 1 {
		for _, s := range subjects {
			if round <= s.runs {
				s.measure(t, round > 0)
			}
		}
	}
}

func (s *subject) measure(t lab.T, record bool) {
	if s.fresh != "" {
		check(t, os.RemoveAll(s.fresh))
	}
	var stderr strings.Builder
	cmd := exec.Command(s.command.Path, s.command.Args...)
	cmd.Stderr = &stderr
	for name, value := range s.command.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s", s.command, err, &stderr)
	}
	if !record {
		return
	}
	s.wall = append(s.wall, time.Since(start))
	s.cpu = append(s.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	s.peak = max(s.peak, peak)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func check(t lab.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
