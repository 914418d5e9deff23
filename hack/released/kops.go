package released

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for kops's files
	"encoding/base64"
	"strings"
	"text/template"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/kops/pkg/kubemanifest"
)

// This file stands in for kops. No pin holds a file of kops's, so the stand-in can grow
// when a later release reads more of the state store. The user data must stay as it is.

// A cluster is the spec that kops has applied.
type cluster struct {
	Kops string
	// Extend has kops run Karpenter, and Channel lists our channel in spec.addons.
	Extend, Channel bool
	// SizeZero makes "workers" an autoscaling group of size 0, and not a group that Karpenter manages.
	SizeZero bool
	// Elaborate gives the group the fields from which a later release takes more than an earlier one did.
	Elaborate bool
}

const (
	image      = "ami-0123456789abcdef0"
	nodeConfig = "KubeletConfig:\n  maxPods: 58\n  taints:\n  - karpenter.sh/unregistered=:NoExecute\n"
	// usersObject is an additional object that is not ours.
	usersObject = "# Written by the cluster's owner.\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n"
)

//go:embed kops.txtar.tmpl
var kopsFiles string

func userData() string {
	hash := sha256.Sum256([]byte(nodeConfig))
	return `#!/bin/bash
cat > conf/kube_env.yaml << '__EOF_KUBE_ENV'
CloudProvider: aws
ClusterName: ` + clusterName + `
ConfigServer:
  servers:
  - https://kops-controller.internal.` + clusterName + `:3988/
InstanceGroupName: workers
InstanceGroupRole: Node
NodeupConfigHash: ` + base64.StdEncoding.EncodeToString(hash[:]) + `

__EOF_KUBE_ENV
echo "nodeup would run here"
`
}

// updateCluster writes to the state store what `kops update cluster --yes` would.
func (w *world) updateCluster() {
	w.t.Helper()
	additional, err := kubemanifest.LoadObjectsFrom([]byte(w.store.all()[additionalFile]))
	check(w.t, err)
	shipped, err := additional.ToYAML()
	check(w.t, err)
	var files bytes.Buffer
	check(w.t, template.Must(template.New("kops").Option("missingkey=error").Parse(kopsFiles)).Execute(&files, map[string]any{
		"Cluster": w.cluster, "Name": clusterName, "Role": kopsRole, "Image": image, "NodeConfig": nodeConfig,
		"UserData": userData(), "Shipped": strings.TrimSpace(string(shipped)), "CRDs": w.release.crds(w.t),
	}))
	for _, file := range txtar.Parse(files.Bytes()).Files {
		w.store.put(clusterName+"/"+file.Name, string(file.Data))
	}
}
