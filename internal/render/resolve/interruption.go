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
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Interruption is the decided interruption handling.
type Interruption struct {
	// Flag is --interruption, or else the config's field, or else the Cluster's. It is nil if none is set.
	Flag *bool
	// Queue is the queue that the controller reads, whoever makes it.
	Queue, QueueARN string
	// InterruptionsHandled is set if anything drains a node that is about to go away: Karpenter or the node termination handler.
	InterruptionsHandled bool

	// OurQueue is set if the package makes the queue. Otherwise it is kops's or the user's.
	OurQueue bool
	// ConnectsController is set if the package gives the controller the queue's name and the right to read it.
	ConnectsController bool

	KMSKeyARN string
	Rules     []Rule

	DeadLetter, DeadLetterARN string
}

// A Rule sends one kind of event to the queue.
type Rule struct {
	Name  string
	Event release.Event
}

func (r *resolver) resolveInterruption() {
	in, config, at := &r.Interruption, r.Cluster.Config.Interruption, r.Cluster.ConfigAt.Path("interruption.queue")
	in.Flag = r.interruptionFlag(r.Cluster)
	on, hasOptions := ptr.Deref(in.Flag, false), config.Queue != api.Queue{}
	if weakest := r.Cluster.Interruption; weakest != nil && *weakest != on && r.flags.Interruption == nil {
		r.Warnf(r.Cluster.At.Spec("karpenter.interruption"), "the config, which may be the stored one, says %t and is stronger; change it there, or pass --interruption=%t", on, *weakest)
	}

	switch {
	case !r.Controller.Ours && r.Kops.MakesQueue:
		in.Queue = r.Name.KopsQueue()
		if on {
			r.addRules()
		}
		if hasOptions {
			r.Errorf(at, "kops %s makes the queue, and has no options for it; remove these, or use standalone mode (spec.karpenter.enabled: false)", r.Kops.Version.Short())
		}
	case on:
		in.ConnectsController = true
		r.resolveQueue(config.Queue, at)
		r.addRules()
	case hasOptions:
		r.Warnf(at, "not used while interruption handling is off; set enabled: true beside it")
	}

	// Without a queue of its own, the termination handler runs on each node and watches instance metadata.
	nth := r.Cluster.Spec.CloudProvider.AWS.NodeTerminationHandler
	in.InterruptionsHandled = in.Queue != "" || in.ConnectsController || (r.runsTerminationHandler() && nth != nil && !ptr.Deref(nth.EnableSQSTerminationDraining, true))
	if in.Queue != "" {
		in.QueueARN = r.Account.ARN("sqs", in.Queue)
	}
	if !in.InterruptionsHandled {
		r.warnUnhandled()
	}
}

func (r *resolver) interruptionFlag(c *input.Cluster) *bool {
	return cmp.Or(r.flags.Interruption, c.Config.Interruption.Enabled, c.Interruption)
}

// warnUnhandled points at the flag or field that turns interruption handling off, if one does.
func (r *resolver) warnUnhandled() {
	const unhandled = "nothing handles interruptions of Karpenter's nodes, so a spot, stopped or retired instance goes without a drain; "
	switch {
	case r.flags.Interruption != nil:
		r.Warnf(flag("--interruption=false"), unhandled+"turn it on")
	case r.Cluster.Config.Interruption.Enabled != nil:
		r.Warnf(r.Cluster.ConfigAt.Path("interruption.enabled"), unhandled+"set this to true")
	default:
		// Not spec.karpenter.interruption, which kops drops from a Cluster that it stores.
		at := r.Cluster.At.Path("metadata.name").Locate()
		at.Field = ""
		r.Warnf(at, unhandled+"pass --interruption, or set spec.interruption.enabled: true in a KarpenterAddon")
	}
}

// addRules adds a rule for each event. Where kops has connected the controller to its own queue, it adds only those that kops lacks.
func (r *resolver) addRules() {
	for _, event := range release.Events {
		if r.Interruption.ConnectsController || event.KopsRule == "" {
			r.Interruption.Rules = append(r.Interruption.Rules, Rule{r.Name.RulePrefix() + event.Rule, event})
		}
	}
}

func (r *resolver) resolveQueue(queue api.Queue, at input.Place) {
	in := &r.Interruption
	if queue.Existing == "" {
		in.Queue, in.OurQueue = r.Name.Queue(), true
		r.noteIfKopsCannotDelete(in.Queue)
	} else {
		in.Queue = r.existingQueue(queue.Existing, at.Key("existing"))
		r.checkQueueIsUnshared(at.Key("existing"))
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
		r.noteIfKopsCannotDelete(in.DeadLetter)
	}
}

func (r *resolver) noteIfKopsCannotDelete(queue string) {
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
	queue, located := parseQueue(text, r.Account.Region)
	name := queue.Resource
	if located {
		r.checkQueueLocation(queue, at)
	}

	switch {
	case strings.HasSuffix(name, ".fifo"):
		r.Errorf(at, "a FIFO queue cannot take these events; use a standard queue")
	case !queueForm.MatchString(name):
		r.Errorf(at, "%q is not the name, URL or ARN of a queue", text)
	case name == r.Name.KopsQueue() && r.runsTerminationHandler():
		r.Errorf(at, "the node termination handler reads this queue, and each would delete the other's messages; use another, or leave this out")
	case name == r.Name.Queue() || name == r.Name.DeadLetterQueue():
		r.Errorf(at, "this name is that of our own queue, which is deleted once it is not wanted; leave this out")
	}
	return name
}

// parseQueue reads the name, URL or ARN of a queue. Located is false for a name, which does not say where the queue is.
func parseQueue(text, region string) (queue arn.ARN, located bool) {
	if parsed, err := arn.Parse(text); err == nil && parsed.Service == "sqs" {
		return parsed, true
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return arn.ARN{Resource: text}, false
	}
	queue = arn.ARN{Partition: names.PartitionOf(region).ID, Region: region}
	queue.AccountID, queue.Resource, _ = strings.Cut(strings.Trim(u.Path, "/"), "/")
	if match := queueHost.FindStringSubmatch(u.Host); match != nil {
		queue.Region = match[1] + match[2]
	}
	return queue, true
}

func (r *resolver) checkQueueLocation(queue arn.ARN, at input.Place) {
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
