package resolve

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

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
