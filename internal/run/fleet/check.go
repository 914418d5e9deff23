package fleet

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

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
	if _, err := io.WriteString(w, summary.String()); err != nil || len(pairs) == 0 {
		return summary.Len() > 0, err
	}
	if _, err := io.WriteString(w, "\n"); err != nil {
		return true, err
	}
	return true, diff.ComparePairs(pairs).WriteText(w)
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
