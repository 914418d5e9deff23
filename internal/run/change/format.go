package change

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

// A Format is a way to write a preview.
type Format string

// The formats.
const (
	Text     Format = ""
	JSON     Format = "json"
	Markdown Format = "markdown"
)

func (f Format) write(w io.Writer, p *plan.Plan) error {
	switch f {
	case JSON:
		return display.WriteJSON(w, documentOf(p))
	case Markdown:
		_, err := io.WriteString(w, markdown(p))
		return err
	}
	return preview(p).writeTo(w)
}

// A document is a plan, for a program.
type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Cluster    string `json:"cluster"`
	ID         string `json:"id"`
	// Changes is false if --exit-code would give 0.
	Changes bool `json:"changes"`
	// Consequences are those that apply, or may.
	Consequences []string `json:"consequences"`
	// Impact is null if the cluster was not seen.
	Impact       *impact.Report `json:"impact"`
	Kops         []string       `json:"kops"`
	PendingEdits []string       `json:"pendingEdits"`
	Package      *diff.Report   `json:"package"`
	AWS          []string       `json:"aws"`
	HandEdits    []string       `json:"handEdits"`
	// Gaps say how the live objects differ from those that are wanted.
	Gaps     []string  `json:"gaps"`
	Refusals []message `json:"refusals"`
	Warnings []message `json:"warnings"`
	NotSeen  []string  `json:"notSeen"`
}

type message struct {
	Code    problem.Code `json:"code"`
	Message string       `json:"message"`
}

func documentOf(p *plan.Plan) document {
	messages := func(problems problem.List) []message {
		return append([]message{}, lists.Map(problems, func(p problem.Problem) message { return message{p.Code, p.String()} })...)
	}
	return document{
		APIVersion: api.Version, Kind: "Plan", Cluster: p.Next.Cluster, ID: p.Digest(), Changes: !p.Settled(), Consequences: texts(lists.Filter(diff.Consequences, p.Has)),
		Impact: p.Impact, Kops: texts(cmp.Or(p.Kops, &kopscli.DryRun{}).Changes), PendingEdits: texts(p.PendingEdits()), Package: p.Consequences,
		AWS: texts(p.AWSChanges), HandEdits: texts(p.HandEdits), Gaps: texts(p.Gaps),
		Refusals: messages(p.Refusals), Warnings: messages(p.Warnings), NotSeen: texts(p.NotSeen),
	}
}

// texts returns each item as text, in a list that is never null.
func texts[T any](items []T) []string {
	return append([]string{}, lists.Map(items, func(item T) string { return fmt.Sprint(item) })...)
}

// markdown is for a comment on a pull request. The preview stands in a code block, where no name from the cluster can become markup.
func markdown(p *plan.Plan) string {
	const mostBytes = 60000 // GitHub takes 65,536
	if p.Kops != nil {
		p.Kops.Text = "" // it holds secrets
	}
	lines := lists.Map(p.RefusalsAfterKops(), func(refusal problem.Problem) string { return "Refused: " + refusal.String() + "\n" })
	for _, warning := range p.Warnings {
		lines = append(lines, "Warning: "+warning.String()+"\n")
	}
	body := strings.TrimSpace(strings.Join(append(lines, preview(p).String()), "\n"))
	if len(body) > mostBytes {
		body = strings.ToValidUTF8(body[:mostBytes], "") + "\n... The rest did not fit. Run the command with -o text to see it."
	}
	headline := cmp.Or(strings.Join(p.Verdict(), ", "), "no known consequence")
	if len(p.RefusalsAfterKops()) > 0 {
		headline = "refused"
	} else if p.Impact == nil {
		headline += " (the cluster was not seen)"
	} else if p.Settled() {
		headline = "no changes"
	}
	return fmt.Sprintf("### `%s`: %s\n\n%s\nPlan `%s`\n", p.Next.Cluster, headline, display.Fence("text", []string{body}), p.Digest())
}
