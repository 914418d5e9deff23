package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

const (
	// With more than poolsOnAScreen, the pools that are Ready and empty share a line.
	poolsOnAScreen = 12
	unknown        = "unknown"
)

// WriteText writes the report for a person to read.
func (r *Report) WriteText(w io.Writer) error {
	var t text
	t.WriteString("Cluster " + r.Cluster)
	if r.Context != "" {
		t.WriteString(", through the context " + display.OneLine(r.Context))
	}
	t.WriteString("\n\n")
	t.line("Mode", words(r.Package, Package.mode))
	t.line("kops", words(r.KopsVersion, func(version string) string { return cmp.Or(version, "has not made the cluster yet") }))
	t.line("Controller", words(r.Controller, Controller.words))
	t.line("Queue", words(r.Queue, Queue.words))
	t.delivery(r)
	t.line("Paused", r.Paused...)
	t.nodes(r)
	t.line("Pods", words(r.WaitingPods, r.waitingPods))
	t.WriteString("\n")
	t.pools(r.Pools)
	if slices.ContainsFunc(r.Pools, func(pool Pool) bool { return pool.State == notReady }) {
		t.WriteString("\n" + display.Paragraph("", "A new pool takes up to a minute to get ready. After that, `"+r.commands.Ours("doctor")+"` says why it is not."))
	}
	if len(r.NotSeen) > 0 {
		t.WriteString("\n")
		t.line("NOT SEEN", r.NotSeen...)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

func words[T any](value *T, describe func(T) string) string {
	if value == nil {
		return unknown
	}
	return describe(*value)
}

func (p Package) mode() string {
	if p.Mode == "" {
		return "none, since no package is published"
	}
	return fmt.Sprintf("%s, rendered for kops %s and Karpenter %s", p.Mode, p.KopsVersion, p.KarpenterVersion)
}

func (c Controller) words() string {
	if !c.Installed {
		return "not installed"
	}
	text := fmt.Sprintf("%d of %d available", c.Available, c.Replicas)
	if c.Updated < c.Replicas {
		text += fmt.Sprintf(", %d up to date", c.Updated)
	}
	image, _, _ := strings.Cut(c.Image, "@") // its digest would fill the line
	return text + ", " + image
}

func (q Queue) words() string {
	switch {
	case q.Name == "":
		return "none, so Karpenter hears of no interruption"
	case !q.Exists:
		return q.Name + ", which does not exist"
	}
	text := fmt.Sprintf("%s: %d waiting, %d in flight", q.Name, q.Waiting, q.InFlight)
	if q.InUse != nil && !*q.InUse {
		text += "; the controller does not read it"
	}
	return text
}

func (r *Report) waitingPods(n int) string {
	if n == 0 {
		return "none is unschedulable"
	}
	return strconv.Itoa(n) + " unschedulable; `" + r.commands.Ours("doctor") + "` says why"
}

type text struct{ strings.Builder }

func (t *text) delivery(r *Report) {
	if r.Package != nil && r.Package.Mode == "" {
		return
	}
	revision := func(name *string) string {
		return words(name, func(name string) string {
			switch {
			case name == "":
				return "none of the stored revisions"
			case r.Revisions.Published != nil && name != *r.Revisions.Published:
				return name + ", an earlier one"
			}
			return name
		})
	}
	t.line("Published", revision(r.Revisions.Published))
	switch cmp.Or(r.Package, &Package{}).Delivery {
	case byChannel:
		t.line("Shipped", "no need, since the control plane reads our channel")
	case byOthers:
		t.line("Shipped", "no need, since others apply the manifests")
	default:
		t.line("Shipped", revision(r.Revisions.Shipped))
	}
	if live := r.Revisions.Live; live != nil && *live == "" {
		t.line("Live", "no stored revision matches all of the cluster's objects")
	} else {
		t.line("Live", revision(live))
	}
	if len(r.Pending) == 0 {
		t.line("Pending", words(r.UpToDate, func(bool) string { return "nothing" }))
	}
	t.line("Pending", r.Pending...)
	t.line("Held back", r.HeldBack...)
}

// nodes says what the table of pools has no column for.
func (t *text) nodes(r *Report) {
	for _, pool := range r.Pools {
		if pool.Nodes != nil && pool.Nodes.Deleting > 0 {
			t.line("Deleting", display.Count(pool.Nodes.Deleting, "node")+" of "+pool.Name)
		}
		if pool.Nodes != nil && pool.Nodes.NeedUpdate > 0 {
			t.line("Need update", fmt.Sprintf("kops asks to replace %s of %s; `%s` does that",
				display.Count(pool.Nodes.NeedUpdate, "node"), pool.Name, r.commands.Ours("rollout restart", pool.Name)))
		}
	}
}

func (t *text) pools(pools []Pool) {
	switch {
	case pools == nil:
		t.line("Pools", unknown)
		return
	case len(pools) == 0:
		t.line("Pools", "none")
		return
	}
	var idle []string
	table := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POOL\tCLASS\tSTATE\tNODES\tREADY\tDRIFTED\tSPOT\tUSE/LIMIT")
	for _, pool := range pools {
		if len(pools) > poolsOnAScreen && pool.State == ready && pool.Nodes != nil && pool.Nodes.Total == 0 && pool.Replicas == nil {
			idle = append(idle, pool.Name)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", display.OneLine(pool.Name), display.OneLine(cmp.Or(pool.Class, "-")), pool.State, pool.counts(), display.OneLine(pool.use()))
	}
	_ = table.Flush() // a Builder does not fail
	if len(idle) > 0 {
		t.line("No nodes", strings.Join(idle, ", "))
	}
}

// counts fills the columns from NODES to SPOT.
func (p Pool) counts() string {
	if p.Nodes == nil {
		return "?\t?\t?\t?"
	}
	total, spot := strconv.Itoa(p.Nodes.Total), "-"
	if p.Replicas != nil {
		total += fmt.Sprintf("/%d", *p.Replicas)
	}
	if p.Nodes.Total > 0 {
		spot = fmt.Sprintf("%.0f%%", 100*float64(p.Nodes.Spot)/float64(p.Nodes.Total))
	}
	return fmt.Sprintf("%s\t%d\t%d\t%s", total, p.Nodes.Ready, p.Nodes.Drifted, spot)
}

func (p Pool) use() string {
	if p.State == missing {
		return "-"
	}
	return cmp.Or(state.Use(p.Use, p.Limits, "/"), "cpu "+state.Amount(p.Use[corev1.ResourceCPU])+", no limit")
}

// line writes each value beside or under a label. It writes nothing if there is none.
func (t *text) line(label string, values ...string) {
	for _, value := range values {
		t.WriteString(display.Paragraph(fmt.Sprintf("%-12s", label), value))
		label = ""
	}
}
