package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

const channelSuffix = "/" + addons.ChannelFile

// listedChannel returns the entry of spec.addons that is ours, which it tells by the name of its folder.
func listedChannel(spec *kops.Cluster) string {
	if spec == nil {
		return ""
	}
	for _, addon := range spec.Spec.Addons {
		if strings.HasSuffix(addon.Manifest, "/"+names.Manager+channelSuffix) {
			return addon.Manifest
		}
	}
	return ""
}

// ListsChannel reports whether spec.addons lists our channel.
func (c *Cluster) ListsChannel() bool { return listedChannel(c.Spec) != "" }

// AppliedListsChannel reports whether it did so at the last `kops update cluster`.
func (c *Cluster) AppliedListsChannel() bool { return listedChannel(c.Completed) != "" }

// ChannelURL is where the cluster's package is published.
func (c *Cluster) ChannelURL() string {
	return c.ConfigBase.Join(names.PublishDir, addons.ChannelFile).Path()
}

// Mirror returns the channel that the cluster lists if that is a copy which the user keeps, and else "".
func (c *Cluster) Mirror() string {
	listed := cmp.Or(listedChannel(c.Spec), listedChannel(c.Completed))
	if path, err := Path(listed); err == nil && path.Path() == c.ChannelURL() {
		return ""
	}
	return listed
}

// Folder returns the place of the cluster's package. It is read once.
func (c *Cluster) Folder(ctx context.Context) (*Folder, error) {
	if c.folder != nil {
		return c.folder, nil
	}
	folder, err := OpenFolder(ctx, c.ConfigBase.Join(names.PublishDir))
	if err != nil {
		return nil, err
	}
	if p := folder.Package; p != nil && p.Cluster != c.Name {
		return nil, fmt.Errorf("%s holds the package of %s, not of %s; give each cluster a configBase of its own", folder.ChannelURL(), p.Cluster, c.Name)
	}
	c.folder = folder
	return folder, nil
}

// Published returns the package in force. If there is none, the error is fs.ErrNotExist.
func (c *Cluster) Published(ctx context.Context) (*addons.Package, error) {
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	return inForce(folder)
}

// ReadPackage reads the package, published or rendered, in the folder at a VFS location or around its channel.yaml.
// If there is none, the error is fs.ErrNotExist.
func ReadPackage(ctx context.Context, location string) (*addons.Package, error) {
	dir, err := Path(strings.TrimSuffix(location, channelSuffix))
	if err != nil {
		return nil, err
	}
	switch p, err := ReadRendered(ctx, dir); {
	case err == nil:
		return p, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", dir.Path(), err)
	}
	folder, err := OpenFolder(ctx, dir)
	if err != nil {
		return nil, err
	}
	return inForce(folder)
}

func inForce(folder *Folder) (*addons.Package, error) {
	if folder.Package == nil {
		return nil, noPackage(strings.TrimSuffix(folder.ChannelURL(), channelSuffix))
	}
	return folder.Package, nil
}

// noPackage is fs.ErrNotExist in words that fit a folder.
type noPackage string

func (dir noPackage) Error() string { return "there is no package in " + string(dir) }

func (noPackage) Unwrap() error { return fs.ErrNotExist }
