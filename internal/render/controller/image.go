package controller

import (
	"bytes"
	"fmt"

	"k8s.io/kops/pkg/assets"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// An Image is that of the pod which the package ships: the controller's, or else the patcher's.
type Image struct {
	// Name is what the nodes pull.
	Name string
	// CopyOf is set if Name is in the registry of spec.assets, where someone has to copy this image.
	CopyOf string
}

// mirrored names an image in the registry or proxy of spec.assets, as kops would. A proxy fetches the image by itself.
func mirrored(c *input.Cluster, source string) Image {
	if c.Spec.Assets == nil {
		return Image{Name: source}
	}
	image := Image{Name: assets.NormalizeImage(assets.NewAssetBuilder(nil, c.Spec.Assets, false), source)}
	if c.Spec.Assets.ContainerRegistry != nil && image.Name != source {
		image.CopyOf = source
	}
	return image
}

// ImageNotes tells the user to copy an image that a package has and the published one, which may be nil, lacks.
func (c Controller) ImageNotes(next, published *addons.Package) []string {
	hasImage := func(p *addons.Package) bool {
		return p != nil && bytes.Contains(p.Files[contents.ManifestFile(c.Addon())], []byte(" image: "+c.Image.Name+"\n"))
	}
	if c.Image.CopyOf == "" || !hasImage(next) || hasImage(published) {
		return nil
	}
	return []string{fmt.Sprintf("your registry needs a new image, which `kops get assets --copy` does not copy; "+
		"before you apply this, run `crane copy %s %s`", c.Image.CopyOf, c.Image.Name)}
}
