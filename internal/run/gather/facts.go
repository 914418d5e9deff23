package gather

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// lookUpFacts leaves out what does not exist, which the generator then assumes and warns of.
// What exists and cannot be read is an error.
func lookUpFacts(ctx context.Context, c *state.Cluster, groups []*kops.InstanceGroup) (*api.Facts, error) {
	last, err := c.LastPackage(ctx)
	if err != nil {
		return nil, err
	}
	published, err := contents.Parse(last)
	if err != nil {
		return nil, fmt.Errorf("the published package: %w", err)
	}
	spec := api.FactsSpec{KopsVersion: c.KopsVersion, History: history.Of(published), InstanceGroups: map[string]api.GroupFacts{}}
	var accountErr, keyErr, pausesErr, upgradeErr error
	parallel.Do(
		func() { spec.PausedPools, pausesErr = pausedPools(ctx, c) },
		func() { spec.UpgradingTo, upgradeErr = c.UpgradingTo(ctx) },
		func() { spec.AccountID, accountErr = c.Account(ctx, c.AWS) },
		func() {
			if spec.DefaultVolumeKey, keyErr = c.AWS.DefaultVolumeKey(ctx); keyErr != nil {
				keyErr = fmt.Errorf("the account's default key for volumes: %w", keyErr)
			}
		},
	)
	if err := cmp.Or(accountErr, keyErr, pausesErr, upgradeErr); err != nil {
		return nil, err
	}
	if c.Completed != nil && c.Completed.Spec.KubeAPIServer != nil {
		spec.OIDCIssuer = aws.ToString(c.Completed.Spec.KubeAPIServer.ServiceAccountIssuer)
	}
	facts, err := parallel.Calls(groups, func(group *kops.InstanceGroup) (api.GroupFacts, error) {
		facts, err := groupFacts(ctx, c, group, published)
		if err != nil {
			err = fmt.Errorf("InstanceGroup %s: %w", group.Name, err)
		}
		return facts, err
	})
	if err != nil {
		return nil, err
	}
	for i, group := range groups {
		spec.InstanceGroups[group.Name] = facts[i]
	}
	if err := goBack(&spec, c.Earlier); err != nil {
		return nil, err
	}
	if nodes := c.Nodes; nodes != nil && nodes.Seen {
		if nodes.Facts == nil {
			addon, err := c.KopsAddon(ctx)
			if err != nil {
				return nil, err
			}
			nodes.Facts = history.NodesOf(nodes.Claims, nodes.Classes, addon)
		}
		spec.Nodes = nodes.Facts
	}
	return &api.Facts{APIVersion: api.Version, Kind: api.FactsKind, Metadata: api.Metadata{Name: c.Name}, Spec: spec}, nil
}

func groupFacts(ctx context.Context, c *state.Cluster, group *kops.InstanceGroup, published *contents.Package) (api.GroupFacts, error) {
	facts, err := c.BootFacts(ctx, group)
	if err != nil {
		return facts, err
	}
	if name := cmp.Or(strings.TrimSpace(group.Spec.Image), facts.Image); name != "" {
		term, _ := nodegroup.ImageTerm(name) // the render reports a name that is none
		image, err := c.AWS.Image(ctx, term)
		if err != nil {
			return facts, fmt.Errorf("image %s: %w", name, err)
		}
		facts.RootDeviceName, facts.Architecture = aws.ToString(image.RootDeviceName), awsv1.AWSToKubeArchitectures[string(image.Architecture)]
		// An image that has gone keeps the facts that it had, so that it holds back no other change, such as new user data.
		if was := published.Facts.InstanceGroups[group.Name]; facts.RootDeviceName == "" && selects(published, term) {
			facts.RootDeviceName, facts.Architecture = was.RootDeviceName, was.Architecture
		}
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

// selects reports whether a class of a package chooses its image by a term, and by no other.
func selects(p *contents.Package, term awsv1.AMISelectorTerm) bool {
	return slices.ContainsFunc(kube.OfKind(p.Objects, kube.NodeClass), func(class *kube.Object) bool {
		var terms []awsv1.AMISelectorTerm
		return kube.Convert(kube.SpecOf(class)["amiSelectorTerms"], &terms) == nil && reflect.DeepEqual(terms, []awsv1.AMISelectorTerm{term})
	})
}

func pausedPools(ctx context.Context, c *state.Cluster) ([]string, error) {
	if c.Pauses != nil {
		return kube.SortedKeys(c.Pauses), nil
	}
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	pauses, err := folder.Pauses(ctx)
	return kube.SortedKeys(pauses), err
}

// goBack gives the pools the images and the forms that they had in an earlier package, which may be nil, so that the nodes of that time match again.
func goBack(spec *api.FactsSpec, earlier *addons.Package) error {
	if earlier == nil {
		return nil
	}
	parsed, err := contents.Parse(earlier)
	if err != nil {
		return err
	}
	then := history.Of(parsed)
	spec.History.NodePools, spec.History.NodeClasses = lists.Merged(spec.History.NodePools, then.NodePools), lists.Merged(spec.History.NodeClasses, then.NodeClasses)
	for name, facts := range spec.InstanceGroups {
		if image := parsed.Facts.InstanceGroups[name].ResolvedImage; image.Name == facts.ResolvedImage.Name {
			facts.ResolvedImage = image
			spec.InstanceGroups[name] = facts
		}
	}
	return nil
}
