//go:build e2e

package iam_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud/cloudtest"
)

// Users copy policies and configs from the docs, so the tests try those very ones.

func page(name string) string { return string(cloudtest.Must(os.ReadFile("../../../docs/" + name))) }

// blocks returns each block of code in a language, in a page of the docs.
func blocks(name, language string) (found []string) {
	for _, rest := range strings.Split(page(name), "```"+language+"\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		found = append(found, block)
	}
	return found
}

// operatorPolicies are those of docs/permissions.md: its JSON, and on any resource the actions that its tables add.
func operatorPolicies(s *scene) lab.Policies {
	policies := lab.Policies{}
	for i, block := range blocks("permissions.md", "json") {
		policies[fmt.Sprint("documented-", i)] = []byte(strings.NewReplacer("prod.", "lab.", "prod-", "lab-").Replace(block))
	}
	actions := regexp.MustCompile("(?m)(?:^\\| |, )`((?:autoscaling|ec2|events|iam|kms|sqs|ssm):[A-Z]\\w+)`").FindAllStringSubmatch(page("permissions.md"), -1)
	if len(policies) == 0 || len(actions) == 0 {
		s.t.Fatal("docs/permissions.md has no policies or no tables")
	}
	for _, action := range actions {
		policies[action[1]] = fmt.Appendf(nil, `{"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": %q, "Resource": "*"}}`, action[1])
	}
	return policies
}
