// Package contents knows what the files of a package mean: its objects and patches, its kops channel, and its AWS resources.
package contents

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"

	channels "k8s.io/kops/channels/pkg/api"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// A Package is what a cluster should have, parsed. The zero value wants nothing, as after `delete`.
// Its readers share it, so none may change it.
type Package struct {
	addons.Package
	// Objects are those of the manifests, but for the CRDs. Only few readers need these, and they are large: see CRDs.
	Objects []*kube.Object
	// Patches are what extend mode applies over kops's objects.
	Patches   []*kube.Object
	Channel   []*channels.AddonSpec
	Resources Resources
	Facts     api.FactsSpec
}

// Parse reads the files of a package. A nil package gives one that wants nothing.
func Parse(public *addons.Package) (*Package, error) {
	if public == nil {
		return &Package{}, nil
	}
	p := &Package{Package: *public}
	withoutCRDs := addons.Package{Files: maps.Clone(p.Files)}
	delete(withoutCRDs.Files, ManifestFile(names.CRDs))

	var objectsErr, patchesErr, channelErr error
	p.Objects, objectsErr = withoutCRDs.Objects()
	p.Patches, patchesErr = withoutCRDs.Patches()
	p.Channel, channelErr = ParseChannel(p.Files[addons.ChannelFile])
	resources, resourcesErr := ParseResources(p.Files)
	var facts api.Facts
	factsErr := yaml.Unmarshal(p.Files[addons.FactsFile], &facts)
	if factsErr != nil {
		factsErr = fmt.Errorf("%s: %w", addons.FactsFile, factsErr)
	}
	if err := errors.Join(objectsErr, patchesErr, channelErr, resourcesErr, factsErr); err != nil {
		return nil, err
	}
	p.Resources, p.Facts = *resources, facts.Spec
	return p, nil
}

// Empty reports whether this stands for no package at all.
func (p *Package) Empty() bool { return p.Files == nil }

// Public returns the package as the library has it, or nil if it is empty.
func (p *Package) Public() *addons.Package {
	if p.Empty() {
		return nil
	}
	return &p.Package
}

// CRDs parses the CRDs that the package ships.
func (p *Package) CRDs() ([]*kube.Object, error) {
	crds, err := kube.Parse(p.Files[ManifestFile(names.CRDs)])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ManifestFile(names.CRDs), err)
	}
	return crds, nil
}

// PendingPatches returns the patches that their live object does not have yet.
func (p *Package) PendingPatches(live []*kube.Object) []*kube.Object {
	return lists.Filter(p.Patches, func(patch *kube.Object) bool {
		object := kube.Find(live, patch)
		return object != nil && len(kube.ComparePatch(object, patch)) > 0
	})
}

// ShipsController reports whether the controller is ours, and not kops's.
func (p *Package) ShipsController() bool { return p.Mode == addons.Standalone }

// PatchesController reports whether the package adds to the controller that kops ships.
func (p *Package) PatchesController() bool { return p.Mode == addons.Extend }

// ControllerRole names the IAM role that the controller has with this package.
func (p *Package) ControllerRole() string {
	cluster := names.Cluster(p.Cluster)
	for _, need := range release.NeedsOf(p.Objects) {
		if need.Kind == release.NeedRole {
			return need.Name
		}
		if need.Kind == release.NeedInstanceRole {
			return cluster.ControlPlaneRole()
		}
	}
	return cluster.KopsRole()
}

// ManifestFile is where a package has the objects of an addon.
func ManifestFile(addon names.Addon) string { return addons.ManifestsDir + string(addon) + ".yaml" }

// PatchesIn returns the patches that the patcher among objects applies.
func PatchesIn(objects []*kube.Object) ([]*kube.Object, error) {
	var patches []*kube.Object
	for _, configMap := range kube.OfKind(kube.OfAddon(objects, names.PatcherAddon), kube.ConfigMap) {
		for _, name := range kube.SortedKeys(kube.Entries(configMap.Object, "data")) {
			parsed, err := kube.Parse([]byte(kube.Text(configMap.Object, "data", name)))
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", kube.Name(configMap), name, err)
			}
			patches = append(patches, parsed...)
		}
	}
	return patches, nil
}

// DigestAnnotation is what the kustomization puts on each object. kops records what it has applied, and this does that for others.
const DigestAnnotation = names.Manager + "/manifests"

// External reports whether someone other than kops applies the package's manifests.
func (p *Package) External() bool { return p.Delivery == api.DeliveryExternal }

// Manifests names the manifests among a package's files that hold any object, in the order in which they are applied.
func Manifests(files map[string][]byte) []string {
	return lists.Filter(lists.Map(names.Addons, ManifestFile), func(name string) bool { return len(bytes.TrimSpace(files[name])) > 0 })
}

// ManifestsDigest is the value of DigestAnnotation for a package's files.
func ManifestsDigest(files map[string][]byte) string {
	all := sha256.New()
	for _, name := range Manifests(files) {
		all.Write(files[name])
	}
	return "sha256:" + hex.EncodeToString(all.Sum(nil)[:8])
}

// AddKustomization adds the files with which others deliver a package: a kustomization, and a channel that lists nothing.
func AddKustomization(files map[string][]byte) (err error) {
	if files[addons.ChannelFile], err = marshalChannel(nil); err != nil {
		return err
	}
	kustomization, err := kube.Render("delivery/kustomization", map[string]any{
		"Manifests": Manifests(files), "Annotation": DigestAnnotation, "Digest": ManifestsDigest(files),
	})
	if err != nil {
		return err
	}
	files[addons.KustomizationFile], err = kube.Marshal(kustomization)
	return err
}
