package iam

import (
	"strings"
	"testing"
)

func TestEvaluate(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/karpenter"
	request := Request{Principal: role, Action: "sqs:ReceiveMessage", Resource: "arn:aws:sqs:us-east-1:123456789012:q", Context: map[string]string{
		"aws:SecureTransport": "true", "aws:SourceArn": "", "aws:PrincipalAccount": "123456789012",
		"aws:ResourceTag/Cluster": "prod", "aws:ResourceTag/*": "",
	}}
	allow := func(rest string) string { return `{"Effect":"Allow","Action":"sqs:*","Resource":"*",` + rest + `}` }
	when := func(condition string) string { return allow(`"Condition":` + condition) }
	for statements, want := range map[string]string{
		`{"Effect":"Allow","Action":"SQS:receive*","Resource":"arn:aws:sqs:*:*:?"}`:             "allowed",
		`[{"Effect":"Allow","Action":["sqs:SendMessage"],"Resource":"*"}]`:                      "",
		`{"Effect":"Allow","Action":"*","Resource":"arn:aws:sqs:*:*:Q"}`:                        "",
		`{"Effect":"Allow","NotAction":"iam:*","NotResource":"arn:aws:s3:::*"}`:                 "allowed",
		`{"Effect":"Allow","NotAction":"sqs:*","Resource":"*"}`:                                 "",
		`{"Effect":"Allow","Action":"*","NotResource":"arn:aws:sqs:*"}`:                         "",
		`{"Effect":"Allow","Action":"*","Resource":"arn:aws:sqs:*:${aws:PrincipalAccount}:*"}`:  "allowed",
		`{"Effect":"Allow","Action":"*","Resource":"arn:aws:sqs:*:*:${aws:username}"}`:          "may allow",
		`[` + allow(`"Sid":"A"`) + `,{"Sid":"No","Effect":"Deny","Action":"*","Resource":"*"}]`: "allowed, denied by statement No of p",
		`{"Effect":"Deny","Action":"*","Condition":{"Bool":{"aws:SecureTransport":false}}}`:     "",
		`{"Effect":"Deny","Action":"*","Condition":{"StringNotEquals":{"aws:SourceVpc":"v"}}}`:  "may deny",
		`{"Effect":"Deny","Action":"*","NotPrincipal":{"AWS":"other"}}`:                         "denied by statement 1 of p",
		`{"Effect":"Deny","Action":"*","Principal":{"AWS":"123456789012"}}`:                     "denied by statement 1 of p",
		`7`: "may allow, may deny",

		allow(`"Principal":"*"`):                                      "allowed",
		allow(`"Principal":{"AWS":["other","` + role + `"]}`):         "allowed",
		allow(`"Principal":{"AWS":"arn:aws:iam::123456789012:root"}`): "delegated",
		allow(`"Principal":{"AWS":"arn:aws:iam::999999999999:root"}`): "",
		allow(`"Principal":{"Service":"events.amazonaws.com"}`):       "",

		when(`{"StringEquals":{"aws:resourcetag/cluster":["dev","prod"]}}`):       "allowed",
		when(`{"StringEquals":{"aws:ResourceTag/Cluster":"PROD"}}`):               "",
		when(`{"StringEqualsIgnoreCase":{"aws:ResourceTag/Cluster":"PROD"}}`):     "allowed",
		when(`{"StringEquals":{"aws:PrincipalAccount":123456789012}}`):            "allowed",
		when(`{"StringNotLike":{"aws:ResourceTag/Cluster":"p*"}}`):                "",
		when(`{"StringEquals":{"aws:ResourceTag/Other":"x"}}`):                    "",
		when(`{"StringEqualsIfExists":{"aws:ResourceTag/Other":"x"}}`):            "allowed",
		when(`{"ArnNotEquals":{"aws:SourceArn":"x"}}`):                            "allowed",
		when(`{"ForAllValues:ArnEquals":{"aws:SourceArn":"x"}}`):                  "allowed",
		when(`{"ForAnyValue:ArnNotEquals":{"aws:SourceArn":"x"}}`):                "",
		when(`{"Null":{"aws:SourceArn":"true","aws:ResourceTag/Cluster":false}}`): "allowed",
		when(`{"IpAddress":{"aws:SourceIp":"10.0.0.0/8"}}`):                       "may allow",
		when(`{"NumericEquals":{"aws:PrincipalAccount":1}}`):                      "may allow",
		// One condition that fails settles it, whatever the others.
		when(`{"IpAddress":{"aws:SourceIp":"10.0.0.0/8"},"StringEquals":{"aws:ResourceTag/Cluster":"dev"}}`): "",
	} {
		d := Evaluate(request, Document{"p", `{"Statement": ` + statements + `}`}, Document{"empty", ""})
		var got []string
		for _, part := range []struct {
			is   bool
			text string
		}{{d.Allowed, "allowed"}, {d.Delegated, "delegated"}, {d.DeniedBy != "", "denied by " + d.DeniedBy}, {d.MayAllow != nil, "may allow"}, {d.MayDeny != nil, "may deny"}} {
			if part.is {
				got = append(got, part.text)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", statements, got, want)
		}
	}
}
