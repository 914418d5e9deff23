package lab

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for the programs that a lab runs.
func TestMain(m *testing.M) {
	switch os.Getenv("LAB_TEST_PROGRAM") {
	case "env":
		fmt.Println(strings.Join(os.Environ(), "\n"))
		fmt.Fprint(os.Stderr, "complaint")
		os.Exit(2)
	case "hang":
		time.Sleep(time.Minute)
	default:
		m.Run()
	}
}

func standIn(l *Lab, program string) *Command {
	self, err := os.Executable()
	l.check(err)
	cmd := l.Command(self)
	cmd.Env["LAB_TEST_PROGRAM"] = program
	return cmd
}

func TestCommandsInheritNoCredentials(t *testing.T) {
	for _, name := range []string{"AWS_PROFILE", "AWS_ACCESS_KEY_ID", "KOPS_STATE_STORE", "KUBECONFIG", "HOME", "https_proxy"} {
		t.Setenv(name, "of-the-caller")
	}
	got := standIn(New(t), "env").Run()
	if strings.Contains(got.Stdout, "of-the-caller") || !strings.Contains(got.Stdout, "AWS_EC2_METADATA_DISABLED=true\n") {
		t.Errorf("the environment is not sealed:\n%s", got.Stdout)
	}
	if got.ExitCode != 2 || got.Stderr != "complaint" {
		t.Errorf("want exit status 2 and the complaint, got %s", got)
	}
}

func TestTimeOutFailsTheTest(t *testing.T) {
	p := &program{}
	cmd := standIn(New(t).With(p), "hang")
	cmd.Timeout = 50 * time.Millisecond
	runToEnd(func() { cmd.Run() })
	if !p.Failed() {
		t.Error("a command that hung passed for one that exited")
	}
}

func TestCleanUpLeavesNothing(t *testing.T) {
	var process *Process
	var dir string
	t.Run("lab", func(t *testing.T) {
		l := New(t)
		process, dir = standIn(l, "hang").Start(), l.Dir
		if !process.Running() {
			t.Fatalf("it exited by itself: %s", process.Log())
		}
	})
	if process.Running() {
		t.Error("the process outlived its test")
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("%s outlived its test: %v", dir, err)
	}
}
