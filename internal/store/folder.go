package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	channels "k8s.io/kops/channels/pkg/api"
	"k8s.io/kops/util/pkg/vfs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

const revisionsDir = "revisions"

// The annotations of the published channel.
const (
	formatKey   = names.Manager + "/format"
	revisionKey = names.Manager + "/revision"
	previousKey = names.Manager + "/previous-revision"
	timeKey     = names.Manager + "/published-at"
	leftKey     = names.Manager + "/left-pools"
)

var revisionPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

// A Folder is a place where a package is, or can be, published.
type Folder struct {
	// Package is the one in force, or nil.
	Package *addons.Package

	dir     vfs.Path
	channel channels.Addons
	// raw is channel.yaml as it was read, or nil if there is none.
	raw []byte
}

// OpenFolder reads what is published in dir, which need not exist.
func OpenFolder(ctx context.Context, dir vfs.Path) (*Folder, error) {
	f := &Folder{dir: dir}
	var err error
	if f.raw, err = ReadIfExists(ctx, f.channelFile()); err != nil || f.raw == nil {
		return f, err
	}
	if err := f.parseChannel(); err != nil {
		return nil, fmt.Errorf("%s: %w", f.ChannelURL(), err)
	}
	if f.Revision() == "" {
		return f, nil
	}
	revision := f.revisionDir(f.Revision())
	if f.Package, err = ReadRendered(ctx, revision); err != nil {
		// Not wrapped: a damaged package must not pass for an absent one.
		return nil, fmt.Errorf("the package in force, %s, cannot be read: %s\n"+
			"If its files are lost, remove %s and publish again with your config", revision.Path(), err.Error(), f.ChannelURL())
	}
	return f, nil
}

func (f *Folder) parseChannel() error {
	if err := yaml.Unmarshal(f.raw, &f.channel); err != nil {
		return err
	}
	switch format := f.channel.ObjectMeta.Annotations[formatKey]; {
	case format == "":
		return errors.New("kops-karpenter did not publish this file; move it away, or publish elsewhere")
	case format != api.Version:
		return fmt.Errorf("the format is %q, and this release reads %s", format, api.Version)
	case f.Revision() != "" && !revisionPattern.MatchString(f.Revision()):
		return fmt.Errorf("%q is not a revision", f.Revision())
	}
	return nil
}

// ChannelURL is what a cluster lists in spec.addons.
func (f *Folder) ChannelURL() string { return f.channelFile().Path() }

// Exists reports whether there is a channel, with or without a package.
func (f *Folder) Exists() bool { return f.raw != nil }

// Serving reports whether the channel lists any addon.
func (f *Folder) Serving() bool { return len(f.channel.Spec.Addons) > 0 }

// Revision identifies the package in force. It is empty if there is none.
func (f *Folder) Revision() string { return f.channel.ObjectMeta.Annotations[revisionKey] }

// LeftPools names the pools that stayed in the cluster when the package was removed.
func (f *Folder) LeftPools() []string {
	return strings.Fields(f.channel.ObjectMeta.Annotations[leftKey])
}

func (f *Folder) channelFile() vfs.Path { return f.dir.Join(addons.ChannelFile) }

func (f *Folder) revisionDir(revision string) vfs.Path { return f.dir.Join(revisionsDir, revision) }

// ReadIfExists returns the content of a file, or nil if there is no such file.
func ReadIfExists(ctx context.Context, file vfs.Path) ([]byte, error) {
	data, err := Read(ctx, file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case data == nil:
		return []byte{}, nil
	}
	return data, nil
}
