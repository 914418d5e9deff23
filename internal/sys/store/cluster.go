// Package store reads kops's state store, and keeps our published package in it.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/kops/registry"
	"k8s.io/kops/pkg/kopscodecs"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
)

// ErrNoCluster means that the state store does not hold the cluster.
var ErrNoCluster = errors.New("no such cluster")

// A Cluster is what the state store holds about one cluster.
type Cluster struct {
	Name string
	// State is the location of the state store.
	State string
	// Commands writes commands about the cluster, for the user.
	Commands shell.Commands
	// Spec and Groups are as the user wrote them. kops may not have applied them yet.
	Spec   *kops.Cluster
	Groups []*kops.InstanceGroup
	// Completed and KopsVersion are those of the last `kops update cluster --yes`, and empty before the first.
	Completed   *kops.Cluster
	KopsVersion string
	ConfigBase  vfs.Path
	// SpecFile and GroupFiles are what Spec and Groups were read from, in the same order.
	SpecFile   File
	GroupFiles []File
	// Unstored has those among them that come from WithSpecs, and not from the state store.
	Unstored []File
	// Rehearsal is set if the cluster comes from After.
	Rehearsal *Rehearsal

	root vfs.Path
	// dir is <state>/<name>, which is nearly always ConfigBase as well.
	dir  vfs.Path
	read *readOnce
}

// readOnce keeps what a Cluster and its copies have read.
type readOnce struct {
	kopsFiles   sync.Map
	folderMutex sync.Mutex
	folder      *Folder
}

const groupsDir = "instancegroup"

// A File is the content of a file of the state store, and its location.
type File struct {
	Name string
	Data []byte
}

// silenceKops drops kops's log lines, which tell of its own workings. Its errors are returned.
var silenceKops = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Path parses a location as kops does.
func Path(location string) (vfs.Path, error) {
	silenceKops()
	return vfs.Context.BuildVfsPath(strings.TrimSuffix(location, "/"))
}

// Open reads the named cluster from the state store.
func Open(ctx context.Context, state, name string) (*Cluster, error) {
	store, err := Path(state)
	if err != nil {
		return nil, fmt.Errorf("state store: %w", err)
	}
	return OpenAt(ctx, store, name)
}

// OpenAt is Open for a parsed path.
func OpenAt(ctx context.Context, store vfs.Path, name string) (*Cluster, error) {
	if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, `/\`) {
		return nil, fmt.Errorf("%q is not the name of a cluster", name)
	}
	c := &Cluster{Name: name, State: strings.TrimSuffix(store.Path(), "/"), root: store, dir: store.Join(name), read: new(readOnce)}
	c.Commands = shell.Commands{Cluster: name, StateStore: c.State}
	var err error
	c.SpecFile.Name = c.dir.Join(registry.PathCluster).Path()
	if c.SpecFile.Data, err = Read(ctx, c.dir.Join(registry.PathCluster)); err == nil {
		c.Spec, err = decode[*kops.Cluster](c.SpecFile)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is not in %s; %s", ErrNoCluster, name, store.Path(), whereToLook(c.State))
	}
	if err != nil {
		return nil, err
	}
	c.ConfigBase = c.dir
	if base := c.Spec.Spec.ConfigStore.Base; base != "" && strings.TrimSuffix(base, "/") != c.dir.Path() {
		if c.ConfigBase, err = Path(base); err != nil {
			return nil, fmt.Errorf("%s: spec.configBase: %w", c.SpecFile.Name, err)
		}
	}
	var appliedErr error
	parallel.Do(func() { err = c.readGroups(ctx) }, func() { appliedErr = c.readApplied(ctx) })
	return c, cmp.Or(err, appliedErr)
}

// Reopen reads the cluster again, as it is now.
func (c *Cluster) Reopen(ctx context.Context) (*Cluster, error) { return OpenAt(ctx, c.root, c.Name) }

// whereToLook allows for a bucket's name without its scheme, which kops's VFS takes for a folder.
func whereToLook(state string) string {
	if strings.Contains(state, "://") || filepath.IsAbs(state) || strings.HasPrefix(state, ".") {
		return "`kops get clusters` lists those that are"
	}
	return "that is a local folder, and a bucket is written s3://" + state
}

func (c *Cluster) readGroups(ctx context.Context) error {
	dir := c.dir.Join(groupsDir)
	paths, err := call(ctx, "list", dir.Path(), func(context.Context) ([]vfs.Path, error) { return dir.ReadDir() })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.SortFunc(paths, func(a, b vfs.Path) int { return strings.Compare(a.Base(), b.Base()) })
	files, err := parallel.Calls(paths, func(path vfs.Path) (File, error) {
		data, err := ReadIfExists(ctx, path)
		return File{path.Path(), data}, err
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Data == nil {
			continue // deleted since it was listed
		}
		group, err := decode[*kops.InstanceGroup](file)
		if err != nil {
			return err
		}
		c.Groups, c.GroupFiles = append(c.Groups, group), append(c.GroupFiles, file)
	}
	return nil
}

func (c *Cluster) readApplied(ctx context.Context) error {
	completed := c.ConfigBase.Join(registry.PathClusterCompleted)
	files, err := parallel.Calls([]vfs.Path{c.ConfigBase.Join(registry.PathKopsVersionUpdated), completed},
		func(file vfs.Path) ([]byte, error) { return c.kopsFile(ctx, file) })
	if c.KopsVersion, c.Completed = strings.TrimSpace(string(files[0])), nil; err == nil && files[1] != nil {
		c.Completed, err = decode[*kops.Cluster](File{completed.Path(), files[1]})
	}
	return err
}

func decode[T any](file File) (none T, _ error) {
	decoded, _, err := kopscodecs.Decode(file.Data, nil)
	if err != nil {
		return none, fmt.Errorf("%s: %w", file.Name, err)
	}
	object, ok := decoded.(T)
	if !ok {
		return none, fmt.Errorf("%s holds a %T, which does not belong there", file.Name, decoded)
	}
	return object, nil
}

// Region returns the cluster's AWS region.
func (c *Cluster) Region() (string, error) {
	region, err := awsup.FindRegion(c.Spec)
	if err != nil && c.Completed != nil {
		return awsup.FindRegion(c.Completed) // kops has looked up the zones of subnets that have only an ID
	}
	return region, err
}

// RunsKarpenter reports whether a spec, which may be nil, has kops run Karpenter.
func RunsKarpenter(spec *kops.Cluster) bool {
	return spec != nil && spec.Spec.Karpenter.IsEnabled()
}

// PublishDir is the folder of the cluster's package.
func (c *Cluster) PublishDir() vfs.Path { return c.ConfigBase.Join(names.PublishDir) }

// Folder returns the place of the cluster's package. It is read once.
func (c *Cluster) Folder(ctx context.Context) (*Folder, error) {
	c.read.folderMutex.Lock()
	defer c.read.folderMutex.Unlock()
	if c.read.folder != nil {
		return c.read.folder, nil
	}
	folder, err := OpenFolder(ctx, c.PublishDir())
	if err != nil {
		return nil, err
	}
	if p := folder.inForce; p != nil && p.Cluster != c.Name {
		return nil, fmt.Errorf("%s holds the package of %s, not of %s; give each cluster a configBase of its own", folder.ChannelURL(), p.Cluster, c.Name)
	}
	if folder.Damage != nil {
		folder.Damage.cluster = c
	}
	c.read.folder = folder
	return folder, nil
}

// Channels returns the entries of spec.addons. The spec may be nil.
func Channels(spec *kops.Cluster) []string {
	if spec == nil {
		return nil
	}
	return lists.Map(spec.Spec.Addons, func(addon kops.AddonSpec) string { return addon.Manifest })
}

// OurChannelIn returns the entry that is ours, which it tells by the name of its folder, or "".
func OurChannelIn(channels []string) string {
	return lists.First(channels, func(channel string) bool {
		return strings.HasSuffix(channel, "/"+names.Manager+"/"+addons.ChannelFile)
	})
}

// ChannelURL is where the cluster's package is published.
func (c *Cluster) ChannelURL() string { return c.PublishDir().Join(addons.ChannelFile).Path() }

// ChannelCopy returns the channel that the cluster lists if that is a copy which the user keeps, and else "".
func (c *Cluster) ChannelCopy() string {
	listed := OurChannelIn(append(Channels(c.Spec), Channels(c.Completed)...))
	if path, err := Path(listed); err == nil && path.Path() == c.ChannelURL() {
		return ""
	}
	return listed
}
