// Package controller decides the settings, placement and resources of Karpenter's controller, and renders its objects.
package controller

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/versions"
)

// Controller is the decided controller.
type Controller struct {
	// Ours is set if the package ships the controller. Otherwise kops does, and the package patches it.
	Ours bool
	// Env is the variables that we set: nearly all if the controller is ours, and else those to patch in.
	Env []api.EnvVar
	// Gates has the value of every feature gate, whoever sets it.
	Gates          map[string]bool
	ServiceMonitor api.ServiceMonitor
	Placement
	Resources *corev1.ResourceRequirements
	Image     Image

	// These are set only if the controller is ours.
	Release   release.Karpenter
	Replicas  int32
	DNSPolicy string
	// UsesInstanceRole puts the pod on the host's network, and gives it no token for AWS.
	UsesInstanceRole          bool
	MaxUnavailable            intstr.IntOrString
	MetricsPort, HealthPort   int
	LeaseName, LeaseNamespace string
}

// Given is what the controller's values follow from.
type Given struct {
	Cluster *input.Cluster
	versions.Versions
	// Ours is set if the package ships the controller.
	Ours bool
	// UsesInstanceRole is set if the controller has the control plane's role. Otherwise one of ours assumes RoleARN.
	UsesInstanceRole bool
	RoleARN, Region  string
	// Queue is the interruption queue to connect the controller to, if any.
	Queue             string
	ControlPlaneNodes int32
}

// Decide reads spec.controller of the config and spec.karpenter of the Cluster.
func Decide(in Given, report *problem.Report) Controller {
	config, at := in.Cluster.Config.Controller, in.Cluster.ConfigAt.Key("controller")
	c := Controller{Ours: in.Ours, ServiceMonitor: config.ServiceMonitor, Gates: decideGates(in, report)}
	settings := readSettings(in, report)
	checkSettings(in.Cluster, in.Region, settings, c.Gates, report)
	if in.Ours {
		enableDRA(in.Cluster, settings, c.Gates, report)
		settings = withDefaults(in, settings, report)
	}
	c.Env = decideEnv(in, settings, c.Gates, report)
	c.Placement, c.Resources = decidePlacement(in, report), decideResources(in, report)
	c.MaxUnavailable = decideBudget(in, report)
	checkServiceMonitor(config.ServiceMonitor, at.Key("serviceMonitor"), report)
	if !in.Ours {
		if config.Replicas != nil {
			report.Error(setByKops, at.Key("replicas"), "kops sets the replicas of its Karpenter; remove this, or %s", useStandalone)
		}
		c.Image = mirrored(in.Cluster, "registry.k8s.io/kubectl:v"+in.Kubernetes.String())
		return c
	}

	c.Release, c.UsesInstanceRole = in.Karpenter, in.UsesInstanceRole
	c.Image, c.DNSPolicy = mirrored(in.Cluster, decideImage(in, report)), decideDNSPolicy(in, report)
	c.Replicas = decideReplicas(in, settings["disableLeaderElection"] == "true", report)
	// The settings are checked, so these parse.
	c.MetricsPort, _ = strconv.Atoi(settings["metricsPort"])
	c.HealthPort, _ = strconv.Atoi(settings["healthProbePort"])
	if c.MetricsPort == c.HealthPort {
		report.Error("port-taken", at.Key("settings"), "metricsPort and healthProbePort are both %d; change one", c.MetricsPort)
	}
	c.LeaseName = cmp.Or(settings["leaderElectionName"], "karpenter-leader-election")
	c.LeaseNamespace = cmp.Or(settings["leaderElectionNamespace"], names.Namespace)
	return c
}

// setByKops is the code for a field of the config that kops's own addon sets too.
const setByKops problem.Code = "set-by-kops"

const useStandalone = "use standalone mode (spec.karpenter.enabled: false)"

var imageForm = regexp.MustCompile(`^[\w.-]+(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@sha256:[0-9a-f]{64})?$`)

func decideImage(in Given, report *problem.Report) string {
	spec := in.Cluster.KopsKarpenter()
	image := cmp.Or(spec.Image, in.Karpenter.Image())
	at := in.Cluster.At.Spec("karpenter.image")
	if !imageForm.MatchString(image) {
		report.Error("bad-image", at, "%q is not an image; give one such as %s", spec.Image, in.Karpenter.Image())
	}
	if spec.LogEncoding != "" && spec.LogEncoding != "json" {
		report.Warn("not-used", in.Cluster.At.Spec("karpenter.logEncoding"), "Karpenter v1 always logs JSON; remove this")
	}
	return image
}

func decideReplicas(in Given, noLeader bool, report *problem.Report) int32 {
	at := in.Cluster.ConfigAt.Path("controller.replicas")
	replicas := ptr.Deref(in.Cluster.Config.Controller.Replicas, min(in.ControlPlaneNodes, 2))
	switch {
	case replicas < 0:
		report.Error("out-of-range", at, "this is negative; give 1 or 2")
	case replicas == 0:
		report.Warn("no-replicas", at, "with no replica, no node is launched or removed; give 1 or 2")
	}
	if replicas > 1 && noLeader {
		report.Error("no-leader", in.Cluster.ConfigAt.Path("controller.settings.disableLeaderElection"),
			"%d replicas would each launch and remove nodes; remove this, or set replicas: 1", replicas)
	}
	return replicas
}

func decideBudget(in Given, report *problem.Report) intstr.IntOrString {
	given, at := in.Cluster.Config.Controller.PodDisruptionBudget.MaxUnavailable, in.Cluster.ConfigAt.Path("controller.podDisruptionBudget.maxUnavailable")
	budget := ptr.Deref(given, intstr.FromInt32(1))
	switch scaled, err := intstr.GetScaledValueFromIntOrPercent(&budget, 100, true); {
	case given == nil:
	case !in.Ours:
		refuseKopsField(at, report)
	case err != nil || scaled < 0 || given.Type == intstr.String && (scaled > 100 || strings.ContainsAny(given.StrVal, "+-")):
		report.Error("out-of-range", at, "%q should be a number of pods, or a percentage such as 50%%", given)
	case scaled == 0:
		report.Warn("blocks-eviction", at, "no pod of the controller could ever be evicted, so `kops rolling-update cluster` would not get past its node; give 1")
	}
	return budget
}

// refuseKopsField reports a field of the config that kops's addon sets too.
func refuseKopsField(at problem.Locator, report *problem.Report) {
	report.Error(setByKops, at, "kops sets this for its Karpenter, and a patch cannot add to it; remove this, or %s", useStandalone)
}

// decideDNSPolicy takes the node's resolver, which works before any CoreDNS pod does. An IPv6-only pod needs CoreDNS's DNS64 to reach AWS.
func decideDNSPolicy(in Given, report *problem.Report) string {
	if !in.Cluster.Spec.IsIPv6Only() || in.UsesInstanceRole {
		return "Default"
	}
	if len(in.Cluster.Groups) > 0 && !slices.ContainsFunc(in.Cluster.Groups, alwaysHasWorker) {
		report.Warn("dns-on-own-nodes", in.Cluster.At.Spec("karpenter"),
			"on IPv6 Karpenter needs CoreDNS, which would have only Karpenter's nodes to run on; keep an ordinary group with minSize 1 or more")
	}
	return "ClusterFirst"
}

// alwaysHasWorker reports whether a group is an ASG of workers that is never empty. kops's default minSize is above zero.
func alwaysHasWorker(g *input.Group) bool {
	return g.Spec.Role.HasNode() && !g.IsKarpenterManaged() && ptr.Deref(g.Spec.MinSize, 1) > 0
}

// relabelActions says of each action whether it needs a targetLabel. The CRD takes each in these two spellings.
var relabelActions = map[string]bool{
	"replace": true, "hashmod": true, "lowercase": true, "uppercase": true, "keepequal": true, "dropequal": true,
	"Replace": true, "HashMod": true, "Lowercase": true, "Uppercase": true, "KeepEqual": true, "DropEqual": true,
	"keep": false, "drop": false, "labelmap": false, "labeldrop": false, "labelkeep": false,
	"Keep": false, "Drop": false, "LabelMap": false, "LabelDrop": false, "LabelKeep": false,
}

func checkServiceMonitor(monitor api.ServiceMonitor, at yamldoc.Place, report *problem.Report) {
	reportAll(at.Key("labels"), metavalidation.ValidateLabels(monitor.Labels, nil), report)
	for key, steps := range map[string][]api.Relabeling{"relabelings": monitor.Relabelings, "metricRelabelings": monitor.MetricRelabelings} {
		if len(steps) > 0 && !monitor.Enabled {
			report.Warn("not-used", at.Key(key), "not used while there is no ServiceMonitor; set enabled: true beside it")
		}
		for i, step := range steps {
			checkRelabeling(step, at.Key(key).Index(i), report)
		}
	}
}

// checkRelabeling finds what would make the Prometheus Operator pass over the whole ServiceMonitor.
func checkRelabeling(step api.Relabeling, at yamldoc.Place, report *problem.Report) {
	action := cmp.Or(step.Action, "replace")
	switch needsTarget, known := relabelActions[action]; {
	case !known:
		report.Error("unknown-value", at.Key("action"), "%q is not an action; %s", action, problem.Suggest(action, slices.Collect(maps.Keys(relabelActions))))
	case needsTarget && step.TargetLabel == "":
		report.Error("missing-field", at.Key("targetLabel"), "the action %s needs this; name the label to write or compare", action)
	case strings.EqualFold(action, "hashmod") && step.Modulus == 0:
		report.Error("missing-field", at.Key("modulus"), "the action %s needs this; give a number above zero", action)
	}
	if _, err := regexp.Compile(step.Regex); err != nil {
		report.Error("bad-value", at.Key("regex"), "%v", err)
	}
}
