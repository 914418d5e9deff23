// Package resolve validates a cluster's input and decides, once, everything that depends on mode and version.
package resolve

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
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

	Name       names.Cluster
	Account    names.Account
	Kops       release.Kops
	Karpenter  release.Karpenter
	Kubernetes release.Version
	// PoolAPI is the release whose fields a pool may use. It is older than Karpenter where kops ships the CRDs of an older one.
	PoolAPI release.Karpenter
	// CRDs are those to ship with a controller of ours.
	CRDs release.CRDs
	// versionFrom is the field that chose the release of Karpenter, if any did.
	versionFrom string
	// Tags go on each AWS resource of ours.
	Tags map[string]string

	// Mode is only for the package's index. What it means is in the four fields below: Interruption.OurQueue,
	// IAM.Kind, Controller.Ours and Pools.Ours. Later stages ask those.
	Mode         addons.Mode
	Interruption Interruption
	IAM          IAM
	Controller   Controller
	Pools        Pools
	// Nodes are those that do not depend on Karpenter.
	Nodes []NodeGroup

	// ExternalDelivery is set if someone other than kops applies the manifests.
	ExternalDelivery bool

	// Notes are steps outside the package that the user has to take.
	Notes []string
}

// A resolver makes the Decisions.
type resolver struct {
	*Decisions
	*input.Report
	flags Flags
}

// Cluster makes the plan. It returns nil if the cluster is not on AWS. After any other error it goes on, to find them all.
func Cluster(c *input.Cluster, flags Flags, report *input.Report) *Decisions {
	r := &resolver{Decisions: &Decisions{Cluster: c, Name: names.Cluster(c.Name), Facts: newFacts(c, flags.FactsLookedUp, report), Notes: slices.Clone(c.Notes)}, Report: report, flags: flags}
	r.checkName()
	if !r.checkCloud() {
		return nil
	}
	r.resolveMode()
	r.resolveVersions()
	r.resolveDelivery()
	r.resolveAccount()
	r.checkSubnets()
	r.Groups = readGroups(c, KopsRunsKarpenter(c.Cluster) && r.Kops.MakesPools)
	r.Pools = resolvePools(c, r.Groups, r.Kops, report)
	r.Facts.recordPools(r.Pools)
	var notes []string
	r.Interruption, notes = resolveInterruption(c, flags, r.Kops, r.Account, report)
	r.Notes = append(r.Notes, notes...)
	r.Nodes = nodesWithoutKarpenter(c, r.Account.Region, r.controlPlaneNodes())
	r.resolveIAM()
	r.resolveController()
	r.checkClusterAutoscaler()
	r.resolveTags()
	return r.Decisions
}

func flag(name string) input.Location { return input.Location{Field: name} }
