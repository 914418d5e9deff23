// Package generator renders the Karpenter package of a kops cluster: the addon as a kops channel,
// its IAM policies, and its cloud tasks.
//
// Rendering is pure. It reads no network, clock or environment, and the same input gives the same bytes.
package generator

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/render/assemble"
	"github.com/kops-karpenter/kops-karpenter/internal/render/aws"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/extras"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/poolcheck"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
	"github.com/kops-karpenter/kops-karpenter/internal/render/scheduling"
)

// A Result is a package, and what its user should know.
type Result struct {
	Package *addons.Package
	// Warnings are things to fix in the input.
	Warnings []Problem
	// Notes are steps to take outside the package, such as a statement to add to a key's policy.
	Notes []string
}

// Generate renders one cluster. For bad input the error is a Problems, with every fault found.
// It is safe to call for several inputs at once.
func Generate(in *Input) (*Result, error) {
	if in == nil || in.cluster == nil {
		return nil, errors.New("generator: an Input must come from Load")
	}
	cluster := *in.cluster
	cluster.Facts.History = history.Upgrade(cluster.Facts, cluster.Config, nil)
	d, err := in.draftOf(&cluster)
	// That draft has each pool in its published form. Only it can show whose nodes are replaced anyway, and so can take better defaults.
	if next, changed := d.pools.NextForms(cluster.Facts); changed && err == nil {
		cluster.Facts.History = next
		d, err = in.draftOf(&cluster)
	}
	warnings, refusal := in.warningsOrRefusal(&d.report)
	if err := cmp.Or(refusal, err); err != nil {
		return nil, err
	}
	pkg, err := d.parts.Package(d.decided)
	if err != nil {
		return nil, err
	}
	d.decided.Controller.NoteNewImage(pkg, in.Published, &d.report)
	return &Result{Package: pkg, Warnings: warnings, Notes: slices.Concat(cluster.Report.Notes, d.report.Notes)}, nil
}

// A draft is a package before it is known to be free of errors.
type draft struct {
	decided *resolve.Decisions
	pools   nodepool.Set
	parts   assemble.Parts
	report  problem.Report
}

func (in *Input) draftOf(cluster *input.Cluster) (d *draft, err error) {
	d = &draft{}
	d.decided = resolve.Cluster(cluster, resolve.Flags{
		Interruption: in.Interruption, AccountID: in.AccountID, KopsVersion: in.KopsVersion, Published: in.Published, FactsLookedUp: in.FactsLookedUp,
	}, &d.report)
	if d.decided == nil {
		return d, nil
	}
	if d.pools, err = in.buildPools(d.decided, &d.report); err == nil {
		d.parts, err = in.render(d.decided, d.pools, &d.report)
	}
	return d, err
}

// render runs the stages. Each puts faults of the input in the report and goes on, so that the user sees them all.
// An error that one returns is a fault of ours.
func (in *Input) render(decided *resolve.Decisions, pools nodepool.Set, report *problem.Report) (parts assemble.Parts, err error) {
	recorded, main := &decided.Facts.Known.History, decided.Controller.Addon()
	schemas := in.chooseSchemas(decided, report)

	// Render the objects.
	objects := poolAddon(decided, pools)
	if objects[main], parts.Files, err = decided.Controller.Objects(poolPatches(decided, pools)); err != nil {
		return parts, err
	}
	controller.CheckPatchesFit(parts.Files, decided.Cluster.ConfigAt.Key("nodePools"), report)
	target := extras.Target{Decisions: decided, Schemas: schemas}
	listed, kinds := target.Objects(report)
	if len(kinds) > 0 {
		objects[names.Objects], recorded.ObjectKinds = listed, kinds
	}

	// Label them as ours, and apply the user's patches.
	label(objects)
	movedBy := applyPatches(decided.Cluster, objects, pools, report)

	// Check them as the patches have left them.
	pools.KeepLastNewlines()
	poolcheck.Run(decided, pools, schemas, report)
	pools.RecordForms(recorded)
	pools.NoteForms(decided.Cluster.Facts, report)
	target.CheckPatched(listed, objects[names.Objects], report)
	scene := scheduling.Scene{Cluster: decided.Cluster, Nodes: decided.Nodes, Pools: kube.OfKind(objects[names.Pools], kube.NodePool), MovedBy: movedBy}
	scene.Place(kube.Workload(objects[main]), decided.Controller, report)

	// A pause comes after the checks, since it is none of the user's settings.
	for addon := range objects {
		objects[addon] = lists.Map(objects[addon], func(object *kube.Object) *kube.Object { return withPause(decided, object) })
	}

	// Render what the final classes need in AWS.
	cloud, err := aws.Render(decided, pools.Classes, report)
	maps.Copy(parts.Files, cloud.Files)
	recorded.Statements = cloud.Placement
	parts.Objects, parts.Tasks = objects, cloud.Tasks.Objects
	return parts, err
}
