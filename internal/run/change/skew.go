package change

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/pkg/nodelabels"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

const ignoreSkew = "--ignore-kubelet-version-skew"

// checkSkew keeps nodes from getting a newer Kubernetes than the control plane runs, after which Karpenter would replace them all with
// nodes that cannot work. kops holds them back itself, but if it fails to list the control plane's nodes, it goes on without a word.
func (a *application) checkSkew(ctx context.Context) error {
	if slices.Contains(a.kops.Flags, ignoreSkew) || slices.Contains(a.kops.Flags, ignoreSkew+"=true") {
		return nil
	}
	c, next := a.cluster, a.cluster.Spec.Spec.KubernetesVersion
	if upgrades, err := upgradesNodes(ctx, c, next); err != nil || !upgrades {
		return err
	}
	if err := listControlPlane(ctx, a.systems.Cluster, a.first.State); err != nil {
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
func listControlPlane(ctx context.Context, client *kubeapi.Client, s *state.State) error {
	if s.Controller.Err != nil {
		return s.Controller.Err // The cluster has not proved its identity.
	}
	if s.Commands.Context != string(s.Cluster) {
		return fmt.Errorf("kops does not use the context %q", s.Commands.Context)
	}
	nodes, err := kubeapi.List[corev1.Node](ctx, client, metav1.ListOptions{LabelSelector: nodelabels.RoleLabelControlPlane20}, client.CoreV1().Nodes().List)
	if err == nil && len(nodes) == 0 {
		err = errors.New("no node has the label " + nodelabels.RoleLabelControlPlane20)
	}
	return err
}
