package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// Write stores each package in dir/<cluster>, and none unless all can be.
func Write(dir string, packages []*addons.Package) error {
	for _, step := range []func(*addons.Package, string) error{(*addons.Package).CheckWrite, checkHoldsNoInput, (*addons.Package).Write} {
		errs := parallel.Map(packages, func(p *addons.Package) error { return step(p, filepath.Join(dir, p.Cluster)) })
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return nil
}

// checkHoldsNoInput keeps a package out of a folder that has the user's own specs or configs in it.
func checkHoldsNoInput(p *addons.Package, folder string) error {
	var errs []error
	files, _ := InputFiles(os.DirFS(folder)) // CheckWrite reports a folder that cannot be used
	for _, name := range files {
		if source, err := readSource(filepath.Join(folder, name), nil); err == nil && holdsInput.Match(source.Data) {
			errs = append(errs, fmt.Errorf("%s is input, and the package of %s would be written around it; give --out a folder of its own, such as packages", source.Name, p.Cluster))
		}
	}
	return errors.Join(errs...)
}

// holdsInput finds the documents that a render reads, in YAML or JSON.
var holdsInput = regexp.MustCompile(`\bkind"?:\s*["']?(Cluster|InstanceGroup|` + api.ConfigKind + `|` + api.FactsKind + `)\b`)

// PrintManifests writes the manifests of each package as one YAML stream.
func PrintManifests(w io.Writer, packages []*addons.Package) error {
	var docs [][]byte
	for _, p := range packages {
		for _, name := range contents.Manifests(p.Files) {
			docs = append(docs, append(fmt.Appendf(nil, "# %s/%s\n", p.Cluster, name), p.Files[name]...))
		}
	}
	_, err := w.Write(kube.Join(docs...))
	return err
}

// PrintJSON writes the whole of each package.
func PrintJSON(w io.Writer, packages []*addons.Package) error {
	type item struct {
		addons.Metadata
		Files map[string]string `json:"files"`
	}
	items := make([]item, len(packages))
	for i, p := range packages {
		items[i] = item{p.Metadata, map[string]string{}}
		for name, content := range p.Files {
			items[i].Files[name] = string(content)
		}
	}
	return display.WriteJSON(w, map[string]any{"apiVersion": api.Version, "kind": "PackageList", "items": items})
}

// Check reports whether any package in dir is not, byte for byte, what was rendered, and writes why to w.
func Check(w io.Writer, dir string, packages []*addons.Package) (stale bool, err error) {
	var summary strings.Builder
	var pairs []diff.Pair
	for _, fresh := range packages {
		folder := filepath.Join(dir, fresh.Cluster)
		stored, err := addons.Read(os.DirFS(folder))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			fmt.Fprintf(&summary, "%s is missing\n", folder)
		case err != nil:
			fmt.Fprintf(&summary, "%s is stale: %v\n", folder, err)
		default:
			if names := differing(stored, fresh); len(names) > 0 {
				fmt.Fprintf(&summary, "%s is stale: %s\n", folder, strings.Join(names, ", "))
				pairs = append(pairs, diff.Pair{Name: fresh.Cluster, Old: stored, New: fresh})
			}
		}
	}
	if len(pairs) > 0 {
		summary.WriteString("\n")
		err = diff.ComparePairs(pairs).WriteText(&summary)
	}
	_, writeErr := io.WriteString(w, summary.String())
	return summary.Len() > 0, cmp.Or(err, writeErr)
}

// Orphans returns the folders in dir that hold the package of a cluster which is not among the inputs.
func Orphans(dir string, inputs []*generator.Input) []string {
	rendered := lists.Map(inputs, (*generator.Input).ClusterName)
	var orphans []string
	entries, _ := os.ReadDir(dir) // a folder that cannot be read is reported by what writes or checks it
	for _, entry := range entries {
		if files, _ := packageFiles(os.DirFS(dir), entry.Name()); files != nil && !slices.Contains(rendered, entry.Name()) {
			orphans = append(orphans, filepath.Join(dir, entry.Name()))
		}
	}
	return orphans
}

// differing names the files that only one of two packages has, or that differ.
func differing(a, b *addons.Package) []string {
	names := diff.DifferingFiles(a, b)
	if !reflect.DeepEqual(a.Metadata, b.Metadata) {
		return lists.Set(names, []string{addons.IndexFile})
	}
	return names
}
