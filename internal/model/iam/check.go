package iam

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

var (
	sidForm = regexp.MustCompile(`^[A-Za-z0-9]*$`)
	forms   = map[string]*regexp.Regexp{
		"Action":   regexp.MustCompile(`^(\*|[A-Za-z0-9-]+:[A-Za-z0-9*?_-]+)$`),
		"Resource": regexp.MustCompile(`^(\*$|arn:[^:]+:.)`),
	}
	// Each of IAM's own variables has a colon in its name, or is one of ${*}, ${?} and ${$}.
	unknownVariable = regexp.MustCompile(`\$\{ *[\w.-]+ *\}|\{\{.*\}\}`)
	operatorForm    = regexp.MustCompile(`^(Null|(ForAllValues:|ForAnyValue:)?(Bool|BinaryEquals|(Not)?IpAddress|Arn(Not)?(Equals|Like)|` +
		`String(Not)?(Equals|EqualsIgnoreCase|Like)|(Numeric|Date)((Not)?Equals|(Less|Greater)Than(Equals)?))(IfExists)?)$`)
)

// Check reports what IAM would reject if the user's statements were in a role's own policy.
func Check(statements []Statement, at yamldoc.Place, report *problem.Report) {
	firstWithSid, firstWithText := map[string]int{}, map[string]int{}
	for i, s := range statements {
		for _, f := range s.faultsInRolePolicy() {
			place := at.Index(i)
			for _, key := range f.path {
				place = place.Key(key)
			}
			report.Error("bad-statement", place, "%s", f.message)
		}
		text := jsondoc.Line(s.elements)
		if first, seen := firstWithText[text]; seen {
			report.Error("repeated-statement", at.Index(i), "the same as statement %d; remove one", first)
			continue
		}
		if first, used := firstWithSid[s.sid]; used && s.sid != "" {
			report.Error("repeated-statement", at.Index(i).Key("Sid"), "statement %d has this Sid too; IAM needs each to be unique", first)
		}
		firstWithText[text], firstWithSid[s.sid] = i, i
	}
}

// faultsInRolePolicy adds the stricter rules of a role's own policy to those of every statement.
func (s Statement) faultsInRolePolicy() []fault {
	if _, set := s.elements["Statement"]; set {
		return []fault{{[]string{"Statement"}, "this is a whole policy; list its statements themselves"}}
	}
	s.faults = slices.Clone(s.faults)
	for _, key := range s.written("Principal") {
		s.fail("a role's own policy has no principal; remove it", key)
	}
	if sid, set := s.elements["Sid"]; set && (sid != any(s.sid) || !sidForm.MatchString(s.sid)) {
		s.fail("a Sid is text of letters and digits only", "Sid")
	}
	s.require("Resource")
	for element, form := range forms {
		for _, key := range s.written(element) {
			for _, value := range asList(s.elements[key]) {
				if text, _ := value.(string); isScalar(value) && !form.MatchString(text) {
					s.fail(notA(element, value), key)
				} else if variable := unknownVariable.FindString(text); variable != "" {
					s.fail(variable+" is none of IAM's variables, such as ${aws:username}, so this matches nothing; write the value", key)
				}
			}
		}
	}
	operators, _ := s.elements["Condition"].(map[string]any)
	for operator := range operators {
		if !operatorForm.MatchString(operator) {
			s.fail("IAM has no such operator; it has StringEquals, ArnLike, Bool and the like", "Condition", operator)
		}
	}
	if strings.ContainsFunc(s.key, func(r rune) bool { return r > 0xff }) {
		s.fail("IAM takes no character beyond U+00FF; look for curly quotes and dashes")
	}
	return s.faults
}
