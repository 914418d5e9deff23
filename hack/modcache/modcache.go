// Package modcache finds the sources of our dependencies, whose fixtures and charts tests read in place.
package modcache

import (
	"fmt"
	"os/exec"
	"strings"
)

// The modules that hold fixtures.
const (
	Kops      = "k8s.io/kops"
	Provider  = "github.com/aws/karpenter-provider-aws"
	Karpenter = "sigs.k8s.io/karpenter"
)

// Dir returns the folder of a module, at the version that the go.mod above the working folder requires.
func Dir(module string) (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	dir := strings.TrimSpace(string(out))
	if err != nil || dir == "" {
		return "", fmt.Errorf("%s is not in the module cache (%w); run `go mod download`", module, err)
	}
	return dir, nil
}
