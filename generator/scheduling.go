package generator

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kops/pkg/nodelabels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// workload returns the controller's Deployment among objects, or else the patcher's CronJob.
func workload(objects []*kube.Object) *kube.Object {
	return cmp.Or(kube.Find(objects, kube.KindNamed(kube.Deployment).Object(names.Controller)), kube.Find(objects, kube.KindNamed(kube.CronJob).Object(names.Patcher)))
}

// noteIfMoved remembers a patch that changes where our pod may run, so that a fault can be laid at its door.
func (d *draft) noteIfMoved(before, after []*kube.Object, patch input.Locator) {
	placement := func(objects []*kube.Object) []any {
		pod, _ := kube.PodTemplate(workload(objects))
		return []any{pod.Spec.NodeSelector, pod.Spec.Tolerations, pod.Spec.Affinity, pod.Spec.HostNetwork}
	}
	if !reflect.DeepEqual(placement(before), placement(after)) {
		d.movedBy = patch
	}
}

// checkScheduling looks at the pod as the patches have left it, and at the nodes that the cluster has without Karpenter.
func (d *draft) checkScheduling() error {
	object := workload(d.objects[d.mainAddon()])
	pod, ok := kube.PodTemplate(object)
	switch {
	case !d.decided.Controller.Ours:
		d.checkExtendModePods(pod.Spec, ok)
	case ok:
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		d.checkControllerPod(pod, replicas)
	}
	return nil
}

func (d *draft) checkControllerPod(pod corev1.PodTemplateSpec, replicas int64) {
	fit, pools := d.fit(pod.Spec), d.poolsThatTake(pod.Spec)
	at, advice := d.placedAt(), "change spec.controller.nodeSelector, affinity or tolerations"
	if d.movedBy != nil {
		advice = "a patch replaces a whole list, so use spec.controller.nodeSelector, affinity and tolerations, which add to ours"
	} else if len(d.decided.Cluster.Config.Controller.NodeSelector) > 0 && pinnedToControlPlane(pod.Spec) {
		advice += ". To leave the control plane, give nodeSelector the entry `" + nodelabels.RoleLabelControlPlane20 + ": null`"
	}

	anyAffinity := pod.Spec
	anyAffinity.Affinity = nil
	switch wanted := d.poolsThatTake(anyAffinity); {
	case len(fit.groups) == 0 && d.lacksGroups() && !pinnedToControlPlane(pod.Spec):
		d.report.Warnf(at, "no group in the input takes the controller; pass all the cluster's InstanceGroups, so that this can be checked")
	case len(fit.groups) == 0 && len(pools) > 0:
		d.report.Errorf(at, "the controller could run only on its own nodes, of the pool %s, and nothing else would launch those; %s", pools[0], advice)
	case len(fit.groups) == 0 && len(wanted) > 0 && len(d.fit(anyAffinity).groups) == 0:
		d.report.Errorf(at, "this selects only the controller's own nodes, of the pool %s, and nothing else would launch those; select a group whose minSize is 1 or more", wanted[0])
	case len(fit.groups) == 0:
		d.report.Errorf(at, "the controller can never be scheduled: %s; %s", fit.refusals(), advice)
	case len(pools) > 0:
		d.report.Warnf(at, "the controller may land on its own nodes, of the pool %s, and be evicted by itself; keep it off with a node affinity for %s DoesNotExist",
			pools[0], karpv1.NodePoolLabelKey)
	}
	if len(fit.groups) == 0 {
		return
	}
	if len(fit.assumed) > 0 {
		d.decided.Notes = append(d.decided.Notes, fmt.Sprintf("the controller selects nodes by %s, which the input does not show; see that %s has what it asks for",
			strings.Join(fit.assumed, ", "), describe(fit.groups[0])))
	}
	d.checkRoom(pod, replicas, fit.groups)
	if d.decided.Controller.UsesInstanceRole {
		d.checkInstanceRole(pod.Spec, fit.groups)
	}
}

// lacksGroups reports whether the input is known to hold only some of the cluster's InstanceGroups.
func (d *draft) lacksGroups() bool {
	return slices.ContainsFunc(d.decided.Nodes, func(group resolve.NodeGroup) bool { return group.Assumed })
}

func pinnedToControlPlane(pod corev1.PodSpec) bool {
	_, pinned := pod.NodeSelector[nodelabels.RoleLabelControlPlane20]
	return pinned
}

// checkExtendModePods only warns of the control plane's own taints, since kops's controller is stranded with or without us.
func (d *draft) checkExtendModePods(patcher corev1.PodSpec, hasPatcher bool) {
	ofKops := resolve.ControlPlanePlacement()
	if fit := d.fit(corev1.PodSpec{NodeSelector: ofKops.NodeSelector, Tolerations: ofKops.Tolerations}); len(fit.groups) == 0 {
		d.report.Warnf(d.controlPlaneTaintsAt(), "kops's Karpenter can never be scheduled: %s; remove the taint, or use standalone mode (spec.karpenter.enabled: false) "+
			"with spec.controller.tolerations", fit.refusals())
	}
	const stranded = "the patcher can never be scheduled, so no patch would reach the cluster: %s; "
	switch fit := d.fit(patcher); {
	case !hasPatcher || len(fit.groups) > 0:
	case d.movedBy != nil:
		d.report.Errorf(d.movedBy, stranded+"a patch replaces a whole list, so repeat what is there", fit.refusals())
	default:
		d.report.Warnf(d.controlPlaneTaintsAt(), stranded+"add a toleration to the CronJob %s with spec.patches", fit.refusals(), names.Patcher)
	}
}

// placedAt is what decided where the controller runs: a patch, a field, or else the control plane's taints.
func (d *draft) placedAt() input.Locator {
	if d.movedBy != nil {
		return d.movedBy
	}
	for _, key := range []string{"nodeSelector", "affinity", "tolerations"} {
		if at := d.decided.Cluster.ConfigAt.Key("controller").Key(key); at.Written() {
			return at
		}
	}
	return d.controlPlaneTaintsAt()
}

func (d *draft) controlPlaneTaintsAt() input.Locator {
	for _, group := range d.decided.Nodes {
		if group.IsControlPlane() && len(group.Spec.Taints) > 0 {
			return group.At.Spec("taints")
		}
	}
	return d.decided.Cluster.At.Spec("kubelet.taints")
}

// A fit says where a pod can run.
type fit struct {
	// groups take the pod, each in the zones that are left in it.
	groups []resolve.NodeGroup
	// assumed are the labels that are not known, if no group takes the pod without such labels.
	assumed []string
	reasons []string
}

func (f fit) refusals() string {
	const shown = 3
	if len(f.reasons) > shown {
		return fmt.Sprintf("%s; nor do %d more groups take it", strings.Join(f.reasons[:shown], "; "), len(f.reasons)-shown)
	}
	return strings.Join(f.reasons, "; ")
}

func (d *draft) fit(pod corev1.PodSpec) fit {
	var f fit
	certain := false
	for _, group := range d.decided.Nodes {
		node := kube.FutureNode{Labels: maps.Clone(group.Labels), Taints: group.Taints, MayHave: setAtLaunch}
		if group.Assumed {
			node.MayHave = func(key string) bool { return !strings.HasPrefix(key, "karpenter.") }
		}
		var refusal string
		group.Zones = slices.DeleteFunc(slices.Clone(group.Zones), func(zone string) bool {
			if delete(node.Labels, corev1.LabelTopologyZone); zone != "" { // a subnet that has an id need not name its zone
				node.Labels[corev1.LabelTopologyZone] = zone
			}
			why, assumed := node.Refuses(pod)
			refusal, certain, f.assumed = cmp.Or(refusal, why), certain || why == "" && assumed == nil, append(f.assumed, assumed...)
			return why != ""
		})
		switch {
		case len(group.Zones) > 0, refusal == "": // a group with no subnet is an error of its own
			f.groups = append(f.groups, group)
		case group.IsControlPlane():
			f.reasons = slices.Insert(f.reasons, 0, describe(group)+" "+refusal)
		default:
			f.reasons = append(f.reasons, describe(group)+" "+refusal)
		}
	}
	if slices.Sort(f.assumed); certain {
		f.assumed = nil
	}
	f.assumed = slices.Compact(f.assumed)
	return f
}

func describe(group resolve.NodeGroup) string {
	if group.Assumed {
		return "the control plane"
	}
	return "the group " + group.Name
}

// launchLabel matches the labels that the kubelet, the cloud or a driver gives a node, and that no InstanceGroup shows.
var launchLabel = regexp.MustCompile(`^((beta|node|topology|feature\.node|failure-domain\.beta)\.)?kubernetes\.io/|^topology\.|/spot-worker$`)

func setAtLaunch(key string) bool { return launchLabel.MatchString(key) }

// poolsThatTake names the pools on whose nodes a pod may run.
func (d *draft) poolsThatTake(pod corev1.PodSpec) []string {
	var takers []string
	for _, object := range kube.OfKind(d.objects[names.Pools], kube.NodePool) {
		var pool karpv1.NodePool
		if kube.Convert(object.Object, &pool) != nil {
			continue // checkPools has reported it
		}
		template := pool.Spec.Template
		node := kube.FutureNode{Labels: labels.Merge(template.Labels, labels.Set{karpv1.NodePoolLabelKey: pool.Name}), Taints: template.Spec.Taints}
		node.MayHave = func(key string) bool { return setAtLaunch(key) || strings.HasPrefix(key, "karpenter.") }
		if why, _ := node.Refuses(pod); why == "" {
			takers = append(takers, pool.Name)
		}
	}
	return takers
}

// checkRoom warns of replicas that stay pending, since the pod's anti-affinity allows one to a node or to a zone.
func (d *draft) checkRoom(pod corev1.PodTemplateSpec, replicas int64, groups []resolve.NodeGroup) {
	var nodes int64
	zones := map[string]bool{}
	for _, group := range groups {
		nodes += int64(group.Least)
		for _, zone := range group.Zones {
			zones[zone] = true
		}
	}
	at, fix := d.decided.Cluster.ConfigAt.Path("controller.replicas"), "a pending one fails `kops validate cluster`, so lower this"
	switch {
	case nodes == 0 && replicas > 0:
		d.report.Warnf(groups[0].At.Spec("minSize"), "the controller can run only in groups that may be empty, and Karpenter does not fill those; raise this to %d", replicas)
	case replicas > nodes && keptApartBy(pod, corev1.LabelHostname):
		kind := "node"
		if pinnedToControlPlane(pod.Spec) {
			kind = "control-plane node"
		}
		d.report.Warnf(at, "each replica needs a %s of its own, and there are %d; %s", kind, nodes, fix)
	case replicas > int64(len(zones)) && !zones[""] && keptApartBy(pod, corev1.LabelTopologyZone):
		d.report.Warnf(at, "each replica needs a zone of its own, and there are %d; %s", len(zones), fix)
	}
}

func keptApartBy(pod corev1.PodTemplateSpec, topologyKey string) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return term.TopologyKey == topologyKey && err == nil && selector.Matches(labels.Set(pod.Labels))
	})
}
