package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file carries the values of Karpenter's Helm chart over to the config.

// readRelease takes the values of a live release, unless the files have some.
func (im *importer) readRelease(setup *state.Setup) error {
	if crds := setup.ReleaseOfCRDs; crds.Name != "" {
		im.report.Warnf(input.Location{File: "the Helm release " + crds.Name}, "`helm uninstall` would delete Karpenter's CRDs, and so every pool and node; "+
			"have Helm forget this release instead, with `kubectl delete secret --namespace %s --selector %s`", crds.Namespace, crds.Selector())
	}
	if setup.Controller == nil {
		return nil
	}
	if manager := setup.Controller.Labels[names.ManagedByLabel]; manager == names.Manager || manager == names.KopsManager {
		return nil
	}
	v, helm, deployment := &im.found.values, state.HelmReleaseOf(setup.Controller), kube.IDOf(setup.Controller.Raw).String()
	switch {
	case v.given():
	case helm.Name == "":
		im.notKept(input.Location{File: deployment}, "no Helm release has installed this Karpenter, so only its version is kept; "+
			"pass the values that it was rendered from with -f, or put its settings under spec.controller")
	case setup.Values.Err != nil:
		return fmt.Errorf("the Helm release %s could not be read: %w; run `helm get values %[1]s --namespace %[3]s --all > values.yaml`, and pass that file with -f",
			helm.Name, setup.Values.Err, helm.Namespace)
	default:
		if err := errors.Join(
			v.addLive("the chart of the Helm release "+helm.Name, setup.Values.Value.Chart, &im.report),
			v.addLive("the Helm release "+helm.Name, setup.Values.Value.User, &im.report),
		); err != nil {
			return err
		}
	}
	// The image that runs has the last word.
	_, tag := release.SplitImage(kube.ControllerContainer(setup.Controller.Raw).Image)
	return v.addLive(deployment, map[string]any{"controller": map[string]any{"image": map[string]any{"tag": tag}}}, &im.report)
}

func (im *importer) takeValues(ctx context.Context) error {
	v := &im.found.values
	if !v.given() {
		return nil
	}
	if im.kopsKarpenter().Enabled {
		im.report.Errorf(im.cluster.Cluster.At.Spec("karpenter.enabled"), "kops runs a Karpenter of its own, which Helm's values cannot configure; "+
			"set this to false for standalone mode, or leave the values out")
		return nil
	}
	if v.checkShapes(&im.report); im.report.Failed() {
		return nil
	}
	env := v.takeEnv()
	im.takeSettings(env)
	im.takeRole(env)
	im.takePlacement()
	for _, field := range controllerFields {
		im.carry(strings.Split(field.value, "."), strings.Split("controller."+field.field, ".")...)
	}
	if err := errors.Join(im.takePodPatch(env), im.takeVersion(ctx)); err != nil {
		return err
	}
	if err := im.takeOtherEnv(ctx, env); err != nil {
		return err
	}
	for _, path := range v.rest() {
		im.notKept(v.at(path...), "the config has no field for this value, so the controller does without it; if you need it, add an item to spec.patches")
	}
	return nil
}

func (im *importer) kopsKarpenter() kops.KarpenterConfig {
	return ptr.Deref(im.cluster.Cluster.Spec.Karpenter, kops.KarpenterConfig{})
}

// controllerFields are the values that have a field under spec.controller.
var controllerFields = []struct{ value, field string }{
	{"controller.resources", "resources"},
	{"podAnnotations", "podAnnotations"},
	{"podDisruptionBudget.maxUnavailable", "podDisruptionBudget.maxUnavailable"},
	{"podLabels", "podLabels"},
	{"replicas", "replicas"},
	{"serviceMonitor.additionalLabels", "serviceMonitor.labels"},
	{"serviceMonitor.enabled", "serviceMonitor.enabled"},
	{"serviceMonitor.metricRelabelings", "serviceMonitor.metricRelabelings"},
	{"serviceMonitor.relabelings", "serviceMonitor.relabelings"},
	{"tolerations", "tolerations"},
}

// carry moves a value to a field of the config's spec, and reports whether there was one.
func (im *importer) carry(from []string, to ...string) bool {
	value := im.found.values.take(from...)
	if value != nil {
		im.config.set(value, im.found.values.at(from...), to...)
	}
	return value != nil
}

// takePlacement leaves the controller on the control plane, unless the values choose its nodes.
func (im *importer) takePlacement() {
	chosen := im.carry([]string{"nodeSelector"}, "controller", "nodeSelector")
	chosen = im.carry([]string{"affinity", "nodeAffinity"}, "controller", "affinity", "nodeAffinity") || chosen
	for _, kind := range []string{"podAffinity", "podAntiAffinity"} {
		im.carry([]string{"affinity", kind}, "controller", "affinity", kind)
	}
	spec := im.config.spec()
	if !chosen || kube.Text(spec, "iam", "role") == api.RoleControlPlane || kube.Lookup(spec, "controller", "nodeSelector", nodelabels.RoleLabelControlPlane20) != nil {
		im.Notes = append(im.Notes, "the controller will run on the control plane; docs/placement.md shows how to move it")
		return
	}
	im.config.spec("controller", "nodeSelector")[nodelabels.RoleLabelControlPlane20] = nil
	if controller := im.config.spec("controller"); controller["replicas"] == nil {
		controller["replicas"] = 2 // as in the chart; our default counts the control plane's nodes
	}
}

// takeRole keeps the role that the controller has. With none, it has used its node's.
func (im *importer) takeRole(env variables) {
	v := &im.found.values
	annotation := []string{"serviceAccount", "annotations", names.RoleAnnotation}
	role, at := v.take(annotation...), v.at(annotation...)
	role, at = env.override(release.RoleSetting, role, at)
	if set, indirect := env[release.RoleSetting]; indirect {
		im.notKept(set.at, "the role's ARN is in another object, which is not read; to keep that role, write its ARN as spec.iam.role")
		delete(env, release.RoleSetting)
	}
	switch arn, _ := role.(string); {
	case strings.HasSuffix(arn, "/"+names.Cluster(im.Name).Role()):
	case role != nil:
		im.config.set(role, at, "iam", "role")
	case kube.Lookup(im.config.spec(), "iam", "role") != nil:
	case resolve.HasOIDCProvider(im.cluster.Cluster.Cluster):
		im.Notes = append(im.Notes, "the values name no IAM role, so the controller gets one of ours; add to spec.iam.statements whatever else yours allows")
	default:
		im.config.spec("iam")["role"] = api.RoleControlPlane
	}
}

// takeVersion keeps the release of Karpenter, since another one may replace nodes.
func (im *importer) takeVersion(ctx context.Context) error {
	v := &im.found.values
	if repository := v.take("controller", "image", "repository"); repository != nil && im.kopsKarpenter().Image == "" {
		im.notKept(v.at("controller", "image", "repository"), "the image is pulled from Karpenter's own registry, unless you set spec.karpenter.image in the Cluster")
	}
	v.take("controller", "image", "digest")
	v.take("controller", "image", "tag")
	at := v.at("controller", "image", "tag")
	version, known := release.VersionOfImage("controller:" + at.Text())
	if !known {
		if kube.Text(im.config.spec(), "controller", "version") == "" {
			im.Costs = append(im.Costs, diff.Effect{Consequence: diff.ReplacesNodes, May: true, Reason: "the values do not name your release of Karpenter, " +
				"so the config gives " + release.Standalone.Version.String() + "; use those that `helm get values --all` prints, or add controller.image.tag"})
		}
		return nil
	}
	switch oldest := release.OldestStandalone; {
	case version.Major != 1 || !release.KarpenterFor(version).Known() && !version.AtLeast(oldest):
		im.report.Errorf(at, "kops-karpenter ships Karpenter from %s on; upgrade the release with Helm first", oldest)
		return problems(im.report.Errors)
	case !version.AtLeast(oldest):
		im.Notes = append(im.Notes, fmt.Sprintf("Karpenter goes from %s to %s, the oldest release that we ship; that upgrade replaces no node", version, oldest))
		version = oldest
	}
	im.config.set(version.String(), at, "controller", "version")

	// Only update needs the CRDs of that release. Without them the config is still right, but is checked with the built-in ones.
	_, err := im.generate(ctx)
	refused, _ := errors.AsType[generator.Problems](err)
	if i := slices.IndexFunc(refused, func(p generator.Problem) bool { return p.File == fileName && p.Field == "spec.controller.version" }); i >= 0 {
		im.config.lacksCRDs = true
		im.report.Warnf(at, "before you apply the config: %s", refused[i].Message)
	}
	return nil
}

// podValues are the values that the chart copies into the Deployment, where a patch can put them too.
var podValues = []struct{ value, in, field string }{
	{"revisionHistoryLimit", "Deployment", "revisionHistoryLimit"},
	{"strategy", "Deployment", "strategy"},
	{"dnsConfig", "pod", "dnsConfig"},
	{"dnsPolicy", "pod", "dnsPolicy"},
	{"extraVolumes", "pod", "volumes"},
	{"hostNetwork", "pod", "hostNetwork"},
	{"imagePullSecrets", "pod", "imagePullSecrets"},
	{"initContainers", "pod", "initContainers"},
	{"podSecurityContext", "pod", "securityContext"},
	{"priorityClassName", "pod", "priorityClassName"},
	{"schedulerName", "pod", "schedulerName"},
	{"terminationGracePeriodSeconds", "pod", "terminationGracePeriodSeconds"},
	{"controller.envFrom", "container", "envFrom"},
	{"controller.extraVolumeMounts", "container", "volumeMounts"},
	{"controller.securityContext", "container", "securityContext"},
	{"imagePullPolicy", "container", "imagePullPolicy"},
}

func (im *importer) takePodPatch(env variables) error {
	v := &im.found.values
	v.dropTokenVolume(env)
	parts := map[string]map[string]any{"Deployment": {}, "pod": {}, "container": {}}
	var first *input.Place
	for _, p := range podValues {
		path := strings.Split(p.value, ".")
		value := v.take(path...)
		// With the control plane's role, these two are ours already.
		if kube.Text(im.config.spec(), "iam", "role") == api.RoleControlPlane && p.value == "hostNetwork" || p.value == "dnsPolicy" && value == "Default" {
			continue
		}
		if value != nil {
			if parts[p.in][p.field] = value; first == nil {
				first = new(v.at(path...))
			}
		}
	}
	if first == nil {
		return nil
	}
	if container := parts["container"]; len(container) > 0 {
		container["name"] = names.ControllerContainer
		parts["pod"]["containers"] = []any{container}
	}
	if len(parts["pod"]) > 0 {
		mapAt(parts["Deployment"], "template")["spec"] = parts["pod"]
	}
	deployment := kube.KindNamed(kube.Deployment).Object(names.Controller)
	deployment.Object["spec"] = parts["Deployment"]
	return im.addPatch(deployment, *first)
}
