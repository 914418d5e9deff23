package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// A Conflict is a field to which one of our patches gives another value than its manager did.
// The patcher never forces, so the API server refuses the whole patch of that object.
type Conflict struct {
	Object        kube.ID
	Path, Manager string
	// Live and Ours are the two values, as Show prints them.
	Live, Ours string
	// file is the patch's key in the patcher's ConfigMap. It is empty if forcing that file would take a field from kops.
	file string
}

// PatchConflicts returns the conflicts between a package's patches and the live objects.
func PatchConflicts(p *contents.Package, live []*kube.Object) []Conflict {
	var found []Conflict
	for _, patch := range p.Patches {
		// An object of ours that is patched is about to pass to kops, which will set it anew.
		if object := kube.Find(live, patch); object != nil && !kube.IsOurs(object) {
			found = append(found, conflictsOf(object, patch)...)
		}
	}
	for name, data := range p.Files {
		file, isPatch := strings.CutPrefix(name, addons.PatchesDir)
		if !isPatch || len(found) == 0 {
			continue
		}
		patches, _ := kube.Parse(data) // p.Patches came from these
		inFile := func(c Conflict) bool {
			return slices.ContainsFunc(patches, func(patch *kube.Object) bool { return kube.IDOf(patch) == c.Object })
		}
		for i, conflict := range found {
			if inFile(conflict) && !slices.ContainsFunc(found, func(c Conflict) bool { return c.WithKops() && inFile(c) }) {
				found[i].file = file
			}
		}
	}
	return found
}

// WithKops reports whether the field is kops's, and so must leave our patch.
func (c Conflict) WithKops() bool { return c.Manager == names.KopsManager }

// String reads "spec.limits.cpu is 7, set by the manager kubectl-patch, and our patch says 100".
func (c Conflict) String() string {
	return printable(fmt.Sprintf("%s is %s, set by the manager %s, and our patch says %s", c.Path, c.Live, c.Manager, c.Ours))
}

// TakeBack returns the command that frees the field, or "" if that would fight kops. kubectl writes a command in our namespace.
// To set the field by hand would leave it with the other manager, and to remove it would leave a pool without its limit for a while.
func (c Conflict) TakeBack(kubectl func(args ...string) string) string {
	if c.file == "" {
		return ""
	}
	return kubectl("get", "configmap", names.Patcher, "-o", "jsonpath={.data."+strings.ReplaceAll(c.file, ".", `\.`)+"}") + " | " +
		kubectl("apply", "--server-side", "--force-conflicts", "--field-manager="+names.Manager, "-f", "-")
}

// conflictsOf returns one conflict for each manager of each field that keeps a patch from a live object.
func conflictsOf(live, patch *kube.Object) []Conflict {
	var found []Conflict
	for _, d := range kube.Conflicts(live, patch) {
		for _, manager := range d.Managers {
			found = append(found, Conflict{Object: kube.IDOf(live), Path: d.Path, Manager: manager, Live: Show(d.Path, d.Live), Ours: Show(d.Path, d.Wanted)})
		}
	}
	return found
}
