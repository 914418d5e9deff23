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

// The files of a package, as keys of Package.Files. A package has only those that it needs.
const (
	// IndexFile holds the metadata, and lists the other files. It is not in Package.Files; Package.Index makes it.
	IndexFile = "package.yaml"
	// ChannelFile is the kops channel, which lists the manifests with their hashes.
	ChannelFile = "channel.yaml"
	// KustomizationFile lists the manifests for whoever applies them, if that is not kops. The channel then lists none.
	KustomizationFile = "kustomization.yaml"
	// ConfigFile is the KarpenterAddon config that the package was rendered with.
	ConfigFile = "config.yaml"
	// FactsFile holds the facts that the package was rendered with.
	FactsFile = "facts.yaml"
	// TasksFile lists the queues, rules, role and policies that the package wants in AWS.
	TasksFile = "cloudup/tasks.yaml"
	// TrustFile is the trust policy of the controller's role, in standalone mode.
	TrustFile = "iam/trust.json"
	// RolePolicyFile is the policy that you give to the controller's role, if that role is yours.
	RolePolicyFile = "iam/role-policy.json"
	// KeyStatementFile is a statement that you add to the policy of your KMS key.
	KeyStatementFile = "iam/kms-key-statement.json"
	// QueueStatementFile is a statement that you add to the policy of your own queue.
	QueueStatementFile = "iam/queue-statement.json"
)

// The folders of a package, as prefixes of the keys of Package.Files.
const (
	// ManifestsDir holds the objects that the channel ships, in one file for each addon.
	ManifestsDir = "manifests/"
	// PatchesDir holds what extend mode applies over kops's objects.
	PatchesDir = "patches/"
	// TerraformDir holds the AWS resources as a Terraform module.
	TerraformDir = "terraform/"
)
