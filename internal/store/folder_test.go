package store_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kops/channels/pkg/channels"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/cloud/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// version returns a package in which every file says which one it belongs to.
func version(n int) *addons.Package {
	files := map[string][]byte{"iam/empty.json": {}}
	for _, name := range []string{contents.ManifestFile(names.ControllerAddon), contents.ManifestFile(names.Pools), addons.ConfigFile} {
		files[name] = fmt.Appendf(nil, "# version %d\n", n)
	}
	files[addons.ChannelFile] = cloudtest.Must(contents.BuildChannel(files, nil))
	return &addons.Package{Metadata: addons.Metadata{Cluster: "c"}, Files: files}
}

func open(t *testing.T, dir vfs.Path) *store.Folder {
	t.Helper()
	folder, err := store.OpenFolder(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func tryPublish(t *testing.T, dir vfs.Path, p *addons.Package) error {
	folder := open(t, dir)
	if err := folder.Publish(t.Context(), p, time.Now()); err != nil {
		return err
	}
	return folder.Sweep(t.Context())
}

func publish(t *testing.T, dir vfs.Path, versions ...int) {
	t.Helper()
	for _, n := range versions {
		if err := tryPublish(t, dir, version(n)); err != nil {
			t.Fatal(err)
		}
	}
}

// served follows a channel to its manifests with kops's own code.
func served(t *testing.T, dir vfs.Path, index []byte) string {
	t.Helper()
	location := &url.URL{Scheme: "file", Path: dir.Join(addons.ChannelFile).Path()}
	var all string
	for _, spec := range cloudtest.Must(channels.ParseAddons("ours", location, index)).APIObject.Spec.Addons {
		addon := channels.Addon{ChannelLocation: *location, Spec: spec}
		manifest, err := vfs.Context.ReadFile(cloudtest.Must(addon.GetManifestFullUrl()).String())
		if err != nil || contents.ManifestHash(manifest) != spec.ManifestHash {
			t.Fatalf("%s does not have its hash: %v", *spec.Manifest, err)
		}
		all += string(manifest)
	}
	return all
}

func index(t *testing.T, dir vfs.Path) []byte {
	return cloudtest.Must(dir.Join(addons.ChannelFile).ReadFile(t.Context()))
}

func TestAFaultAtAnyWriteLeavesAWholePackage(t *testing.T) {
	for _, loseReply := range []bool{false, true} {
		for failAt := 1; ; failAt++ {
			dir := vfs.NewFSPath(t.TempDir())
			publish(t, dir, 1, 2)
			readEarlier := index(t, dir)

			faults := &statetest.Faults{FailAt: failAt, LoseReply: loseReply}
			err := tryPublish(t, faults.Under(dir), version(3))
			if err == nil {
				if want := 2*len(version(3).Files) + 3; faults.Writes != want {
					t.Fatalf("got %d writes, want %d: a revision, the channel, and the removal of a revision", faults.Writes, want)
				}
				break
			}
			if !errors.Is(err, statetest.ErrFault) {
				t.Fatal(err)
			}
			got := open(t, dir).Package
			if !cmp.Equal(got, version(2)) && !cmp.Equal(got, version(3)) {
				t.Fatalf("a fault at write %d left %v", failAt, got)
			}
			if want := strings.Repeat(string(got.Files[addons.ConfigFile]), 2); served(t, dir, index(t, dir)) != want {
				t.Fatalf("after a fault at write %d, the channel does not serve %q", failAt, want)
			}

			publish(t, dir, 3)
			if diff := cmp.Diff(version(3), open(t, dir).Package); diff != "" {
				t.Fatalf("after a fault at write %d and a second run (-want +got):\n%s", failAt, diff)
			}
			if got := served(t, dir, readEarlier); got != "# version 2\n# version 2\n" {
				t.Fatalf("a reader that had the earlier channel gets %q", got)
			}
			if unused := cloudtest.Must(open(t, dir).Unused(t.Context())); len(unused) > 0 {
				t.Fatalf("after a fault at write %d, the second run left %v", failAt, unused)
			}
		}
	}
}

func TestPublishingAgainWritesNothing(t *testing.T) {
	faults := &statetest.Faults{}
	dir := faults.Under(vfs.NewFSPath(t.TempDir()))
	publish(t, dir, 1, 2)
	faults.Writes = 0
	publish(t, dir, 2)
	if faults.Writes != 0 || !cloudtest.Must(open(t, dir).Holds(version(2))) || cloudtest.Must(open(t, dir).Holds(version(1))) {
		t.Errorf("%d writes, or the folder does not hold just version 2", faults.Writes)
	}
}

func TestEditsByHandAreRepaired(t *testing.T) {
	for name, edit := range map[string]func(dir, revision string) error{
		"a manifest": func(dir, revision string) error {
			return os.WriteFile(filepath.Join(dir, "revisions", revision, contents.ManifestFile(names.Pools)), []byte("# edited\n"), 0o600)
		},
		"the channel": func(dir, _ string) error {
			file := filepath.Join(dir, addons.ChannelFile)
			return os.WriteFile(file, []byte(strings.Replace(string(cloudtest.Must(os.ReadFile(file))), "manifestHash: ", "manifestHash: x", 1)), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := vfs.NewFSPath(t.TempDir())
			publish(t, dir, 1)
			if err := edit(dir.Path(), open(t, dir).Revision()); err != nil {
				t.Fatal(err)
			}
			if cloudtest.Must(open(t, dir).Holds(version(1))) {
				t.Fatal("the edit is not seen")
			}
			publish(t, dir, 1)
			if got := served(t, dir, index(t, dir)); got != "# version 1\n# version 1\n" {
				t.Errorf("the channel serves %q", got)
			}
		})
	}
}

func TestADamagedPackageIsNotTakenForNone(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1)
	if err := os.RemoveAll(dir.Join("revisions").Path()); err != nil {
		t.Fatal(err)
	}
	if _, err := store.OpenFolder(t.Context(), dir); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestChannelsThatAreNotOursAreRefused(t *testing.T) {
	for annotations, want := range map[string]string{
		`{}`: "did not publish this file",
		`{kops-karpenter/format: kops-karpenter/v9}`:                                          `the format is "kops-karpenter/v9"`,
		`{kops-karpenter/format: kops-karpenter/v1alpha1, kops-karpenter/revision: ../../up}`: "is not a revision",
	} {
		dir := vfs.NewFSPath(t.TempDir())
		if err := os.WriteFile(dir.Join(addons.ChannelFile).Path(), []byte("kind: Addons\nmetadata: {annotations: "+annotations+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := store.OpenFolder(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", annotations, err, want)
		}
	}
}

func TestTheSlowerOfTwoRunsFails(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1)
	slow := open(t, dir)
	publish(t, dir, 2)
	if err := errors.Join(slow.Publish(t.Context(), version(3), time.Now()), slow.Sweep(t.Context())); err == nil {
		t.Error("it overwrote a package that it had not seen")
	}
	if diff := cmp.Diff(version(2), open(t, dir).Package); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestClearLeavesAChannelThatLoads(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1, 2)
	theirs := dir.Join("revisions", "notes.txt")
	folder := open(t, dir)
	if err := errors.Join(os.WriteFile(theirs.Path(), nil, 0o600), folder.Clear(t.Context(), time.Now()), folder.Sweep(t.Context())); err != nil {
		t.Fatal(err)
	}
	files := fmt.Sprint(cloudtest.Must(dir.ReadTree(t.Context())))
	if want := fmt.Sprint([]vfs.Path{dir.Join(addons.ChannelFile), theirs}); files != want || served(t, dir, index(t, dir)) != "" {
		t.Errorf("the folder has %s, want %s with no addon", files, want)
	}
}
