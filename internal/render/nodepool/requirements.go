package nodepool

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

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
	if !g.TypesAreSetAsideBy(instancetype.Requirements(kube.Items(config, "template", "spec", "requirements"))) {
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
	return r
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
