// Package importer writes the config that takes over a Karpenter set-up which was made by other means.
//
// It knows little of what a config renders to. It renders one with the generator, adds to it whatever the result lacks,
// and at last has package diff judge what the printed config would do to the nodes.
package importer

import (
	"context"
	"errors"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// A Request says what to import, and for which cluster.
type Request struct {
	// Files hold what is to be imported, and any of the generator's input.
	Files []generator.Source
	// Name is the cluster's. It may be empty if the files hold one Cluster.
	Name string
	// Stored, if set, adds what the files lack. If they hold nothing to import, the cluster is read through Access.
	Stored *state.Cluster
	Access kubeapi.Access
	// InstanceGroup is the group of each class that names none.
	InstanceGroup string
	// Options sets the options of each render.
	Options func(*generator.Input)
}

// A Result is a config, and what its user should know.
type Result struct {
	Config   []byte
	Notes    []string
	Warnings []input.Problem
	// NotKept has what the config does not carry over, each with its cost.
	NotKept []input.Problem
	// Costs are what applying the config does to nodes, or may.
	Costs []diff.Effect
	// Unharmed names the imported pools that have no such cost.
	Unharmed []string
}

// An importer does one import. Its stages put faults of the input in the report, and stop the import only after they have found all.
type importer struct {
	Request
	Result
	report input.Report

	found  found
	config *config
	// cluster is nil if none is known, and then nothing can be rendered.
	cluster *input.Contents
	classes []*class
	// rendered is the config as it was last rendered.
	rendered *rendering
}

// Run makes the config. For bad input the error is a generator.Problems.
func Run(ctx context.Context, request Request) (*Result, error) {
	im := &importer{Request: request}
	for _, stage := range []func(context.Context) error{
		im.readFiles,
		im.readStore,
		im.readCluster,
		im.takeValues,
		im.choosePools,
		im.takeUserData,
		im.takeFields,
		im.takeOverlays,
		im.takeMetadata,
		im.verify,
	} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
		if im.report.Failed() {
			return nil, problems(im.report.Errors)
		}
	}
	im.Warnings, im.NotKept = input.Sorted(im.report.Warnings), input.Sorted(im.NotKept)
	im.Notes = slices.Compact(im.Notes)
	return &im.Result, nil
}

func problems(list []input.Problem) error {
	var all generator.Problems
	for _, p := range input.Sorted(list) {
		all = append(all, generator.Problem(p))
	}
	return all
}

// notKept records something that the config does not carry over. The message says what that costs.
func (im *importer) notKept(at input.Locator, format string, args ...any) {
	var report input.Report
	report.Warnf(at, format, args...)
	im.NotKept = append(im.NotKept, report.Warnings...)
}

var errNoCluster = errors.New("no cluster is named; pass --name and --state, or -f with the cluster's spec")
