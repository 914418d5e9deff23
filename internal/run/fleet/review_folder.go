package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// readFolder returns the packages in and under dir, by their relative paths. If dir is itself a package, that is ".".
// A package that cannot be read is an entry with an error.
func readFolder(dir string) (diff.Set, error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; give a package's folder, or a folder of packages", dir)
	}
	fsys := os.DirFS(dir)
	set := diff.Set{}
	crds := sharedCRDs{}
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir() && entry.Type()&fs.ModeSymlink == 0:
			return nil
		}
		found, ok := readPackageAt(fsys, name)
		if !ok {
			return nil
		}
		crds.share(found.Package)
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

func readPackageAt(fsys fs.FS, dir string) (diff.Entry, bool) {
	if _, err := fs.Stat(fsys, path.Join(dir, addons.IndexFile)); err != nil {
		// Without this, a package that lost its index would pass for one that was removed.
		if _, err := fs.Stat(fsys, path.Join(dir, addons.TasksFile)); err == nil {
			return diff.Entry{Err: errors.New(addons.IndexFile + " is missing; render the package again")}, true
		}
		return diff.Entry{}, false
	}
	sub, err := fs.Sub(fsys, dir)
	if err != nil {
		return diff.Entry{Err: err}, true
	}
	p, err := addons.Read(sub)
	return diff.Entry{Package: p, Err: err}, true
}

// sharedCRDs keeps one copy of the CRDs, which a whole fleet has in common.
type sharedCRDs map[string][]byte

func (crds sharedCRDs) share(p *addons.Package) {
	if p == nil {
		return
	}
	name := contents.ManifestFile(names.CRDs)
	if known, ok := crds[string(p.Files[name])]; ok {
		p.Files[name] = known
	} else if len(p.Files[name]) > 0 {
		crds[string(p.Files[name])] = p.Files[name]
	}
}
