// Package generator renders the Karpenter package of a kops cluster: the addon as a kops channel,
// its IAM policies, and its cloud tasks.
//
// Rendering is pure. It reads no network, clock or environment, and the same input gives the same bytes.
package generator

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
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
	d := &draft{in: in, objects: map[names.Addon][]*unstructured.Unstructured{}, files: map[string][]byte{}}
	d.decided = resolve.Cluster(in.cluster, resolve.Flags{
		Interruption: in.Interruption, AccountID: in.AccountID, KopsVersion: in.KopsVersion, Published: in.Published, FactsLookedUp: in.FactsLookedUp,
	}, &d.report)

	var err error
	if d.decided != nil {
		err = inOrder(
			d.chooseSchemas,
			d.renderPools,
			d.renderController,
			d.renderExtras,
			d.labelAndRemap,
			d.applyUserPatches,
			d.reviseClasses,
			d.checkPools,
			d.checkScheduling,
			d.checkPatchedExtras,
			d.renderQueue,
			d.renderIAM,
		)
	}
	warnings, refusal := in.warningsOrRefusal(&d.report)
	if refusal != nil {
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}

	pkg, err := d.assemble()
	if err != nil {
		return nil, err
	}
	return &Result{Package: pkg, Warnings: warnings, Notes: d.decided.Notes}, nil
}

// A draft is a package in the making. Its stages put faults of the input in the report
// and go on, so that the user sees them all. An error that they return is a fault of ours.
type draft struct {
	in      *Input
	decided *resolve.Decisions
	report  input.Report

	schemas *release.Schemas
	pools   nodepool.Set
	// extras are those of spec.objects, before spec.patches.
	extras  []*unstructured.Unstructured
	objects map[names.Addon][]*unstructured.Unstructured
	tasks   []*unstructured.Unstructured
	files   map[string][]byte
	// movedBy is the last of the user's patches to change where the controller, or the patcher, may run.
	movedBy input.Locator
}

func inOrder(stages ...func() error) error {
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}
