//go:build e2e

// Package review tests diff against stock kops, and the GitHub Action's scripts with the real program, git and a stand-in for gh.
package review

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const marker = "<!-- kops-karpenter diff: default -->"

// A pullRequest is a repository with the branches main and topic, and the comments on their merge.
type pullRequest struct {
	*lab.Lab
	t            *testing.T
	root, origin string
}

func newPullRequest(t *testing.T) *pullRequest {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	p := &pullRequest{Lab: lab.New(t), t: t, root: root}
	p.origin = filepath.Join(p.Dir, "origin")
	p.git(p.Dir, "init", "--initial-branch=main", p.origin)
	p.write("origin/my clusters/cluster.yaml", p.StandaloneSpec())
	p.commit("24h")
	p.git(p.origin, "switch", "--create", "topic")
	p.write("comments.json", fmt.Sprintf(`[{"id": 1, "user": {"login": "someone", "type": "User"}, "body": %q}]`, marker))
	return p
}

func (p *pullRequest) write(name, content string) {
	name = filepath.Join(p.Dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

func (p *pullRequest) read(name string) string {
	data, err := os.ReadFile(filepath.Join(p.Dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

func (p *pullRequest) git(dir string, args ...string) string {
	cmd := p.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	return strings.TrimSpace(cmd.MustRun().Stdout)
}

func (p *pullRequest) commit(gracePeriod string) {
	p.write("origin/my clusters/config.yaml", "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\n"+
		"spec: {nodePools: {workers: {nodePool: {template: {spec: {terminationGracePeriod: "+gracePeriod+"}}}}}}\n")
	p.git(p.origin, "add", ".")
	p.git(p.origin, "commit", "--allow-empty", "--message", "Set the grace period")
}

// run does as GitHub does: it checks out a merge, without its parents, and runs the step.
func (p *pullRequest) run(inputs map[string]string) lab.Result {
	p.git(p.origin, "switch", "--force-create", "merge", "main")
	p.git(p.origin, "merge", "--no-ff", "--message", "Merge", "topic")
	checkout := p.t.TempDir()
	p.git(p.Dir, "clone", "--depth=1", "file://"+p.origin, checkout)
	p.git(p.origin, "switch", "topic")
	p.write("summary", "")
	p.write("output", "")

	cmd := p.Command(filepath.Join(p.root, "hack/action/report.sh"))
	cmd.Dir = checkout
	maps.Copy(cmd.Env, map[string]string{
		"PATH":     filepath.Join(p.root, "hack/e2e/review/testdata") + ":" + cmd.Env["PATH"] + ":" + filepath.Dir(p.Tool("jq").Path),
		"COMMENTS": filepath.Join(p.Dir, "comments.json"),

		"GITHUB_EVENT_NAME": "pull_request", "GITHUB_SHA": p.git(checkout, "rev-parse", "HEAD"), "GITHUB_REPOSITORY": "org/repo",
		"GITHUB_STEP_SUMMARY": filepath.Join(p.Dir, "summary"), "GITHUB_OUTPUT": filepath.Join(p.Dir, "output"), "RUNNER_TEMP": p.t.TempDir(),

		"KOPS_KARPENTER": p.CLI().Path, "FILES": "my clusters\n", "PACKAGES": "", "FLAGS": "--kops-version=1.37.0", "BASE": "", "FAIL_ON": "",
		"COMMENT_KEY": "default", "GH_TOKEN": "writes", "PULL_REQUEST": "7", "PULL_REQUEST_BASE": "",
	})
	maps.Copy(cmd.Env, inputs)
	return cmd.Run()
}

// expect checks the exit status, the summary, and a part of each comment after the stranger's.
func (p *pullRequest) expect(result lab.Result, status int, summary string, comments ...string) {
	p.t.Helper()
	var got []struct{ Body string }
	if err := json.Unmarshal([]byte(p.read("comments.json")), &got); err != nil {
		p.t.Fatal(err)
	}
	if result.ExitCode != status || !strings.Contains(p.read("summary"), summary) || len(got) != len(comments)+1 || got[0].Body != marker {
		p.t.Fatalf("%s\nsummary: %s\ncomments: %q", result, p.read("summary"), got)
	}
	for i, want := range comments {
		if !strings.Contains(got[i+1].Body, want) {
			p.t.Errorf("comment %d lacks %q:\n%s", i+1, want, got[i+1].Body)
		}
	}
}

func TestOneCommentFollowsThePullRequest(t *testing.T) {
	p := newPullRequest(t)
	p.commit("24h")
	p.expect(p.run(nil), 0, "No changes")
	if output := p.read("output"); !strings.Contains(output, "changed=false\n") {
		t.Errorf("the outputs are %q", output)
	}

	p.commit("48h")
	p.expect(p.run(map[string]string{"GH_TOKEN": "read-only"}), 0, "replaces nodes")
	p.expect(p.run(nil), 0, "replaces nodes", "48h")
	if output := p.read("output"); !strings.Contains(output, "changed=true\n") {
		t.Errorf("the outputs are %q", output)
	}

	p.commit("72h")
	p.expect(p.run(map[string]string{"FAIL_ON": "deletes nodes, replaces nodes", "BASE": "main"}), 2, "replaces nodes", "72h")
	p.expect(p.run(map[string]string{"COMMENT_KEY": "other"}), 0, "replaces nodes", "72h", "diff: other")

	p.commit("nonsense")
	p.expect(p.run(nil), 1, "could not be compared", "could not be compared", "72h")
	p.commit("24h")
	p.expect(p.run(nil), 0, "No changes", "No changes", "72h")
}

func TestAPushOnlyFillsTheCache(t *testing.T) {
	p := newPullRequest(t)
	p.commit("48h")
	push := map[string]string{"GITHUB_EVENT_NAME": "push", "PULL_REQUEST": ""}
	p.expect(p.run(push), 0, "")
	if output := p.read("output") + p.read("summary"); output != "" {
		t.Errorf("nothing was compared, and the action says %q", output)
	}
	push["BASE"] = "main"
	p.expect(p.run(push), 0, "replaces nodes")
}

func TestInputsStayText(t *testing.T) {
	p := newPullRequest(t)
	p.commit("48h")
	witness := filepath.Join(p.Dir, "witness")
	for _, input := range []string{"FILES", "FLAGS", "BASE", "FAIL_ON", "COMMENT_KEY"} {
		result := p.run(map[string]string{input: "$(touch " + witness + "); `touch " + witness + "`"})
		if _, err := os.Stat(witness); err == nil || result.ExitCode != 1 {
			t.Errorf("%s: %s", input, result)
		}
	}
}

func TestDigestFollowsTheSource(t *testing.T) {
	p := newPullRequest(t)
	digest := func() string {
		p.write("output", "")
		cmd := p.Command(filepath.Join(p.root, "hack/action/digest.sh"))
		cmd.Env["GITHUB_ACTION_PATH"], cmd.Env["GITHUB_OUTPUT"] = p.origin, filepath.Join(p.Dir, "output")
		cmd.MustRun()
		return p.read("output")
	}
	first := digest()
	p.write("origin/docs/page.md", "text")
	second := digest()
	p.write("origin/main.go", "package main")
	if third := digest(); first != second || second == third {
		t.Errorf("the digests are %q, %q and %q", first, second, third)
	}
}

func TestActionlint(t *testing.T) {
	p := newPullRequest(t)
	cmd := p.Tool("actionlint")
	cmd.Dir = p.root
	cmd.MustRun()
}
