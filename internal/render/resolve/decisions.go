// Package resolve validates a cluster's input and decides, once, everything that depends on mode and version.
package resolve

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/versions"
)

// Flags are stronger than anything in the files.
type Flags struct {
	Interruption *bool
	AccountID    string
	KopsVersion  string
	// Published is the package in force, or nil. Its CRDs serve if the files bring none.
	Published *addons.Package
	// FactsLookedUp says that the facts come from the state store and AWS.
	FactsLookedUp bool
}

// Decisions are the decided values for one cluster.
type Decisions struct {
	Cluster *input.Cluster
	Facts   *Facts
	// Groups are all the InstanceGroups, by name.
	Groups []*Group

	Name    names.Cluster
	Account names.Account
	versions.Versions
	// Tags go on each AWS resource of ours.
	Tags map[string]string

	// Mode is only for the package's index. What it means is in the four fields below: Interruption.OurQueue,
	// IAM.Kind, Controller.Ours and Pools.Ours. Later stages ask those.
	Mode         addons.Mode
	Interruption Interruption
	IAM          IAM
	Controller   controller.Controller
	Pools        Pools
	// Nodes are those that do not depend on Karpenter.
	Nodes []NodeGroup

	// ExternalDelivery is set if someone other than kops applies the manifests.
	ExternalDelivery bool
}

// Cluster makes the decisions. It returns nil if the cluster is not on AWS. After any other error it goes on, to find them all.
func Cluster(c *input.Cluster, flags Flags, report *problem.Report) *Decisions {
	checkName(c, report)
	if !checkCloud(c, report) {
		return nil
	}
	checkSubnets(c, report)
	d := &Decisions{Cluster: c, Name: names.Cluster(c.Name), Facts: newFacts(c, flags.FactsLookedUp, report), Mode: decideMode(c, report)}
	d.Versions = decideVersions(c, flags, d.Facts, report)
	d.ExternalDelivery = isDeliveredExternally(c, report)
	d.Account = decideAccount(c, flags, d.Facts, report)
	d.Tags = decideTags(c, report)
	d.Groups = readGroups(c, d.Mode == addons.Extend && d.Kops.MakesPools)
	d.Pools = resolvePools(c, d.Groups, d.Kops, report)
	d.Facts.recordPools(d.Pools)
	checkIdentifiers(c, d.Pools.Groups, report)
	d.Interruption = resolveInterruption(c, flags, d.Kops, d.Account, d.Pools.ShipsAny(), report)
	d.Nodes = nodesWithoutKarpenter(c, d.Account.Region, controlPlaneNodes(c))
	d.IAM = decideIAM(c, d.Account, d.Facts, report)
	d.Controller = controller.Decide(d.forController(), report)
	checkClusterAutoscaler(c, d.Pools, report)
	return d
}

// forController returns the decisions that the controller's own depend on.
func (d *Decisions) forController() controller.Given {
	given := controller.Given{
		Cluster: d.Cluster, Versions: d.Versions, Ours: d.Mode == addons.Standalone, Region: d.Account.Region,
		UsesInstanceRole: d.IAM.Kind == RoleOfControlPlane, RoleARN: d.IAM.RoleARN, ControlPlaneNodes: controlPlaneNodes(d.Cluster),
	}
	if d.Interruption.ConnectsController {
		given.Queue = d.Interruption.Queue
	}
	return given
}

func flag(name string) problem.Location { return problem.Location{Field: name} }

// Facts hands out facts, and keeps account of those that were used and those that had to be assumed.
type Facts struct {
	// Known holds the facts that were given and used, and the history for the next render.
	Known api.FactsSpec
	// Assumed names the others.
	Assumed []string

	cluster *input.Cluster
	report  *problem.Report
	// lookedUp is set if the state store and AWS have been asked, so that what is missing does not exist yet.
	lookedUp bool
}

func newFacts(c *input.Cluster, lookedUp bool, report *problem.Report) *Facts {
	known := api.FactsSpec{
		DefaultVolumeKey: c.Facts.DefaultVolumeKey, PausedPools: c.Facts.PausedPools, UpgradingTo: c.Facts.UpgradingTo, InstanceGroups: map[string]api.GroupFacts{},
	}
	return &Facts{Known: known, cluster: c, report: report, lookedUp: lookedUp}
}

// recordPools keeps the facts of the pools' groups, and the history by which a later package undoes what this one does beside kops's pools.
func (f *Facts) recordPools(pools Pools) {
	for _, g := range pools.Groups {
		if facts, given := f.cluster.Facts.InstanceGroups[g.Name]; given {
			f.Known.InstanceGroups[g.Name] = facts
		}
	}
	f.Known.History.PatchedGroups, f.Known.History.PoolsBesideKops = pools.Patched, pools.BesideKops
}

// AssumeForGroup records a fact of a group that is missing, and what stands in for it.
func (f *Facts) AssumeForGroup(g *Group, fact, standIn string) {
	f.record(g.At.Whole(), "instanceGroups."+g.Name+"."+fact, "the group's "+fact+" is assumed to be "+standIn, passFacts)
}

func (f *Facts) assume(fact, value, fix string) string {
	f.record(f.cluster.At.Whole(), fact, fact+" is assumed to be "+value, fix)
	return value
}

const passFacts = "pass -f with the facts.yaml that a render from the state store wrote"

// AssumedFact is the code of the warning for a fact that had to be assumed.
const AssumedFact problem.Code = "assumed-fact"

func (f *Facts) record(at problem.Locator, fact, assumption, fix string) {
	if slices.Contains(f.Assumed, fact) {
		return // several pools can need one fact
	}
	f.Assumed = append(f.Assumed, fact)
	if fix += ", or use --name and --state"; f.lookedUp {
		fix = "run `kops update cluster --yes` first, or use `kops-karpenter apply`, which does"
	}
	f.report.Warn(AssumedFact, at, "%s, so the package is for review only; %s", assumption, fix)
}
