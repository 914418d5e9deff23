package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

var errOtherCluster = errors.New("wrong cluster")

// identity is what a cluster says of itself. The name of a context says nothing, since anyone can change it.
type identity struct {
	// ClusterName and ConfigBase come from the ConfigMap of kops-controller.
	ClusterName string `json:"clusterName"`
	ConfigBase  string `json:"configBase"`
	// karpenter and region are the controller's CLUSTER_NAME and AWS_REGION.
	karpenter, region string
	// unread is why the ConfigMap could not be read.
	unread error
}

// openKubernetes makes the first calls. If the server does not answer them, no more are tried.
func (g *gatherer) openKubernetes(ctx context.Context) (signs identity, err error) {
	if g.kube, g.Context, err = connect(g.Sources); err != nil {
		return signs, fmt.Errorf("%s: %w", kubeSource, err)
	}
	config, err := get(ctx, g.kube, "kops-controller", g.kube.CoreV1().ConfigMaps(names.Namespace).Get)
	if err != nil && !apierrors.IsForbidden(err) {
		return signs, fmt.Errorf("%s: %w", kubeSource, err)
	}
	if config != nil {
		err = yaml.Unmarshal([]byte(config.Data["config.yaml"]), &signs)
	}
	parallel(
		func() { g.Applied = fromKube(ctx, nil, g.kube.applied) },
		func() { g.Controller = fromKube(ctx, nil, g.kube.controller) },
	)
	if controller := g.Controller.Value; controller != nil {
		signs.karpenter, signs.region = controller.ClusterName, controller.Region
	}
	signs.unread = err
	return signs, nil
}

// verify makes sure that the context is the cluster that was asked about.
func (g *gatherer) verify(signs identity) error {
	name, base := g.Sources.Cluster, g.Spec.Value.ConfigBase
	other := func(cluster, evidence string) error {
		return fmt.Errorf("%w: the context %q leads to %s (says %s), not to %s; choose another with --context", errOtherCluster, g.Context, cluster, evidence, name)
	}
	switch theirBase := strings.TrimSuffix(signs.ConfigBase, "/"); {
	case signs.ClusterName == "":
	case signs.ClusterName != name:
		return other(signs.ClusterName, "the ConfigMap kops-controller")
	case base != "" && theirBase != "" && theirBase != base:
		return other("the cluster of that name in "+theirBase, "the ConfigMap kops-controller")
	default:
		return nil
	}

	const bootstrap = "/addons/bootstrap-channel.yaml"
	var elsewhere string
	for _, applied := range g.Applied.Value {
		switch dir, ok := strings.CutSuffix(applied.Channel, bootstrap); {
		case ok && (dir == base || base == "" && LastSegment(dir) == name):
			return nil
		case ok && base != "":
			elsewhere = max(elsewhere, dir)
		}
	}
	switch {
	case elsewhere != "":
		return other("the cluster in "+elsewhere, "kops's record of its addons")
	case signs.karpenter == name:
		return nil
	case signs.karpenter != "":
		return other(signs.karpenter, "Karpenter's CLUSTER_NAME")
	}
	why := cmp.Or(signs.unread, errors.New("it has no ConfigMap kops-controller"))
	return fmt.Errorf("%s: nothing in the context %q says that it is %s, so it was not read: %w", kubeSource, g.Context, name, why)
}

// verifyAccount keeps the credentials of another account from making every instance look gone.
func (g *gatherer) verifyAccount(ctx context.Context) error {
	var role arn.ARN
	if controller := g.Controller.Value; controller != nil {
		role, _ = arn.Parse(controller.RoleARN.Value)
	}
	switch account := g.Account.Value.ID; {
	case role.AccountID == account:
		return nil
	case role.AccountID != "":
		return fmt.Errorf("these credentials are for account %s, and Karpenter's role is in %s", account, role.AccountID)
	case g.Published.Err != nil:
		return errors.New("without the state store or Karpenter's role, nothing says that these credentials are for the cluster's account")
	}
	_, err := within(ctx, requestsPerStep*g.Timeout, func(ctx context.Context) (string, error) { return g.store.Account(ctx, g.aws) })
	return err
}

// applied reads kops's record of each addon, which it keeps on the addon's namespace.
func (k *kubeReader) applied(ctx context.Context) (map[string]Applied, error) {
	namespaces, err := list[corev1.Namespace](ctx, k, metav1.ListOptions{}, k.CoreV1().Namespaces().List)
	all := map[string]Applied{}
	for _, namespace := range namespaces {
		for key, value := range namespace.Annotations {
			var record Applied
			if addon, ok := strings.CutPrefix(key, "addons.k8s.io/"); ok && json.Unmarshal([]byte(value), &record) == nil {
				all[addon] = record
			}
		}
	}
	return all, err
}
