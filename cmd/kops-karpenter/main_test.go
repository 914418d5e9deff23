package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kops-karpenter": main})
}

// scriptParams runs scripts with $EXAMPLES set, made-up credentials, and no way off the machine.
func scriptParams(t *testing.T) testscript.Params {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "EXAMPLES="+examples, "HOME="+filepath.Join(env.WorkDir, ".home"),
				"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
				"HTTP_PROXY=http://127.0.0.1:9", "HTTPS_PROXY=http://127.0.0.1:9")
			return os.Mkdir(env.Getenv("HOME"), 0o755)
		},
	}
}

// TestScripts runs this checkout's program, unless $KOPS_KARPENTER_BINARY has the absolute path of another.
func TestScripts(t *testing.T) {
	params := scriptParams(t)
	params.Dir = "testdata/script"
	if program := os.Getenv("KOPS_KARPENTER_BINARY"); program != "" {
		// A link that leads nowhere would be passed over, and this checkout's program would run.
		if _, err := exec.LookPath(program); err != nil || !filepath.IsAbs(program) {
			t.Fatalf("KOPS_KARPENTER_BINARY is %s, which is not the absolute path of a program", program)
		}
		bin := t.TempDir()
		if err := os.Symlink(program, filepath.Join(bin, "kops-karpenter")); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	}
	testscript.Run(t, params)
}

// exits runs a program and checks its exit status: `exits 2 kops-karpenter diff ...`.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARGUMENT...]")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", status, args[0])
	}
}
