package addons

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// Write stores the package in dir. It removes the files of an earlier package there that this
// one lacks, and refuses to touch a file that is not ours. If it is stopped, a second call finishes the job.
// Only their owner can read the config, the facts, the manifests and the patches.
func (p *Package) Write(dir string) error {
	ours, err := p.replaceable(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// A root keeps a symbolic link in the folder from leading out of it.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := p.writeOver(root, ours); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return nil
}

// CheckWrite returns the error with which Write would refuse dir, and changes nothing.
func (p *Package) CheckWrite(dir string) error {
	_, err := p.replaceable(dir)
	return err
}

// replaceable returns our files in dir, or an error for each file of someone else's that is in the way.
func (p *Package) replaceable(dir string) ([]string, error) {
	var ours []string
	switch old, err := readIndex(os.DirFS(dir)); {
	case err == nil:
		ours = old.Files
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	errs := []error{checkPaths(p.paths())}
	for _, name := range p.paths() {
		file := filepath.Join(dir, name)
		switch _, err := os.Lstat(file); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			errs = append(errs, err)
		case !slices.Contains(ours, name):
			errs = append(errs, fmt.Errorf("%s is in the way, and %s does not list it as ours; move it, or write elsewhere", file, IndexFile))
		}
	}
	return ours, errors.Join(errs...)
}

func (p *Package) writeOver(root *os.Root, old []string) error {
	// The index claims old and new files alike until the end, so none is ever disowned.
	current := p.paths()
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(old, current))))
	if err := p.writeIndex(root, both); err != nil {
		return err
	}
	for _, name := range current {
		if err := writeFile(root, name, p.Files[name]); err != nil {
			return err
		}
	}
	if len(both) == len(current) {
		return nil
	}
	for _, name := range old {
		if _, kept := p.Files[name]; kept {
			continue
		}
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if dir := path.Dir(name); dir != "." {
			_ = root.Remove(dir) // fails, as it should, unless the folder is now empty
		}
	}
	return p.writeIndex(root, current)
}

// writeIndex renames into place, since half an index would disown the files.
func (p *Package) writeIndex(root *os.Root, files []string) error {
	data, err := marshalIndex(p.Metadata, files)
	if err != nil || holds(root, IndexFile, data) {
		return err
	}
	const draft = "." + names.Manager + ".tmp"
	if err := root.WriteFile(draft, data, 0o644); err != nil {
		return err
	}
	return root.Rename(draft, IndexFile)
}

func writeFile(root *os.Root, name string, data []byte) error {
	mode := fs.FileMode(0o644)
	if mayHoldSecrets(name) {
		// WriteFile leaves the mode of a file that is there already.
		mode = 0o600
		if err := root.Chmod(name, mode); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if holds(root, name, data) {
		return nil
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return root.WriteFile(name, data, mode)
}

// mayHoldSecrets reports whether a file can have user data, a proxy's password, an environment variable or a ConfigMap in it.
func mayHoldSecrets(name string) bool {
	return name == ConfigFile || name == FactsFile || strings.HasPrefix(name, ManifestsDir) || strings.HasPrefix(name, PatchesDir)
}

func holds(root *os.Root, name string, data []byte) bool {
	old, err := root.ReadFile(name)
	return err == nil && bytes.Equal(old, data)
}
