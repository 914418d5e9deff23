package lab

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/smithy-go"
)

func (d *derivation) ec2() error {
	switch operation := d.operation; {
	case strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "Get"):
		d.add(d.action(), "*")
	case operation == "CreateLaunchTemplate":
		d.create(d.action(), "launch-template", d.tagSpecifications()["launch-template"])
	case operation == "CreateFleet" || operation == "RunInstances":
		return d.launch()
	case operation == "DeleteLaunchTemplate":
		template, err := d.findTemplate(d.parameters.Get("LaunchTemplateId"), d.parameters.Get("LaunchTemplateName"))
		if err == nil {
			d.useTemplate(d.action(), template)
		}
		return unlessMissing(err)
	case operation == "TerminateInstances" || operation == "RebootInstances":
		return d.useInstances(d.values("InstanceId.N"), nil)
	case operation == "CreateTags":
		return d.useInstances(d.values("ResourceId.N"), d.tagsAt("Tag"))
	default:
		return errNotModelled
	}
	return nil
}

// tagSpecifications returns the call's tags for each type of resource that it makes.
func (c *call) tagSpecifications() map[string]tags {
	found := map[string]tags{}
	for i := 1; c.parameters.Has(fmt.Sprintf("TagSpecification.%d.ResourceType", i)); i++ {
		found[c.parameters.Get(fmt.Sprintf("TagSpecification.%d.ResourceType", i))] = c.tagsAt(fmt.Sprintf("TagSpecification.%d.Tag", i))
	}
	return found
}

func tagsOf(list []ec2types.Tag) tags {
	found := tags{}
	for _, tag := range list {
		found[*tag.Key] = aws.ToString(tag.Value)
	}
	return found
}

// create adds the checks for a resource that has no id yet. EC2 makes a second one if it is to be tagged.
func (d *derivation) create(action, kind string, requested tags) {
	resource := d.arn("ec2", kind+"/new")
	d.add(action, resource, requestTags(requested))
	if len(requested) > 0 {
		d.add("ec2:CreateTags", resource, requestTags(requested), map[string]any{"ec2:CreateAction": strings.TrimPrefix(action, "ec2:")})
	}
}

func (d *derivation) useInstances(ids []string, requested tags) error {
	out, err := ec2.NewFromConfig(d.config).DescribeInstances(d.ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})
	if err != nil {
		return err
	}
	for _, reservation := range out.Reservations {
		for _, instance := range reservation.Instances {
			d.add(d.action(), d.arn("ec2", "instance/"+*instance.InstanceId), resourceTags(tagsOf(instance.Tags)), requestTags(requested))
		}
	}
	return nil
}

func (d *derivation) findTemplate(id, name string) (ec2types.LaunchTemplate, error) {
	query := &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{name}}
	if id != "" {
		query = &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{id}}
	}
	out, err := ec2.NewFromConfig(d.config).DescribeLaunchTemplates(d.ctx, query)
	if err != nil {
		return ec2types.LaunchTemplate{}, err
	}
	if len(out.LaunchTemplates) == 0 {
		return ec2types.LaunchTemplate{}, &smithy.GenericAPIError{Code: "InvalidLaunchTemplateId.NotFound"}
	}
	return out.LaunchTemplates[0], nil
}

func (d *derivation) useTemplate(action string, template ec2types.LaunchTemplate) {
	d.add(action, d.arn("ec2", "launch-template/"+*template.LaunchTemplateId), resourceTags(tagsOf(template.Tags)))
}

// launch adds the checks of RunInstances or CreateFleet. An instant fleet calls RunInstances with its caller's rights.
func (d *derivation) launch() error {
	names := slices.Concat(d.values("LaunchTemplate.LaunchTemplateName"), d.values("LaunchTemplateConfigs.N.LaunchTemplateSpecification.LaunchTemplateName"))
	if len(names) == 0 {
		return errNotModelled
	}
	for _, name := range names {
		template, err := d.findTemplate("", name)
		if err != nil {
			// Karpenter makes a template again if it has gone.
			return unlessMissing(err)
		}
		if err := d.launchFrom(template); err != nil {
			return err
		}
	}
	return nil
}

func (d *derivation) launchFrom(template ec2types.LaunchTemplate) error {
	versions, err := ec2.NewFromConfig(d.config).DescribeLaunchTemplateVersions(d.ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: template.LaunchTemplateId, Versions: []string{"$Latest"},
	})
	if err != nil {
		return err
	}
	data := versions.LaunchTemplateVersions[0].LaunchTemplateData
	requested := map[string]tags{}
	for _, specification := range data.TagSpecifications {
		requested[string(specification.ResourceType)] = tagsOf(specification.Tags)
	}
	maps.Copy(requested, d.tagSpecifications())

	const run, fleet = "ec2:RunInstances", "ec2:CreateFleet"
	shared, ofInstance := d.launchResources(data)
	for _, action := range slices.Compact([]string{d.action(), run}) {
		d.useTemplate(action, template)
		d.create(action, "instance", requested["instance"])
		d.create(action, "volume", requested["volume"])
		for _, resource := range shared {
			d.add(action, resource)
		}
	}
	if d.action() == fleet {
		d.create(fleet, "fleet", requested["fleet"])
	}
	d.create(run, "network-interface", requested["network-interface"])
	// EC2 checks a spot request only if it is to be tagged.
	if spot := requested["spot-instances-request"]; len(spot) > 0 {
		d.create(run, "spot-instances-request", spot)
	}
	for _, resource := range ofInstance {
		d.add(run, resource)
	}

	profile, err := iam.NewFromConfig(d.config).GetInstanceProfile(d.ctx, &iam.GetInstanceProfileInput{InstanceProfileName: data.IamInstanceProfile.Name})
	if err != nil {
		return err
	}
	for _, role := range profile.InstanceProfile.Roles {
		d.passRole(*role.Arn)
	}
	return d.encryptVolumes(data.BlockDeviceMappings)
}

// launchResources returns the ARNs of what a launch uses: those that both actions are checked on, and those of RunInstances alone.
func (d *derivation) launchResources(data *ec2types.ResponseLaunchTemplateData) (shared, ofInstance []string) {
	arns := func(kind string, ids ...string) (found []string) {
		for _, id := range ids {
			if id == "" {
				continue
			}
			arn := d.arn("ec2", kind+"/"+id)
			if kind == "image" || kind == "snapshot" {
				arn = strings.Replace(arn, Account, "", 1)
			}
			found = append(found, arn)
		}
		return found
	}
	shared = slices.Concat(
		arns("image", append(d.values("LaunchTemplateConfigs.N.Overrides.N.ImageId"), aws.ToString(data.ImageId))...),
		arns("subnet", d.values("LaunchTemplateConfigs.N.Overrides.N.SubnetId")...),
		arns("subnet", d.values("NetworkInterface.N.SubnetId")...),
	)
	if data.Placement != nil {
		shared = append(shared, arns("placement-group", aws.ToString(data.Placement.GroupId))...)
	}
	if wanted := data.CapacityReservationSpecification; wanted != nil && wanted.CapacityReservationTarget != nil {
		shared = append(shared, arns("capacity-reservation", aws.ToString(wanted.CapacityReservationTarget.CapacityReservationId))...)
	}

	ofInstance = arns("security-group", data.SecurityGroupIds...)
	for _, card := range data.NetworkInterfaces {
		ofInstance = append(ofInstance, arns("security-group", card.Groups...)...)
	}
	for _, mapping := range data.BlockDeviceMappings {
		if mapping.Ebs != nil {
			ofInstance = append(ofInstance, arns("snapshot", aws.ToString(mapping.Ebs.SnapshotId))...)
		}
	}
	return shared, ofInstance
}

// encryptVolumes adds what EBS asks of a key with the rights of whoever launches. A volume that names none gets the account's default.
func (d *derivation) encryptVolumes(mappings []ec2types.LaunchTemplateBlockDeviceMapping) error {
	byDefault, err := ec2.NewFromConfig(d.config).GetEbsDefaultKmsKeyId(d.ctx, &ec2.GetEbsDefaultKmsKeyIdInput{})
	if err != nil {
		return err
	}
	keys := d.via("ec2")
	keys["kms:GrantIsForAWSResource"] = "true"
	for _, mapping := range mappings {
		if mapping.Ebs == nil || !aws.ToBool(mapping.Ebs.Encrypted) {
			continue
		}
		if err := d.useKey(cmp.Or(aws.ToString(mapping.Ebs.KmsKeyId), *byDefault.KmsKeyId), keys,
			"kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncryptFrom", "kms:ReEncryptTo"); err != nil {
			return err
		}
	}
	return nil
}
