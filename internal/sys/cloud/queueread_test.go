package cloud_test

import (
	"errors"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

var noSuchQueue = cloudtest.Error("QueueDoesNotExist", "The specified queue does not exist or you do not have access to it.")

func isUnseen(err error) bool {
	_, ok := errors.AsType[*cloud.UnseenQueueError](err)
	return ok
}

func TestAQueueIsAbsentOnlyIfTheListAgrees(t *testing.T) {
	_, h := setUp(t)
	h.Apply(resources(interruption))
	hiding, _ := answering(h.Clients, "GetQueueUrl", nil, noSuchQueue)
	unlisted, _ := answering(h.Clients, "ListQueues", nil, cloudtest.Error("AccessDenied", ""))
	prefix := cluster.Queue()[:5]
	for name, c := range map[string]struct {
		clients       *cloud.Clients
		queue, owner  string
		found, unseen bool
	}{
		"there":                       {h.Clients, cluster.Queue(), "", true, false},
		"there, with no list":         {unlisted, cluster.Queue(), "", true, false},
		"absent":                      {h.Clients, prefix, "", false, false},
		"absent from the own account": {h.Clients, prefix, cloudtest.Place.ID, false, false},
		"hidden":                      {hiding, cluster.Queue(), "", false, true},
		"no list":                     {unlisted, prefix, "", false, true},
		"another account":             {h.Clients, prefix, "999999999999", false, true},
	} {
		url, err := c.clients.FindQueue(t.Context(), c.queue, c.owner)
		if (url != "") != c.found || isUnseen(err) != c.unseen || (err != nil) != c.unseen {
			t.Errorf("%s: got %q, %v", name, url, err)
		}
	}
}

func TestAHiddenQueueIsNotTakenToBeGone(t *testing.T) {
	_, h := setUp(t)
	h.Apply(resources(interruption))
	for _, operation := range []string{"GetQueueUrl", "GetQueueAttributes", "ListQueueTags"} {
		c, _ := answering(h.Clients, operation, nil, noSuchQueue)
		if warnings := cloudtest.Must(cloud.NewPlan(t.Context(), c, cluster, nil)).Warnings; len(warnings) != 1 {
			t.Errorf("%s: want one warning, got %q", operation, warnings)
		}
	}

	c, _ := answering(h.Clients, "GetQueueUrl", nil, noSuchQueue)
	_, err := cloud.NewPlan(t.Context(), c, cluster, resources(rules(cluster.Queue(), "", "Spot")))
	expectError(t, err, "sqs:GetQueueUrl")

	c, _ = answering(h.Clients, "DeleteQueue", nil, noSuchQueue)
	if err := h.Run(c, nil, nil); !isUnseen(err) {
		t.Errorf("a queue that is still there was reported as deleted: %v", err)
	}
}

func TestAQueueThatSomeoneElseDeletedFirstIsNoError(t *testing.T) {
	_, h := setUp(t)
	h.Apply(resources(interruption))
	if err := h.Run(h.Clients, nil, func() { h.Apply(nil) }); err != nil {
		t.Error(err)
	}
}
