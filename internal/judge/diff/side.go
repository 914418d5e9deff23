package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
)

// A side is one of the two packages. An empty one stands for the cluster with only what kops gives it.
type side struct {
	*contents.Package
	// objects has those that no stage of the comparison has dealt with yet.
	objects map[kube.ID]*object
}

// An object is a Kubernetes object as far as the package knows it.
type object struct {
	id     kube.ID
	fields map[string]any
	// patch is set if the object is kops's, and fields has only what we set on it.
	patch bool
}

// readSide parses a package. If that is nil, the other one says which cluster it is about.
func readSide(p *addons.Package, parsed *contents.Package, other *addons.Package) (_ *side, err error) {
	if parsed == nil || p == nil {
		if parsed, err = contents.Parse(p); err != nil {
			return nil, err
		}
	}
	if p == nil {
		if parsed.Metadata = other.Metadata; !readsKopsQueue(parsed.Metadata) {
			parsed.InterruptionQueue = ""
		}
	}
	s := &side{Package: parsed, objects: map[kube.ID]*object{}}
	for i, u := range slices.Concat(s.Objects, s.Patches) {
		id := kube.IDOf(u)
		if id.Kind == "" || id.Name == "" {
			return nil, errors.New("an object lacks its kind or name")
		}
		if s.objects[id] != nil {
			return nil, fmt.Errorf("%s is in the package twice", id)
		}
		s.objects[id] = newObject(u, i >= len(s.Objects))
	}
	for _, name := range s.KopsPools {
		s.addEmptyPatch(nodePoolID(name))
		s.addEmptyPatch(nodeClassID(name))
	}
	return s, nil
}

func readsKopsQueue(m addons.Metadata) bool {
	return m.Mode == addons.Extend && m.InterruptionQueue == names.Cluster(m.Cluster).KopsQueue()
}

// newObject returns a copy of u, with the API server's defaults.
func newObject(u *kube.Object, patch bool) *object {
	// A patch may lack the parents of a defaulted field, which the patched object has.
	parents := map[string][]string{kube.NodePool: {"spec", "template", "spec"}, kube.NodeClass: {"spec"}}[u.GetKind()]
	if parents != nil && kube.Lookup(u.Object, parents...) == nil {
		u = &kube.Object{Object: drift.With(u.Object, map[string]any{}, parents...)}
	}
	o := &object{id: kube.IDOf(u), fields: kube.WithDefaults(u).Object, patch: patch}
	o.dropStandInDigest()
	return o
}

// addEmptyPatch stands for an object of kops's that we do not patch, unless the package has that object.
func (s *side) addEmptyPatch(id kube.ID) {
	if s.objects[id] == nil {
		u := &kube.Object{}
		u.SetGroupVersionKind(schema.GroupVersionKind{Group: id.Group, Version: "v1", Kind: id.Kind})
		u.SetNamespace(id.Namespace)
		u.SetName(id.Name)
		s.objects[id] = newObject(u, true)
	}
}

func idOf(kind, name string) kube.ID { return kube.IDOf(kube.KindNamed(kind).Object(name)) }

func nodePoolID(name string) kube.ID  { return idOf(kube.NodePool, name) }
func nodeClassID(name string) kube.ID { return idOf(kube.NodeClass, name) }

// sortedIDs returns the ids of the objects in all the maps, each once.
func sortedIDs(all ...map[kube.ID]*object) []kube.ID {
	return slices.SortedFunc(maps.Keys(lists.Merged(all...)), func(a, b kube.ID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Path(), b.Path()))
	})
}

// pools returns the name of each pool, ours and kops's.
func (s *side) pools() []string {
	var pools []string
	for id, o := range s.objects {
		// A patch may outlive its pool, to remove the fields that it had set.
		if id == nodePoolID(id.Name) && (!o.patch || slices.Contains(s.KopsPools, id.Name)) {
			pools = append(pools, id.Name)
		}
	}
	return pools
}

// get returns the value at a path, or nil. The object may be nil.
func (o *object) get(path ...string) any {
	if o == nil {
		return nil
	}
	return kube.Lookup(o.fields, path...)
}
