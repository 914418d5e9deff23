package importer

import (
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// Where `helm template` or Argo CD has rendered the chart, only the Deployment is left. This file works its values out again.

// findDeployment takes the values of Karpenter's Deployment, if that is among the documents.
func (im *importer) findDeployment(docs []*document) {
	objectOf := func(doc *document) *kube.Object { return &kube.Object{Object: kube.Entries(doc.Value())} }
	for _, doc := range docs {
		if doc.kind() != kube.Deployment || controllerIn(objectOf(doc)) == nil || isOursOrKops(objectOf(doc)) {
			continue
		}
		doc.use = ReadValues
		account := &kube.Object{}
		if found := find(docs, "ServiceAccount", doc.Path("spec.template.spec.serviceAccountName").Text()); found != nil {
			found.use, account = ReadValues, objectOf(found)
		}
		im.takeDeployment(doc.String(), objectOf(doc), account.GetAnnotations()[names.RoleAnnotation])
	}
}

func isOursOrKops(object *kube.Object) bool {
	return kube.IsOurs(object) || object.GetLabels()[names.ManagedByLabel] == names.KopsManager
}

// controllerIn returns Karpenter's container, which the chart always tells the name of its Service, or nil.
func controllerIn(deployment *kube.Object) any {
	return lists.First(kube.Items(deployment.Object, "spec", "template", "spec", "containers"), func(container any) bool {
		return slices.ContainsFunc(kube.Items(container, "env"), isNamed("KARPENTER_SERVICE"))
	})
}

// isNamed tells the item of a list, such as a variable or a volume, that has a name.
func isNamed(name string) func(item any) bool {
	return func(item any) bool { return kube.Text(item, "name") == name }
}

// takeDeployment takes the version from a Deployment, since the image that runs has the last word. If no values are known, it takes those too.
func (im *importer) takeDeployment(where string, deployment *kube.Object, role string) {
	_, tag := release.SplitImage(kube.ControllerContainer(deployment).Image)
	values := map[string]any{}
	if len(im.found.values.layers) == 0 {
		values = valuesOf(deployment)
		mapAt(values, "serviceAccount", "annotations")[names.RoleAnnotation] = role
		if role == "" {
			delete(values, "serviceAccount")
		}
	}
	mapAt(values, "controller", "image")["tag"] = tag
	im.found.values.add(placeOf(where, values, &im.report))
}

// setByChart are the variables that the chart sets whatever its values are.
var setByChart = []string{"KUBERNETES_MIN_VERSION", "KARPENTER_SERVICE", "SYSTEM_NAMESPACE", "CPU_REQUESTS", "MEMORY_LIMIT"}

// valuesOf returns the values from which the chart would make a Deployment. The settings stay variables, which mean the same.
func valuesOf(deployment *kube.Object) map[string]any {
	spec := kube.SpecOf(deployment.DeepCopy())
	pod, container := kube.Entries(spec, "template", "spec"), controllerIn(deployment)
	labels := kube.Entries(spec, "template", "metadata", "labels")
	maps.DeleteFunc(labels, func(key string, _ any) bool { return kube.Lookup(spec, "selector", "matchLabels", key) != nil })
	annotations := kube.Entries(spec, "template", "metadata", "annotations")
	maps.DeleteFunc(annotations, func(key string, _ any) bool { return bookkeeping.MatchString(key) })
	// The chart gives a term without a selector that of its own pods, and so does the config.
	for _, term := range kube.Items(pod, "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution") {
		if jsondoc.Line(kube.Lookup(term, "labelSelector")) == jsondoc.Line(spec["selector"]) {
			delete(kube.Entries(term), "labelSelector")
		}
	}
	repository, _ := release.SplitImage(kube.Text(container, "image"))
	values := map[string]any{
		"replicas": spec["replicas"], "podLabels": labels, "podAnnotations": annotations,
		"nodeSelector": pod["nodeSelector"], "affinity": pod["affinity"], "tolerations": pod["tolerations"],
		"controller": map[string]any{
			"image":            map[string]any{"repository": repository},
			"resources":        kube.Lookup(container, "resources"),
			"env":              slices.DeleteFunc(slices.Clone(kube.Items(container, "env")), func(v any) bool { return slices.Contains(setByChart, kube.Text(v, "name")) }),
			"sidecarContainer": slices.DeleteFunc(kube.Items(pod, "containers"), isNamed(kube.Text(container, "name"))),
		},
	}
	for _, p := range podValues {
		switch {
		case p.in == "pod":
			values[p.value] = pod[p.field]
		case p.value == "controller.envFrom", p.value == "controller.extraVolumeMounts":
			mapAt(values, "controller")[p.value[len("controller."):]] = kube.Lookup(container, p.field)
		}
	}
	return values
}
