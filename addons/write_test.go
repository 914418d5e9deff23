package addons

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func packageOf(names ...string) *Package {
	p := &Package{Metadata: Metadata{Cluster: "a.example.com", Mode: Extend, AccountID: "012345678901"}, Files: map[string][]byte{}}
	for _, name := range names {
		p.Files[name] = []byte("content of " + name)
	}
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listing(t *testing.T, dir string) string {
	var names []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return strings.Join(names[1:], " ")
}

func TestWriteRemovesOnlyOurStaleFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, packageOf("channel.yaml", "iam/old.json", "patches/old.yaml").Write(dir))
	must(t, os.WriteFile(filepath.Join(dir, "iam/theirs.json"), nil, 0o644))
	want := packageOf("channel.yaml", "manifests/new.yaml")
	must(t, want.Write(dir))

	if got, want := listing(t, dir), "channel.yaml iam iam/theirs.json manifests manifests/new.yaml package.yaml"; got != want {
		t.Errorf("the folder has %s, want %s", got, want)
	}
	got, err := Read(os.DirFS(dir))
	must(t, err)
	if text := cmp.Diff(want, got); text != "" {
		t.Error(text)
	}
}

func TestWriteTouchesNothingThatIsNotOurs(t *testing.T) {
	const index = "apiVersion: kops-karpenter/v1alpha1\nkind: Package\n"
	for name, c := range map[string]struct{ file, content, want string }{
		"a file in the way":      {"channel.yaml", "theirs", "is in the way"},
		"a file for a folder":    {"iam", "theirs", "not a directory"},
		"another package.yaml":   {"package.yaml", "name: theirs", "this release reads"},
		"a later format":         {"package.yaml", strings.Replace(index, "v1alpha1", "v2", 1), "this release reads"},
		"an index that leads up": {"package.yaml", index + "files: [../theirs]", "not a file inside"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o644))
			if err := packageOf("channel.yaml", "iam/a.json").Write(dir); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if content, _ := os.ReadFile(filepath.Join(dir, c.file)); string(content) != c.content || listing(t, dir) != c.file {
				t.Errorf("the folder changed: %s", listing(t, dir))
			}
		})
	}
}

func TestWriteStaysInsideTheFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(dir, "iam")))
	for _, name := range []string{"iam/a.json", "../" + filepath.Base(outside) + "/a.json", filepath.Join(outside, "a.json")} {
		if err := packageOf(name).Write(dir); err == nil || listing(t, outside) != "" {
			t.Errorf("%s: got %v, and outside is now %q", name, err, listing(t, outside))
		}
	}
}

func TestASecondWriteFinishesAStoppedOne(t *testing.T) {
	dir := t.TempDir()
	must(t, packageOf("old.yaml", "z.yaml").Write(dir))
	blocker := filepath.Join(dir, "z.yaml")
	must(t, errors.Join(os.Remove(blocker), os.Mkdir(blocker, 0o755)))
	next := packageOf("new.yaml", "z.yaml")
	if err := next.Write(dir); err == nil {
		t.Fatal("the write was not stopped")
	}
	must(t, errors.Join(os.Remove(blocker), next.Write(dir)))
	if got := listing(t, dir); got != "new.yaml package.yaml z.yaml" {
		t.Errorf("the folder has %s", got)
	}
}

func TestReadTellsNoPackageFromABrokenOne(t *testing.T) {
	dir := t.TempDir()
	if _, err := Read(os.DirFS(dir)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder: %v", err)
	}
	must(t, errors.Join(packageOf("a.yaml").Write(dir), os.Remove(filepath.Join(dir, "a.yaml"))))
	if _, err := Read(os.DirFS(dir)); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}

func TestOnlyTheOwnerReadsWhatMayHoldASecret(t *testing.T) {
	dir, private := t.TempDir(), []string{ConfigFile, FactsFile, "manifests/pools.yaml", "patches/deployment.yaml"}
	// The second round finds the files as an earlier release left them, with the same content.
	for range 2 {
		must(t, packageOf(private...).Write(dir))
		for _, name := range private {
			info, err := os.Stat(filepath.Join(dir, name))
			must(t, err)
			if info.Mode().Perm() != 0o600 {
				t.Errorf("%s has the mode %s", name, info.Mode())
			}
			must(t, os.Chmod(filepath.Join(dir, name), 0o644))
		}
	}
}
