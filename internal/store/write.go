package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	channels "k8s.io/kops/channels/pkg/api"
	"k8s.io/kops/util/pkg/vfs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// A draft is a package in the form in which it is published.
type draft struct {
	revision string
	index    []byte
	specs    []*channels.AddonSpec
}

func newDraft(p *addons.Package) (*draft, error) {
	index, err := p.Index()
	if err != nil {
		return nil, err
	}
	specs, err := contents.ParseChannel(p.Files[addons.ChannelFile])
	if err != nil {
		return nil, err
	}
	// The index names the files, so their digests in the same order identify the package.
	digest := sha256.New()
	digest.Write(index)
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		sum := sha256.Sum256(p.Files[name])
		digest.Write(sum[:])
	}
	revision := hex.EncodeToString(digest.Sum(nil)[:8])
	for _, spec := range specs {
		spec.Manifest = new(path.Join(revisionsDir, revision, *spec.Manifest))
	}
	return &draft{revision, index, specs}, nil
}

// Holds reports whether p is in force, with every file and the channel intact.
func (f *Folder) Holds(p *addons.Package) (bool, error) {
	want, err := newDraft(p)
	if err != nil || f.Package == nil {
		return false, err
	}
	have, err := newDraft(f.Package)
	if err != nil {
		return false, nil //nolint:nilerr // damaged, so it is not p
	}
	return have.revision == want.revision && f.points(want), nil
}

func (f *Folder) points(d *draft) bool {
	have, haveErr := json.Marshal(f.channel.Spec.Addons)
	want, wantErr := json.Marshal(d.specs)
	return errors.Join(haveErr, wantErr) == nil && f.Revision() == d.revision && bytes.Equal(have, want)
}

// Publish puts p in force. Wherever it stops, readers see the old package or the new one, and a second call goes on.
func (f *Folder) Publish(ctx context.Context, p *addons.Package, now time.Time) error {
	d, err := newDraft(p)
	if err != nil {
		return err
	}
	dir := f.revisionDir(d.revision)
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if err := ensure(ctx, dir.Join(name), p.Files[name]); err != nil {
			return err
		}
	}
	if err := ensure(ctx, dir.Join(addons.IndexFile), d.index); err != nil {
		return err
	}
	if !f.points(d) {
		previous := f.Revision()
		if previous == d.revision {
			previous = f.previous()
		}
		if err := f.writeChannel(ctx, d.specs, now, map[string]string{revisionKey: d.revision, previousKey: previous}); err != nil {
			return err
		}
	}
	f.Package = p
	return nil
}

// Withdraw empties the channel, which deletes nothing in the cluster. The package stays readable.
func (f *Folder) Withdraw(ctx context.Context, now time.Time) error {
	return f.writeChannel(ctx, nil, now, map[string]string{revisionKey: f.Revision(), previousKey: f.previous()})
}

// Clear leaves an empty channel, since a control plane that lists a missing one fails validation.
// It names the pools that stay in the cluster, which the next package could prune. Sweep then removes every revision.
func (f *Folder) Clear(ctx context.Context, now time.Time, leftPools ...string) error {
	if f.Exists() && f.Revision() == "" && slices.Equal(f.LeftPools(), leftPools) {
		return nil
	}
	if err := f.writeChannel(ctx, nil, now, map[string]string{leftKey: strings.Join(leftPools, " ")}); err != nil {
		return err
	}
	f.Package = nil
	return nil
}

func (f *Folder) previous() string { return f.channel.ObjectMeta.Annotations[previousKey] }

func (f *Folder) writeChannel(ctx context.Context, specs []*channels.AddonSpec, now time.Time, annotations map[string]string) error {
	index := channels.Addons{Spec: channels.AddonsSpec{Addons: specs}}
	index.Kind = "Addons"
	index.ObjectMeta.Name = names.Manager
	index.ObjectMeta.Annotations = map[string]string{formatKey: api.Version, timeKey: now.UTC().Format(time.RFC3339)}
	maps.Copy(index.ObjectMeta.Annotations, annotations)
	maps.DeleteFunc(index.ObjectMeta.Annotations, func(_, value string) bool { return value == "" })
	data, err := yaml.Marshal(index)
	if err != nil {
		return err
	}
	if err := Replace(ctx, f.channelFile(), f.raw, data); err != nil {
		return err
	}
	f.channel, f.raw = index, data
	return nil
}

// Replace writes a file that held old when it was read. It removes the file if data is nil.
// The VFS has no conditional write, so this catches all but a simultaneous change.
func Replace(ctx context.Context, file vfs.Path, old, data []byte) error {
	if err := unchanged(ctx, file, old); err != nil {
		return err
	}
	if data == nil {
		return file.Remove(ctx)
	}
	return file.WriteFile(ctx, bytes.NewReader(data), nil)
}

func unchanged(ctx context.Context, file vfs.Path, old []byte) error {
	current, err := ReadIfExists(ctx, file)
	if err == nil && !bytes.Equal(current, old) {
		return fmt.Errorf("something else changed %s while this command ran", file.Path())
	}
	return err
}

func ensure(ctx context.Context, file vfs.Path, data []byte) error {
	current, err := ReadIfExists(ctx, file)
	if err != nil || current != nil && bytes.Equal(current, data) {
		return err
	}
	return file.WriteFile(ctx, bytes.NewReader(data), nil)
}

// Unused lists the files of all revisions but the one in force and the one before it,
// which a reader may be halfway through.
func (f *Folder) Unused(ctx context.Context) ([]vfs.Path, error) {
	root := f.dir.Join(revisionsDir)
	files, err := root.ReadTree(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return slices.DeleteFunc(files, func(file vfs.Path) bool {
		name, err := vfs.RelativePath(root, file)
		revision, _, _ := strings.Cut(name, "/")
		return err != nil || !revisionPattern.MatchString(revision) || revision == f.Revision() || revision == f.previous()
	}), nil
}

// Sweep removes the unused files.
func (f *Folder) Sweep(ctx context.Context) error {
	files, err := f.Unused(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	if err := unchanged(ctx, f.channelFile(), f.raw); err != nil {
		return err
	}
	for _, file := range files {
		if err := file.Remove(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
