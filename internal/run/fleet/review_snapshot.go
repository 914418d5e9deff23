package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// A snapshot copies files as of a commit into a temporary folder. It checks them out through an index of its own, which leaves
// the repository as it is. `git archive` would leave out the files that .gitattributes marks export-ignore.
type snapshot struct {
	ref string
	// root is the top of the working tree, and tree its copy. temp holds the copy and the index.
	root, temp, tree string
	// modes has git's mode of each file that is not copied yet.
	modes map[string]string
}

const linkMode, submoduleMode = "120000", "160000"

func openSnapshot(ctx context.Context, ref string) (*snapshot, error) {
	s := &snapshot{ref: ref, root: ".", modes: map[string]string{}}
	root, err := s.git(ctx, "", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("--base needs the current folder to be in a git repository: %w", err)
	}
	s.root = filepath.FromSlash(root)
	commit, err := s.git(ctx, "", "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("--base: this repository has no commit %q; in a shallow clone, fetch it first", ref)
	}
	listing, err := s.git(ctx, "", "ls-tree", "-r", "-z", commit)
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if header, name, found := strings.Cut(entry, "\t"); found {
			s.modes[name], _, _ = strings.Cut(header, " ")
		}
	}
	if s.temp, err = os.MkdirTemp("", "kops-karpenter-base-"); err != nil {
		return nil, err
	}
	s.tree = filepath.Join(s.temp, "tree")
	if _, err := s.git(ctx, "", "read-tree", commit); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) close() { _ = os.RemoveAll(s.temp) }

// git runs a command in the repository, and returns its output.
func (s *snapshot) git(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", s.root, "-c", "core.splitIndex=false", "-c", "core.symlinks=true"}, args...)...)
	if cmd.Stdin = strings.NewReader(stdin); s.temp != "" {
		cmd.Env = append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(s.temp, "index"), "GIT_LFS_SKIP_SMUDGE=1")
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// describe names the copies in a text as git does, as in main:clusters/shop.yaml.
func (s *snapshot) describe(text string) string {
	return strings.NewReplacer(s.tree+string(filepath.Separator), s.ref+":", s.tree, s.ref+":.").Replace(text)
}

// extract copies a file or a folder, the links on the way to it, and all that those links or links inside it lead to.
func (s *snapshot) extract(ctx context.Context, name string) error {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(s.root, dir, ".git")); err == nil {
			return fmt.Errorf("%s is a repository of its own; run diff in there", dir)
		}
	}
	var files, links []string
	for file, mode := range s.modes {
		switch {
		case name != "." && !strings.HasPrefix(file+"/", name+"/") && !strings.HasPrefix(name, file+"/"):
			continue
		case mode == submoduleMode:
			return fmt.Errorf("%s:%s is a submodule, whose files are not in this repository; name the folders beside it", s.ref, file)
		case mode == linkMode:
			links = append(links, file)
		}
		files = append(files, file)
		delete(s.modes, file)
	}
	_, err := s.git(ctx, strings.Join(files, "\x00"), "checkout-index", "--prefix="+s.tree+"/", "-z", "--stdin")
	for _, link := range links {
		err = cmp.Or(err, s.follow(ctx, link))
	}
	return err
}

// follow copies what a link leads to. One that leaves the repository is made to lead where it does from the working tree.
func (s *snapshot) follow(ctx context.Context, link string) error {
	copied := filepath.Join(s.tree, link)
	target, err := os.Readlink(copied)
	if err != nil || filepath.IsAbs(target) {
		return err
	}
	if target = path.Join(path.Dir(link), target); filepath.IsLocal(target) {
		return s.extract(ctx, target)
	}
	return errors.Join(os.Remove(copied), os.Symlink(filepath.Join(s.root, target), copied))
}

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
