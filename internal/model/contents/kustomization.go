package contents

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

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
