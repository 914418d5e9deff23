package generator

import (
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// renderController renders Karpenter itself, or else the job that patches the Karpenter of kops.
func (d *draft) renderController() error {
	var batch kube.Batch
	if d.decided.Controller.Ours {
		d.files[contents.ManifestFile(names.CRDs)] = d.decided.CRDs.Manifest()
		batch.Add(d.decided.Controller,
			"controller/serviceaccount",
			"controller/clusterrole", "controller/clusterrolebinding",
			"controller/lease-role", "controller/lease-rolebinding",
			"controller/dns-role", "controller/dns-rolebinding",
			"controller/deployment", "controller/service", "controller/poddisruptionbudget")
	} else if err := d.addPatcher(&batch); err != nil {
		return err
	}
	if d.decided.Controller.ServiceMonitor.Enabled {
		batch.Add(d.decided.Controller, "controller/servicemonitor")
	}
	d.objects[d.mainAddon()] = batch.Objects
	return batch.Err
}

func (d *draft) mainAddon() names.Addon {
	if d.decided.Controller.Ours {
		return names.ControllerAddon
	}
	return names.PatcherAddon
}

// patcherValues is what the patcher's templates are given.
type patcherValues struct {
	Image string
	Files map[string]string
	Pools []string
}

func (d *draft) kubectlImage() string {
	return "registry.k8s.io/kubectl:v" + d.decided.Kubernetes.String()
}

// maxConfigMap is the API server's limit on a ConfigMap's data.
const maxConfigMap = 1 << 20

func (d *draft) addPatcher(batch *kube.Batch) error {
	// The Deployment's patch is shipped even when it is empty, since applying it removes the settings of an earlier one.
	deployment, err := kube.Render("patcher/deployment-patch", d.decided.Controller)
	if err != nil {
		return err
	}
	values := patcherValues{Image: d.kubectlImage(), Files: map[string]string{}, Pools: d.decided.Pools.Patched}
	patches := map[string][]*unstructured.Unstructured{"deployment.yaml": {deployment}}
	for _, name := range d.decided.Pools.Patched {
		patches["pool-"+name+".yaml"] = d.pools.Patches(name)
	}

	size := 0
	for name, objects := range patches {
		data, err := kube.Marshal(objects...)
		if err != nil {
			return err
		}
		d.files[path.Join(addons.PatchesDir, name)], values.Files[name] = data, string(data)
		size += len(data)
	}
	if size > maxConfigMap {
		d.report.Errorf(d.decided.Cluster.ConfigAt.Key("nodePools"), "the patches take %d bytes, and their ConfigMap holds %d; list fewer pools, or use standalone mode", size, maxConfigMap)
	}

	batch.Add(values, "patcher/serviceaccount", "patcher/role", "patcher/rolebinding")
	// Without pools there is no ClusterRole, since a rule with no resourceNames would cover every pool.
	if len(values.Pools) > 0 {
		batch.Add(values, "patcher/clusterrole", "patcher/clusterrolebinding")
	}
	batch.Add(values, "patcher/configmap", "patcher/cronjob")
	return nil
}
