// Package poolcheck judges InstanceGroups, and the NodePools and EC2NodeClasses that are made from them. It finds what kops,
// the API server or Karpenter would reject, pools that cannot work, and settings that do not do what they seem to.
//
// A new check is a function in one of the three lists below.
package poolcheck

import (
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// groupChecks look at each InstanceGroup from which we or kops make a pool.
var groupChecks = []func(group, *problem.Report){
	checkKopsRules, checkMachineTypes, checkWarmPool, checkKopsPool, checkKopsClass,
	checkValues, checkFacts, checkClassValues, checkPoolValues, checkUnusedFields, checkSwap,
}

// poolChecks look at each NodePool that the CRD admits.
var poolChecks = []func(pool) []finding{
	checkAsKarpenterDoes, checkRequirements, checkRequirementKeys, checkDisruption, checkBudgetGaps, checkSize, checkLimits, checkLabels, checkTaints, checkClassRef,
}

// classChecks look at each EC2NodeClass that the CRD admits.
var classChecks = []func(class) []finding{
	checkImages, checkDisks, checkKubelet, checkUserData, checkRole, checkTags, checkInstanceStore, checkReservations,
	checkMetadataService, checkSelectorVariables, checkSecurityGroupTerms, checkSubnetTerms,
}

// Run checks a cluster's groups and pools. Each problem points at the line that caused it.
func Run(decided *resolve.Decisions, set nodepool.Set, schemas release.Schemas, report *problem.Report) {
	once := warnings{subjects: map[string][]string{}}
	// ofInput runs a check whose problems have their places already.
	ofInput := func(subject string, check func(*problem.Report)) {
		var found problem.Report
		check(&found)
		report.Errors = append(report.Errors, found.Errors...)
		for _, p := range found.Warnings {
			once.add(subject, located{p, finding{message: p.Message}})
		}
	}
	// ofObject reports the findings of an object that these pools depend on.
	ofObject := func(subject string, pools []*nodepool.NodePool, found []located) {
		for _, p := range found {
			if p.finding.severity == rejected || p.finding.severity == unworkable && !tolerate(pools) {
				report.Errors = append(report.Errors, p.Problem)
			} else {
				once.add(subject, p)
			}
		}
	}

	checkCluster(decided, report)
	noteImported(decided)
	for _, g := range decided.Groups {
		if g.IsKarpenterManaged() || g.Spec.Manager == kops.InstanceManagerKarpenter || slices.Contains(decided.Pools.Groups, g) {
			for _, check := range groupChecks {
				ofInput(g.Name, func(found *problem.Report) { check(groupOf(decided, g), found) })
			}
		}
	}
	for _, p := range set.NodePools {
		if !p.Wanted.Unlisted {
			ofInput(p.Wanted.Name, func(found *problem.Report) { checkImported(p.Wanted, found); checkPodsPerNode(p, found) })
			ofObject(p.Wanted.Name, []*nodepool.NodePool{p}, origin{decided, p.Object, p.Wanted.Group}.problems(func(object *kube.Object) []finding {
				return judge(decided, schemas, object, poolChecks, func(spec map[string]any) pool { return pool{decided, p, spec} })
			}))
		}
	}
	for _, c := range set.Classes {
		if pools := set.PoolsOf(c); !c.Wanted.Unlisted() {
			ofObject(c.Wanted.Name, pools, origin{decided, c.Object, c.Wanted.Group}.problems(func(object *kube.Object) []finding {
				return judge(decided, schemas, object, classChecks, func(spec map[string]any) class { return class{decided, c, spec, pools} })
			}))
		}
	}
	once.addTo(report)
}

// tolerate reports whether pools that cannot work may still be in the package, as they may if each is stopped or is published as it is.
// It marks the published ones, so that the next render knows.
func tolerate(pools []*nodepool.NodePool) bool {
	for _, p := range pools {
		if p.CannotWork = p.WasPublishedAsItIs(); !p.CannotWork && !p.Wanted.Stopped() && !p.Wanted.Unlisted {
			return false
		}
	}
	return true
}

// A pool is a NodePool under check. Its spec has the CRD's defaults.
type pool struct {
	decided *resolve.Decisions
	*nodepool.NodePool
	spec map[string]any
}

// A class is an EC2NodeClass under check. Its spec has the CRD's defaults.
type class struct {
	decided *resolve.Decisions
	*nodepool.Class
	spec  map[string]any
	pools []*nodepool.NodePool
}

// A group is an InstanceGroup under check, with the pools of the package that are made from it.
type group struct {
	decided *resolve.Decisions
	*resolve.Group
	pools []*resolve.WantedPool
}

func groupOf(decided *resolve.Decisions, g *resolve.Group) group {
	return group{decided, g, slices.DeleteFunc(slices.Clone(decided.Pools.All), func(p *resolve.WantedPool) bool { return p.Group != g || p.Unlisted })}
}

// judge admits an object as the API server would, and then runs the checks of its kind.
func judge[T any](decided *resolve.Decisions, schemas release.Schemas, object *kube.Object, checks []func(T) []finding, with func(spec map[string]any) T) []finding {
	spec, found := admit(decided, schemas, object)
	if len(found) > 0 {
		return found
	}
	subject := with(spec)
	for _, check := range checks {
		found = append(found, check(subject)...)
	}
	// What else is wrong with a field that is rejected would only mislead.
	return slices.DeleteFunc(slices.Clone(found), func(f finding) bool {
		return f.severity != rejected && slices.ContainsFunc(found, func(other finding) bool { return other.severity == rejected && other.path == f.path })
	})
}
