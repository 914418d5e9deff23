// Package fleet reads the inputs of many clusters, and renders, writes, checks and compares their packages.
package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// ReadSources reads files, folders and standard input. A file that is named twice is read once.
// It returns when ctx ends, even if it is waiting for a terminal or a pipe.
func ReadSources(ctx context.Context, paths []string, stdin io.Reader) ([]generator.Source, error) {
	return parallel.Until(ctx, func(context.Context) ([]generator.Source, error) { return readSources(paths, stdin) })
}

func readSources(paths []string, stdin io.Reader) ([]generator.Source, error) {
	var sources []generator.Source
	var errs []error
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := filesAt(path)
		errs = append(errs, err)
		for _, file := range files {
			if id := identify(file); !seen[id] {
				seen[id] = true
				source, err := readSource(file, stdin)
				source.InFolder = !slices.Contains(paths, file)
				sources, errs = append(sources, source), append(errs, err)
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return sources, nil
}

func identify(file string) string {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		if absolute, err := filepath.Abs(target); err == nil {
			return absolute
		}
	}
	return file
}

func filesAt(path string) ([]string, error) {
	if path == Stdin || !isFolder(path) {
		return []string{path}, nil
	}
	names, err := InputFiles(os.DirFS(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: the folder has no input; that is any .yaml, .yml or .json file outside a rendered package", path)
	}
	return lists.Map(names, func(name string) string { return filepath.Join(path, name) }), nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// InputFiles lists the input files in a folder and below. Hidden files are not input, nor are those that a package
// lists as its own. Any other file in a package's folder is, or its cluster would drop out of sight.
func InputFiles(folder fs.FS) ([]string, error) {
	var names []string
	rendered := map[string]bool{}
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir():
			files, err := packageFiles(folder, name)
			for _, file := range files {
				rendered[path.Join(name, file)] = true
			}
			return err
		case hidden || rendered[name]:
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			if isSpecial(folder, name) {
				return fmt.Errorf("%s is a pipe, a socket or a device, and reading it might never end; move it out of the folder, or name it alone with -f", name)
			}
			names = append(names, name)
		case entry.Type()&fs.ModeSymlink != 0:
			// To pass over a folder in silence could lose a cluster its config, and to follow links can loop.
			if info, err := fs.Stat(folder, name); err == nil && info.IsDir() {
				return fmt.Errorf("%s is a link to a folder, which is not followed; move it, or name its siblings and it with -f", name)
			}
		}
		return nil
	})
	return names, err
}

func isSpecial(folder fs.FS, name string) bool {
	info, err := fs.Stat(folder, name)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// packageFiles returns the files of the package in dir, its index among them. It returns none if dir has no package.
func packageFiles(folder fs.FS, dir string) ([]string, error) {
	name := path.Join(dir, addons.IndexFile)
	if isSpecial(folder, name) {
		return nil, nil
	}
	data, _ := fs.ReadFile(folder, name) // one that is there and cannot be read is reported as an input
	if !bytes.Contains(data, []byte("apiVersion: "+names.Manager+"/")) || !bytes.Contains(data, []byte("kind: Package")) {
		return nil, nil
	}
	var index struct {
		Files []string `json:"files"`
	}
	if err := yaml.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s: %w; remove its folder, and render the package again", name, err)
	}
	return append(index.Files, addons.IndexFile), nil
}

func readSource(path string, stdin io.Reader) (generator.Source, error) {
	source, reader := generator.Source{Name: "<stdin>"}, stdin
	if path != Stdin {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return source, fmt.Errorf("%s: no such file or folder", path)
		}
		if err != nil {
			return source, err
		}
		defer file.Close()
		source.Name, reader = path, file
	}
	var err error
	// One byte more is enough for the loader to refuse it.
	if source.Data, err = io.ReadAll(io.LimitReader(reader, yamldoc.MaxFileSize+1)); err != nil {
		return source, fmt.Errorf("%s: %w", source.Name, err)
	}
	return source, nil
}
