package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A snapshot copies files as of a commit into a temporary folder. It uses only git's plumbing, which changes nothing.
type snapshot struct {
	ref, commit string
	// root is the top of the working tree.
	root    string
	objects *objectReader
	// temp holds the copy of root under treeDir, and beside it each folder that a link leads to, under its id.
	temp *os.Root
}

const treeDir = "tree"

func openSnapshot(ctx context.Context, ref string) (*snapshot, error) {
	root, err := git(ctx, ".", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("--base needs the current folder to be in a git repository: %w", err)
	}
	s := &snapshot{ref: ref, root: filepath.FromSlash(root)}
	if s.commit, err = git(ctx, s.root, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}"); err != nil {
		return nil, fmt.Errorf("--base: this repository has no commit %q; in a shallow clone, fetch it first", ref)
	}
	if s.objects, err = openObjectReader(ctx, s.root); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kops-karpenter-base-")
	if err == nil {
		s.temp, err = os.OpenRoot(dir)
	}
	if err != nil {
		s.objects.close()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) close() {
	s.objects.close()
	_ = s.temp.Close()
	_ = os.RemoveAll(s.temp.Name())
}

// describe names the copies in a text as git does, as in main:clusters/shop.yaml.
func (s *snapshot) describe(text string) string {
	tree := filepath.Join(s.temp.Name(), treeDir)
	return strings.NewReplacer(tree+string(filepath.Separator), s.ref+":", tree, s.ref+":.").Replace(text)
}

// extract copies a file or a folder, and returns where to. That is "" if the commit does not have it.
func (s *snapshot) extract(ctx context.Context, name string) (string, error) {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(s.root, dir, ".git")); err == nil {
			return "", fmt.Errorf("%s is a repository of its own; run diff in there", dir)
		}
	}
	object := s.commit + ":" + name
	if name == "." {
		object = s.commit + "^{tree}"
	}
	found, err := s.objects.read(object)
	to := path.Join(treeDir, name)
	switch {
	case err != nil:
	case found.kind == "missing" || found.kind == "notdir":
		return "", nil
	case found.kind == "symlink":
		return s.outsideTarget(found), nil
	case found.kind == "blob":
		err = s.write(to, found.data)
	case found.kind == "tree":
		err = s.extractTree(ctx, found.id, name, to)
	default:
		err = fmt.Errorf("%s:%s is a link to nothing", s.ref, name)
	}
	return filepath.Join(s.temp.Name(), to), err
}

func (s *snapshot) extractTree(ctx context.Context, id, dir, to string) error {
	const linkMode, submoduleMode = "120000", "160000"
	listing, err := git(ctx, s.root, "ls-tree", "-r", "-z", id)
	if err != nil {
		return err
	}
	if err := s.temp.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		header, name, _ := strings.Cut(entry, "\t")
		switch fields := strings.Fields(header); {
		case len(fields) != 3: // after the last entry
		case fields[0] == submoduleMode:
			err = fmt.Errorf("%s:%s is a submodule, whose files are not in this repository; name the folders beside it", s.ref, path.Join(dir, name))
		case fields[0] == linkMode:
			err = s.extractLink(ctx, path.Join(dir, name), path.Join(to, name))
		default:
			err = s.extractBlob(fields[2], path.Join(to, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) extractBlob(id, to string) error {
	found, err := s.objects.read(id)
	if err != nil {
		return err
	}
	if found.kind != "blob" {
		return fmt.Errorf("this clone lacks the object %s of %s", id, s.ref)
	}
	return s.write(to, found.data)
}

// extractLink copies the file that a link leads to. A link to a folder, or a broken one, stays a link,
// so that readers treat it as they do in the working tree.
func (s *snapshot) extractLink(ctx context.Context, name, to string) error {
	found, err := s.objects.read(s.commit + ":" + name)
	target := "nothing"
	switch {
	case err != nil:
		return err
	case found.kind == "blob":
		return s.write(to, found.data)
	case found.kind == "symlink":
		target = s.outsideTarget(found)
	case found.kind == "tree":
		target = strings.Repeat("../", strings.Count(to, "/")) + found.id
		if _, err := s.temp.Stat(found.id); err != nil { // not yet copied, nor being copied
			if err := s.extractTree(ctx, found.id, name, found.id); err != nil {
				return err
			}
		}
	}
	if err := s.temp.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	if err := s.temp.Symlink(target, to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// outsideTarget returns where a link that leaves the repository leads. What is there is the same on both sides.
func (s *snapshot) outsideTarget(link gitObject) string {
	if target := string(link.data); !filepath.IsAbs(target) {
		return filepath.Join(s.root, target)
	}
	return string(link.data)
}

func (s *snapshot) write(to string, data []byte) error {
	if err := s.temp.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	return s.temp.WriteFile(to, data, 0o600)
}
