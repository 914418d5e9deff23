package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/kopscodecs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

const (
	changesFile = "changes.yaml"
	specsDir    = "specs"
)

// A Change is an entry of the log of what was applied. There is one whenever the revision or kops's spec is another than before.
type Change struct {
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	Author
	Consequences []string `json:"consequences,omitempty"`
	// UndoTo is the number of the change that this one has gone back to, if it is an undo.
	UndoTo      int    `json:"undoTo,omitempty"`
	Revision    string `json:"revision"`
	KopsVersion string `json:"kopsVersion"`
	// Specs is the digest of the Cluster and the groups that kops had applied. It is empty if those were not known.
	Specs string `json:"specs,omitempty"`
	// Inputs is a digest of the config and the images. A pause changes the revision, but neither this nor Specs.
	Inputs string `json:"inputs"`
}

// An Author says where a change came from.
type Author struct {
	User    string `json:"user"`
	Command string `json:"command"`
	// Commit is that of the git repository which the input files were in, if any.
	Commit string `json:"commit,omitempty"`
}

type changesDocument struct {
	metav1.TypeMeta
	Changes []Change `json:"changes"`
}

type specsDocument struct {
	metav1.TypeMeta
	Documents []*kube.Object `json:"documents"`
}

// Changes returns the log, the oldest first.
func (f *Folder) Changes(ctx context.Context) ([]Change, error) {
	var stored changesDocument
	err := f.readRecord(ctx, changesFile, &stored)
	return stored.Changes, err
}

// Specs returns the Cluster and the groups of a change.
func (f *Folder) Specs(ctx context.Context, change Change) ([]*kube.Object, error) {
	var stored specsDocument
	err := f.readRecord(ctx, specsFile(change), &stored)
	if err == nil && (change.Specs == "" || specsDigest(stored.Documents) != change.Specs) {
		err = fmt.Errorf("kops's spec at the time of change %d is not stored", change.Number)
	}
	return stored.Documents, err
}

// EarlierPackage returns the package of a change.
func (f *Folder) EarlierPackage(ctx context.Context, change Change) (*addons.Package, error) {
	if !revisionPattern.MatchString(change.Revision) {
		return nil, fmt.Errorf("change %d names no revision", change.Number)
	}
	return readRevision(ctx, f.revisionDir(change.Revision))
}

// LogChange adds a change to the log, unless the last one is the same. Without specs, kops's are taken to be those of the last one.
// A log that cannot be read is begun anew, since nothing but `rollout undo` rests on it.
func (f *Folder) LogChange(ctx context.Context, change Change, specs []*kube.Object) error {
	log, err := f.Changes(ctx)
	if err != nil && !errors.Is(err, errUnreadable) {
		return err
	}
	var last Change
	if len(log) > 0 {
		last = log[len(log)-1]
	}
	if change.Number, change.Specs = last.Number+1, last.Specs; specs != nil {
		change.Specs = specsDigest(specs)
	}
	if change.Revision == last.Revision && change.Specs == last.Specs && change.KopsVersion == last.KopsVersion {
		return nil
	}
	if specs != nil {
		if err := f.writeRecord(ctx, specsFile(change), specsDocument{typeOf("Specs"), specs}, false); err != nil {
			return err
		}
	}
	log = append(log, change)
	return f.keepChanges(ctx, log, log[max(0, len(log)-keptRevisions):])
}

// ForgetChanges removes the log.
func (f *Folder) ForgetChanges(ctx context.Context) error {
	log, _ := f.Changes(ctx) // one that cannot be read goes all the same
	return f.keepChanges(ctx, log, nil)
}

// keepChanges cuts the log down to some of its entries, and removes the specs of the others.
func (f *Folder) keepChanges(ctx context.Context, all, kept []Change) error {
	err := f.writeRecord(ctx, changesFile, changesDocument{typeOf("Changes"), kept}, len(kept) == 0)
	for _, name := range lists.Without(lists.Set(lists.Map(all, specsFile)), lists.Map(kept, specsFile)) {
		if err == nil {
			err = remove(ctx, f.dir.Join(name))
		}
	}
	return err
}

func specsFile(change Change) string { return specsDir + "/" + path.Base(change.Specs) + ".yaml" }

func specsDigest(specs []*kube.Object) string {
	data, _ := json.Marshal(specs) // they were read from YAML
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// Specs returns the Cluster and the groups in one form, however they were written, and less what kops changes in their metadata with each edit.
func (c *Cluster) Specs() (specs []*kube.Object, err error) {
	objects := []runtime.Object{c.Spec}
	for _, group := range slices.SortedFunc(slices.Values(c.Groups), func(a, b *kops.InstanceGroup) int { return strings.Compare(a.Name, b.Name) }) {
		group = group.DeepCopy()
		metav1.SetMetaDataLabel(&group.ObjectMeta, kops.LabelClusterName, c.Name)
		objects = append(objects, group)
	}
	for _, object := range objects {
		spec := new(kube.Object)
		data, err := kopscodecs.ToVersionedYaml(object)
		if err := cmp.Or(err, yaml.Unmarshal(data, spec)); err != nil {
			return nil, err
		}
		spec.SetGeneration(0)
		spec.SetCreationTimestamp(metav1.Time{})
		specs = append(specs, spec)
	}
	return specs, nil
}

// SpecsDigest is what a Change has for the Cluster and the groups as they are.
func (c *Cluster) SpecsDigest() string {
	specs, _ := c.Specs() // what kops's codec has read, it can write
	return specsDigest(specs)
}
