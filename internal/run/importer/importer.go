// Package importer writes the config that takes over a Karpenter set-up which was made by other means.
//
// It knows little of what a config renders to. It renders one with the generator, adds to it whatever the result lacks,
// and at last has package diff judge what the printed config would do to the nodes.
package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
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
	Config          []byte
	Notes, Warnings problem.List
	// Account names the files by what was made of them. A file can have several uses.
	Account map[Use][]string
	// NotKept has what the config does not carry over, each with its cost.
	NotKept problem.List
	// Costs are what applying the config does to nodes, or may.
	Costs []diff.Effect
	// Unharmed names the imported pools that have no such cost.
	Unharmed []string
}

// An importer does one import. Its stages put faults of the input in the report, and stop the import only after they have found all.
type importer struct {
	Request
	Result
	report problem.Report
	// commands writes the commands that messages suggest.
	commands shell.Commands

	found  found
	config *config
	// cluster is nil if none is known, and then nothing can be rendered.
	cluster  *input.Contents
	classes  []*class
	overlays []*object
	// rendered is the config as it was last rendered.
	rendered *rendering
}

// Run makes the config. For bad input the error is a generator.Problems.
func Run(ctx context.Context, request Request) (*Result, error) {
	im := &importer{Request: request, found: found{byName: map[[2]string]*object{}}}
	im.commands = shell.Commands{Kubeconfig: request.Access.Kubeconfig, Context: request.Access.Context}
	if request.Stored != nil {
		im.commands.Context = cmp.Or(request.Access.Context, request.Name)
	}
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
		im.shareClasses,
		im.verify,
	} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
		if im.report.Failed() {
			return nil, problem.Sorted(im.report.Errors)
		}
	}
	im.Warnings, im.NotKept = problem.Sorted(im.report.Warnings), problem.Sorted(im.NotKept)
	im.Notes = slices.Compact(im.Notes)
	return &im.Result, nil
}

// notKept records something that the config does not carry over. The message says what that costs.
func (im *importer) notKept(code problem.Code, at problem.Locator, format string, args ...any) {
	im.NotKept = append(im.NotKept, problem.At(code, at, format, args...))
}

func (im *importer) note(code problem.Code, format string, args ...any) {
	im.Notes = append(im.Notes, problem.New(code, format, args...))
}

var errNoCluster = errors.New("no cluster is named; pass --name and --state, or -f with the cluster's spec")
