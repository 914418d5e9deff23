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
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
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

func inForce(t *testing.T, dir vfs.Path) *addons.Package {
	t.Helper()
	p, err := open(t, dir).Package()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func tryPublish(t *testing.T, dir vfs.Path, p *addons.Package) error {
	folder := open(t, dir)
	if err := folder.Publish(t.Context(), p); err != nil {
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
			publish(t, dir, append(versions(11, 18), 1, 2)...)
			readEarlier := index(t, dir)

			faults := &statetest.Faults{FailAt: failAt, LoseReply: loseReply}
			err := tryPublish(t, faults.Under(dir), version(3))
			if err == nil {
				if want := 2*len(version(3).Files) + 4; faults.Writes != want {
					t.Fatalf("got %d writes, want %d: a revision, the channel, the history, and the removal of a revision", faults.Writes, want)
				}
				break
			}
			if !errors.Is(err, statetest.ErrFault) {
				t.Fatal(err)
			}
			got := inForce(t, dir)
			if !cmp.Equal(got, version(2)) && !cmp.Equal(got, version(3)) {
				t.Fatalf("a fault at write %d left %v", failAt, got)
			}
			if want := strings.Repeat(string(got.Files[addons.ConfigFile]), 2); served(t, dir, index(t, dir)) != want {
				t.Fatalf("after a fault at write %d, the channel does not serve %q", failAt, want)
			}

			publish(t, dir, 3)
			if diff := cmp.Diff(version(3), inForce(t, dir)); diff != "" {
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
	if faults.Writes != 0 {
		t.Errorf("%d writes", faults.Writes)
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
			if open(t, dir).Damage == nil {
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
	if _, err := store.ReadPackage(t.Context(), dir.Path()); err == nil || errors.Is(err, fs.ErrNotExist) {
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
		if _, err := store.ReadPackage(t.Context(), dir.Path()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", annotations, err, want)
		}
	}
}

func TestTheSlowerOfTwoRunsFails(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1)
	slow := open(t, dir)
	publish(t, dir, 2)
	if err := errors.Join(slow.Publish(t.Context(), version(3)), slow.Sweep(t.Context())); err == nil {
		t.Error("it overwrote a package that it had not seen")
	}
	if diff := cmp.Diff(version(2), inForce(t, dir)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestClearLeavesAChannelThatLoads(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1, 2)
	theirs := dir.Join("revisions", "notes.txt")
	folder := open(t, dir)
	if err := errors.Join(os.WriteFile(theirs.Path(), nil, 0o600), folder.Clear(t.Context()), folder.Sweep(t.Context())); err != nil {
		t.Fatal(err)
	}
	files := fmt.Sprint(cloudtest.Must(dir.ReadTree(t.Context())))
	if want := fmt.Sprint([]vfs.Path{dir.Join(addons.ChannelFile), theirs}); files != want || served(t, dir, index(t, dir)) != "" {
		t.Errorf("the folder has %s, want %s with no addon", files, want)
	}
}

func TestAnyFileCutShortIsSeen(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1, 2)
	revision := dir.Join("revisions", open(t, dir).Revision())
	for _, file := range append(cloudtest.Must(revision.ReadTree(t.Context())), dir.Join(addons.ChannelFile)) {
		whole := cloudtest.Must(os.ReadFile(file.Path()))
		// Without its last newline, the channel means the same.
		for length := 0; length < len(whole)-1; length++ {
			// The channel's annotations come first, and each cut in them looks different. A digest sees the other files.
			if length%499 != 0 && (length > 320 || length%3 != 0 || file.Path() != dir.Join(addons.ChannelFile).Path()) {
				continue
			}
			cloudtest.Must(0, os.WriteFile(file.Path(), whole[:length], 0o600))
			damage := open(t, dir).Damage
			if damage == nil {
				t.Fatalf("%s passes when it is cut to %q", file.Path(), whole[:length])
			}
			want := version(1)
			if file.Path() == dir.Join(addons.ChannelFile).Path() {
				want = version(2)
			}
			if !cmp.Equal(want, damage.Newest) || damage.NewestInForce != cmp.Equal(want, version(2)) {
				t.Fatalf("%s cut to %d bytes: the repair starts from %s, taken to be in force: %t", file.Path(), length, damage.NewestRevision, damage.NewestInForce)
			}
		}
		cloudtest.Must(0, os.WriteFile(file.Path(), whole, 0o600))
	}
}

func TestWithoutChannelAndHistoryNoRevisionIsGuessed(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1, 2)
	cloudtest.Must(0, errors.Join(os.Remove(dir.Join(addons.ChannelFile).Path()), os.Remove(dir.Join("history.yaml").Path())))
	folder := open(t, dir)
	if folder.Damage == nil || folder.Damage.Newest != nil {
		t.Fatalf("got %+v", folder.Damage)
	}
	cloudtest.Must(0, folder.Sweep(t.Context()))
	publish(t, dir, 3)
	for n := 1; n <= 3; n++ {
		if _, err := store.ReadPackage(t.Context(), dir.Join("revisions", cloudtest.Must(store.RevisionOf(version(n)))).Path()); err != nil {
			t.Errorf("version %d: %v", n, err)
		}
	}
}

// versions returns n numbers in a row.
func versions(first, n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, first+i)
	}
	return numbers
}

func TestTwentyRevisionsAreKept(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, append(versions(1, 20), 1, 21, 22)...)
	for n, want := range map[int]bool{1: true, 2: false, 3: false, 4: true, 20: true, 21: true, 22: true} {
		if _, err := store.ReadPackage(t.Context(), dir.Join("revisions", cloudtest.Must(store.RevisionOf(version(n)))).Path()); (err == nil) != want {
			t.Errorf("version %d: got %v, want it kept: %t", n, err, want)
		}
	}
}

func TestTheFirstFormOfTheRetirementIsRead(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	cloudtest.Must(0, os.WriteFile(dir.Join("retirement.yaml").Path(), []byte(`apiVersion: kops-karpenter/v1alpha1
kind: Retirement
lingers: true
needs: [the queue q, the role r, the feature gate G, the node role n, the instance profile p, the SSM parameter /a/b, the volume key k,
  the placement group pg-1, the capacity reservation cr-1, the capacity reservations of 1, capacity reservations by tag]
since: "2027-01-01T00:00:00Z"
`), 0o600))
	want := store.Retirement{OfDroppedClass: true, UndeliveredSince: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Needs: []release.Need{
		{Kind: "Queue", Name: "q"}, {Kind: "Role", Name: "r"}, {Kind: "FeatureGate", Name: "G"}, {Kind: "NodeRole", Name: "n"},
		{Kind: "InstanceProfile", Name: "p"}, {Kind: "SSMParameter", Name: "/a/b"}, {Kind: "VolumeKey", Name: "k"},
		{Kind: "PlacementGroups"}, {Kind: "CapacityReservations"}, {Kind: "CapacityReservations"}, {Kind: "CapacityReservations"},
	}}
	for _, form := range []string{"first", "present"} {
		if diff := cmp.Diff(want, cloudtest.Must(open(t, dir).Retirement(t.Context()))); diff != "" {
			t.Errorf("the %s form (-want +got):\n%s", form, diff)
		}
		cloudtest.Must(0, open(t, dir).SetRetirement(t.Context(), want))
	}
}

func TestTheSearchForARevisionSkipsOneThatIsDamagedOrGone(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	publish(t, dir, 1, 2, 3, 4)
	revision := func(n int) string { return cloudtest.Must(store.RevisionOf(version(n))) }
	cloudtest.Must(0, os.WriteFile(dir.Join("revisions", revision(3), addons.ConfigFile).Path(), nil, 0o600))
	cloudtest.Must(0, os.RemoveAll(dir.Join("revisions", revision(2)).Path()))
	got, err := open(t, dir).FindRevision(t.Context(), func(_ *addons.Package, inForce bool) (bool, error) { return !inForce, nil })
	if got != revision(1) || err != nil {
		t.Errorf("got %q and %v, want %s", got, err, revision(1))
	}
}
