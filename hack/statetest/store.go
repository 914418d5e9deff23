// Package statetest has a state store in a temporary folder, with as much of kops as writes to one.
package statetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Name is the cluster's.
const Name = "test.example.com"

// A Store holds one cluster. Save writes the fields that describe it.
type Store struct {
	// Extend has kops run Karpenter, and Channel lists our channel in spec.addons.
	Extend, Channel bool
	// ControlPlanePolicy is an ARN to list in spec.externalPolicies.
	ControlPlanePolicy string
	// Groups has a Karpenter group for each name, with the most pods that its kubelet runs.
	Groups map[string]int

	// Dir is the state store.
	Dir string
	// Faults sees the writes of clusters that come from Open.
	Faults Faults
	// Account is the cluster's, which has kops's Karpenter role. AWS are the clients that commands use.
	Account *cloudtest.Account
	AWS     *cloud.Clients
	// Issuer is the OIDC issuer of the completed spec.
	Issuer string

	t          *testing.T
	generation int
}

// New returns an empty store, whose cluster will have the group "workers".
func New(t *testing.T) *Store {
	s := &Store{Groups: map[string]int{"workers": 110}, Dir: t.TempDir(), t: t}
	s.Account, s.Issuer = cloudtest.NewAccount(), "https://issuer.example.com"
	s.AWS, s.Account.LaunchTemplates = s.Account.Clients(), []map[string]string{{"KubernetesCluster": Name}}
	cloudtest.AddKopsRole(t.Context(), s.AWS, Name, cloudtest.Document("k"))
	cloudtest.Must(s.AWS.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: new(state.SpotRole), Path: new("/"), AssumeRolePolicyDocument: new(cloudtest.OpenTrust)}))
	return s
}

// SetKopsTarget gives the control plane the autoscaling group that kops makes with a target. Until then it has none.
func (s *Store) SetKopsTarget(target store.Target) {
	version := map[store.Target]string{store.Direct: "$Latest", store.Terraform: "1"}[target]
	s.Account.GroupVersions = map[string]string{"control-plane.masters." + Name: version}
}

// Path returns the place of one of the cluster's files.
func (s *Store) Path(name string) string { return filepath.Join(s.Dir, Name, name) }

// Write writes one of the cluster's files.
func (s *Store) Write(name, content string) {
	s.t.Helper()
	s.check(vfs.NewFSPath(s.Path(name)).WriteFile(s.t.Context(), strings.NewReader(content), nil))
}

// Read returns one of the cluster's files, or "".
func (s *Store) Read(name string) string {
	data, _ := os.ReadFile(s.Path(name))
	return string(data)
}

func (s *Store) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Open reads the cluster as a new command would.
func (s *Store) Open() *state.Cluster {
	s.t.Helper()
	c, err := store.OpenAt(s.t.Context(), s.Faults.Under(vfs.NewFSPath(s.Dir)), Name)
	s.check(err)
	return &state.Cluster{Cluster: c, AWS: s.AWS}
}

// Published returns the package in force, or nil.
func (s *Store) Published() *addons.Package {
	s.t.Helper()
	folder, err := s.Open().Folder(s.t.Context())
	s.check(err)
	p, err := folder.Package()
	s.check(err)
	return p
}

// Save is `kops replace`.
func (s *Store) Save() {
	s.t.Helper()
	s.generation++
	spec := fmt.Sprintf(clusterSpec, Name, s.generation, s.Path(""), s.Extend)
	if s.Channel {
		spec += "  addons:\n  - manifest: " + s.Path("addons/kops-karpenter/channel.yaml") + "\n"
	}
	if s.ControlPlanePolicy != "" {
		spec += "  externalPolicies: {master: ['" + s.ControlPlanePolicy + "']}\n"
	}
	s.Write("config", spec)
	s.check(os.RemoveAll(s.Path("instancegroup")))
	s.Write("instancegroup/control-plane", fmt.Sprintf(groupSpec, "control-plane", "role: Master"))
	for name, maxPods := range s.Groups {
		s.Write("instancegroup/"+name, fmt.Sprintf(groupSpec, name, fmt.Sprintf("role: Node\n  manager: Karpenter\n  kubelet: {maxPods: %d}", maxPods)))
	}
}

const clusterSpec = `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: %s, generation: %d}
spec:
  cloudProvider: aws
  configBase: %s
  kubernetesVersion: 1.34.3
  karpenter: {enabled: %t}
  iam: {useServiceAccountExternalPermissions: true}
  serviceAccountIssuerDiscovery: {discoveryStore: "s3://discovery/test", enableAWSOIDCProvider: true}
  networking: {calico: {}}
  subnets:
  - {name: a, zone: us-east-1a, type: Public}
`

const groupSpec = `apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: %s}
spec:
  %s
  image: ami-0123456789abcdef0
  machineType: m6i.large
  subnets: [a]
`
