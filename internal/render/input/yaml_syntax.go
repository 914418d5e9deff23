package input

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	opensBlock  = regexp.MustCompile(`[:-] +[|>][-+\d]*\s*$`)
	// Only these break the syntax: an action that starts a line or a value, and a ${ } inside brackets.
	breakingAction   = regexp.MustCompile(`(^|[:,\[-])\s*(\{\{.*\}\}|\{%.*%\})|^\s*<%.*%>`)
	breakingVariable = regexp.MustCompile(`[:-] +[\[{][^'"]*?(\$\{[^}]*\})`)
)

// explain names the cause of a syntax error where it is a common one.
func (b *builder) explain(c chunk, err error) {
	line, message := 1, err.Error()
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		line, message = max(line, 1), match[2]
	}
	if strings.Contains(message, "max depth") {
		b.exceed(line, tooDeep, MaxDepth)
		return
	}

	number, blockIndent := 0, -1
	for text := range strings.Lines(c.text) {
		number++
		code, _, _ := strings.Cut(text, "#")
		indent := len(text) - len(strings.TrimLeft(text, " "))
		// A script may hold anything.
		if blockIndent >= 0 && (indent > blockIndent || strings.TrimSpace(text) == "") {
			continue
		}
		if blockIndent = -1; opensBlock.MatchString(code) {
			blockIndent = indent
		}
		// The parser blames the start of the enclosing map, or a line next to the fault.
		if cause := causeIn(code); cause != "" && number >= line-1 {
			b.fail(number, "%s (YAML says of line %d: %s)", cause, b.linesBefore+line, message)
			return
		}
	}
	b.fail(line, "not valid YAML at or after this line: %s", message)
}

func causeIn(code string) string {
	indent := code[:len(code)-len(strings.TrimLeft(code, " \t"))]
	switch {
	case strings.HasPrefix(code, "<<<<<<<"):
		return "a merge conflict is not resolved; resolve it"
	case strings.HasPrefix(code, "```"):
		return "this is a Markdown fence; remove it"
	case strings.Contains(code, "\u00a0"):
		return "this line has a no-break space, as text from a web page does; use a plain space"
	case strings.Contains(indent, "\t") && strings.TrimSpace(code) != "":
		return "this line is indented with a tab; use spaces"
	case breakingAction.MatchString(code):
		return unexpandedTemplate
	case breakingVariable.MatchString(code):
		return unexpandedVariable(breakingVariable.FindStringSubmatch(code)[1])
	case strings.ContainsFunc(code, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }):
		return "this line holds a control character; is this a text file?"
	default:
		return ""
	}
}
