package state

import (
	"context"
	"fmt"
	"regexp"

	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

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
