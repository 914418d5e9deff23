package statetest

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/kops/pkg/kubemanifest"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// UpdateCluster is Save, and then `kops update cluster --yes` with a version of kops.
func (s *Store) UpdateCluster(version string) {
	s.t.Helper()
	s.Save()
	s.Apply(version)
}

// Apply is `kops update cluster --yes` alone.
func (s *Store) Apply(version string) {
	for name, content := range s.output(version) {
		s.Write(name, content)
	}
}

// output returns the files that a version of kops writes for the stored spec.
func (s *Store) output(version string) map[string]string {
	files := map[string]string{
		"kops-version.txt":       version,
		"cluster-completed.spec": s.Read("config") + "  kubeAPIServer: {serviceAccountIssuer: " + s.Issuer + "}\n",
	}
	for name, maxPods := range s.Groups {
		config := fmt.Sprintf("KubeletConfig: {maxPods: %d}\n# kops %s\n", maxPods, version)
		sum := sha256.Sum256([]byte(config))
		files["igconfig/node/"+name+"/nodeupconfig.yaml"] = config
		files["igconfig/node/"+name+"/nodeupscript.sh"] = fmt.Sprintf("#!/bin/bash\nInstanceGroupName: %s\nNodeupConfigHash: %s\n", name, base64.StdEncoding.EncodeToString(sum[:]))
	}
	index := "kind: Addons\nspec:\n  addons:\n"
	for _, addon := range [][2]string{{store.KarpenterAddon, s.kopsAddon(version)}, {store.AdditionalAddon, s.shipped()}} {
		if name, manifest := addon[0], addon[1]; manifest != "" {
			index += fmt.Sprintf("  - {name: %s, manifest: %[1]s/default.yaml}\n", name)
			files["addons/"+name+"/default.yaml"] = manifest
		}
	}
	files["addons/bootstrap-channel.yaml"] = index
	return files
}

// fakeKops answers a dry run and a rehearsal from the files beside it, and only reports any other command.
const fakeKops = `#!/bin/sh
here=$(dirname "$0")
for out; do :; done
case "$*" in
version*) echo %s ;;
rolling-update*) echo No rolling-update required. ;;
*--yes*|replace*) echo "kops: $*" ;;
*"--target terraform"*) cp -R "$here/rehearsal/." "$out" ;;
*) cat "$here/dry-run" ;;
esac
`

// Kops returns the path of a program that foretells what Apply would write now. With --yes it writes nothing.
// Without canRehearse, its Terraform target fails.
func (s *Store) Kops(version string, canRehearse bool) string {
	s.t.Helper()
	dir, dryRun, terraform := s.t.TempDir(), "", ""
	write := func(name, content string) {
		s.check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		s.check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	for name, content := range s.output(version) {
		if content != s.Read(name) {
			dryRun += "  ManagedFile/" + name + "\n  \tContents\n  \t+ a secret\n"
		}
		terraform += fmt.Sprintf("resource \"aws_s3_object\" \"file\" {\n bucket = \"\"\n key = %q\n content = file(\"${path.module}/data/%s\")\n}\n", s.Path(name)[1:], name)
		write("rehearsal/data/"+name, content)
	}
	if canRehearse {
		write("rehearsal/kubernetes.tf", terraform)
	}
	write("dry-run", map[bool]string{true: "No changes need to be applied\n", false: "Will modify resources:\n" + dryRun}[dryRun == ""])
	write("kops", fmt.Sprintf(fakeKops, version))
	return filepath.Join(dir, "kops")
}

// shipped passes the additional objects through kops's own code.
func (s *Store) shipped() string {
	objects, err := kubemanifest.LoadObjectsFrom([]byte(s.Read("clusteraddons/default")))
	s.check(err)
	manifest, err := objects.ToYAML()
	s.check(err)
	return strings.TrimSpace(string(manifest))
}

func (s *Store) kopsAddon(version string) string {
	if !s.Extend {
		return ""
	}
	kops, _ := release.KopsFor(version) // one that we do not support makes neither a queue nor pools
	cluster := names.Cluster(Name)
	addon := fmt.Sprintf(kopsDeployment, cloudtest.Place.IAMARN("role/"+cluster.KopsRole()))
	if kops.MakesQueue {
		addon += "        - {name: INTERRUPTION_QUEUE, value: " + cluster.KopsQueue() + "}\n"
	}
	for _, name := range slices.Sorted(maps.Keys(s.Groups)) {
		if kops.MakesPools {
			addon += fmt.Sprintf(kopsPool, name, s.Groups[name])
		}
	}
	return addon
}

const kopsDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system, labels: {app.kubernetes.io/managed-by: kops}}
spec:
  template:
    spec:
      containers:
      - name: controller
        env:
        - name: AWS_ROLE_ARN
          value: %s
`

const kopsPool = `---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s, labels: {app.kubernetes.io/managed-by: kops}}
spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %[1]s}, requirements: []}}}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: %[1]s, labels: {app.kubernetes.io/managed-by: kops}}
spec: {userData: "for %[2]d pods", tags: {KubernetesCluster: test}}
`
