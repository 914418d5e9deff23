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
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Interruption is the decided interruption handling.
type Interruption struct {
	// Flag is --interruption, or else the config's field, or else the Cluster's. If none is set it is nil, or true where a pool of ours
	// turns interruption handling on. It is stored with the config, so the handling stays on when that pool goes or passes to kops.
	Flag *bool
	// Queue is the queue that the controller reads, whoever makes it.
	Queue, QueueARN string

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

// resolveInterruption decides which queue the controller reads, and who makes it.
// Interruption handling is on unless the user turns it off, if the package ships a pool.
func resolveInterruption(c *input.Cluster, flags Flags, kops release.Kops, account names.Account, shipsPool bool, report *problem.Report) (in Interruption) {
	name, queue, at := names.Cluster(c.Name), c.Config.Interruption.Queue, c.ConfigAt.Path("interruption.queue")
	in.Flag = interruptionFlag(c, flags)
	on, hasOptions := ptr.Deref(in.Flag, shipsPool), queue != api.Queue{}
	if on {
		in.Flag = &on
	}
	if weakest := c.Interruption; weakest != nil && *weakest != on && flags.Interruption == nil {
		report.Warn("interruption-overruled", c.At.Spec("karpenter.interruption"),
			"the config, which may be the stored one, says %t and is stronger; change it there, or pass --interruption=%t", on, *weakest)
	}

	switch {
	case KopsRunsKarpenter(c.Cluster) && kops.MakesQueue:
		in.Queue = name.KopsQueue()
		if hasOptions {
			report.Error("owned-by-kops", at, "kops %s makes the queue, and has no options for it; remove these, or use standalone mode (spec.karpenter.enabled: false)", kops.Version.Short())
		}
	case on:
		in.ConnectsController, in.OurQueue, in.Queue, in.KMSKeyARN = true, queue.Existing == "", name.Queue(), queue.KMSKeyARN
		if !in.OurQueue {
			in.Queue = existingQueue(c, flags, account, report)
		}
		if queue.KMSKeyARN != "" {
			checkKey(queue.KMSKeyARN, account.Region, at.Key("kmsKeyARN"), report)
		}
		if queue.DeadLetter {
			in.DeadLetter, in.DeadLetterARN = name.DeadLetterQueue(), account.ARN("sqs", name.DeadLetterQueue())
		}
		in.noteStepsOutsideThePackage(name, report)
	case hasOptions:
		report.Warn("no-effect", at, "not used while interruption handling is off; set enabled: true beside it")
	}
	// Where kops has connected the controller to its own queue, we add only the rules that kops lacks.
	for _, event := range release.Events {
		if on && (in.ConnectsController || event.KopsRule == "") {
			in.Rules = append(in.Rules, Rule{name.RulePrefix() + event.Rule, event})
		}
	}
	if in.Queue != "" {
		in.QueueARN = account.ARN("sqs", in.Queue)
	}

	// Without a queue of its own, the termination handler runs on each node and watches instance metadata.
	nth := c.Spec.CloudProvider.AWS.NodeTerminationHandler
	handlerOnEachNode := runsTerminationHandler(c.Cluster) && nth != nil && !ptr.Deref(nth.EnableSQSTerminationDraining, true)
	if in.Queue == "" && !on && !handlerOnEachNode {
		at, fix := whatTurnsInterruptionOff(c, flags)
		report.Warn("interruptions-unhandled", at, "nothing handles interruptions of Karpenter's nodes, so a spot, stopped or retired instance goes without a drain; %s", fix)
	}
	return in
}

func interruptionFlag(c *input.Cluster, flags Flags) *bool {
	return cmp.Or(flags.Interruption, c.Config.Interruption.Enabled, c.Interruption)
}

// whatTurnsInterruptionOff returns the flag or field that does, or else the Cluster, with the way to turn it on.
func whatTurnsInterruptionOff(c *input.Cluster, flags Flags) (at problem.Locator, fix string) {
	switch {
	case flags.Interruption != nil:
		return flag("--interruption=false"), "turn it on"
	case c.Config.Interruption.Enabled != nil:
		return c.ConfigAt.Path("interruption.enabled"), "set this to true"
	}
	// Not spec.karpenter.interruption, which kops drops from a Cluster that it stores.
	return c.At.Whole(), "pass --interruption, or set spec.interruption.enabled: true in a KarpenterAddon"
}

func (in Interruption) noteStepsOutsideThePackage(cluster names.Cluster, report *problem.Report) {
	ours := []string{in.Queue, in.DeadLetter}
	if !in.OurQueue {
		ours = ours[1:]
		report.Note("the policy of the queue %s must let our rules write to it, as %s does", in.Queue, addons.QueueStatementFile)
	}
	if in.KMSKeyARN != "" {
		report.Note("the policy of the KMS key must let EventBridge use it, as %s does, or every event is lost", addons.KeyStatementFile)
	}
	for _, queue := range ours {
		if queue != "" && !cluster.KopsDeletesQueue(queue) {
			report.Note("`kops delete cluster` will not find the queue %s, whose name had to be shortened; run `kops-karpenter delete` before it", queue)
		}
	}
}

func checkKey(text, region string, at problem.Locator, report *problem.Report) {
	switch key, err := arn.Parse(text); {
	case strings.HasSuffix(text, "alias/aws/sqs"):
		report.Error("invalid-key", at, "EventBridge cannot use alias/aws/sqs, and every event would be lost; leave this out for SQS's own encryption, or give a customer key")
	case err != nil || key.Service != "kms" || !keyForm.MatchString(key.Resource):
		report.Error("invalid-key", at, "%q is not the ARN of a key, and a policy cannot grant by id or alias; `aws kms describe-key` prints the ARN", text)
	case !inRegion(key, region):
		report.Error("invalid-key", at, "this key is in %s (%s), and the queue in %s; use a key there", key.Region, key.Partition, region)
	}
}

var keyForm = regexp.MustCompile(`^key/[A-Za-z0-9-]{1,64}$`)

func inRegion(resource arn.ARN, region string) bool {
	return resource.Region == region && resource.Partition == names.PartitionOf(region).ID
}

var (
	queueForm = regexp.MustCompile(`^[\w-]{1,80}$`)
	queueHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z0-9-]+)\.|^([a-z0-9-]+)\.queue\.`)
)

// existingQueue checks the user's own queue, and returns its name, which is all that Karpenter takes.
func existingQueue(c *input.Cluster, flags Flags, account names.Account, report *problem.Report) string {
	text, at, cluster := c.Config.Interruption.Queue.Existing, c.ConfigAt.Path("interruption.queue.existing"), names.Cluster(c.Name)
	queue, located := parseQueue(text, account.Region)
	name, knownAccount := queue.Resource, cmp.Or(flags.AccountID, c.Facts.AccountID)
	if located && !inRegion(queue, account.Region) {
		report.Error("queue-elsewhere", at, "this queue is in %s (%s), and Karpenter looks for it in %s; use a queue there", queue.Region, queue.Partition, account.Region)
	}
	if located && knownAccount != "" && queue.AccountID != knownAccount {
		report.Error("queue-elsewhere", at, "this queue is in the account %s, and Karpenter looks for it in %s; use a queue there", queue.AccountID, knownAccount)
	}
	queue.Region, queue.AccountID = account.Region, cmp.Or(knownAccount, queue.AccountID)
	checkQueueIsUnshared(c, flags, queue, at, report)

	switch {
	case strings.HasSuffix(name, ".fifo"):
		report.Error("invalid-queue", at, "a FIFO queue cannot take these events; use a standard queue")
	case !queueForm.MatchString(name):
		report.Error("invalid-queue", at, "%q is not the name, URL or ARN of a queue", text)
	case name == cluster.KopsQueue() && runsTerminationHandler(c.Cluster):
		report.Error("queue-shared", at, "the node termination handler reads this queue, and each would delete the other's messages; use another, or leave this out")
	case name == cluster.Queue() || name == cluster.DeadLetterQueue():
		report.Error("invalid-queue", at, "this name is that of our own queue, which is deleted once it is not wanted; leave this out")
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

// checkQueueIsUnshared looks for another cluster of the input that reads the user's queue.
// Karpenter deletes each message that it receives, even one about an instance that is not its own.
func checkQueueIsUnshared(c *input.Cluster, flags Flags, ours arn.ARN, at problem.Locator, report *problem.Report) {
	const harm = "each would delete the other's events; give each cluster a queue of its own, or leave this out"
	for _, other := range c.Fleet {
		if other.Name == c.Name {
			continue
		}
		name, on := names.Cluster(other.Name), ptr.Deref(interruptionFlag(other, flags), len(other.Config.NodePools) > 0)
		theirs, _ := parseQueue(cmp.Or(other.Config.Interruption.Queue.Existing, name.Queue()), ours.Region)
		reads := on && theirs.Resource == ours.Resource || name.KopsQueue() == ours.Resource
		if !reads || regionOf(other, &problem.Report{}) != ours.Region {
			continue
		}
		switch otherAccount := cmp.Or(flags.AccountID, other.Facts.AccountID, theirs.AccountID); {
		case ours.AccountID == "" || otherAccount == "":
			report.Warn("queue-shared", at, "if the cluster %s is in the same account, it reads this queue too, and %s", other.Name, harm)
			return
		case ours.AccountID == otherAccount:
			report.Error("queue-shared", at, "the cluster %s reads this queue too, and %s", other.Name, harm)
			return
		}
	}
}
