// Package poolcheck judges InstanceGroups, and the NodePools and EC2NodeClasses that are made from them. It finds what kops,
// the API server or Karpenter would reject, pools that cannot work, and settings that do not do what they seem to.
//
// A new check is a function in one of the three lists below.
package poolcheck

import (
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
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
var poolChecks = []func(pool, *findings){
	checkAsKarpenterDoes, checkRequirements, checkRequirementKeys, checkDisruption, checkBudgets, checkSize, checkLimits, checkLabels, checkTaints, checkClassRef,
}

// classChecks look at each EC2NodeClass that the CRD admits.
var classChecks = []func(class, *findings){
	checkImages, checkDisks, checkKubelet, checkUserData, checkRole, checkTags, checkInstanceStore, checkReservations,
	checkMetadataService, checkSelectorVariables, checkSecurityGroupTerms, checkSubnetTerms,
}

// Run checks a cluster's groups and pools. Each problem points at the line that caused it.
func Run(decided *resolve.Decisions, set nodepool.Set, schemas release.Schemas, report *problem.Report) {
	checkCluster(decided, report)
	noteImported(decided, report)
	r := run{decided: decided, schemas: schemas, report: report}
	for _, g := range decided.Groups {
		if g.IsKarpenterManaged() || g.Spec.Manager == kops.InstanceManagerKarpenter || slices.Contains(decided.Pools.Groups, g) {
			r.checkInput(g.Name, func(found *problem.Report) { runAll(groupChecks, groupOf(decided, g), found) })
		}
	}
	for _, p := range set.NodePools {
		if !p.Wanted.Unlisted {
			r.checkInput(p.Wanted.Name, func(found *problem.Report) { checkImported(p.Wanted, found); checkPodsPerNode(p, found) })
			r.checkObject(p.Object, []*nodepool.NodePool{p}, func(spec map[string]any, found *findings) { runAll(poolChecks, pool{decided, p, spec}, found) })
		}
	}
	for _, c := range set.Classes {
		if pools := set.PoolsOf(c); !c.Wanted.Unlisted() {
			r.checkObject(c.Object, pools, func(spec map[string]any, found *findings) { runAll(classChecks, class{decided, c, spec, pools}, found) })
		}
	}
	r.reportWarnings()
}

func runAll[Subject, Found any](checks []func(Subject, Found), subject Subject, found Found) {
	for _, check := range checks {
		check(subject, found)
	}
}

// A run reports errors at once. It gathers the warnings, so that one which holds for many pools or groups is reported once.
type run struct {
	decided  *resolve.Decisions
	schemas  release.Schemas
	report   *problem.Report
	warnings []warning
}

// A warning is about the pool, class or group of a name. Its text is what it has in common with the same warning about another.
type warning struct {
	problem.Problem
	about, text string
}

// checkInput runs a check whose problems have their places already.
func (r *run) checkInput(about string, check func(*problem.Report)) {
	var found problem.Report
	check(&found)
	r.report.Errors = append(r.report.Errors, found.Errors...)
	for _, p := range found.Warnings {
		r.warnings = append(r.warnings, warning{p, about, p.Message})
	}
}

// checkObject admits an object as the API server would, and then checks its spec. The pools are those that depend on it.
func (r *run) checkObject(object nodepool.Object, pools []*nodepool.NodePool, check func(spec map[string]any, found *findings)) {
	if object.Final == nil {
		return
	}
	findingsOf := func(step *kube.Object) (found findings) {
		if spec := admit(r.decided, r.schemas, step, &found); len(found) == 0 {
			check(spec, &found)
		}
		// What else is wrong with a field that is rejected would only mislead.
		return lists.Filter(found, func(f finding) bool {
			return f.severity == rejected || !slices.ContainsFunc(found, func(other finding) bool { return other.severity == rejected && other.path == f.path })
		})
	}
	from := origin{object, pools[0].Wanted.Group.At, r.decided.Cluster.ConfigAt.Key("patches")}
	for _, f := range findingsOf(object.Final) {
		at, subject := from.blame(f, findingsOf)
		if p := problem.At(f.code, at, "%s%s", subject, f.message); f.severity == rejected || f.severity == unworkable && !tolerate(pools) {
			r.report.Errors = append(r.report.Errors, p)
		} else {
			r.warnings = append(r.warnings, warning{p, object.Final.GetName(), f.message})
		}
	}
}

// reportWarnings reports each warning for the first that it is about, and names the others there.
func (r *run) reportWarnings() {
	for _, same := range lists.GroupBy(r.warnings, func(w warning) string { return w.text }) {
		byName := lists.GroupBy(same, func(w warning) string { return w.about })
		names := lists.Map(byName, func(group []warning) string { return group[0].about })
		for _, w := range byName[0] {
			if len(names) > 1 {
				w.Message += " (this holds for " + display.List(names, 6) + ")"
			}
			r.report.Warnings = append(r.report.Warnings, w.Problem)
		}
	}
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
	return group{decided, g, lists.Filter(decided.Pools.All, func(p *resolve.WantedPool) bool { return p.Group == g && !p.Unlisted })}
}
