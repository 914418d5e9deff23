package change

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

const (
	ignoreSkew        = "--ignore-kubelet-version-skew"
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

// checkSkew keeps nodes from getting a newer Kubernetes than the control plane runs, after which Karpenter would replace them all with
// nodes that cannot work. kops holds them back itself, but if it fails to list the control plane's nodes, it goes on without a word.
func (r Run) checkSkew(ctx context.Context, k kopscli.Program, c *state.Cluster, s *state.State) error {
	if slices.Contains(k.Flags, ignoreSkew) || slices.Contains(k.Flags, ignoreSkew+"=true") {
		return nil
	}
	next := c.Spec.Spec.KubernetesVersion
	if upgrades, err := upgradesNodes(ctx, c, next); err != nil || !upgrades {
		return err
	}
	if err := listControlPlane(ctx, r.Kube, s); err != nil {
		return problem.New("version-skew", "the nodes could get Kubernetes %s before the control plane has it, since kops cannot see what that runs: %v\n"+
			"Run this with a context named %s that may list nodes. If the control plane has rolled, you can end the command with `-- %s` instead",
			next, err, c.Name, ignoreSkew)
	}
	return nil
}

// upgradesNodes reports whether a version of Kubernetes is a newer minor one than kops has last applied, to the cluster or to any group.
func upgradesNodes(ctx context.Context, c *state.Cluster, next string) (bool, error) {
	if c.Completed != nil && release.IsNewerMinor(next, c.Completed.Spec.KubernetesVersion) {
		return true, nil
	}
	versions, err := c.NodesKubernetes(ctx)
	return slices.ContainsFunc(versions, func(version string) bool { return release.IsNewerMinor(next, version) }), err
}

// listControlPlane makes the call that kops makes, through the only context that kops uses: the one that has the cluster's name.
func listControlPlane(ctx context.Context, access kubeapi.Access, s *state.State) error {
	if s.Controller.Err != nil {
		return s.Controller.Err // The cluster has not proved its identity.
	}
	if s.Commands.Context != string(s.Cluster) {
		return fmt.Errorf("kops does not use the context %q", s.Commands.Context)
	}
	client, _, err := kubeapi.Connect(access, string(s.Cluster), state.DefaultTimeout)
	if err != nil {
		return err
	}
	nodes, err := kubeapi.List[corev1.Node](ctx, client, metav1.ListOptions{LabelSelector: controlPlaneLabel}, client.CoreV1().Nodes().List)
	if err == nil && len(nodes) == 0 {
		err = errors.New("no node has the label " + controlPlaneLabel)
	}
	return err
}
