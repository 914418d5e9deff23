package lab

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

var buildSandbox = sync.OnceValues(func() (string, error) { return build("./hack/lab/sandbox") })

// A sandbox is a folder that a program sees as its whole file system, from Linux namespaces of its own.
type sandbox struct {
	lab  *Lab
	root string
	// programs are those of the host that may be run inside.
	programs []string
	// forwards maps each address that can be reached from inside to a server on the host's loopback.
	forwards map[string]string
	// hostNetwork is for a server, which the lab must be able to reach. It excludes forwards.
	hostNetwork bool
}

func (l *Lab) newSandbox(name string) *sandbox {
	l.t.Helper()
	s := &sandbox{lab: l, root: l.tempDir(name), forwards: map[string]string{}}
	l.check(os.Mkdir(filepath.Join(s.root, "tmp"), 0o700))
	return s
}

func (s *sandbox) writeFile(path, content string) {
	s.lab.t.Helper()
	path = filepath.Join(s.root, path)
	s.lab.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.lab.check(os.WriteFile(path, []byte(content), 0o755))
}

// enclose changes cmd so that it runs in the sandbox.
func (s *sandbox) enclose(cmd *Command) *Command {
	l := s.lab
	l.t.Helper()
	launcher, err := buildSandbox()
	l.check(err)
	flags := []string{"-root", s.root}
	if s.hostNetwork {
		flags = append(flags, "-host-network")
	}
	for _, file := range withLibraries(append(s.programs, cmd.Path)) {
		flags = append(flags, "-share", file)
	}
	for _, inside := range slices.Sorted(maps.Keys(s.forwards)) {
		flags = append(flags, "-forward", inside+"="+s.forwards[inside])
	}
	cmd.Path, cmd.Args = launcher, slices.Concat(flags, []string{cmd.Path}, cmd.Args)
	cmd.Env["HOME"], cmd.Env["TMPDIR"] = "/root", "/tmp"
	return cmd
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// withLibraries adds to programs the shared libraries that they load.
func withLibraries(programs []string) []string {
	files := slices.Clone(programs)
	for _, program := range programs {
		listing, _ := onHost("", "ldd", program) // It fails for a static program, which loads none.
		for _, match := range libraryPath.FindAllStringSubmatch(listing, -1) {
			files = append(files, match[1])
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
