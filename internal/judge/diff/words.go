package diff

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/mitchellh/go-wordwrap"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// This file has the wording that the text and the Markdown share.

// These say how many subjects and pools an effect shows. The changes below it have the rest.
const maxSubjects, maxPools = 5, 30

// words returns the consequence in its fixed words, so that a search for them also finds what only may happen.
func (e Effect) words() string {
	if e.May {
		return string(e.Consequence) + " (may)"
	}
	return string(e.Consequence)
}

// String reads "replaces nodes (may): pool workers: the reason".
func (e Effect) String() string { return e.words() + ": " + e.explain(printable) }

// explain returns the pool and the reason, with the text of packages passed through quote.
func (e Effect) explain(quote func(string) string) string {
	text := withSubjects(e.Reason, e.Subjects, quote)
	switch {
	case e.Pool == "":
		return text
	case len(e.otherPools) == 0:
		return "pool " + quote(e.Pool) + ": " + text
	}
	return "pools " + display.List(lists.Map(append([]string{e.Pool}, e.otherPools...), quote), maxPools) + ": " + text
}

func withSubjects(text string, subjects []string, quote func(string) string) string {
	if len(subjects) == 0 {
		return text
	}
	return text + ": " + display.List(lists.Map(subjects, quote), maxSubjects)
}

func (r *Report) headline(quote func(string) string) string {
	total := len(r.Compared)
	switch {
	case total == 1 && len(r.Failures) == 1:
		return quote(r.Compared[0]) + " could not be compared"
	case len(r.Changed) == 0 && len(r.Failures) > 0:
		return fmt.Sprintf("%d of %d clusters could not be compared", len(r.Failures), total)
	case total == 1 && r.Empty():
		return "No changes in " + quote(r.Compared[0])
	case total == 1:
		return "Changes in " + quote(r.Compared[0])
	case len(r.Changed) == 0:
		return "No changes in " + display.Count(total, "cluster")
	}
	text := fmt.Sprintf("Changes in %d of %d clusters", len(r.Changed), total)
	if len(r.Failures) > 0 {
		text += fmt.Sprintf("; %d could not be compared", len(r.Failures))
	}
	return text
}

// where names some of the report's clusters, between a lead and an end. It is empty if there is only one, or none to name.
func (r *Report) where(lead string, clusters []string, end string, limit int, quote func(string) string) string {
	const fewEnoughToName = 10
	switch {
	case len(r.Compared) == 1 || len(clusters) == 0:
		return ""
	case len(clusters) == len(r.Compared) && len(clusters) > fewEnoughToName:
		return lead + "all " + display.Count(len(clusters), "cluster") + end
	default:
		return lead + display.List(lists.Map(clusters, quote), limit) + end
	}
}

// sections puts together the changes that the same clusters have.
func (r *Report) sections() [][]Change {
	return lists.GroupBy(r.Changes, func(c Change) string { return compact(c.Clusters) })
}

var marks = map[Action]string{Added: "+", Removed: "-", Changed: "~"}

// lines returns the change as lines of a diff: each starts with +, -, ~ or a space, and is printable.
func (c Change) lines() []string {
	title := marks[c.Action] + " " + c.Kind + " " + c.Name
	if c.Summary != "" {
		title += " (" + c.Summary + ")"
	}
	lines := []string{title}
	for _, field := range c.Fields {
		if field.Lines != nil {
			lines = append(lines, "    "+field.Path+":")
		}
		for _, line := range field.Lines {
			if line != "" && strings.Contains("+- ", line[:1]) {
				lines = append(lines, line[:1]+"     "+line[1:])
			} else {
				lines = append(lines, "      "+line)
			}
		}
		if field.Old != nil {
			lines = append(lines, field.valueLines("-", field.Old)...)
		}
		if field.New != nil {
			lines = append(lines, field.valueLines("+", field.New)...)
		}
	}
	return lists.Map(lines, printable)
}

// valueLines shows one of a field's values on one line, but a long statement of a policy with a line for each clause.
func (f Field) valueLines(mark string, value any) []string {
	const width = 100
	if text := printable(show(value)); f.Clauses == nil || len(text) <= width {
		return []string{mark + "   " + f.Path + ": " + text}
	}
	var lines []string
	lead := f.Path + ": "
	for _, clause := range f.Clauses {
		for line := range strings.SplitSeq(wordwrap.WrapString(printable(clause), width), "\n") {
			lines, lead = append(lines, mark+"   "+lead+line), "       "
		}
		lead = "    "
	}
	return lines
}

// ambiguous matches strings that without quotes would look like another type, or like another string.
var ambiguous = regexp.MustCompile(`^$|^[\s"[{]|\s$|^(true|false|null|-?\d+(\.\d+)?(e[-+]?\d+)?)$`)

func show(value any) string {
	if text, ok := value.(string); ok && !ambiguous.MatchString(text) {
		return text
	}
	return compact(value)
}

// printable escapes what could start a line, steer a terminal, or hide or reorder the text around it.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
