package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
)

// AWSKeyAlias is the key that AWS manages for SQS, which EventBridge cannot use.
const AWSKeyAlias = "alias/aws/sqs"

// A Key is the KMS key of a queue.
type Key struct {
	ARN, State string
	AWSManaged bool
	// Policy is read only for a customer key that is enabled.
	Policy string
}

// Key reads the key that a queue names. It returns nil if the queue names none, and a Key without an ARN if there is no such key.
func (c *Clients) Key(ctx context.Context, id string) (*Key, error) {
	switch id {
	case "":
		return nil, nil
	case AWSKeyAlias:
		return &Key{ARN: id, AWSManaged: true}, nil
	}
	described, err := c.KMS.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &id})
	if hasCode(err, "NotFoundException") {
		return &Key{}, nil
	} else if err != nil {
		return nil, err
	}
	about := described.KeyMetadata
	key := &Key{ARN: aws.ToString(about.Arn), State: string(about.KeyState), AWSManaged: about.KeyManager == types.KeyManagerTypeAws}
	if key.AWSManaged || about.KeyState != types.KeyStateEnabled {
		return key, nil
	}
	document, err := c.KMS.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: about.Arn, PolicyName: new("default")})
	if err != nil {
		return nil, err
	}
	key.Policy = aws.ToString(document.Policy)
	return key, nil
}

// DefaultVolumeKey returns the account's default key for EBS volumes, or "" if that is the one that AWS manages, which needs no permission.
func (c *Clients) DefaultVolumeKey(ctx context.Context) (string, error) {
	out, err := c.EC2.GetEbsDefaultKmsKeyId(ctx, &ec2.GetEbsDefaultKmsKeyIdInput{})
	if err != nil || strings.HasSuffix(aws.ToString(out.KmsKeyId), "alias/aws/ebs") {
		return "", err
	}
	return aws.ToString(out.KmsKeyId), nil
}
