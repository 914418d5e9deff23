package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Helm, Flux and Argo CD delete what they no longer have, and a deleted pool or CRD takes its nodes with it.
// This file tells the user how to have each tool let go safely, which only they can do.

// A deliverer is a tool that has put an object in the cluster.
type deliverer struct {
	code problem.Code
	name string
	// letGo has the steps after which the tool no longer manages the object, and has not deleted it.
	letGo string
}

const (
	keepInArgo = "give each the annotation argocd.argoproj.io/sync-options: Prune=false,Delete=false, sync, and only then remove it from Git"
	keepInFlux = "give each the annotation kustomize.toolkit.fluxcd.io/prune: disabled, reconcile, and only then remove it from Git"
)

// delivererOf goes by the labels and annotations that each tool leaves. The name is empty if there are none.
func (im *importer) delivererOf(object *kube.Object) deliverer {
	mark := func(key string) string { return cmp.Or(object.GetAnnotations()[key], object.GetLabels()[key]) }
	application, _, _ := strings.Cut(cmp.Or(mark("argocd.argoproj.io/tracking-id"), mark("argocd.argoproj.io/instance")), ":")
	switch helm := state.HelmReleaseOf(object); {
	case helm.Name != "":
		return im.helmDeliverer(helm)
	case application != "":
		return deliverer{"delivered-by-argo", "the Argo CD application " + application, keepInArgo}
	case mark("kustomize.toolkit.fluxcd.io/name") != "":
		return deliverer{"delivered-by-flux", "the Flux Kustomization " + mark("kustomize.toolkit.fluxcd.io/name"), keepInFlux}
	case mark("app.kubernetes.io/instance") != "":
		return deliverer{"delivered-by-argo", "what seems to be the Argo CD application " + mark("app.kubernetes.io/instance"), keepInArgo}
	}
	return deliverer{}
}

func (im *importer) helmDeliverer(helm state.HelmRelease) deliverer {
	forget := "`" + im.commands.Kubectl("delete", "secret", "--namespace", helm.SecretNamespace(), "--selector", helm.Selector()) + "`"
	if helm.Flux.Name == "" {
		return deliverer{"delivered-by-helm", "the Helm release " + helm.Name, "do not uninstall the release, but have Helm forget it, with " + forget}
	}
	// Flux installs again when Helm's Secret is missing, and uninstalls when the HelmRelease is deleted, unless that is suspended.
	suspended := im.commands.Kubectl("get", "helmrelease", helm.Flux.Name, "--namespace", helm.Flux.Namespace, "--output", "jsonpath={.spec.suspend}")
	return deliverer{"delivered-by-flux-release", "the Flux HelmRelease " + helm.Flux.String(), fmt.Sprintf(
		"set spec.suspend: true on the HelmRelease in Git, and wait until `%s` prints true. Only then remove it from Git, and have Helm forget it, with %s", suspended, forget)}
}

// warnOfCRDRelease warns of a Helm release that deletes Karpenter's CRDs when it is uninstalled.
func (im *importer) warnOfCRDRelease(at problem.Locator, helm state.HelmRelease) {
	d := im.helmDeliverer(helm)
	im.report.Warn(d.code, at, "removing %s would delete Karpenter's CRDs, and so every pool and node; before you apply the config, %s", d.name, d.letGo)
}

// noteOldController says how to remove the controller of a Helm release, unless that release has to be let go of instead.
func (im *importer) noteOldController(helm state.HelmRelease) {
	d := im.helmDeliverer(helm)
	steps := "uninstall " + d.name + ", with `" + im.commands.Helm("uninstall", helm.Name, "--namespace", helm.Namespace, "--wait") + "`"
	if helm.Flux.Name != "" {
		steps = "remove " + d.name + " from Git. Flux then uninstalls the controller, which it would install again after `helm uninstall`"
	}
	if slices.ContainsFunc(im.found.objects, func(o *object) bool { return im.delivererOf(o.Object) == d }) || im.found.crdRelease == helm {
		steps = "delete the old controller's Deployment with kubectl, once " + d.name + " has let go of it"
	}
	im.note("old-controller", "before you apply the config, %s", steps)
}

// warnOfGitOps covers files from a GitOps repository, which lack the marks that the tool puts on the live objects.
func (im *importer) warnOfGitOps(docs []*document) {
	for _, doc := range docs {
		switch group := doc.Key("apiVersion").Text(); {
		case strings.Contains(group, ".toolkit.fluxcd.io/"):
			im.found.gitOps = deliverer{"delivered-by-flux", "it seems that Flux", keepInFlux}
		case strings.HasPrefix(group, "argoproj.io/") && strings.HasPrefix(doc.kind(), "Application"):
			im.found.gitOps = deliverer{"delivered-by-argo", "it seems that Argo CD", keepInArgo}
		}
		if doc.kind() != "HelmRelease" {
			continue
		}
		var helm state.HelmRelease
		helm.Flux.Name, helm.Flux.Namespace = doc.name(), cmp.Or(doc.Path("metadata.namespace").Text(), "flux-system")
		// Flux puts the target namespace before the name of a release that has none of its own.
		helm.Name = cmp.Or(doc.Path("spec.releaseName").Text(), strings.TrimPrefix(doc.Path("spec.targetNamespace").Text()+"-"+doc.name(), "-"))
		switch chart, _, _ := chartOf(doc, docs); chart {
		case crdChart:
			doc.use = ReadValues
			im.warnOfCRDRelease(doc.Path("metadata.name"), helm)
		case karpenterChart:
			im.noteOldController(helm)
		}
	}
}

// warnOfOtherOwners warns once for each tool that delivers some of the imported objects, and once of the field managers that will stay.
func (im *importer) warnOfOtherOwners(imported []*object) {
	delivered := map[deliverer][]*object{}
	var shared []*object
	var managers []string
	for _, o := range imported {
		if d := im.delivererOf(o.Object); d.name != "" || !im.found.live && im.found.gitOps.name != "" {
			d = cmp.Or(d, im.found.gitOps)
			delivered[d] = append(delivered[d], o)
		}
		if lasting := lists.Without(kube.ManagersOfSpec(o.Object), kube.KopsManagers); len(lasting) > 0 {
			shared, managers = append(shared, o), append(managers, lasting...)
		}
	}
	for d, objects := range delivered {
		im.report.Warn(d.code, objects[0].whole(), "%s delivers %s. It would undo our changes, and deletes what you remove there, which deletes a pool's nodes; "+
			"before you apply the config, %s", d.name, describe(objects), d.letGo)
	}
	if len(shared) > 0 {
		im.report.Warn("lasting-manager", shared[0].whole(), "%s will still own fields of %s, and such a field stays in the cluster when the config drops it; "+
			"once ours is applied, remove that field manager from each, as in `%s`", strings.Join(lists.Set(managers), " and "), describe(shared), im.removeManager(shared[0], managers[0]))
	}
}

// removeManager writes the command that takes a field manager off an object, and changes no value.
func (im *importer) removeManager(o *object, manager string) string {
	return strings.Join([]string{
		im.commands.Kubectl("get", kube.Name(o.Object), "--output", "json", "--show-managed-fields"),
		shell.Words("jq", fmt.Sprintf("{metadata: {managedFields: [.metadata.managedFields[] | select(.manager != %q)]}}", manager)),
		im.commands.Kubectl("patch", kube.Name(o.Object), "--type", "merge", "--patch-file", "/dev/stdin"),
	}, " | ")
}

// describe reads "the NodePool a, the NodePool b and 3 more".
func describe(objects []*object) string {
	const most = 5
	return display.List(lists.Map(objects, func(o *object) string { return "the " + o.String() }), most)
}
