package importer

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file carries the values of Karpenter's Helm chart over to the config.

// readRelease takes the values of the live controller, unless the files have some.
func (im *importer) readRelease(setup *state.Setup) error {
	if im.found.crdRelease = setup.ReleaseOfCRDs; setup.ReleaseOfCRDs.Name != "" {
		im.warnOfCRDRelease(problem.Location{}, setup.ReleaseOfCRDs)
	}
	if setup.Controller == nil || isOursOrKops(setup.Controller.Raw) {
		return nil
	}
	v, helm := &im.found.values, state.HelmReleaseOf(setup.Controller)
	switch {
	case len(v.layers) > 0, helm.Name == "":
	case setup.Values.Err != nil:
		return problem.New("release-unread", "the Helm release %s could not be read: %v; run `helm get values %[1]s --namespace %[3]s --all > values.yaml`, and pass that file with -f",
			helm.Name, setup.Values.Err, helm.SecretNamespace())
	default:
		v.add(placeOf("the chart of the Helm release "+helm.Name, setup.Values.Value.Chart, &im.report))
		v.add(placeOf("the Helm release "+helm.Name, setup.Values.Value.User, &im.report))
	}
	if helm.Name != "" {
		im.noteOldController(helm)
	}
	if setup.Controller.RoleARN.Err != nil && len(v.layers) == 0 {
		return setup.Controller.RoleARN.Err
	}
	im.takeDeployment(kube.IDOf(setup.Controller.Raw).String(), setup.Controller.Raw, setup.Controller.RoleARN.Value)
	im.Account[ReadValues] = append(im.Account[ReadValues], "the cluster")
	return nil
}

func (im *importer) takeValues(ctx context.Context) error {
	v := &im.found.values
	if !v.given() {
		return nil
	}
	if im.kopsKarpenter().Enabled {
		im.report.Error("kops-has-karpenter", im.cluster.Cluster.At.Spec("karpenter.enabled"), "kops runs a Karpenter of its own, which Helm's values cannot configure; "+
			"set this to false for standalone mode, or leave the values out")
		return nil
	}
	if v.checkShapes(&im.report); im.report.Failed() {
		return nil
	}
	env := v.takeEnv()
	im.takeSettings(env)
	im.takeRole(env)
	onControlPlane := im.takePlacement()
	for _, field := range controllerFields {
		im.carry(strings.Split(field.value, "."), strings.Split("controller."+field.field, ".")...)
	}
	im.keepMemoryUnlimited()
	if onControlPlane && kube.Lookup(v.left, "hostNetwork") == true {
		im.leaveKopsItsPorts()
	}
	if err := errors.Join(im.takePodPatch(env), im.takeVersion(ctx)); err != nil {
		return err
	}
	if err := im.takeOtherEnv(ctx, env); err != nil {
		return err
	}
	for _, path := range v.rest() {
		if name := strings.Join(path, "."); slices.Contains(knownValues(), name) || len(path) > 1 && path[0] != "controller" {
			im.notKept("no-field", v.at(path...), "the config has no field for this value, so the controller does without it; if you need it, add an item to spec.patches")
		} else {
			im.notKept("ignored-by-chart", v.at(path...), "%s", ignoredByChart(name, knownValues()))
		}
	}
	return nil
}

// keepMemoryUnlimited lifts our default limit from a controller that has none, as the chart has none. A large cluster's needs several GiB.
func (im *importer) keepMemoryUnlimited() {
	if limits := im.config.spec("controller", "resources", "limits"); limits["memory"] == nil {
		limits["memory"] = 0
	}
}

// leaveKopsItsPorts moves the chart's default ports of a controller on the host's network, since kops's programs use them on the control plane.
func (im *importer) leaveKopsItsPorts() {
	if kube.Text(im.config.spec(), "iam", "role") == api.RoleControlPlane {
		return // these ports are then the defaults
	}
	for _, name := range kube.SortedKeys(controller.HostPorts) {
		if settings := im.config.spec("controller", "settings"); settings[name] == nil {
			settings[name] = controller.HostPorts[name]
			im.note("port-moved", "with hostNetwork, %s moves to %s, since the chart's default is one of kops's ports on the control plane", name, settings[name])
		}
	}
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
func (im *importer) takePlacement() (onControlPlane bool) {
	chosen := im.carry([]string{"nodeSelector"}, "controller", "nodeSelector")
	chosen = im.carry([]string{"affinity", "nodeAffinity"}, "controller", "affinity", "nodeAffinity") || chosen
	for _, kind := range []string{"podAffinity", "podAntiAffinity"} {
		im.carry([]string{"affinity", kind}, "controller", "affinity", kind)
	}
	spec := im.config.spec()
	if !chosen || kube.Text(spec, "iam", "role") == api.RoleControlPlane || kube.Lookup(spec, "controller", "nodeSelector", nodelabels.RoleLabelControlPlane20) != nil {
		im.note("on-control-plane", "the controller will run on the control plane; to move it, put a label of another group's nodes in spec.controller.nodeSelector, "+
			"beside `%s: null`", nodelabels.RoleLabelControlPlane20)
		return true
	}
	im.config.spec("controller", "nodeSelector")[nodelabels.RoleLabelControlPlane20] = nil
	if fields := im.config.spec("controller"); fields["replicas"] == nil {
		fields["replicas"] = 2 // as in the chart; our default counts the control plane's nodes
	}
	return false
}

// takeRole keeps the role that the controller has. With none, it has used its node's.
func (im *importer) takeRole(env variables) {
	v := &im.found.values
	annotation := []string{"serviceAccount", "annotations", names.RoleAnnotation}
	role, at := v.take(annotation...), v.at(annotation...)
	role, at = env.override(release.RoleSetting, role, at)
	if set, indirect := env[release.RoleSetting]; indirect {
		im.notKept("indirect-role", set.at, "the role's ARN is in another object, which is not read; to keep that role, write its ARN as spec.iam.role")
		delete(env, release.RoleSetting)
	}
	switch arn, _ := role.(string); {
	case strings.HasSuffix(arn, "/"+names.Cluster(im.Name).Role()):
	case role != nil:
		im.config.set(role, at, "iam", "role")
	case kube.Lookup(im.config.spec(), "iam", "role") != nil:
	case resolve.HasOIDCProvider(im.cluster.Cluster.Cluster):
		im.note("new-role", "the values name no IAM role, so the controller gets one of ours; add to spec.iam.statements whatever else yours allows")
	default:
		im.config.spec("iam")["role"] = api.RoleControlPlane
	}
}

// takeVersion keeps the release of Karpenter, so that the take-over is no upgrade.
func (im *importer) takeVersion(ctx context.Context) error {
	v := &im.found.values
	if repository := v.take("controller", "image", "repository"); repository != nil && im.kopsKarpenter().Image == "" {
		im.notKept("image-repository", v.at("controller", "image", "repository"), "the image is pulled from Karpenter's own registry, unless you set spec.karpenter.image in the Cluster")
	}
	v.take("controller", "image", "digest")
	v.take("controller", "image", "tag")
	version, at, known := v.version()
	if !known {
		if kube.Text(im.config.spec(), "controller", "version") == "" {
			im.Costs = append(im.Costs, diff.Effect{Code: "version-unknown", Consequence: diff.ReplacesNodes, May: true, Reason: "the input does not name one release of Karpenter, " +
				"so the config gives " + release.Standalone.Version.String() + "; pass the values that `helm get values --all` prints, or add controller.image.tag"})
		}
		return nil
	}
	switch oldest := release.OldestStandalone; {
	case version.Major != 1 || !release.KarpenterFor(version).Known() && !version.AtLeast(oldest):
		im.report.Error("version-too-old", at, "kops-karpenter ships Karpenter from %s on; upgrade the release with Helm first", oldest)
		return problem.Sorted(im.report.Errors)
	case !version.AtLeast(oldest):
		im.note("version-raised", "Karpenter goes from %s to %s, the oldest release that we ship; that upgrade replaces no node", version, oldest)
		version = oldest
	}
	im.config.set(version.String(), at, "controller", "version")

	// Only apply needs the CRDs of that release. Without them the config is still right, but is checked with the built-in ones.
	text, err := im.config.text()
	if err != nil {
		return err
	}
	_, err = im.generate(ctx, text)
	refused, _ := errors.AsType[generator.Problems](err)
	if i := slices.IndexFunc(refused, func(p generator.Problem) bool { return p.File == fileName && p.Field == "spec.controller.version" }); i >= 0 {
		im.config.lacksCRDs = true
		im.report.Warn("crds-needed", at, "before you apply the config: %s", refused[i].Message)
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
	var first *yamldoc.Place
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
