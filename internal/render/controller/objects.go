package controller

import (
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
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
