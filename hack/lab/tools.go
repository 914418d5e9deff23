package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := onHost("", "go", "env", "GOMOD")
	return filepath.Dir(goMod), err
})

var buildCLI = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("KOPS_KARPENTER_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	return build("./cmd/kops-karpenter")
})

// build compiles a program of this module, and returns its path.
func build(pkg string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// The path is fixed, so that go build skips the link when nothing has changed.
	path := filepath.Join(root, "bin", "lab", filepath.Base(pkg))
	_, err = onHost(root, "go", "build", "-ldflags=-s -w", "-o", path, pkg)
	return path, err
}

// toolPaths remembers what the install script has answered.
var toolPaths sync.Map

// CLI prepares a run of kops-karpenter, built from this checkout unless $KOPS_KARPENTER_BINARY names another.
func (l *Lab) CLI(args ...string) *Command {
	l.t.Helper()
	path, err := buildCLI()
	l.check(err)
	return l.Command(path, args...)
}

// Tool prepares a run of a program that hack/install-tools.sh knows, installing it if need be.
func (l *Lab) Tool(name string, args ...string) *Command {
	l.t.Helper()
	if path, ok := toolPaths.Load(name); ok {
		return l.Command(path.(string), args...)
	}
	root, err := moduleRoot()
	l.check(err)
	path, err := onHost("", filepath.Join(root, "hack", "install-tools.sh"), name)
	l.check(err)
	toolPaths.Store(name, path)
	return l.Command(path, args...)
}

// Tofu prepares a run of OpenTofu in dir. It finds the pinned AWS provider under either registry's name.
func (l *Lab) Tofu(dir string, args ...string) *Command {
	l.t.Helper()
	const packaged, own = "registry.terraform.io", "registry.opentofu.org"
	cmd := l.Tool("tofu", args...)
	plugins := filepath.Join(cmd.Path, "..", "..", "plugins", packaged)
	builds, err := filepath.Glob(filepath.Join(plugins, "hashicorp", "aws", "*", "*"))
	l.check(err)

	mirror := l.tempDir("providers")
	for _, build := range builds {
		for _, registry := range []string{packaged, own} {
			link := filepath.Join(mirror, registry, strings.TrimPrefix(build, plugins))
			l.check(os.MkdirAll(filepath.Dir(link), 0o700))
			l.check(os.Symlink(build, link))
		}
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	cmd.Env["TF_CLI_CONFIG_FILE"] = l.WriteFile(filepath.Base(mirror)+".tfrc", config)
	cmd.Env["TF_CLI_ARGS"] = "-no-color"
	cmd.Dir = dir
	cmd.Timeout = 3 * Patience // The provider polls each queue for half a minute.
	return cmd
}

// onHost runs a build step in the caller's own environment, which has the caches and the network.
func onHost(dir, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	dieWithParent(cmd)
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
