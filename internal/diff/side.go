package diff

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// A side is one of the two packages, parsed.
type side struct {
	addons.Package
	// absent is set if there is no package, and this stands for the cluster without one.
	absent  bool
	objects map[string]*object
	cloud   *contents.Resources
	// nodeConfigs has the digest of each whole pool's node configuration.
	nodeConfigs map[string]string
}

// An object is a Kubernetes object as far as the package knows it.
type object struct {
	kind, name string
	fields     map[string]any
	// patch is set if the object is kops's, and fields has only what we set on it.
	patch bool
}

// readSide parses a package, but for the manifests that it has in common with the other. Either may be nil.
func readSide(p, other *addons.Package) (*side, error) {
	s := &side{objects: map[string]*object{}, absent: p == nil}
	if s.absent {
		p = without(other)
	}
	if other == nil {
		other = &addons.Package{}
	}
	s.Package = *p
	for _, name := range keys(p.Files) {
		// A pool that is the same on both sides still drifts when Karpenter changes.
		skip := name == contents.ManifestFile(names.CRDs) ||
			(name != contents.ManifestFile(names.Pools) && strings.HasPrefix(name, addons.ManifestsDir) && bytes.Equal(p.Files[name], other.Files[name]))
		if skip || !holdsObjects(name) {
			continue
		}
		if err := s.readObjects(name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, name := range s.KopsPools {
		s.assumeKopsObject(nodePoolID(name))
		s.assumeKopsObject(nodeClassID(name))
	}
	var facts api.Facts
	err := yaml.Unmarshal(p.Files[addons.FactsFile], &facts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", addons.FactsFile, err)
	}
	s.nodeConfigs = facts.Spec.History.NodeConfigs
	s.cloud, err = contents.ParseResources(p.Files)
	return s, err
}

// without returns what the cluster has when the package is not there: all that is kops's.
func without(p *addons.Package) *addons.Package {
	bare := &addons.Package{Metadata: p.Metadata}
	if !readsKopsQueue(p.Metadata) {
		bare.InterruptionQueue = ""
	}
	return bare
}

func readsKopsQueue(m addons.Metadata) bool {
	return m.Mode == addons.Extend && m.InterruptionQueue == names.Cluster(m.Cluster).KopsQueue()
}

func holdsObjects(file string) bool {
	return strings.HasPrefix(file, addons.ManifestsDir) || strings.HasPrefix(file, addons.PatchesDir)
}

func (s *side) readObjects(file string) error {
	parsed, err := kube.Parse(s.Files[file])
	if err != nil {
		return err
	}
	for _, u := range parsed {
		if u.GetKind() == "" || u.GetName() == "" {
			return errors.New("an object lacks its kind or name")
		}
		if _, taken := s.objects[idOf(u)]; taken {
			return fmt.Errorf("%s %s is in the package twice", u.GetKind(), u.GetName())
		}
		s.add(u, strings.HasPrefix(file, addons.PatchesDir))
	}
	return nil
}

func (s *side) add(u *unstructured.Unstructured, patch bool) {
	name := u.GetName()
	if namespace := u.GetNamespace(); namespace != "" {
		name = namespace + "/" + name
	}
	applyDefaults(u)
	s.objects[idOf(u)] = &object{kind: u.GetKind(), name: name, fields: u.Object, patch: patch}
}

// assumeKopsObject adds an object of kops's that we do not patch. That is the same as an empty patch.
func (s *side) assumeKopsObject(id string) {
	if _, known := s.objects[id]; !known {
		s.add(emptyObject(id), true)
	}
}

// An object's id is its kind, group, namespace and name, which is what the API server tells objects apart by.
const idSeparator = "\x00"

func objectID(kind, group, namespace, name string) string {
	return strings.Join([]string{kind, group, namespace, name}, idSeparator)
}

func idOf(u *unstructured.Unstructured) string {
	return objectID(u.GetKind(), u.GroupVersionKind().Group, u.GetNamespace(), u.GetName())
}

func nodePoolID(name string) string  { return objectID(nodePoolKind, nodePoolGroup, "", name) }
func nodeClassID(name string) string { return objectID(nodeClassKind, nodeClassGroup, "", name) }

func emptyObject(id string) *unstructured.Unstructured {
	parts := strings.SplitN(id, idSeparator, 4)
	u := &unstructured.Unstructured{}
	u.SetKind(parts[0])
	u.SetAPIVersion(strings.TrimPrefix(parts[1]+"/v1", "/"))
	u.SetNamespace(parts[2])
	u.SetName(parts[3])
	return u
}

// pools returns the name of each pool, ours and kops's.
func (s *side) pools() []string {
	var pools []string
	for id, o := range s.objects {
		// A patch may outlive its pool, to give back fields.
		if id == nodePoolID(o.name) && (!o.patch || slices.Contains(s.KopsPools, o.name)) {
			pools = append(pools, o.name)
		}
	}
	return pools
}

// get returns the value at a path, or nil. The object may be nil.
func (o *object) get(path ...string) any {
	if o == nil {
		return nil
	}
	return lookup(o.fields, path...)
}

func lookup(value any, path ...string) any {
	for _, key := range path {
		value = asMap(value)[key]
	}
	return value
}

func asMap(value any) map[string]any {
	m, _ := value.(map[string]any)
	return m
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

func asString(value any) string {
	s, _ := value.(string)
	return s
}
