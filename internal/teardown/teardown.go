// Package teardown removes all that we have made for a cluster.
//
// Each thing goes before what it depends on: delivery, then nodes, then patches and the controller,
// then AWS, and last the published package, which tells a second run what is left.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Options say what a run may do.
type Options struct {
	// Yes makes the changes. Without it, a run only reads.
	Yes               bool
	AllowPoolDeletion bool
	// KeepAWS leaves the AWS resources to Terraform.
	KeepAWS bool
	// Timeout bounds each wait for the cluster.
	Timeout time.Duration

	Results, Progress io.Writer
}

// A step is one line of the preview, and what --yes does about it.
type step struct {
	what string
	do   func(context.Context) error
}

type plan struct {
	Options
	name     string
	aws      *cloud.Clients
	steps    []step
	refusals []error
	next     []report.Step
	log      *report.Writer
}

// Run removes what is ours from a cluster that stays. With a nil client, it leaves the objects in the cluster alone.
func Run(ctx context.Context, c *state.Cluster, client *state.Client, o Options) error {
	aws, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	if _, err := c.Account(ctx, aws); err != nil {
		return err
	}
	s, err := survey(ctx, c, client)
	if err != nil {
		return err
	}
	p := &plan{Options: o, name: c.Name, aws: aws, log: report.To(o.Progress)}
	p.stopDelivery(s)
	if err := p.removeNodes(ctx, s); err != nil {
		return err
	}
	p.removeObjects(s)
	if err := p.removeResources(ctx); err != nil {
		return err
	}
	p.removePackage(s)
	return p.execute(ctx)
}

// Leftovers removes what `kops delete cluster` has left in AWS, above all managed policies.
func Leftovers(ctx context.Context, name string, aws *cloud.Clients, o Options) error {
	p := &plan{Options: o, name: name, aws: aws, log: report.To(o.Progress)}
	if err := p.checkClusterGone(ctx); err != nil {
		return err
	}
	if err := p.removeResources(ctx); err != nil {
		return err
	}
	return p.execute(ctx)
}

func (p *plan) add(do func(context.Context) error, format string, args ...any) {
	p.steps = append(p.steps, step{fmt.Sprintf(format, args...), do})
}

func (p *plan) refuse(format string, args ...any) {
	p.refusals = append(p.refusals, fmt.Errorf(format, args...))
}

func (p *plan) removeResources(ctx context.Context) error {
	resources, err := cloud.NewPlan(ctx, p.aws, names.Cluster(p.name), nil)
	if err != nil {
		return err
	}
	for _, warning := range resources.Warnings {
		p.log.Warn("%s", warning)
	}
	if len(resources.Changes) == 0 {
		return nil
	}
	if p.KeepAWS {
		p.next = append(p.next, report.Step{Why: "Remove our module from your Terraform configuration, and apply it."})
		return nil
	}
	var list string
	for _, change := range resources.Changes {
		list += "\n     " + change.String()
	}
	p.add(func(ctx context.Context) error { return resources.Revoke(ctx, p.Progress) }, "Delete our AWS resources%s", list)
	return nil
}

func (p *plan) execute(ctx context.Context) error {
	out := report.To(p.Results)
	var lines []string
	for i, step := range p.steps {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, step.what))
	}
	out.Section("To remove kops-karpenter from "+p.name, lines)
	if err := errors.Join(p.refusals...); err != nil {
		return err
	}
	switch {
	case len(p.steps) == 0:
		out.Line("Nothing to delete for %s.", p.name)
	case !p.Yes:
		out.Line(report.PreviewOnly)
		return out.Err()
	default:
		for i, step := range p.steps {
			summary, _, _ := strings.Cut(step.what, "\n")
			p.log.Line("[%d/%d] %s", i+1, len(p.steps), summary)
			if err := step.do(ctx); err != nil {
				return report.Resumable(err)
			}
		}
		out.Line("Removed kops-karpenter from %s.", p.name)
	}
	out.Steps(p.next)
	return out.Err()
}

// await polls until pending, which says what it is waiting for, returns "".
func (p *plan) await(ctx context.Context, pending func(context.Context) (string, error)) error {
	const pollInterval = 2 * time.Second
	deadline := time.Now().Add(p.Timeout)
	for last := ""; ; {
		waiting, err := pending(ctx)
		if err != nil || waiting == "" {
			return err
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("after %s, still waiting for %s; `kops-karpenter doctor` may say why", p.Timeout, waiting)
		}
		if waiting != last {
			p.log.Line("Waiting for %s", waiting)
			last = waiting
		}
		if err := p.aws.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}
