package controller

import (
	"bytes"
	"maps"
	"slices"

	"k8s.io/kops/pkg/assets"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Addon names the addon that holds the controller's objects, or else the patcher's.
func (c Controller) Addon() names.Addon {
	if c.Ours {
		return names.ControllerAddon
	}
	return names.PatcherAddon
}

// Objects renders Karpenter itself, or else the job that patches the Karpenter of kops.
// poolPatches has the patches of each pool of kops's. The files hold all that the job applies, by their path in the package.
func (c Controller) Objects(poolPatches map[string][]*kube.Object) (objects []*kube.Object, files map[string][]byte, err error) {
	var batch kube.Batch
	files = map[string][]byte{}
	if c.Ours {
		batch.Add(c, "controller/serviceaccount",
			"controller/clusterrole", "controller/clusterrolebinding",
			"controller/lease-role", "controller/lease-rolebinding",
			"controller/dns-role", "controller/dns-rolebinding",
			"controller/deployment", "controller/service", "controller/poddisruptionbudget")
	} else {
		if files, err = c.patchFiles(poolPatches); err != nil {
			return nil, nil, err
		}
		values := map[string]any{"Image": c.Image.Name, "Files": files, "Pools": slices.Sorted(maps.Keys(poolPatches))}
		batch.Add(values, "patcher/serviceaccount", "patcher/role", "patcher/rolebinding")
		// Without pools there is no ClusterRole, since a rule with no resourceNames would cover every pool.
		if len(poolPatches) > 0 {
			batch.Add(values, "patcher/clusterrole", "patcher/clusterrolebinding")
		}
		batch.Add(values, "patcher/configmap", "patcher/cronjob")
	}
	if c.ServiceMonitor.Enabled {
		batch.Add(c, "controller/servicemonitor")
	}
	return batch.Objects, files, batch.Err
}

func (c Controller) patchFiles(poolPatches map[string][]*kube.Object) (map[string][]byte, error) {
	// The Deployment's patch is shipped even when it is empty, since applying it removes the settings of an earlier one.
	deployment, err := kube.Render("patcher/deployment-patch", c)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for pool, patches := range poolPatches {
		if files[addons.PatchesDir+"pool-"+pool+".yaml"], err = kube.Marshal(patches...); err != nil {
			return nil, err
		}
	}
	files[addons.PatchesDir+"deployment.yaml"], err = kube.Marshal(deployment)
	return files, err
}

// CheckPatchesFit reports patch files that are too large for the patcher's ConfigMap.
func CheckPatchesFit(files map[string][]byte, at problem.Locator, report *problem.Report) {
	const maxConfigMap = 1 << 20
	size := 0
	for _, data := range files {
		size += len(data)
	}
	if size > maxConfigMap {
		report.Error("over-limit", at, "the patches take %d bytes, and their ConfigMap holds %d; list fewer pools, or use standalone mode", size, maxConfigMap)
	}
}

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

// NoteNewImage tells the user to copy an image that a package has and the published one, which may be nil, lacks.
func (c Controller) NoteNewImage(next, published *addons.Package, report *problem.Report) {
	hasImage := func(p *addons.Package) bool {
		return p != nil && bytes.Contains(p.Files[contents.ManifestFile(c.Addon())], []byte(" image: "+c.Image.Name+"\n"))
	}
	if c.Image.CopyOf != "" && hasImage(next) && !hasImage(published) {
		report.Note("your registry needs a new image, which `kops get assets --copy` does not copy; "+
			"before you apply this, run `crane copy %s %s`", c.Image.CopyOf, c.Image.Name)
	}
}
