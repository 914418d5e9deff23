// Package names has the names and labels of all that we make, and of what kops makes beside it.
// Running clusters have these values, so none of them may change.
//
// kops finds its queue and rules by prefix and deletes tagged roles that end in ".<cluster>".
// Our names avoid both, and still match what `kops delete cluster` looks for.
package names

import (
	"slices"
	"strings"

	"k8s.io/kops/pkg/truncate"
)

// The longest names that AWS accepts.
const (
	maxQueue  = 80
	maxRole   = 64
	maxPolicy = 128
	maxTagKey = 128
)

const clusterTagPrefix = "kubernetes.io/cluster/"

// MaxCluster is the longest cluster name whose ownership tag AWS accepts.
const MaxCluster = maxTagKey - len(clusterTagPrefix)

// A Cluster is the name of a kops cluster.
type Cluster string

// Queue is our interruption queue.
func (c Cluster) Queue() string { return shorten(c.dashed()+"-karpenter", maxQueue) }

// DeadLetterQueue takes the events that EventBridge could not deliver.
func (c Cluster) DeadLetterQueue() string { return shorten(c.dashed()+"-karpenter-dlq", maxQueue) }

// KopsDeletesQueue reports whether `kops delete cluster` finds a queue, which it does by the whole cluster name.
func (c Cluster) KopsDeletesQueue(queue string) bool { return strings.HasPrefix(queue, c.dashed()) }

// RulePrefix starts the name of each of our EventBridge rules.
func (c Cluster) RulePrefix() string { return c.KopsRulePrefix() + "Karpenter" }

// Role is the controller's role in standalone mode.
func (c Cluster) Role() string { return shorten(string(c)+"-karpenter", maxRole) }

// InlinePolicyPrefix starts the name of each of our inline policies.
const InlinePolicyPrefix = "kops-karpenter-"

// ManagedPolicyPrefix starts the name of each of our managed policies, and leaves room for the rest.
func (c Cluster) ManagedPolicyPrefix() string {
	const longestSuffix = len("-karpenter-interruption")
	return shorten(string(c), maxPolicy-longestSuffix) + "-karpenter-"
}

// ControlPlanePolicy ends the name of the managed policy that we attach to the control plane's role.
const ControlPlanePolicy = "controller"

// OwnershipTag is the key of the tag whose value is "owned" on what kops deletes with the cluster.
func (c Cluster) OwnershipTag() string { return clusterTagPrefix + string(c) }

// KopsQueue is the queue of the node termination handler, and of kops's Karpenter from kops 1.37.
func (c Cluster) KopsQueue() string { return shorten(c.dashed(), 75) + "-nth" }

// KopsRulePrefix starts the name of each of kops's EventBridge rules.
func (c Cluster) KopsRulePrefix() string { return shorten(string(c), 40) + "-" }

// KopsRole is the role of kops's own Karpenter.
func (c Cluster) KopsRole() string { return shorten("karpenter.kube-system.sa."+string(c), maxRole) }

// ControlPlaneRole is the role of the control plane's instances.
func (c Cluster) ControlPlaneRole() string { return shorten("masters."+string(c), maxRole) }

// RolesOfKops are the roles that kops makes, and to which a package may add policies.
func (c Cluster) RolesOfKops() []string { return []string{c.KopsRole(), c.ControlPlaneRole()} }

// NodeRole is the role, and the instance profile, of worker nodes.
func (c Cluster) NodeRole() string { return shorten("nodes."+string(c), maxRole) }

// NodeSecurityGroup is the security group of worker nodes.
func (c Cluster) NodeSecurityGroup() string { return "nodes." + string(c) }

func (c Cluster) dashed() string { return strings.ReplaceAll(string(c), ".", "-") }

func shorten(name string, limit int) string {
	return truncate.TruncateString(name, truncate.TruncateStringOptions{MaxLength: limit})
}

// A Partition is a group of AWS regions with ARNs and endpoints of its own.
type Partition struct {
	ID        string
	DNSSuffix string
	// EC2Principals are the names under which EC2 may be handed a role.
	EC2Principals []string
}

// PartitionOf returns the partition of a region. An unknown region is in aws.
func PartitionOf(region string) Partition {
	const ec2 = "ec2.amazonaws.com"
	switch {
	case strings.HasPrefix(region, "cn-"):
		return Partition{"aws-cn", "amazonaws.com.cn", []string{ec2, ec2 + ".cn"}}
	case strings.HasPrefix(region, "us-gov-"):
		return Partition{"aws-us-gov", "amazonaws.com", []string{ec2}}
	case strings.HasPrefix(region, "eusc-"):
		return Partition{"aws-eusc", "amazonaws.eu", []string{ec2, "ec2.amazonaws.eu"}}
	default:
		return Partition{"aws", "amazonaws.com", []string{ec2}}
	}
}

// An Account is the place where a cluster's resources live.
type Account struct {
	ID     string
	Region string
}

// ARN names a regional resource of the account.
func (a Account) ARN(service, resource string) string {
	return strings.Join([]string{"arn", PartitionOf(a.Region).ID, service, a.Region, a.ID, resource}, ":")
}

// IAMARN names an IAM resource of the account, which has no region.
func (a Account) IAMARN(resource string) string {
	return strings.Join([]string{"arn", PartitionOf(a.Region).ID, "iam", "", a.ID, resource}, ":")
}

// ViaService lists the names under which a service of this region calls KMS.
func (a Account) ViaService(service string) []string {
	host := service + "." + a.Region + "."
	return slices.Compact([]string{host + "amazonaws.com", host + PartitionOf(a.Region).DNSSuffix})
}
