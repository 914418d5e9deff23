package cloudtest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// Document returns a policy with one statement for each letter. Each is close to 1,000 characters long,
// so that six fill a managed policy and ten the inline ones.
func Document(letters string) json.RawMessage {
	var statements []string
	for i, letter := range letters {
		statements = append(statements, fmt.Sprintf(`{"Sid": "S%d", "Effect": "Allow", "Action": ["s3:GetObject"], "Resource": "arn:aws:s3:::%s/a+b%%20${aws:userid}"}`,
			i, strings.Repeat(string(letter), 890)))
	}
	return []byte(`{"Version": "2012-10-17", "Statement": [` + strings.Join(statements, ", ") + `]}`)
}

// AddKopsRole makes the role as kops does, with an inline policy of its own.
func AddKopsRole(ctx context.Context, c *cloud.Clients, cluster names.Cluster, policy []byte) {
	name := aws.String(cluster.KopsRole())
	tags := []types.Tag{{Key: aws.String(cluster.OwnershipTag()), Value: aws.String("owned")}}
	Must(c.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: aws.String(OpenTrust), Tags: tags}))
	Must(c.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: aws.String(string(policy))}))
}
