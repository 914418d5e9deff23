package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// unnamedPackage is the name in a diff.Set of a package that was named itself, and not by a folder around it.
const unnamedPackage = "."

// DiffPackages compares two locations. Each is a package, a folder of packages, or where a package is published.
func DiffPackages(ctx context.Context, oldLocation, newLocation string) (*diff.Report, error) {
	before, oldErr := readPackages(ctx, oldLocation)
	after, newErr := readPackages(ctx, newLocation)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	if len(before)+len(after) == 0 {
		return nil, fmt.Errorf("there is no package in %s or in %s; render --out writes them", oldLocation, newLocation)
	}
	return compareSets(before, after)
}

// DiffPackagesSince compares a package, or a folder of them, with what it was at a git ref.
func DiffPackagesSince(ctx context.Context, ref, dir string) (*diff.Report, error) {
	snapshot, err := openSnapshot(ctx, ref)
	if err != nil {
		return nil, err
	}
	defer snapshot.close()
	found, err := snapshot.sides(ctx, []string{dir})
	if err != nil {
		return nil, err
	}
	var sets [2]diff.Set
	for i, paths := range [][]string{found.before, found.after} {
		if len(paths) == 0 {
			continue
		}
		if sets[i], err = readFolder(paths[0]); err != nil {
			return nil, errors.New(snapshot.describe(err.Error()))
		}
	}
	if len(sets[0])+len(sets[1]) == 0 {
		return nil, fmt.Errorf("there is no package in %s, now or at %s; to compare cluster specs, use -f", dir, ref)
	}
	return compareSets(sets[0], sets[1])
}

func readPackages(ctx context.Context, location string) (diff.Set, error) {
	if !strings.Contains(location, "://") && !isPublished(location) {
		return readFolder(location)
	}
	p, err := store.ReadPackage(ctx, location)
	return diff.Set{unnamedPackage: {Package: p}}, err
}

// isPublished reports whether a local folder has a channel that points to a package below it.
func isPublished(dir string) bool {
	_, noChannel := os.Stat(filepath.Join(dir, addons.ChannelFile))
	_, noIndex := os.Stat(filepath.Join(dir, addons.IndexFile))
	return noChannel == nil && errors.Is(noIndex, fs.ErrNotExist)
}

// compareSets matches the packages of two folders by their paths. A single package has none, and goes by its cluster.
func compareSets(before, after diff.Set) (*diff.Report, error) {
	_, oldSingle := before[unnamedPackage]
	_, newSingle := after[unnamedPackage]
	if !oldSingle && !newSingle {
		return diff.ComparePairs(diff.Match(before, after)), nil
	}
	name := ""
	for _, set := range []diff.Set{before, after} {
		if entry := set[unnamedPackage]; entry.Err != nil {
			return nil, entry.Err
		} else if entry.Package != nil {
			name = entry.Package.Cluster
		}
	}
	before, oldErr := packageOfCluster(before, name)
	after, newErr := packageOfCluster(after, name)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	return diff.ComparePairs(diff.Match(before, after)), nil
}

// packageOfCluster returns the one package of a set that is for a cluster, under the cluster's name.
func packageOfCluster(set diff.Set, cluster string) (diff.Set, error) {
	found := diff.Set{}
	for path, entry := range set {
		if path == unnamedPackage || (entry.Package != nil && entry.Package.Cluster == cluster) || (entry.Err != nil && filepath.Base(path) == cluster) {
			found.Add(cluster, entry)
		}
	}
	if len(found) == 0 && len(set) > 0 {
		return nil, fmt.Errorf("one side is the package of %s, and the folder on the other side has none for that cluster", cluster)
	}
	return found, nil
}

// readFolder returns the packages in and under dir, by their relative paths. If dir is itself a package, that is ".".
// A package that cannot be read is an entry with an error.
func readFolder(dir string) (diff.Set, error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; give a package's folder, or a folder of packages", dir)
	}
	set := diff.Set{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir() && entry.Type()&fs.ModeSymlink == 0:
			return nil
		}
		found, ok := readPackage(os.DirFS(filepath.Join(dir, name)))
		if !ok {
			return nil
		}
		set[name] = found
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return set, nil
}

func readPackage(folder fs.FS) (diff.Entry, bool) {
	if _, err := fs.Stat(folder, addons.IndexFile); err != nil {
		// Without this, a package that lost its index would pass for one that was removed.
		if _, err := fs.Stat(folder, addons.TasksFile); err == nil {
			return diff.Entry{Err: errors.New(addons.IndexFile + " is missing; render the package again")}, true
		}
		return diff.Entry{}, false
	}
	p, err := addons.Read(folder)
	return diff.Entry{Package: p, Err: err}, true
}
