package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/input"
)

var (
	elements = []string{"Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"}

	sidForm      = regexp.MustCompile(`^[A-Za-z0-9]*$`)
	actionForm   = regexp.MustCompile(`^(\*|[A-Za-z0-9-]+:[A-Za-z0-9*?_-]+)$`)
	resourceForm = regexp.MustCompile(`^(\*$|arn:[^:]+:.)`)
	operatorForm = regexp.MustCompile(`^(Null|(ForAllValues:|ForAnyValue:)?(Bool|BinaryEquals|(Not)?IpAddress|Arn(Not)?(Equals|Like)|` +
		`String(Not)?(Equals|EqualsIgnoreCase|Like)|(Numeric|Date)((Not)?Equals|(Less|Greater)Than(Equals)?))(IfExists)?)$`)
)

// Check reports what IAM would reject in the user's statements.
func Check(statements []Statement, at input.Place, report *input.Report) {
	sids, seen := map[any]int{}, map[string]int{}
	for i, statement := range statements {
		checkStatement(statement, at.Index(i), report)
		if first, ok := seen[digest(statement, false)]; ok {
			report.Errorf(at.Index(i), "the same as statement %d; remove one", first)
			continue
		}
		seen[digest(statement, false)] = i
		if sid, ok := statement["Sid"].(string); ok && sid != "" {
			if first, used := sids[sid]; used {
				report.Errorf(at.Index(i).Key("Sid"), "statement %d has this Sid too; IAM needs each to be unique", first)
			}
			sids[sid] = i
		}
	}
}

func checkStatement(statement Statement, at input.Place, report *input.Report) {
	for _, key := range slices.Sorted(maps.Keys(statement)) {
		switch {
		case key == "Statement":
			report.Errorf(at.Key(key), "this is a whole policy; list its statements themselves")
			return
		case key == "Principal" || key == "NotPrincipal":
			report.Errorf(at.Key(key), "a role's own policy has no principal; remove it")
		case !slices.Contains(elements, key):
			report.Errorf(at.Key(key), "not an element of an IAM statement; %s", input.Suggest(key, elements))
		}
	}
	if effect := statement["Effect"]; effect != "Allow" && effect != "Deny" {
		report.Errorf(at.Key("Effect"), "this should be Allow or Deny")
	}
	if sid, set := statement["Sid"]; set && !isText(sid, sidForm) {
		report.Errorf(at.Key("Sid"), "a Sid is text of letters and digits only")
	}
	checkEither(statement, "Action", actionForm, "an action such as s3:GetObject", at, report)
	checkEither(statement, "Resource", resourceForm, "an ARN or *", at, report)
	if condition, set := statement["Condition"]; set {
		checkCondition(condition, at.Key("Condition"), report)
	}
	if text := string(encode(statement, "")); strings.ContainsFunc(text, func(r rune) bool { return r > 0xff }) {
		report.Errorf(at, "IAM takes no character beyond U+00FF; look for curly quotes and dashes")
	}
}

// checkEither checks an element of which a statement has either the plain or the Not form.
func checkEither(statement Statement, element string, form *regexp.Regexp, want string, at input.Place, report *input.Report) {
	_, plain := statement[element]
	if _, negated := statement["Not"+element]; plain == negated {
		report.Errorf(at, "a statement has exactly one of %s and Not%s", element, element)
		return
	}
	if !plain {
		element = "Not" + element
	}
	values := asList(statement[element])
	if len(values) == 0 {
		report.Errorf(at.Key(element), "this is empty; give %s", want)
	}
	for _, value := range values {
		if !isText(value, form) {
			report.Errorf(at.Key(element), "%q should be %s", fmt.Sprint(value), want)
		}
	}
}

func checkCondition(condition any, at input.Place, report *input.Report) {
	const shape = "a condition has the form {Operator: {key: value or list of values}}"
	operators, ok := condition.(map[string]any)
	if !ok {
		report.Errorf(at, shape)
	}
	for operator, block := range operators {
		if !operatorForm.MatchString(operator) {
			report.Errorf(at.Key(operator), "IAM has no such operator; it has StringEquals, ArnLike, Bool and the like")
		}
		keys, ok := block.(map[string]any)
		if !ok {
			report.Errorf(at.Key(operator), shape)
		}
		for key, values := range keys {
			if slices.ContainsFunc(asList(values), func(value any) bool { return !isScalar(value) }) {
				report.Errorf(at.Key(operator).Key(key), shape)
			}
		}
	}
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func isText(value any, form *regexp.Regexp) bool {
	text, ok := value.(string)
	return ok && form.MatchString(text)
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool, int64:
		return true
	default:
		return false
	}
}
