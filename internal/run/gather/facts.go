package gather

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

var architectures = map[ec2types.ArchitectureValues]string{
	ec2types.ArchitectureValuesX8664: "amd64",
	ec2types.ArchitectureValuesArm64: "arm64",
}

// lookUpFacts leaves out what does not exist, which the generator then assumes and warns of.
// What exists and cannot be read is an error.
func lookUpFacts(ctx context.Context, c *state.Cluster, groups []*kops.InstanceGroup) (*api.Facts, error) {
	spec := api.FactsSpec{KopsVersion: c.KopsVersion, InstanceGroups: map[string]api.GroupFacts{}}
	var err error
	if spec.AccountID, err = c.Account(ctx, c.AWS); err != nil {
		return nil, err
	}
	if spec.DefaultVolumeKey, err = c.AWS.DefaultVolumeKey(ctx); err != nil {
		return nil, fmt.Errorf("the account's default key for volumes: %w", err)
	}
	if spec.History, err = publishedHistory(ctx, c); err != nil {
		return nil, err
	}
	if c.Completed != nil && c.Completed.Spec.KubeAPIServer != nil {
		spec.OIDCIssuer = aws.ToString(c.Completed.Spec.KubeAPIServer.ServiceAccountIssuer)
	}
	for _, group := range groups {
		if spec.InstanceGroups[group.Name], err = groupFacts(ctx, c, group); err != nil {
			return nil, fmt.Errorf("InstanceGroup %s: %w", group.Name, err)
		}
	}
	return &api.Facts{APIVersion: api.Version, Kind: api.FactsKind, Metadata: api.Metadata{Name: c.Name}, Spec: spec}, nil
}

func publishedHistory(ctx context.Context, c *state.Cluster) (api.History, error) {
	last, err := c.LastPackage(ctx)
	if err != nil {
		return api.History{}, err
	}
	published, err := contents.Parse(last)
	if err != nil {
		return api.History{}, fmt.Errorf("the published package: %w", err)
	}
	return history.Of(published), nil
}

func groupFacts(ctx context.Context, c *state.Cluster, group *kops.InstanceGroup) (api.GroupFacts, error) {
	facts, err := c.BootFacts(ctx, group)
	if err != nil {
		return facts, err
	}
	if name := cmp.Or(strings.TrimSpace(group.Spec.Image), facts.Image); name != "" {
		image, err := c.AWS.Image(ctx, name)
		if err != nil {
			return facts, fmt.Errorf("image %s: %w", name, err)
		}
		facts.RootDeviceName, facts.Architecture = aws.ToString(image.RootDeviceName), architectures[image.Architecture]
		if nodegroup.ImageMoves(name) && image.ImageId != nil {
			facts.ResolvedImage = api.ResolvedImage{Name: name, ID: *image.ImageId}
		}
	}
	if machineType, _, _ := strings.Cut(group.Spec.MachineType, ","); machineType != "" {
		if facts.GPU, err = c.AWS.HasGPU(ctx, machineType); err != nil {
			return facts, fmt.Errorf("machine type %s: %w", machineType, err)
		}
	}
	if group.Spec.IAM != nil && group.Spec.IAM.Profile != nil {
		facts.RoleARN, err = c.AWS.ProfileRole(ctx, path.Base(*group.Spec.IAM.Profile))
	}
	return facts, err
}
