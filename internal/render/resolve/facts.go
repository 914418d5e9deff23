package resolve

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Facts hands out facts, and keeps account of those that were used and those that had to be assumed.
type Facts struct {
	// Known holds the facts that were given and used, and the history for the next render.
	Known api.FactsSpec
	// Assumed names the others.
	Assumed []string

	given   api.FactsSpec
	cluster *input.Cluster
	report  *problem.Report
	// lookedUp is set if the state store and AWS have been asked, so that what is missing does not exist yet.
	lookedUp bool
}

func newFacts(c *input.Cluster, lookedUp bool, report *problem.Report) *Facts {
	known := api.FactsSpec{DefaultVolumeKey: c.Facts.DefaultVolumeKey, InstanceGroups: map[string]api.GroupFacts{}}
	return &Facts{Known: known, given: c.Facts, cluster: c, report: report, lookedUp: lookedUp}
}

// recordPools keeps the facts of the pools' groups, and the history by which a later package undoes what this one does beside kops's pools.
func (f *Facts) recordPools(pools Pools) {
	for _, g := range pools.Groups {
		if facts, given := f.given.InstanceGroups[g.Name]; given {
			f.Known.InstanceGroups[g.Name] = facts
		}
	}
	f.Known.History.PatchedGroups, f.Known.History.PoolsBesideKops = pools.Patched, pools.BesideKops
}

// AssumeForGroup records a fact of a group that is missing, and what stands in for it.
func (f *Facts) AssumeForGroup(g *Group, fact, standIn string) {
	f.record(g.At.Path("metadata.name"), "instanceGroups."+g.Name+"."+fact, "the group's "+fact+" is assumed to be "+standIn, passFacts)
}

func (f *Facts) assume(fact, value, fix string) string {
	f.record(f.cluster.At.Path("metadata.name"), fact, fact+" is assumed to be "+value, fix)
	return value
}

const passFacts = "pass a facts.yaml (see docs/input.md)"

// AssumedFact is the code of the warning for a fact that had to be assumed.
const AssumedFact problem.Code = "assumed-fact"

func (f *Facts) record(at problem.Locator, fact, assumption, fix string) {
	if slices.Contains(f.Assumed, fact) {
		return // several pools can need one fact
	}
	f.Assumed = append(f.Assumed, fact)
	location := at.Locate()
	location.Field = ""
	if fix += ", or use --name and --state"; f.lookedUp {
		fix = "run `kops update cluster --yes` first, or use `kops-karpenter apply`, which does"
	}
	f.report.Warn(AssumedFact, location, "%s, so the package is for review only; %s", assumption, fix)
}
