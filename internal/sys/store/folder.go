package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	channels "k8s.io/kops/channels/pkg/api"
	"k8s.io/kops/util/pkg/vfs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// The annotations of the published channel.
const (
	formatKey   = names.Manager + "/format"
	revisionKey = names.Manager + "/revision"
	previousKey = names.Manager + "/previous-revision"
	timeKey     = names.Manager + "/published-at"
	leftKey     = names.Manager + "/left-pools"
	// deliveryKey marks the empty channel of a package that others apply, which would else pass for a withdrawn one.
	deliveryKey = names.Manager + "/delivery"
	// placeholderKey marks the empty channel that is written before the first revision.
	placeholderKey = names.Manager + "/placeholder"
)

// A Folder is a place where a package is, or can be, published.
//
//	channel.yaml           what the control plane reads; it points into one revision
//	revisions/<digest>/    a rendered package, whole
//
// An object store replaces one file at a time. So a revision is written in full beside the one
// in force, and the single write of channel.yaml switches every reader over.
type Folder struct {
	// Damage is set if the channel or the revision in force is not as it was published.
	Damage *Damage

	dir     vfs.Path
	inForce *addons.Package
	channel channels.Addons
	// raw is channel.yaml as it was read, or nil if there is none.
	raw []byte
}

// OpenFolder reads what is published in dir, which need not exist.
func OpenFolder(ctx context.Context, dir vfs.Path) (*Folder, error) {
	f := &Folder{dir: dir}
	err := f.read(ctx)
	if problem, ok := errors.AsType[damaged](err); ok {
		f.inForce = nil
		f.Damage, err = f.assess(ctx, problem)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Folder) read(ctx context.Context) (err error) {
	if f.raw, err = ReadIfExists(ctx, f.channelFile()); err != nil {
		return err
	}
	if err := f.parseChannel(); errors.Is(err, errNotOurChannel) {
		return f.checkUnused(ctx)
	} else if err != nil || f.Revision() == "" {
		return err
	}
	if f.inForce, err = readRevision(ctx, f.revisionDir(f.Revision())); err != nil {
		return err
	}
	if want, err := newDraft(f.inForce); f.Serving() && (err != nil || !f.lists(want)) {
		return damaged(addons.ChannelFile + " does not list the addons of revision " + f.Revision())
	}
	return nil
}

var errNotOurChannel = errors.New("kops-karpenter did not publish this file; move it away, or publish elsewhere")

// checkUnused tells a folder in which we have never published from one that has lost its channel.
func (f *Folder) checkUnused(ctx context.Context) error {
	stored, storedErr := f.storedRevisions(ctx)
	recent, recentErr := f.recentRevisions(ctx)
	switch used := len(stored)+len(recent) > 0; {
	case storedErr != nil || recentErr != nil:
		return errors.Join(storedErr, recentErr)
	case used && f.raw == nil:
		return damaged(addons.ChannelFile + " is missing")
	case used:
		return damaged(addons.ChannelFile + " is cut short, or was overwritten")
	case f.raw != nil:
		return fmt.Errorf("%s: %w", f.ChannelURL(), errNotOurChannel)
	}
	return nil
}

func (f *Folder) parseChannel() error {
	// We write spec last, so a file that is cut short lacks it, or has only a part of it.
	var end struct{ Spec map[string]any }
	err := errors.Join(yaml.Unmarshal(f.raw, &f.channel), yaml.Unmarshal(f.raw, &end))
	switch format := f.annotation(formatKey); {
	case format == "":
		return errNotOurChannel
	case !strings.HasPrefix(api.Version, format):
		return fmt.Errorf("%s: the format is %q, and this release reads %s", f.ChannelURL(), format, api.Version)
	case f.Revision() != "" && !revisionPattern.MatchString(f.Revision()):
		return damaged(fmt.Sprintf("%s names %q, which is not a revision", addons.ChannelFile, f.Revision()))
	case err != nil, format != api.Version, end.Spec == nil, len(end.Spec) > 0 && len(f.channel.Spec.Addons) == 0, f.Serving() && f.Revision() == "":
		return damaged(addons.ChannelFile + " is cut short, or was edited")
	}
	return nil
}

// Package returns the package in force, or nil if none is published. If the folder is damaged, the error is a *Damage.
func (f *Folder) Package() (*addons.Package, error) {
	if f.Damage != nil {
		return nil, f.Damage
	}
	return f.inForce, nil
}

// ChannelURL is what a cluster lists in spec.addons.
func (f *Folder) ChannelURL() string { return f.channelFile().Path() }

// Exists reports whether a package has been published here, even if it has since been removed.
func (f *Folder) Exists() bool { return f.raw != nil && f.annotation(placeholderKey) == "" }

// Serving reports whether the channel lists any addon, or leaves them to others.
func (f *Folder) Serving() bool {
	return len(f.channel.Spec.Addons) > 0 || f.annotation(deliveryKey) != ""
}

// Revision identifies the package in force. It is empty if there is none.
func (f *Folder) Revision() string { return f.annotation(revisionKey) }

// LeftPools names the pools that stayed in the cluster when the package was removed.
func (f *Folder) LeftPools() []string { return strings.Fields(f.annotation(leftKey)) }

func (f *Folder) annotation(key string) string { return f.channel.ObjectMeta.Annotations[key] }

func (f *Folder) channelFile() vfs.Path { return f.dir.Join(addons.ChannelFile) }

// RevisionAt returns the revision that the channel at a URL serves, if any. It reads the URL as the control plane does.
func RevisionAt(ctx context.Context, channelURL string) (string, error) {
	data, err := call(ctx, "read", channelURL, func(context.Context) ([]byte, error) { return vfs.Context.ReadFile(channelURL) })
	if err != nil {
		return "", err
	}
	f := &Folder{raw: data, dir: vfs.NewFSPath("")}
	if err := f.parseChannel(); err != nil || !f.Serving() {
		return "", err
	}
	return f.Revision(), nil
}

// FolderPath parses the location of a folder, or of the channel.yaml in it.
func FolderPath(location string) (vfs.Path, error) {
	return Path(strings.TrimSuffix(location, "/"+addons.ChannelFile))
}

// ReadPackage reads the package, published or rendered, at a location that FolderPath takes.
// If there is none, the error is fs.ErrNotExist.
func ReadPackage(ctx context.Context, location string) (*addons.Package, error) {
	dir, err := FolderPath(location)
	if err != nil {
		return nil, err
	}
	read := readRendered
	if isRevisionDir(dir) {
		read = readRevision
	}
	switch p, err := read(ctx, dir); {
	case err == nil:
		return p, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", dir.Path(), err)
	}
	folder, err := OpenFolder(ctx, dir)
	if err != nil {
		return nil, err
	}
	p, err := folder.Package()
	if p == nil && err == nil {
		err = noPackage(dir.Path())
	}
	return p, err
}

// noPackage is fs.ErrNotExist in words that fit a folder.
type noPackage string

func (dir noPackage) Error() string { return "there is no package in " + string(dir) }

func (noPackage) Unwrap() error { return fs.ErrNotExist }
