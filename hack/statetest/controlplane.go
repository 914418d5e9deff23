package statetest

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Deliver does to the API what the control plane does within a minute: it applies kops's addon, and ours by
// either way, prunes, records the hashes, and rolls the controller out. The patcher does not run.
func (a *API) Deliver() {
	s := a.store
	s.t.Helper()
	hashes := map[string]string{}
	var objects []*kube.Object
	c := s.Open()
	for _, addon := range []string{store.KarpenterAddon, store.AdditionalAddon} {
		manifest, err := c.BootstrapAddon(s.t.Context(), addon)
		s.check(err)
		parsed, err := kube.Parse(manifest)
		s.check(err)
		if objects = append(objects, parsed...); manifest != nil {
			hashes[addon] = contents.ManifestHash(manifest)
		}
	}
	folder, err := c.Folder(s.t.Context())
	s.check(err)
	if s.Channel && folder.Serving() { // a package that is withdrawn can still be read, but the channel does not list it
		p, err := contents.Parse(s.Published())
		s.check(err)
		a.Remove(func(o *kube.Object) bool { return p.Prunes(o) && kube.Find(p.Objects, o) == nil })
		for _, spec := range p.Channel {
			hashes[*spec.Name] = spec.ManifestHash
			objects = append(objects, lists.Filter(p.Objects, func(o *kube.Object) bool { return kube.AddonOf(o).Name() == *spec.Name })...)
		}
	}
	for _, object := range lists.Filter(objects, func(o *kube.Object) bool { return o.GetKind() != kube.CRD }) {
		if object.GetKind() == kube.Deployment {
			replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
			replicas = max(replicas, 1)
			object.Object["status"] = map[string]any{"replicas": replicas, "updatedReplicas": replicas, "availableReplicas": replicas}
		}
		if live := a.Get(object.GetKind(), object.GetName()); live != nil && (kube.IsPatched(live) && !kube.IsOurs(object) || kube.IsManagedBy(live, names.RestraintManager)) {
			a.Apply(object, names.KopsManager) // it keeps what we have set
		} else {
			a.Put(object)
		}
	}
	for _, addon := range slices.Sorted(maps.Keys(hashes)) {
		a.Record(addon, hashes[addon])
	}
}
