//go:build e2e

package lab

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// inSandbox runs a line of bash, which can open connections by itself.
func inSandbox(t *testing.T, box *sandbox, line string) Result {
	t.Helper()
	bash, err := exec.LookPath("bash")
	box.lab.check(err)
	return box.enclose(box.lab.Command(bash, "-ec", line)).Run()
}

func TestASandboxKeepsAProgramFromTheHostsFiles(t *testing.T) {
	l := New(t)
	box := l.newSandbox("test")
	hidden, shared := l.WriteFile("hidden", "host"), l.WriteFile("shared", "host")
	box.programs = []string{shared}

	if result := inSandbox(t, box, `echo "$UID $(<`+shared+`)" >/written`); result.ExitCode != 0 {
		t.Fatal(result)
	}
	if written, err := os.ReadFile(filepath.Join(box.root, "written")); string(written) != "0 host\n" {
		t.Errorf("the program wrote %q, %v", written, err)
	}
	for _, line := range []string{"test -e " + hidden, "echo >" + shared, "test -e /proc -o -e /sys"} {
		if result := inSandbox(t, box, line); result.ExitCode == 0 {
			t.Errorf("%s succeeded", line)
		}
	}
}

func TestASandboxReachesOnlyWhatIsForwarded(t *testing.T) {
	l := New(t)
	box := l.newSandbox("test")
	server := strings.TrimPrefix(l.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") })), "http://")
	box.forwards["127.0.0.2:80"] = server
	get := func(address string) Result {
		return inSandbox(t, box, `exec 3<>/dev/tcp/`+strings.Replace(address, ":", "/", 1)+`; printf 'GET / HTTP/1.0\r\n\r\n' >&3; while read -r line; do echo "$line"; done <&3`)
	}

	if result := get("127.0.0.2:80"); !strings.HasSuffix(result.Stdout, "hello\n") {
		t.Errorf("through the forward: %s", result)
	}
	if result := get(server); result.ExitCode == 0 {
		t.Errorf("the server was reached at its own address: %s", result)
	}
}
