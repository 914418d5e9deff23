// Package addons is the format of a rendered package: a kops channel with its IAM policies and cloud tasks.
package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// Mode says who runs the Karpenter controller.
type Mode string

const (
	// Extend adds to the Karpenter that kops runs.
	Extend Mode = "extend"
	// Standalone ships the whole addon.
	Standalone Mode = "standalone"
)

// Metadata says what a package was rendered for.
type Metadata struct {
	Cluster          string `json:"cluster"`
	Mode             Mode   `json:"mode"`
	KopsVersion      string `json:"kopsVersion"`
	KarpenterVersion string `json:"karpenterVersion"`
	AccountID        string `json:"accountID"`
	Region           string `json:"region"`
	ConfigBase       string `json:"configBase,omitempty"`
	// Delivery is "external" if someone other than kops applies the manifests, and else empty.
	Delivery string `json:"delivery,omitempty"`
	// InterruptionQueue names the queue that the controller reads, whoever makes it. It is empty if there is none.
	InterruptionQueue string `json:"interruptionQueue,omitempty"`
	// KopsPools names the pools that kops itself renders.
	KopsPools []string `json:"kopsPools,omitempty"`
	// AssumedFacts names the facts that were not known. A package that has any is for review only.
	AssumedFacts []string `json:"assumedFacts,omitempty"`
}

// A Package is everything that is rendered for one cluster.
type Package struct {
	Metadata
	// Files holds the content of each file but the index, by its slash-separated path.
	// Packages may share content, so replace an entry and do not change its bytes.
	Files map[string][]byte
}

// Objects returns the Kubernetes objects that the channel ships, CRDs included.
func (p *Package) Objects() ([]*unstructured.Unstructured, error) {
	return p.parse(ManifestsDir)
}

// Patches returns the partial objects that extend mode applies over those of kops.
// One that has only a name removes the fields of an earlier patch.
func (p *Package) Patches() ([]*unstructured.Unstructured, error) {
	return p.parse(PatchesDir)
}

func (p *Package) parse(dir string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, name := range p.paths() {
		if !strings.HasPrefix(name, dir) {
			continue
		}
		objects, err := kube.Parse(p.Files[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (p *Package) paths() []string { return slices.Sorted(maps.Keys(p.Files)) }
