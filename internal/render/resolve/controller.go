package resolve

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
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

	// These are set only if the controller is ours.
	Release   release.Karpenter
	Image     string
	Replicas  int32
	DNSPolicy string
	// UsesInstanceRole puts the pod on the host's network, and gives it no token for AWS.
	UsesInstanceRole          bool
	MaxUnavailable            intstr.IntOrString
	MetricsPort, HealthPort   int
	LeaseName, LeaseNamespace string
}

func (r *resolver) resolveController() {
	config, at := r.Cluster.Config.Controller, r.Cluster.ConfigAt.Key("controller")
	r.resolveGates()
	settings := r.resolveSettings()
	r.resolveEnv(settings)

	r.resolveServiceMonitor()
	r.resolvePlacement()
	r.resolveResources()
	r.resolveBudget()

	if !r.Controller.Ours {
		if config.Replicas != nil {
			r.Errorf(at.Key("replicas"), "kops sets the replicas of its Karpenter; remove this, or use standalone mode (spec.karpenter.enabled: false)")
		}
		return
	}
	r.Controller.UsesInstanceRole = r.IAM.Kind == RoleOfControlPlane
	r.resolveImage()
	r.resolveReplicas(settings["disableLeaderElection"] == "true")
	r.resolveDNSPolicy()

	c := &r.Controller
	// The settings are checked, so these parse.
	c.MetricsPort, _ = strconv.Atoi(settings["metricsPort"])
	c.HealthPort, _ = strconv.Atoi(settings["healthProbePort"])
	if c.MetricsPort == c.HealthPort {
		r.Errorf(at.Key("settings"), "metricsPort and healthProbePort are both %d; change one", c.MetricsPort)
	}
	c.LeaseName = cmp.Or(settings["leaderElectionName"], "karpenter-leader-election")
	c.LeaseNamespace = cmp.Or(settings["leaderElectionNamespace"], names.Namespace)
}

// kopsKarpenter is spec.karpenter, which standalone mode honours too.
func (r *resolver) kopsKarpenter() kops.KarpenterConfig {
	return ptr.Deref(r.Cluster.Spec.Karpenter, kops.KarpenterConfig{})
}

var imageForm = regexp.MustCompile(`^[\w.-]+(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@sha256:[0-9a-f]{64})?$`)

func (r *resolver) resolveImage() {
	spec := r.kopsKarpenter()
	r.Controller.Image = cmp.Or(spec.Image, r.Karpenter.Image())
	at := r.Cluster.At.Spec("karpenter.image")
	if !imageForm.MatchString(r.Controller.Image) {
		r.Errorf(at, "%q is not an image; give one such as %s", spec.Image, r.Karpenter.Image())
	}
	if spec.LogEncoding != "" && spec.LogEncoding != "json" {
		r.Warnf(r.Cluster.At.Spec("karpenter.logEncoding"), "Karpenter v1 always logs JSON; remove this")
	}
}

func (r *resolver) resolveReplicas(noLeader bool) {
	c, at := &r.Controller, r.Cluster.ConfigAt.Path("controller.replicas")
	c.Replicas = ptr.Deref(r.Cluster.Config.Controller.Replicas, min(r.controlPlaneNodes(), 2))
	switch {
	case c.Replicas < 0:
		r.Errorf(at, "this is negative; give 1 or 2")
	case c.Replicas == 0:
		r.Warnf(at, "with no replica, no node is launched or removed; give 1 or 2")
	}
	if c.Replicas > 1 && noLeader {
		r.Errorf(r.Cluster.ConfigAt.Path("controller.settings.disableLeaderElection"), "%d replicas would each launch and remove nodes; remove this, or set replicas: 1", c.Replicas)
	}
}

func (r *resolver) resolveBudget() {
	given, at := r.Cluster.Config.Controller.PodDisruptionBudget.MaxUnavailable, r.Cluster.ConfigAt.Path("controller.podDisruptionBudget.maxUnavailable")
	r.Controller.MaxUnavailable = ptr.Deref(given, intstr.FromInt32(1))
	switch scaled, err := intstr.GetScaledValueFromIntOrPercent(&r.Controller.MaxUnavailable, 100, true); {
	case given == nil:
	case !r.Controller.Ours:
		r.refuseKopsField(at)
	case err != nil || scaled < 0 || given.Type == intstr.String && (scaled > 100 || strings.ContainsAny(given.StrVal, "+-")):
		r.Errorf(at, "%q should be a number of pods, or a percentage such as 50%%", given)
	case scaled == 0:
		r.Warnf(at, "no pod of the controller could ever be evicted, so `kops rolling-update cluster` would not get past its node; give 1")
	}
}

// refuseKopsField reports a field of the config that kops's addon sets too.
func (r *resolver) refuseKopsField(at input.Locator) {
	r.Errorf(at, "kops sets this for its Karpenter, and a patch cannot add to it; remove this, or use standalone mode (spec.karpenter.enabled: false)")
}

func (r *resolver) resolveDNSPolicy() {
	c := &r.Controller
	// The node's resolver works before any CoreDNS pod does. An IPv6-only pod needs CoreDNS's DNS64 to reach AWS.
	c.DNSPolicy = "Default"
	if r.Cluster.Spec.IsIPv6Only() && !c.UsesInstanceRole {
		c.DNSPolicy = "ClusterFirst"
		if len(r.Cluster.Groups) > 0 && !slices.ContainsFunc(r.Cluster.Groups, alwaysHasWorker) {
			r.Warnf(r.Cluster.At.Spec("karpenter"), "on IPv6 Karpenter needs CoreDNS, which would have only Karpenter's nodes to run on; keep an ordinary group with minSize 1 or more")
		}
	}
}

// controlPlaneNodes counts by groups, or by etcd members where the input has no such group.
func (r *resolver) controlPlaneNodes() int32 {
	var nodes int32
	for _, g := range r.Cluster.Groups {
		if g.IsControlPlane() {
			nodes++
		}
	}
	if etcd := r.Cluster.Spec.EtcdClusters; nodes == 0 && len(etcd) > 0 {
		nodes = int32(len(etcd[0].Members))
	}
	return max(nodes, 1)
}

func alwaysHasWorker(g *input.Group) bool {
	return g.Spec.Role.HasNode() && !g.IsKarpenterManaged() && ptr.Deref(g.Spec.MinSize, KopsDefaultSize) > 0
}
