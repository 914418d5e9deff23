package yamldoc

import (
	"regexp"
	"strings"
)

const unexpandedTemplate = "this is a template that was never expanded; render it first, as with `kops toolbox template`"

var (
	templateAction = regexp.MustCompile(`\{\{.*\}\}|\{%.*%\}|<%.*%>`)
	// An IAM policy variable, such as ${aws:username}, has a name after its colon, and does not match. Nor does a pod's $(NAME).
	variable = regexp.MustCompile(`\$\{ *(?:[A-Za-z_]\w*|(?:var|local|module|data)\.[\w.-]+)(?::?[-=?][^}]*)? *\}|\$[A-Z][A-Z0-9_]{2,}|\$\([a-z][^)]*\)`)
)

func unexpandedVariable(name string) string {
	return name + " was never expanded; write the value, or pass the file through envsubst first"
}

// unexpanded returns why a value is a template or a variable that was left in, or "".
// Several lines are a script or a file, where both are ordinary.
func unexpanded(text string) string {
	switch {
	case !strings.ContainsAny(text, "${<") || strings.Contains(text, "\n"):
		return ""
	case templateAction.MatchString(text):
		return unexpandedTemplate
	case variable.MatchString(text):
		return unexpandedVariable(variable.FindString(text))
	default:
		return ""
	}
}
