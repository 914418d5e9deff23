package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
)

// This file and iam_launch.go are our model of what AWS asks IAM about a call. The evaluator keeps the model honest
// in part: it refuses an action or a type of resource, and drops a condition key, that AWS's reference does not list.

// A Check is one question that IAM is asked about a call: may the caller take this action on this resource?
type Check struct {
	// Call is the action of the call itself. A launch makes checks of many others.
	Call             string
	Action, Resource string
	// Context has the condition keys. A value is a string or a list of strings.
	Context map[string]any
	// ResourcePolicy is that of a queue or a key.
	ResourcePolicy json.RawMessage
	// Policies are those that the caller had.
	Policies Policies
}

func (c Check) String() string { return fmt.Sprintf("%s on %s, for %s", c.Action, c.Resource, c.Call) }

type tags = map[string]string

// A derivation gathers the checks of one call.
type derivation struct {
	*call
	ctx    context.Context
	config aws.Config
	found  []Check
}

func (c *call) checks(ctx context.Context, config aws.Config) ([]Check, error) {
	d := &derivation{call: c, ctx: ctx, config: config}
	var err error
	switch c.service {
	case "ec2":
		err = d.ec2()
	case "iam":
		err = d.iam()
	case "sqs":
		err = d.sqs()
	case "events":
		d.events()
	case "kms":
		err = d.useKey(c.parameters.Get("KeyId"), nil, c.action())
	case "ssm":
		d.ssm()
	case "autoscaling", "pricing":
		d.add(c.action(), "*")
	case "sts":
		if c.operation != "GetCallerIdentity" { // which needs no permission
			err = errNotModelled
		}
	default:
		err = errNotModelled
	}
	return d.found, err
}

var errNotModelled = errors.New("the lab does not know what IAM checks for this call; teach hack/lab/iam_checks.go")

func (d *derivation) add(action, resource string, keys ...map[string]any) *Check {
	check := Check{Call: d.action(), Action: action, Resource: resource, Context: map[string]any{
		"aws:RequestedRegion": d.region, "aws:SecureTransport": "true",
	}}
	for _, more := range keys {
		maps.Copy(check.Context, more)
	}
	d.found = append(d.found, check)
	return &d.found[len(d.found)-1]
}

func (d *derivation) arn(service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, d.region, Account, resource)
}

func iamARN(resource string) string { return "arn:aws:iam::" + Account + ":" + resource }

func requestTags(requested tags) map[string]any {
	keys := map[string]any{}
	for key, value := range requested {
		keys["aws:RequestTag/"+key] = value
		keys["aws:TagKeys"] = slices.Sorted(maps.Keys(requested))
	}
	return keys
}

func resourceTags(present tags) map[string]any {
	keys := map[string]any{}
	for key, value := range present {
		keys["aws:ResourceTag/"+key] = value
	}
	return keys
}

// values returns the parameters whose names match a pattern, in which N stands for an index.
func (c *call) values(pattern string) []string {
	matches := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\.N`, `\.\d+`) + `$`).MatchString
	var found []string
	for name := range c.parameters {
		if matches(name) {
			found = append(found, c.parameters.Get(name))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (c *call) tagsAt(list string) tags {
	found := tags{}
	for i := 1; c.parameters.Has(fmt.Sprintf("%s.%d.Key", list, i)); i++ {
		found[c.parameters.Get(fmt.Sprintf("%s.%d.Key", list, i))] = c.parameters.Get(fmt.Sprintf("%s.%d.Value", list, i))
	}
	return found
}

// unlessMissing drops an error that says that there is no such resource.
func unlessMissing(err error) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && missingCode.MatchString(refusal.ErrorCode()) {
		return nil
	}
	return err
}

var missingCode = regexp.MustCompile(`NoSuchEntity|NotFound|NonExistentQueue|QueueDoesNotExist`)

func (d *derivation) ssm() {
	name := strings.TrimPrefix(d.parameters.Get("Name"), "/")
	resource := d.arn("ssm", "parameter/"+name)
	if strings.HasPrefix(name, "aws/service/") {
		resource = strings.Replace(resource, Account, "", 1)
	}
	d.add(d.action(), resource)
}

func (d *derivation) events() {
	resource := cmp.Or(d.parameters.Get("ResourceARN"), "*")
	if rule := cmp.Or(d.parameters.Get("Rule"), d.parameters.Get("Name")); rule != "" {
		resource = d.arn("events", "rule/"+rule)
	}
	d.add(d.action(), resource)
}

func (d *derivation) sqs() error {
	if d.operation == "ListQueues" {
		d.add(d.action(), "*")
		return nil
	}
	api, name := sqs.NewFromConfig(d.config), cmp.Or(d.parameters.Get("QueueName"), path.Base(d.parameters.Get("QueueUrl")))
	check := d.add(d.action(), d.arn("sqs", name))
	queue, err := api.GetQueueUrl(d.ctx, &sqs.GetQueueUrlInput{QueueName: &name})
	if err != nil {
		return unlessMissing(err)
	}
	present, err := api.ListQueueTags(d.ctx, &sqs.ListQueueTagsInput{QueueUrl: queue.QueueUrl})
	if err != nil {
		return unlessMissing(err)
	}
	maps.Copy(check.Context, resourceTags(present.Tags))
	out, err := api.GetQueueAttributes(d.ctx, &sqs.GetQueueAttributesInput{QueueUrl: queue.QueueUrl, AttributeNames: []sqstypes.QueueAttributeName{"All"}})
	if err != nil {
		return unlessMissing(err)
	}
	if policy := out.Attributes["Policy"]; policy != "" {
		check.ResourcePolicy = []byte(policy)
	}
	if key := out.Attributes["KmsMasterKeyId"]; key != "" && d.operation == "ReceiveMessage" {
		return d.useKey(key, d.via("sqs"), "kms:Decrypt")
	}
	return nil
}

func (d *derivation) via(service string) map[string]any {
	return map[string]any{"kms:ViaService": service + "." + d.region + ".amazonaws.com"}
}

// useKey adds actions on a customer key. AWS's own keys admit the whole account by their policy.
func (d *derivation) useKey(id string, keys map[string]any, actions ...string) error {
	if strings.HasPrefix(id, "alias/aws/") {
		return nil
	}
	api := kms.NewFromConfig(d.config)
	key, err := api.DescribeKey(d.ctx, &kms.DescribeKeyInput{KeyId: &id})
	if err != nil {
		return err
	}
	policy, err := api.GetKeyPolicy(d.ctx, &kms.GetKeyPolicyInput{KeyId: key.KeyMetadata.KeyId, PolicyName: new("default")})
	if err != nil {
		return err
	}
	for _, action := range actions {
		d.add(action, *key.KeyMetadata.Arn, keys).ResourcePolicy = []byte(*policy.Policy)
	}
	return nil
}

func (d *derivation) iam() error {
	named := func(kind, parameter string) string {
		return iamARN(kind + cmp.Or(d.parameters.Get("Path"), "/") + d.parameters.Get(parameter))
	}
	var resource, tagging string
	switch has := d.parameters.Has; {
	case has("InstanceProfileName"):
		resource, tagging = named("instance-profile", "InstanceProfileName"), "iam:TagInstanceProfile"
		// IAM knows one that exists by its path.
		out, err := iam.NewFromConfig(d.config).GetInstanceProfile(d.ctx, &iam.GetInstanceProfileInput{InstanceProfileName: new(d.parameters.Get("InstanceProfileName"))})
		if err == nil {
			resource = *out.InstanceProfile.Arn
		} else if unlessMissing(err) != nil {
			return err
		}
	case has("RoleName"):
		resource, tagging = named("role", "RoleName"), "iam:TagRole"
	case has("PolicyArn"):
		resource = d.parameters.Get("PolicyArn")
	case has("PolicyName"):
		resource, tagging = named("policy", "PolicyName"), "iam:TagPolicy"
	default:
		resource = "*"
	}
	requested := d.tagsAt("Tags.member")
	d.add(d.action(), resource, requestTags(requested))
	if len(requested) > 0 && strings.HasPrefix(d.operation, "Create") {
		d.add(tagging, resource, requestTags(requested))
	}
	if d.operation != "AddRoleToInstanceProfile" {
		return nil
	}
	role, err := iam.NewFromConfig(d.config).GetRole(d.ctx, &iam.GetRoleInput{RoleName: new(d.parameters.Get("RoleName"))})
	if err == nil {
		d.passRole(*role.Role.Arn)
	}
	return err
}

func (d *derivation) passRole(arn string) {
	d.add("iam:PassRole", arn, map[string]any{"iam:PassedToService": "ec2.amazonaws.com"})
}
