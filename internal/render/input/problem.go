package input

import (
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// Explains reports whether a problem that was found while reading may be the cause of a later one.
// That is so if the two are in the same document, and the field of one is or holds that of the other.
func (c *Cluster) Explains(first, later problem.Problem) bool {
	return first.File == later.File && c.documentOf(first) == c.documentOf(later) && (holds(first.Field, later.Field) || holds(later.Field, first.Field))
}

func holds(outer, inner string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (outer == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// documentOf returns the first line of the kops document in which, or after which, a problem is. Ours share no field with those.
func (c *Cluster) documentOf(p problem.Problem) (line int) {
	starts := []yamldoc.Place{c.At.Place}
	for _, g := range c.Groups {
		starts = append(starts, g.At.Place)
	}
	for _, start := range starts {
		if start := start.Locate(); start.File == p.File && start.Line <= p.Line {
			line = max(line, start.Line)
		}
	}
	return line
}
