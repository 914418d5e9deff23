package names

import (
	"slices"
	"strings"
)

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
