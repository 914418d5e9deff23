//go:build e2e

package converge_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// TestTheGuideForCI runs the three scripts of docs/ci.md as they are written.
func TestTheGuideForCI(t *testing.T) {
	guide, err := os.ReadFile("../../../docs/ci.md")
	s := newRunningScene(t, lab.Kops137, false, true)
	s.NoError(err)
	scripts := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	s.Equal("the scripts in the guide", 3, len(scripts))
	job := func(i int) *lab.Command {
		cmd := s.Command("/bin/sh", "-ec", scripts[i][1]).WithKops(s.kops)
		cmd.Env["PATH"] = strings.Join([]string{filepath.Dir(s.CLI().Path), filepath.Dir(s.Tool("jq").Path), cmd.Env["PATH"]}, ":")
		return cmd
	}
	const pullRequest, merge, nightly = 0, 1, 2
	s.join()

	s.WriteFile("prod/karpenter.yaml", config)
	s.WriteFile("prod/cluster.yaml", s.Edited(s.spec, "MemoryQoS", "KubeletPSI"))
	job(pullRequest).MustRun()
	comment, err := os.ReadFile(filepath.Join(s.Dir, "comment.md"))
	s.NoError(err)
	s.Contains(string(comment), "replaces nodes", "1 will be replaced")
	stored := func() string { return s.Kops(s.kops, "get", "ig", "workers", "-o", "yaml").MustRun().Stdout }
	s.Contains(stored(), "MemoryQoS")
	s.Equal("the nightly check before the merge", 2, job(nightly).Run().ExitCode)

	s.WriteFile("prod/karpenter.yaml", s.Edited(config, "7m", "8m"))
	s.Contains(job(merge).Run().Stderr, "the plan is now")
	s.WriteFile("prod/karpenter.yaml", config)
	s.Launch() // One more node does not make it another plan.
	s.controlPlane.Run(job(merge))
	s.Contains(stored(), "KubeletPSI")
	job(nightly).MustRun()
}
