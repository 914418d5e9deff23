package aws

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// grants is what the IAM templates are given: what this controller needs for these pools, less what kops grants it.
type grants struct {
	Cluster   names.Cluster
	Partition names.Partition
	Account   names.Account
	// WithoutAccountID is for images and snapshots, whose ARNs have none.
	WithoutAccountID names.Account
	// ResourceOwnerAccount is * when the pools may use subnets, reservations or placement groups that another account shares.
	ResourceOwnerAccount names.Account

	Issuer, QueueARN, KMSKeyARN string

	DescribeActions, UnscopedActions                           []string // actions
	Parameters, NodeRoles, VolumeKeys                          []string // ARNs
	RebootsInstances, CreatesInstanceProfiles, PlacementGroups bool
}

const (
	describeReservations = "ec2:DescribeCapacityReservations"
	listProfiles         = "iam:ListInstanceProfiles"
)

var describeActions = []string{
	describeReservations, "ec2:DescribeImages", "ec2:DescribeInstanceStatus", "ec2:DescribeInstanceTypeOfferings",
	"ec2:DescribeInstanceTypes", "ec2:DescribeInstances", "ec2:DescribeLaunchTemplates", "ec2:DescribePlacementGroups",
	"ec2:DescribeSecurityGroups", "ec2:DescribeSpotPriceHistory", "ec2:DescribeSubnets",
}

// needsOf returns what classes refer to in AWS, by its kind, and the roles in the instance profiles that the user made.
// It reads the final classes, so that what the config and the patches add is covered too.
func needsOf(classes []*nodepool.Class) (needs map[release.NeedKind][]string, profileRoles []string) {
	needs = map[release.NeedKind][]string{}
	for _, class := range lists.Filter(classes, func(class *nodepool.Class) bool { return class.Final != nil }) {
		if class.NodeRoleARN != "" {
			profileRoles = append(profileRoles, class.NodeRoleARN)
		}
		for _, need := range release.ClassNeeds(class.Final) {
			if need.Kind != release.NeedVolumeKey || class.Wanted.Ours { // kops grants the keys of its own classes
				needs[need.Kind] = append(needs[need.Kind], need.Name)
			}
		}
	}
	return needs, profileRoles
}

func grantsFor(decided *resolve.Decisions, classes []*nodepool.Class) grants {
	needs, profileRoles := needsOf(classes)
	account, roles, keys := decided.Account, needs[release.NeedNodeRole], needs[release.NeedVolumeKey]
	usesReservations, usesPlacementGroups := needs[release.NeedReservations] != nil, needs[release.NeedPlacementGroups] != nil
	g := grants{
		Cluster: decided.Name, Partition: names.PartitionOf(account.Region),
		Account: account, WithoutAccountID: names.Account{Region: account.Region}, ResourceOwnerAccount: account,
		Issuer: decided.IAM.Issuer, QueueARN: decided.Interruption.QueueARN, KMSKeyARN: decided.Interruption.KMSKeyARN,
		CreatesInstanceProfiles: len(roles) > 0,
	}
	if decided.Cluster.Spec.Networking.NetworkID != "" || usesReservations || usesPlacementGroups {
		g.ResourceOwnerAccount.ID = "*"
	}
	if key := decided.Facts.Known.DefaultVolumeKey; key != "" { // Any encrypted volume that names no key gets it.
		keys = append(keys, key)
	}
	g.VolumeKeys = arns(keys, account, keyARN)

	if decided.IAM.Kind != resolve.RoleOfKopsAddon {
		g.DescribeActions = lists.Filter(describeActions, decided.Karpenter.Calls)
		g.UnscopedActions = []string{listProfiles, "pricing:GetProducts"}
		g.RebootsInstances = decided.Controller.Gates["RebootForRepair"]
		g.Parameters = arns(append(needs[release.NeedParameter], "/aws/service/*"), account, parameterARN)
		g.NodeRoles = arns(append(slices.Concat(atAnyPath(roles, decided.Name.NodeRole()), profileRoles), decided.Name.NodeRole()), account, roleARN)
		return g
	}
	if usesReservations && decided.Kops.Omits(describeReservations) {
		g.DescribeActions = []string{describeReservations}
	}
	// spec.karpenter.image may be newer than what kops ships.
	g.DescribeActions = append(g.DescribeActions, lists.Filter(decided.Karpenter.AddedActions(), decided.Kops.Omits)...)
	if decided.Kops.Omits(listProfiles) {
		g.UnscopedActions = []string{listProfiles}
	}
	g.PlacementGroups = usesPlacementGroups && decided.Kops.ScopesLaunches
	return g
}

// arns returns the ARN of each reference, sorted and each once.
func arns(references []string, account names.Account, complete func(names.Account, string) string) []string {
	return lists.Set(lists.Map(references, func(reference string) string { return complete(account, reference) }))
}

// atAnyPath adds a pattern for each role that is named without a path: a class names its role so, and the role's ARN has the path.
// That admits no other role, since a name is unique in its account. kops's node role is known to have no path.
func atAnyPath(roles []string, nodeRole string) []string {
	all := slices.Clone(roles)
	for _, role := range roles {
		if role != nodeRole && !strings.Contains(role, "/") {
			all = append(all, "*/"+role)
		}
	}
	return all
}

func roleARN(account names.Account, role string) string {
	if arn.IsARN(role) {
		return role
	}
	return account.IAMARN("role/" + role)
}

// A reference may end in a version or a label, which is no part of the ARN.
var parameterSelector = regexp.MustCompile(`:[\w.-]+$`)

func parameterARN(account names.Account, parameter string) string {
	parameter = parameterSelector.ReplaceAllString(parameter, "")
	if arn.IsARN(parameter) {
		return parameter
	}
	if strings.HasPrefix(parameter, "/aws/service/") {
		account.ID, parameter = "", "aws/service/*"
	}
	return account.ARN("ssm", "parameter/"+strings.TrimPrefix(parameter, "/"))
}

// keyARN widens an alias to every key of its account, since a policy cannot name a key by alias.
func keyARN(account names.Account, key string) string {
	if parsed, err := arn.Parse(key); err == nil {
		account, key = names.Account{ID: parsed.AccountID, Region: parsed.Region}, strings.TrimPrefix(parsed.Resource, "key/")
	}
	if strings.HasPrefix(key, "alias/") {
		key = "*"
	}
	return account.ARN("kms", "key/"+key)
}
