package nodepool

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A NodePool is one that the package ships or patches.
type NodePool struct {
	Object
	Wanted *resolve.WantedPool
	Class  *Class
	// CannotWork is set by the checks, for a pool that they let through only because it is published already.
	CannotWork bool
}

// poolValues is what the NodePool's template is given.
type poolValues struct {
	Name, ClassName       string
	Replicas              int32
	MaxNodes              string
	Labels                map[string]string
	Requirements          []corev1.NodeSelectorRequirement
	Taints, StartupTaints []corev1.Taint
	NeverExpires          bool
}

// StoppingLimit stops a pool when it is zero. Every Karpenter heeds it, kops never sets it, and it is in no hash.
const StoppingLimit = "cpu"

func buildNodePool(decided *resolve.Decisions, wanted *resolve.WantedPool, class *Class, report *problem.Report) (*NodePool, error) {
	g, config := wanted.Group, wanted.Config.NodePool
	if !wanted.Ours {
		config = withoutDefaultsThatKopsOwns(decided, wanted, report)
	}
	values := poolValues{Name: wanted.Name, ClassName: wanted.Class.Name, Labels: g.Labels(), Requirements: requirementsOf(decided, wanted, config)}
	if needsGPULabel(wanted, values.Requirements) && !wanted.Form.Keeps(history.NoGPULabel) {
		values.Labels[nodegroup.GPULabel] = "1"
	}
	// The node still gets a label that the CRD rejects, from the instance's tags.
	maps.DeleteFunc(values.Labels, func(key, _ string) bool { return !TakesLabel(decided.PoolAPI, key) })
	values.Taints, values.StartupTaints = splitTaints(wanted)
	_, setsExpiry := kube.Entries(config, "template", "spec")["expireAfter"]
	values.NeverExpires = setsExpiry || (wanted.Ours || wanted.Corrected) && !wanted.Form.Keeps(history.Expiry)
	if g.IsKarpenterManaged() && wanted.NamedAfterGroup() {
		values.Replicas = max(0, ptr.Deref(g.Spec.MinSize, 0))
		if g.Spec.MaxSize != nil {
			values.MaxNodes = strconv.Itoa(int(*g.Spec.MaxSize))
		}
	}
	fromGroup, err := kube.Render("pools/nodepool", values)
	if err != nil {
		return nil, err
	}
	if wanted.Ours {
		leaveOutAsImported(fromGroup, "nodePool", wanted)
	}
	switch replicas, said := config["replicas"]; {
	case !wanted.Stopped():
	case replicas != nil || !said && kube.SpecOf(fromGroup)["replicas"] != nil:
		report.Error("static-pool-stopped", wanted.At.Key("launch"),
			"this pool is static, so it launches as many nodes as its minSize or replicas say; remove this, and lower that number instead")
	default:
		config = merge(runtime.DeepCopyJSON(config), map[string]any{"limits": map[string]any{StoppingLimit: "0"}})
	}
	pool := &NodePool{Object: configure(fromGroup, config, wanted.At.Key("nodePool")), Wanted: wanted, Class: class}
	if !wanted.Ours {
		pool.makePatch(decided.Kops, g, wanted.Corrected, report)
	}
	return pool, nil
}

// needsGPULabel reports whether all the nodes of a pool get NVIDIA's drivers, and nothing gives them the label that kops's device plugin selects.
// nodeup goes by a node's own type, but kops labels a group by its machineType.
func needsGPULabel(pool *resolve.WantedPool, ofGroup requirements) bool {
	_, written := kube.Entries(pool.Config.NodePool, "template", "metadata", "labels")[nodegroup.GPULabel]
	if g := pool.Group; !pool.Ours || written || !g.InstallsGPUDrivers() || g.Labels()[nodegroup.GPULabel] != "" {
		return false
	}
	all := pool.Requirements()
	for key, r := range scheduling.NewNodeSelectorRequirements(ofGroup...) {
		if !all.Has(key) {
			all.Add(r)
		}
	}
	return instancetype.NeedGPU(all)
}

// TakesLabel reports whether a release of Karpenter allows a label on a NodePool.
func TakesLabel(karpenter release.Karpenter, key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	ofKarpenter := key != karpv1.CapacityTypeLabelKey && (strings.HasSuffix(domain, "karpenter.sh") || strings.HasSuffix(domain, "karpenter.k8s.aws"))
	return !ofKarpenter && key != corev1.LabelHostname && karpenter.HasLabel(key)
}

// Cilium's operator puts this on a node until the agent there is ready.
var ciliumTaint = corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}

// splitTaints sorts the kubelet's taints into those that a node keeps and those that it has only as it starts.
// Karpenter launches a node only for pods that tolerate the first kind.
func splitTaints(pool *resolve.WantedPool) (lasting, startup []corev1.Taint) {
	taints := pool.Group.Taints()
	if !pool.Ours {
		taints = pool.Group.TaintsOfKopsPool()
	}
	for _, taint := range taints {
		switch {
		case !pool.Ours:
			lasting = append(lasting, taint)
		case pool.Lists("startupTaints", taint): // the config's own item takes its place
		case pool.Lists("taints", taint) || !nodegroup.IsStartupTaint(taint.Key):
			lasting = append(lasting, taint)
		case taint.Key != ciliumTaint.Key && pool.NamedAfterGroup() && pool.Form.Keeps(history.LastingTaints):
			lasting = append(lasting, taint)
		default:
			startup = append(startup, taint)
		}
	}
	isCiliums := func(taint corev1.Taint) bool { return taint.Key == ciliumTaint.Key }
	if pool.Group.Cluster.Spec.Networking.Cilium != nil && !slices.ContainsFunc(taints, isCiliums) && (!pool.Ours || !pool.Lists("taints", ciliumTaint)) {
		startup = append(startup, ciliumTaint)
	}
	return lasting, startup
}

type requirements []corev1.NodeSelectorRequirement

// add appends a requirement, unless it has no values.
func (r *requirements) add(key string, operator corev1.NodeSelectorOperator, values ...string) {
	if len(values) > 0 {
		*r = append(*r, corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values})
	}
}

// requirementsOf returns the requirements that a group gives a pool which has this nodePool in its config.
func requirementsOf(decided *resolve.Decisions, pool *resolve.WantedPool, config map[string]any) requirements {
	g := pool.Group
	var r requirements
	r.add(corev1.LabelOSStable, corev1.NodeSelectorOpIn, "linux")
	// Images that the config selects bring their own architectures.
	if !pool.Class.Sets("amiSelectorTerms") {
		if g.Architecture() == "" && pool.Ours {
			decided.Facts.AssumeForGroup(g, "architecture", karpv1.ArchitectureAmd64)
		}
		r.add(corev1.LabelArchStable, corev1.NodeSelectorOpIn, cmp.Or(g.Architecture(), karpv1.ArchitectureAmd64))
	}
	if !g.TypesAreSetAsideBy(instancetype.RequirementsOf(config)) {
		types := g.Group
		types.AdmitsUnusedMachineType = g.HasUnusedMachineType() && pool.Form.Keeps(history.UnusedMachineType)
		r.add(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, types.MachineTypes()...)
	}
	if wanted := g.MixedPolicy().InstanceRequirements; wanted != nil && (pool.Ours || decided.Kops.ReadsInstanceRequirements) {
		const mebibyte = 1 << 20
		r.addRange(decided.PoolAPI, awsv1.LabelInstanceCPU, wanted.CPU, 1)
		r.addRange(decided.PoolAPI, awsv1.LabelInstanceMemory, wanted.Memory, mebibyte)
		r.addExclusions(wanted.ExcludedInstanceTypes)
	}
	capacityTypes := g.CapacityTypes()
	if len(kube.Items(pool.Class.Config, "capacityReservationSelectorTerms")) > 0 && pool.Ours {
		capacityTypes = append(capacityTypes, karpv1.CapacityTypeReserved)
	}
	r.add(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...)
	if g.Spec.Tenancy == "dedicated" && pool.Ours && decided.PoolAPI.Has(release.TenancyLabel) {
		r.add(release.TenancyLabel, corev1.NodeSelectorOpIn, "dedicated")
	}
	if !instancetype.RequirementsOf(config).Has(corev1.LabelTopologyZone) {
		r.add(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, zonesToRequire(pool)...)
	}
	return r
}

// zonesToRequire returns the group's zones for a pool of ours on kops's class, unless they are all that the cluster has.
// That class goes on selecting a subnet that the group has dropped, so only the pool can keep its nodes out of it.
func zonesToRequire(pool *resolve.WantedPool) []string {
	if !pool.Ours || pool.Class.Ours || pool.Class.Sets("subnetSelectorTerms") {
		return nil
	}
	g := pool.Group.Group
	zones := nodegroup.ZonesOf(g.Subnets())
	if zones == nil || slices.Equal(zones, nodegroup.ZonesOf(g.Cluster.Spec.Networking.Subnets)) || keepsGroupTag(pool.Form, g) {
		return nil
	}
	return zones
}

// RequirementsOfKopsPool returns those of the NodePool that kops makes for a group, which has none on the architecture.
func RequirementsOfKopsPool(decided *resolve.Decisions, g *resolve.Group) []corev1.NodeSelectorRequirement {
	all := requirementsOf(decided, &resolve.WantedPool{Group: g, Class: &resolve.WantedClass{}}, nil)
	return slices.DeleteFunc(all, func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelArchStable })
}

// addRange adds a lower and an upper bound. It rounds inward, so that the pool admits nothing outside the range.
func (r *requirements) addRange(karpenter release.Karpenter, key string, bounds *kops.MinMaxSpec, unit int64) {
	if bounds == nil {
		return
	}
	atLeast, atMost, slack := karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte, int64(0)
	if !karpenter.Has(string(atLeast)) {
		atLeast, atMost, slack = corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, 1
	}
	if bounds.Min != nil && bounds.Min.Sign() > 0 {
		r.add(key, atLeast, strconv.FormatInt((bounds.Min.Value()+unit-1)/unit-slack, 10))
	}
	if bounds.Max != nil {
		r.add(key, atMost, strconv.FormatInt(bounds.Max.MilliValue()/1000/unit+slack, 10))
	}
}

// addExclusions excludes types, and families that are written as m5.*. Karpenter has no other wildcard.
func (r *requirements) addExclusions(excluded []string) {
	var families, types []string
	for _, entry := range excluded {
		switch name, isFamily := strings.CutSuffix(strings.TrimSpace(entry), ".*"); {
		case name == "" || strings.Contains(name, "*"):
		case isFamily:
			families = append(families, name)
		default:
			types = append(types, name)
		}
	}
	r.add(awsv1.LabelInstanceFamily, corev1.NodeSelectorOpNotIn, slices.Sorted(slices.Values(families))...)
	r.add(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpNotIn, slices.Sorted(slices.Values(types))...)
}
