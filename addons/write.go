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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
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
	both := lists.Set(old, current)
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

const indexKind = "Package"

// index is package.yaml. It gives the format's version, and tells our files from other people's.
type index struct {
	metav1.TypeMeta
	Metadata
	Files []string `json:"files"`
}

// Index returns the content of package.yaml, which holds the metadata and lists the files.
func (p *Package) Index() ([]byte, error) {
	return marshalIndex(p.Metadata, p.paths())
}

func marshalIndex(metadata Metadata, files []string) ([]byte, error) {
	if err := checkPaths(files); err != nil {
		return nil, err
	}
	return yaml.Marshal(index{metav1.TypeMeta{APIVersion: api.Version, Kind: indexKind}, metadata, files})
}

// Read loads the package at the root of fsys. If there is none, the error is fs.ErrNotExist.
func Read(fsys fs.FS) (*Package, error) {
	idx, err := readIndex(fsys)
	if err != nil {
		return nil, err
	}
	p := &Package{Metadata: idx.Metadata, Files: make(map[string][]byte, len(idx.Files))}
	for _, name := range idx.Files {
		p.Files[name], err = fs.ReadFile(fsys, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s lists %s, which is missing; render the package again", IndexFile, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func readIndex(fsys fs.FS) (*index, error) {
	data, err := fs.ReadFile(fsys, IndexFile)
	if err != nil {
		return nil, err
	}
	var idx index
	if err := yaml.Unmarshal(data, &idx); err != nil {
		return nil, fmt.Errorf("%s: %w", IndexFile, err)
	}
	if idx.Kind != indexKind || idx.APIVersion != api.Version {
		return nil, fmt.Errorf("%s has kind %q and apiVersion %q; this release reads %s of %s",
			IndexFile, idx.Kind, idx.APIVersion, indexKind, api.Version)
	}
	return &idx, checkPaths(idx.Files)
}

func checkPaths(files []string) error {
	for _, name := range files {
		if !fs.ValidPath(name) || name == "." || name == IndexFile || strings.Contains(name, `\`) {
			return fmt.Errorf("%s: %q is not a file inside the package", IndexFile, name)
		}
	}
	return nil
}
