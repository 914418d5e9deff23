package teardown

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualAllowsEachRoleThatWeRead(t *testing.T) {
	manual, err := os.ReadFile("../../docs/permissions.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, role := range rolesOf("prod.example.com") {
		if !strings.Contains(string(manual), ":role/"+role) {
			t.Errorf("add the role %s to docs/permissions.md", role)
		}
	}
}
