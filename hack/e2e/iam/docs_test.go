//go:build e2e

package iam_test

import (
	"os"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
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

// operatorPolicies are those of docs/permissions.md that have one of the headings, for the lab's cluster.
func operatorPolicies(s *scene, headings ...string) lab.Policies {
	policies := lab.Policies{}
	for _, heading := range headings {
		_, section, _ := strings.Cut(page("permissions.md"), "\n### "+heading+"\n")
		_, block, found := strings.Cut(section, "```json\n")
		if !found {
			s.t.Fatalf("docs/permissions.md has no policy under %q", heading)
		}
		block, _, _ = strings.Cut(block, "```")
		policies[heading] = []byte(strings.NewReplacer("prod.", "lab.", "prod-", "lab-").Replace(block))
	}
	return policies
}

// The headings of the policies in docs/permissions.md.
const (
	lookUp         = "Look up the cluster"
	readResources  = "Read our resources"
	writeResources = "Write our resources"
	diagnose       = "Diagnose"
)
