package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// sidePaths are a user's paths, by where they exist.
type sidePaths struct {
	// before has copies of those that the commit has, and after those that the working tree has.
	before, after []string
	// outside has those that are not in the repository, such as facts that CI has fetched. They count for both sides.
	outside []string
}

func (s *snapshot) sides(ctx context.Context, names []string) (sidePaths, error) {
	var paths sidePaths
	var errs []error
	for _, name := range names {
		relative, inside := s.relative(name)
		if name == Stdin || !inside {
			paths.outside = append(paths.outside, name)
			continue
		}
		copied, err := filepath.Join(s.tree, relative), s.extract(ctx, relative)
		_, notCopied := os.Lstat(copied)
		if notCopied == nil {
			paths.before = append(paths.before, copied)
		}
		if _, missing := os.Lstat(name); !errors.Is(missing, fs.ErrNotExist) {
			paths.after = append(paths.after, name)
		} else if notCopied != nil && err == nil {
			err = fmt.Errorf("%s does not exist, now or at %s", name, s.ref)
		}
		errs = append(errs, err)
	}
	if len(paths.outside) == len(names) {
		errs = append(errs, fmt.Errorf("--base has nothing to compare: no path is in the repository %s", s.root))
	}
	return paths, errors.Join(errs...)
}

// relative returns a path as git names it, or false if it is outside the repository.
func (s *snapshot) relative(name string) (string, bool) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", false
	}
	// Links on the way to the root are followed here. Those below it are followed as they were at the commit.
	root, _ := os.Stat(s.root)
	relative, inside := "", false
	for dir, rest := absolute, "."; ; dir, rest = filepath.Dir(dir), path.Join(filepath.Base(dir), rest) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, root) {
			relative, inside = rest, true
		}
		if dir == filepath.Dir(dir) {
			return relative, inside
		}
	}
}
