package addons

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
)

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
