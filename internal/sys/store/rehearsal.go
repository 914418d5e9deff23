package store

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/kops/registry"
	"k8s.io/kops/util/pkg/vfs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// A Rehearsal has what `kops update cluster --yes` would write, as kops itself has worked it out.
type Rehearsal struct {
	// Files has those of the state store, by their bucket and key, as in state/prod.example.com/kops-version.txt.
	Files map[string][]byte
	// LaunchTemplates has those of the autoscaling groups, by their names.
	LaunchTemplates map[string]LaunchTemplate
}

// A LaunchTemplate is what a node of an autoscaling group boots from.
type LaunchTemplate struct {
	Image    string
	UserData []byte
}

// After returns the cluster as kops will leave it. Our own folder and the additional objects are still read from the state store.
func (c *Cluster) After(ctx context.Context, rehearsal *Rehearsal) (*Cluster, error) {
	after := *c
	after.Rehearsal = rehearsal
	if err := after.readApplied(ctx); err != nil {
		return nil, err
	}
	if after.Completed == nil || after.KopsVersion == "" {
		return nil, errors.New("kops's output lacks the files of the state store")
	}
	return &after, nil
}

// kopsFile returns a file that `kops update cluster` writes, or nil. Each is read once, since several checks need the same ones.
func (c *Cluster) kopsFile(ctx context.Context, file vfs.Path) ([]byte, error) {
	if c.Rehearsal != nil {
		return c.Rehearsal.Files[keyOf(file)], nil
	}
	if data, found := c.read.kopsFiles.Load(file.Path()); found {
		return data.([]byte), nil
	}
	data, err := ReadIfExists(ctx, file)
	if err == nil {
		c.read.kopsFiles.Store(file.Path(), data)
	}
	return data, err
}

// ChangedFiles names the files under the configBase that a rehearsal has otherwise than the state store.
func (c *Cluster) ChangedFiles(ctx context.Context, rehearsal *Rehearsal) ([]string, error) {
	changed, err := parallel.Calls(kube.SortedKeys(rehearsal.Files), func(key string) (string, error) {
		name, found := strings.CutPrefix(key, keyOf(c.ConfigBase)+"/")
		if !found {
			return "", nil
		}
		stored, err := c.kopsFile(ctx, c.ConfigBase.Join(name))
		if bytes.Equal(bytes.TrimSpace(stored), bytes.TrimSpace(rehearsal.Files[key])) {
			name = ""
		}
		return name, err
	})
	return lists.Without(changed, []string{""}), err
}

func keyOf(file vfs.Path) string { return strings.TrimPrefix(file.Path(), "s3://") }

// WithSpecs returns the cluster as `kops replace --force` would leave it, given the documents of a Cluster or of groups. It stores nothing.
func (c *Cluster) WithSpecs(documents []*kube.Object) (*Cluster, error) {
	edited := *c
	edited.Groups, edited.GroupFiles = slices.Clone(c.Groups), slices.Clone(c.GroupFiles)
	var errs []error
	for _, document := range documents {
		if document.GetKind() == "Cluster" {
			errs = append(errs, edited.replaceCluster(document))
		} else {
			errs = append(errs, edited.replaceGroup(document))
		}
	}
	return &edited, errors.Join(errs...)
}

func (c *Cluster) replaceCluster(document *kube.Object) error {
	document.SetGeneration(c.Spec.Generation + 1)
	file, cluster, err := encode[*kops.Cluster](withConfigBase(document, c.Spec.Spec.ConfigStore.Base))
	if err == nil && !equality.Semantic.DeepEqual(cluster.Spec, c.Spec.Spec) {
		c.Spec, c.SpecFile, c.Unstored = cluster, file, append(c.Unstored, file)
	}
	return err
}

func (c *Cluster) replaceGroup(document *kube.Object) error {
	document.SetLabels(labels.Merge(document.GetLabels(), labels.Set{kops.LabelClusterName: c.Name}))
	file, group, err := encode[*kops.InstanceGroup](document)
	switch i := slices.IndexFunc(c.Groups, func(stored *kops.InstanceGroup) bool { return stored.Name == document.GetName() }); {
	case err != nil:
	case i < 0:
		c.Groups, c.GroupFiles, c.Unstored = append(c.Groups, group), append(c.GroupFiles, file), append(c.Unstored, file)
	case !equality.Semantic.DeepEqual(group.Spec, c.Groups[i].Spec):
		c.Groups[i], c.GroupFiles[i], c.Unstored = group, file, append(c.Unstored, file)
	}
	return err
}

// encode returns a document as a file, and as kops will read that.
func encode[T any](document *kube.Object) (file File, object T, err error) {
	file.Name = document.GetKind() + " " + document.GetName()
	if file.Data, err = kube.Marshal(document); err == nil {
		object, err = decode[T](file)
	}
	return file, object, err
}

// withConfigBase gives a Cluster a configBase, unless it has one.
func withConfigBase(cluster *kube.Object, base string) *kube.Object {
	field := []string{"spec", "configStore", "base"}
	if cluster.GroupVersionKind().Version == "v1alpha2" {
		field = []string{"spec", "configBase"}
	}
	if base != "" && kube.Text(cluster.Object, field...) == "" {
		_ = unstructured.SetNestedField(cluster.Object, base, field...) // decoding reports a spec that is no map
	}
	return cluster
}

// CopySpecs makes a local folder a state store in which kops finds the Cluster, its groups and the additional objects.
// It copies no key and no secret, which kops reads through the configBase.
func (c *Cluster) CopySpecs(ctx context.Context, dir string) error {
	var cluster kube.Object
	if err := yaml.Unmarshal(c.SpecFile.Data, &cluster); err != nil {
		return err
	}
	config, configErr := kube.Marshal(withConfigBase(&cluster, c.ConfigBase.Path()))
	additional, additionalErr := ReadIfExists(ctx, c.dir.Join(additionalFile))
	files, errs := map[string][]byte{registry.PathCluster: config, additionalFile: additional}, []error{configErr, additionalErr}
	for i, group := range c.Groups {
		files[path.Join(groupsDir, group.Name)] = c.GroupFiles[i].Data
	}
	for name, data := range files {
		errs = append(errs, put(ctx, vfs.NewFSPath(dir).Join(c.Name, name), data))
	}
	return errors.Join(errs...)
}

// UnstoredNames returns the kind and name of each spec that WithSpecs has changed.
func (c *Cluster) UnstoredNames() (names []string) {
	return lists.Map(c.Unstored, func(file File) string { return file.Name })
}
