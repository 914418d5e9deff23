package resolve

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/input"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// Interruption is the decided interruption handling.
type Interruption struct {
	// Flag is the strongest of the flag's three spellings, or nil if none is set.
	Flag *bool
	// Queue is the queue that the controller reads, whoever makes it.
	Queue, QueueARN string
	// Heard reports whether anything drains a node that is about to go away.
	Heard bool

	MakesQueue bool
	// Connects: the setting and the permissions are ours to add.
	Connects  bool
	KMSKeyARN string
	Rules     []Rule

	DeadLetter, DeadLetterARN string
}

// A Rule sends one kind of event to the queue.
type Rule struct {
	Name       string
	Source     string
	DetailType string
	Detail     map[string][]string
}

// The filters drop only what Karpenter would discard.
var (
	commonRules = []Rule{
		{"Spot", "aws.ec2", "EC2 Spot Instance Interruption Warning", nil},
		{"Rebalance", "aws.ec2", "EC2 Instance Rebalance Recommendation", nil},
		{"StateChange", "aws.ec2", "EC2 Instance State-change Notification", map[string][]string{"state": {"stopping", "stopped", "shutting-down", "terminated"}}},
		{"Health", "aws.health", "AWS Health Event", map[string][]string{"service": {"EC2"}, "eventTypeCategory": {"scheduledChange"}}},
	}
	reservationRule = Rule{"Reservation", "aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning", nil}
)

func (r *resolver) resolveInterruption() {
	in, config, at := &r.Interruption, r.Cluster.Config.Interruption, r.Cluster.ConfigAt.Path("interruption.queue")
	in.Flag = cmp.Or(r.flags.Interruption, config.Enabled, r.Cluster.Interruption)
	on, hasOptions := ptr.Deref(in.Flag, false), config.Queue != api.Queue{}
	if weakest := r.Cluster.Interruption; weakest != nil && *weakest != on && r.flags.Interruption == nil {
		r.Warnf(r.Cluster.At.Spec("karpenter.interruption"), "the config, which may be the stored one, says %t and is stronger; change it there, or pass --interruption=%t", on, *weakest)
	}

	switch {
	case !r.Standalone() && r.Kops.MakesQueue:
		in.Queue = r.Name.KopsQueue()
		if on {
			r.addRules(reservationRule)
		}
		if hasOptions {
			r.Errorf(at, "kops %s makes the queue, and has no options for it; remove these, or use standalone mode (spec.karpenter.enabled: false)", r.Kops.Version.Short())
		}
	case on:
		in.Connects = true
		r.resolveQueue(config.Queue, at)
		r.addRules(commonRules...)
		r.addRules(reservationRule)
	case hasOptions:
		r.Warnf(at, "not used while interruption handling is off; set enabled: true beside it")
	}

	// Without a queue of its own, the termination handler runs on each node and watches instance metadata.
	nth := r.Cluster.Spec.CloudProvider.AWS.NodeTerminationHandler
	in.Heard = in.Queue != "" || in.Connects || (r.nthIsOn() && nth != nil && !ptr.Deref(nth.EnableSQSTerminationDraining, true))
	if in.Queue != "" {
		in.QueueARN = r.Account.ARN("sqs", in.Queue)
	}
	if !in.Heard {
		r.warnUnheard()
	}
}

// warnUnheard points at the spelling that turns the flag off, if one does.
func (r *resolver) warnUnheard() {
	const unheard = "nothing handles interruptions of Karpenter's nodes, so a spot, stopped or retired instance goes without a drain; "
	switch {
	case r.flags.Interruption != nil:
		r.Warnf(flag("--interruption=false"), unheard+"turn it on")
	case r.Cluster.Config.Interruption.Enabled != nil:
		r.Warnf(r.Cluster.ConfigAt.Path("interruption.enabled"), unheard+"set this to true")
	default:
		r.Warnf(r.Cluster.At.Spec("karpenter.interruption"), unheard+"set this to true, or pass --interruption")
	}
}

func (r *resolver) addRules(rules ...Rule) {
	for _, rule := range rules {
		rule.Name = r.Name.RulePrefix() + rule.Name
		r.Interruption.Rules = append(r.Interruption.Rules, rule)
	}
}

func (r *resolver) resolveQueue(queue api.Queue, at input.Place) {
	in := &r.Interruption
	if queue.Existing == "" {
		in.Queue, in.MakesQueue = r.Name.Queue(), true
		r.noteIfKopsLeaves(in.Queue)
	} else {
		in.Queue = r.existingQueue(queue.Existing, at.Key("existing"))
		r.Notes = append(r.Notes, "the policy of the queue "+in.Queue+" must let our rules write to it, as "+addons.QueueStatementFile+" does")
	}
	if queue.KMSKeyARN != "" {
		in.KMSKeyARN = queue.KMSKeyARN
		r.checkKey(queue.KMSKeyARN, at.Key("kmsKeyARN"))
		r.Notes = append(r.Notes, "the policy of the KMS key must let EventBridge use it, as "+addons.KeyStatementFile+" does, or every event is lost")
	}
	if queue.DeadLetter {
		in.DeadLetter = r.Name.DeadLetterQueue()
		in.DeadLetterARN = r.Account.ARN("sqs", in.DeadLetter)
		r.noteIfKopsLeaves(in.DeadLetter)
	}
}

func (r *resolver) noteIfKopsLeaves(queue string) {
	if !r.Name.KopsDeletesQueue(queue) {
		r.Notes = append(r.Notes, "`kops delete cluster` will not find the queue "+queue+", whose name had to be shortened; run `kops-karpenter delete` before it")
	}
}

var (
	queueForm = regexp.MustCompile(`^[\w-]{1,80}$`)
	queueHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z0-9-]+)\.|^([a-z0-9-]+)\.queue\.`)
)

// existingQueue returns the queue's name, which is all that Karpenter takes.
func (r *resolver) existingQueue(text string, at input.Place) string {
	name := text
	if parsed, err := arn.Parse(text); err == nil && parsed.Service == "sqs" {
		name = parsed.Resource
		r.checkHome(parsed, at)
	} else if u, err := url.Parse(text); err == nil && u.Host != "" {
		home := arn.ARN{Partition: names.PartitionOf(r.Account.Region).ID, Region: r.Account.Region}
		home.AccountID, name, _ = strings.Cut(strings.Trim(u.Path, "/"), "/")
		if match := queueHost.FindStringSubmatch(u.Host); match != nil {
			home.Region = match[1] + match[2]
		}
		r.checkHome(home, at)
	}

	switch {
	case strings.HasSuffix(name, ".fifo"):
		r.Errorf(at, "a FIFO queue cannot take these events; use a standard queue")
	case !queueForm.MatchString(name):
		r.Errorf(at, "%q is not the name, URL or ARN of a queue", text)
	case name == r.Name.KopsQueue() && r.nthIsOn():
		r.Errorf(at, "the node termination handler reads this queue, and each would delete the other's messages; use another, or leave this out")
	case name == r.Name.Queue() || name == r.Name.DeadLetterQueue():
		r.Errorf(at, "this name is that of our own queue, which is deleted once it is not wanted; leave this out")
	}
	return name
}

func (r *resolver) checkHome(queue arn.ARN, at input.Place) {
	if !r.inRegion(queue) {
		r.Errorf(at, "this queue is in %s (%s), and Karpenter looks for it in %s; use a queue there", queue.Region, queue.Partition, r.Account.Region)
	}
	if account := r.Facts.Known.AccountID; account != "" && queue.AccountID != account {
		r.Errorf(at, "this queue is in the account %s, and Karpenter looks for it in %s; use a queue there", queue.AccountID, account)
	}
}

func (r *resolver) checkKey(text string, at input.Place) {
	switch key, err := arn.Parse(text); {
	case strings.HasSuffix(text, "alias/aws/sqs"):
		r.Errorf(at, "EventBridge cannot use alias/aws/sqs, and every event would be lost; leave this out for SQS's own encryption, or give a customer key")
	case err != nil || key.Service != "kms" || !keyForm.MatchString(key.Resource):
		r.Errorf(at, "%q is not the ARN of a key, and a policy cannot grant by id or alias; `aws kms describe-key` prints the ARN", text)
	case !r.inRegion(key):
		r.Errorf(at, "this key is in %s (%s), and the queue in %s; use a key there", key.Region, key.Partition, r.Account.Region)
	}
}

var keyForm = regexp.MustCompile(`^key/[A-Za-z0-9-]{1,64}$`)

func (r *resolver) inRegion(resource arn.ARN) bool {
	return resource.Region == r.Account.Region && resource.Partition == names.PartitionOf(r.Account.Region).ID
}
