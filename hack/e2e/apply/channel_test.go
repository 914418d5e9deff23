//go:build e2e

package apply_test

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// TestChannel has a standalone cluster whose spec.addons lists our channel.
func TestChannel(t *testing.T) {
	s := newScene(t, lab.Kops137)
	spec := s.Edited(s.StandaloneSpec(), "  cloudProvider: aws\n", "  cloudProvider: aws\n  addons:\n  - manifest: "+s.ChannelURL()+"\n")
	s.CreateCluster(s.kops, spec)
	s.cli("update", "-f", "addon.yaml", "--interruption", "--yes").MustRun()
	s.boot(s.ChannelURL())

	updateAndWait(s)
	upgradeKubernetes(s, spec)
}

func updateAndWait(s *scene) {
	r := s.follow(s.cli("update", "--interruption=false", "--wait", "--yes"), 0, func(*run, moment) {
		s.Equal("whether the queue is there until Karpenter has rolled", true, s.hasOurQueue())
	})
	s.Equal("the steps", []moment{delivered, beforeRollout}, r.moments)
	s.Equal("the setting", "", s.queueSetting())
	s.Equal("whether the queue is there", false, s.hasOurQueue())
	s.expectNothingLeft(r)
}

// upgradeKubernetes follows the recipe in docs/upgrades.md.
func upgradeKubernetes(s *scene, spec string) {
	nodes := s.Kube.CoreV1().Nodes()
	controlPlane := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "control-plane", Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"}},
	}
	_, err := nodes.Create(s.t.Context(), controlPlane, metav1.CreateOptions{})
	s.NoError(err)
	_, first := s.join()
	s.ReplaceSpec(s.kops, s.Edited(spec, "kubernetesVersion: 1.34.3", "kubernetesVersion: 1.35.0"))

	// kops finds the kubeconfig only if apply passes it on.
	withKubeconfig := func(flags ...string) *lab.Command {
		cmd := s.apply(flags...)
		cmd.Env["KUBECONFIG"] = filepath.Join(s.Dir, "none")
		return cmd
	}
	kubeconfig, err := os.ReadFile(s.Env["KUBECONFIG"])
	s.NoError(err)
	s.follow(withKubeconfig("--kubeconfig", s.Env["KUBECONFIG"], "--yes"), 0, nil)
	after, err := os.ReadFile(s.Env["KUBECONFIG"])
	s.NoError(err)
	s.Equal("whether the kubeconfig is as it was", true, string(kubeconfig) == string(after))

	refused := s.follow(withKubeconfig("--yes"), 1, nil)
	s.Contains(refused.Log(), "--ignore-kubelet-version-skew")
	s.Equal("the runs of kops", 0, len(refused.moments))
	node, claim := s.join()
	s.Equal("the kubelet until the control plane has rolled", "v1.34.3", node.KubernetesVersion)
	s.Contains(node.File("/etc/kubernetes/manifests/kube-proxy.manifest"), "kube-proxy:v1.35.0") // kops does not hold that back.
	s.WaitUntilDrifted(first)

	_, err = nodes.PatchStatus(s.t.Context(), controlPlane.Name, []byte(`{"status":{"nodeInfo":{"kubeletVersion":"v1.35.0"}}}`))
	s.NoError(err)
	s.expectNothingLeft(s.follow(s.apply("--yes"), 0, nil))
	node, _ = s.join()
	s.Equal("the kubelet", "v1.35.0", node.KubernetesVersion)
	s.WaitUntilDrifted(claim)
}
