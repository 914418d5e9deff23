//go:build e2e

package cloud_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A finding is accepted by its issue and the Sid of its statement.
type finding struct{ issue, sid string }

// accepted gives the reason why each of these findings is no fault. One that no policy has any more fails the test.
var accepted = map[finding]string{
	{mismatch, "CreateTagged"}:           splitLaunch,
	{mismatch, "LaunchFromOwnTemplates"}: splitLaunch,
	{mismatch, "LaunchInto"}:             splitLaunch,
	{mismatch, "ReadImageParameters"}:    "the ARN of a public parameter has no account, and parliament expects one",
}

const (
	mismatch    = "RESOURCE_MISMATCH"
	splitLaunch = "parliament wants all resources of a launch in one statement; they need different conditions, and are checked together below"
)

// lint returns parliament's findings with their text. Its exit status is 1 for findings and for a crash alike.
func lint(t *testing.T, l *lab.Lab, statement json.RawMessage) map[finding]string {
	t.Helper()
	var named struct{ Sid string }
	if err := json.Unmarshal(statement, &named); err != nil {
		t.Fatal(err)
	}
	cmd := l.Tool("parliament", "--json")
	cmd.Stdin = `{"Version": "2012-10-17", "Statement": [` + string(statement) + `]}`
	result, found := cmd.Run(), map[finding]string{}
	for line := range strings.Lines(result.Stdout) {
		var reported struct{ Issue string }
		if err := json.Unmarshal([]byte(line), &reported); err != nil {
			t.Fatalf("parliament printed something else than findings: %s", result)
		}
		found[finding{reported.Issue, named.Sid}] += line
	}
	if (result.ExitCode != 0) != (len(found) > 0) {
		t.Fatalf("parliament failed: %s", result)
	}
	return found
}

// statementsOf returns each distinct statement of the packages' policies.
func statementsOf(t *testing.T, packages ...*addons.Package) map[string]bool {
	statements := map[string]bool{}
	for _, p := range packages {
		for _, policy := range resourcesOf(p).Policies {
			var document struct{ Statement []json.RawMessage }
			if err := json.Unmarshal(policy.Document, &document); err != nil {
				t.Fatal(err)
			}
			for _, statement := range document.Statement {
				statements[string(statement)] = true
			}
		}
	}
	if len(statements) == 0 {
		t.Fatal("the packages have no policies")
	}
	return statements
}

func TestParliamentPassesThePolicies(t *testing.T) {
	l := lab.New(t)
	misspelt := lint(t, l, []byte(`{"Effect": "Allow", "Action": "sqs:NoSuchAction", "Resource": "*"}`))
	if misspelt[finding{issue: "UNKNOWN_ACTION"}] == "" {
		t.Fatalf("parliament missed an unknown action: %v", misspelt)
	}

	seen := map[finding]bool{}
	for statement := range statementsOf(t,
		generate(t, l.StandaloneSpec(), lab.Kops137, encrypted),
		generate(t, l.ExtendSpec(), "1.34.1", interruption),
		generate(t, l.ExtendSpec(), lab.Kops136, encrypted),
		generate(t, l.ExtendSpec(), lab.Kops137, interruption),
	) {
		for f, text := range lint(t, l, []byte(statement)) {
			if seen[f] = true; accepted[f] == "" {
				t.Errorf("%+v: %s", f, text)
			}
		}
	}
	for f := range accepted {
		if !seen[f] {
			t.Errorf("%+v is accepted, but was not found", f)
		}
	}
}

func TestTheLaunchStatementsTogetherNameEveryResource(t *testing.T) {
	l := lab.New(t)
	var resources []any
	for text := range statementsOf(t, generate(t, l.StandaloneSpec(), lab.Kops137, interruption)) {
		var statement struct {
			Sid      string
			Resource any
		}
		if err := json.Unmarshal([]byte(text), &statement); err != nil {
			t.Fatal(err)
		}
		if accepted[finding{mismatch, statement.Sid}] != splitLaunch {
			continue
		}
		if list, ok := statement.Resource.([]any); ok {
			resources = append(resources, list...)
		} else {
			resources = append(resources, statement.Resource)
		}
	}
	joined := map[string]any{"Effect": "Allow", "Action": []string{"ec2:CreateFleet", "ec2:RunInstances"}, "Resource": resources}
	if found := lint(t, l, cloudtest.Must(json.Marshal(joined))); len(found) > 0 {
		t.Error(found)
	}
}
