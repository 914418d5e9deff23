package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// ErrOtherCluster means that the kubeconfig leads to another cluster than the one that was named.
var ErrOtherCluster = errors.New("wrong cluster")

// identity is what a cluster says of itself. The name of a context says nothing, since anyone can change it.
type identity struct {
	// ClusterName and ConfigBase come from the ConfigMap of kops-controller.
	ClusterName string `json:"clusterName"`
	ConfigBase  string `json:"configBase"`
	// unread is why the ConfigMap could not be read.
	unread error

	context    kubeapi.Context
	applied    Part[map[string]Applied]
	controller Part[*Controller]
}

// askIdentity makes the first calls. If the server does not answer them, no more are tried.
func (r *reader) askIdentity(ctx context.Context) (id identity, err error) {
	if r.client.Client, id.context, err = kubeapi.Connect(r.sources.Kube, string(r.Cluster), r.sources.Timeout); err != nil {
		return id, fmt.Errorf("%s: %w", kubeSource, err)
	}
	config, err := kubeapi.Get(ctx, r.client.Client, "kops-controller", r.client.CoreV1().ConfigMaps(names.Namespace).Get)
	if err != nil && !apierrors.IsForbidden(err) {
		return id, fmt.Errorf("%s: %w", kubeSource, err)
	}
	if config != nil {
		err = yaml.Unmarshal([]byte(config.Data["config.yaml"]), &id)
	}
	id.unread = err
	parallel.Do(
		func() {
			id.applied = after(nil, kubeSource, func() (map[string]Applied, error) { return r.client.applied(ctx) })
		},
		func() {
			id.controller = after(nil, kubeSource, func() (*Controller, error) { return r.client.controller(ctx) })
		},
	)
	return id, nil
}

// acceptIdentity lets the cluster be read if it has proved its identity, and else makes all of it unknown.
// It fails only if this is another cluster.
func (r *reader) acceptIdentity(id identity, unreached error) error {
	if r.unproved = unreached; unreached == nil {
		r.unproved = r.verify(id)
	}
	if r.Applied, r.Controller = id.applied, id.controller; r.unproved != nil {
		r.client.Client, r.Applied, r.Controller = nil, Part[map[string]Applied]{Err: r.unproved}, Part[*Controller]{Err: r.unproved}
	}
	if errors.Is(r.unproved, ErrOtherCluster) {
		return r.unproved
	}
	return nil
}

// verify weighs the evidence, the strongest first: kops-controller's config, kops's record of its addons, Karpenter's setting.
func (r *reader) verify(id identity) error {
	name, base := string(r.Cluster), r.Spec.Value.ConfigBase
	other := func(cluster, evidence string) error {
		return fmt.Errorf("%w: the context %q leads to %s (says %s), not to %s; choose another with --context", ErrOtherCluster, id.context.Name, cluster, evidence, name)
	}
	switch theirBase := strings.TrimSuffix(id.ConfigBase, "/"); {
	case id.ClusterName == "":
	case id.ClusterName != name:
		return other(id.ClusterName, "the ConfigMap kops-controller")
	case base != "" && theirBase != "" && theirBase != base:
		return other("the cluster of that name in "+theirBase, "the ConfigMap kops-controller")
	default:
		return nil
	}

	const bootstrap = "/addons/bootstrap-channel.yaml"
	var otherBase string
	for _, applied := range id.applied.Value {
		switch dir, ok := strings.CutSuffix(applied.Channel, bootstrap); {
		case ok && (dir == base || base == "" && LastSegment(dir) == name):
			return nil
		case ok && base != "":
			otherBase = max(otherBase, dir)
		}
	}
	switch karpenter := cmp.Or(id.controller.Value, &Controller{}).ClusterName; {
	case otherBase != "":
		return other("the cluster in "+otherBase, "kops's record of its addons")
	case karpenter == name:
		return nil
	case karpenter != "":
		return other(karpenter, "Karpenter's CLUSTER_NAME")
	}
	why := cmp.Or(id.unread, errors.New("it has no ConfigMap kops-controller"))
	return fmt.Errorf("%s: nothing in the context %q says that it is %s, so it was not read: %w", kubeSource, id.context.Name, name, why)
}

// verifyAccount keeps the credentials of another account from making every instance look gone.
func (r *reader) verifyAccount(ctx context.Context) error {
	var role arn.ARN
	if controller := r.Controller.Value; controller != nil {
		role, _ = arn.Parse(controller.RoleARN.Value)
	}
	switch account := r.Account.Value.ID; {
	case role.AccountID == account:
		return nil
	case role.AccountID != "":
		return fmt.Errorf("these credentials are for account %s, and Karpenter's role is in %s", account, role.AccountID)
	case r.Folder.Err != nil:
		return errors.New("without the state store or Karpenter's role, nothing says that these credentials are for the cluster's account")
	}
	_, err := r.stored.Account(ctx, r.aws)
	return err
}

// applied reads kops's record of each addon, which it keeps on the addon's namespace.
func (k clusterReader) applied(ctx context.Context) (map[string]Applied, error) {
	namespaces, err := kubeapi.List[corev1.Namespace](ctx, k.Client, metav1.ListOptions{}, k.CoreV1().Namespaces().List)
	if apierrors.IsForbidden(err) {
		// All the addons that we look after are in this one.
		var ours *corev1.Namespace
		if ours, err = kubeapi.Get(ctx, k.Client, names.Namespace, k.CoreV1().Namespaces().Get); ours != nil {
			namespaces = append(namespaces, ours)
		}
	}
	all := map[string]Applied{}
	for _, namespace := range namespaces {
		for key, value := range namespace.Annotations {
			var record Applied
			if addon, ok := strings.CutPrefix(key, kubeapi.AddonRecord); ok && json.Unmarshal([]byte(value), &record) == nil {
				all[addon] = record
			}
		}
	}
	return all, err
}

const useOtherCredentials = "use credentials of the cluster's account, for instance through AWS_PROFILE"

var roleAccount = regexp.MustCompile(`name: AWS_ROLE_ARN\s+value: arn:[^:]+:iam::(\d{12}):`)

// Account returns the account of the credentials in use, once it has seen that the cluster lives there.
// To read a state store proves nothing, since a bucket can serve many accounts.
func (c *Cluster) Account(ctx context.Context, clients *cloud.Clients) (string, error) {
	account, err := clients.AccountID(ctx)
	if err != nil {
		return "", err
	}
	recorded, err := c.recordedAccount(ctx)
	if err != nil {
		return "", err
	}
	if recorded != "" && recorded != account {
		return "", fmt.Errorf("%s is in account %s, but these credentials are for %s; %s", c.Name, recorded, account, useOtherCredentials)
	}
	if recorded != "" || c.Completed == nil {
		return account, nil
	}
	found, err := clients.HasLaunchTemplates(ctx, c.Name)
	if err == nil && !found {
		err = fmt.Errorf("account %s has no launch template of %s in %s, so the cluster is elsewhere; %s", account, c.Name, clients.Region, useOtherCredentials)
	}
	return account, err
}

// recordedAccount returns the account that kops or we have written down, if any.
func (c *Cluster) recordedAccount(ctx context.Context) (string, error) {
	addon, err := c.BootstrapAddon(ctx, store.KarpenterAddon)
	if err != nil {
		return "", err
	}
	if match := roleAccount.FindSubmatch(addon); match != nil {
		return string(match[1]), nil
	}
	folder, err := c.Folder(ctx)
	if err != nil {
		return "", err
	}
	if p, _ := folder.Package(); p != nil { // a damaged folder records nothing
		return p.AccountID, nil
	}
	return "", nil
}
