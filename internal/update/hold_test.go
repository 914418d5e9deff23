package update_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/state/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/update"
)

const (
	held       = "Nothing is deleted or narrowed"
	retirement = "addons/kops-karpenter/retirement.yaml"
)

var deliveries = map[string]bool{"channel": true, "additional objects": false}

// expectQueueToSettle expects the queue to go ten minutes after the last run, and no sooner.
func (w *world) expectQueueToSettle() {
	w.t.Helper()
	w.now = w.now.Add(9 * time.Minute)
	w.update(stored, held, "10 minutes")
	w.expectQueue(true)
	w.now = w.now.Add(time.Minute)
	w.update(stored, "!"+held)
	w.expectQueue(false)
	if note := w.Read(retirement); note != "" {
		w.t.Errorf("this is left:\n%s", note)
	}
}

// runs gives the cluster an API that holds the published package.
func (w *world) runs() {
	api := w.API("", cloudtest.Must(cloudtest.Must(w.Open().Published(w.t.Context())).Objects())...)
	w.options.Connect = func(cluster string) (*state.Client, error) { return state.NewClient(cluster, api), nil }
}

func (w *world) expectGranted(text string, want bool) {
	w.t.Helper()
	policy := cloudtest.Must(w.AWS.IAM.GetRolePolicy(w.t.Context(), &iam.GetRolePolicyInput{
		RoleName: new(names.Cluster(statetest.Name).Role()), PolicyName: new(names.InlinePolicyPrefix + "support"),
	}))
	if document := cloudtest.Must(url.QueryUnescape(*policy.PolicyDocument)); strings.Contains(document, text) != want {
		w.t.Fatalf("want %q granted: %t, in\n%s\n%s", text, want, document, &w.output)
	}
}

func TestTheQueueStaysWhileKopsShipsItAndUntilThatHasSettled(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	w.update(on)
	w.UpdateCluster("1.36.2")
	w.update(off, held, "kops update cluster", "kops-karpenter update")
	w.now = w.now.Add(24 * time.Hour)
	w.update(stored, held)
	w.UpdateCluster("1.36.2")
	w.now = w.now.Add(24 * time.Hour) // nothing tells when kops ran
	w.update(stored, held)
	w.expectQueueToSettle()
}

func TestTheQueueStaysUntilTheChannelHasSettled(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	w.now = w.now.Add(time.Hour)
	w.update(off, held)
	for _, after := range []string{"7m", "8m"} { // the revision that named the queue is swept
		w.update(strings.Replace(withPool, "7m", after, 1), held)
	}
	w.expectQueueToSettle()
}

func TestKopsTakesOverTheQueue(t *testing.T) {
	for name, byChannel := range deliveries {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "1.36.2", byChannel)
			w.update(on)
			w.UpdateCluster("1.36.2")
			w.UpdateCluster("1.37.0")
			cloudtest.Must(w.AWS.SQS.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new(names.Cluster(statetest.Name).KopsQueue())}))
			w.update(stored, held)
			w.expectQueueToSettle()
		})
	}
}

func TestTheRunningControllerDecides(t *testing.T) {
	for queue, stays := range map[string]bool{names.Cluster(statetest.Name).Queue(): true, "": false, "set-by-hand": false} {
		t.Run(queue, func(t *testing.T) {
			w := newWorld(t, "1.36.2", true)
			w.update(on)
			w.options.Connect = func(cluster string) (*state.Client, error) {
				return state.NewClient(cluster, w.API(statetest.ControllerPod("INTERRUPTION_QUEUE", queue))), nil
			}
			w.update(off)
			w.expectQueue(stays)
			w.now = w.now.Add(time.Hour)
			w.update(stored)
			w.expectQueue(stays)
		})
	}
}

func TestTimeCountsOnlyFromAfterTheQueueWasSeenInUse(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	noAPI := w.options.Connect
	w.options.Connect = func(cluster string) (*state.Client, error) {
		return state.NewClient(cluster, w.API(statetest.ControllerPod("INTERRUPTION_QUEUE", names.Cluster(cluster).Queue()))), nil
	}
	w.update(off, held)
	w.options.Connect, w.now = noAPI, w.now.Add(time.Hour)
	w.update(stored, held)
	w.expectQueueToSettle()
}

func TestTimeIsNoEvidenceFromAClusterThatDoesNotAnswer(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	w.options.Connect = func(string) (*state.Client, error) { return nil, errors.New("token expired") }
	w.update(off)
	w.now = w.now.Add(time.Hour)
	w.update(stored, held, "token expired")
	w.expectQueue(true)
}

func TestAStaleCopyOfTheChannelHoldsAndIsMentionedUntilItIsUpdated(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	mirror := t.TempDir() + "/kops-karpenter/channel.yaml"
	w.Write("config", strings.Replace(w.Read("config"), w.Path(channel), mirror, 1))
	copyIt := func() {
		if err := update.Publish(t.Context(), w.Path(channel), update.Destination{To: mirror}, w.options); err != nil {
			t.Fatal(err)
		}
	}
	w.update(on, "--to "+mirror, "!additional objects")
	w.update(stored, "No changes", "cannot read "+mirror, "--to "+mirror)
	copyIt()
	w.update(stored, "No changes", "!"+mirror)

	w.update(off, held)
	w.now = w.now.Add(time.Hour)
	w.update(stored, held, "--to "+mirror)
	copyIt()
	w.update(stored, held, "!"+mirror)
	w.expectQueueToSettle()
}

func newStandaloneWorld(t *testing.T, byChannel bool) *world {
	w := newWorld(t, "1.36.2", byChannel)
	w.Extend = false
	w.UpdateCluster("1.36.2")
	return w
}

func TestAGrantStaysWhileAClassInTheClusterNeedsIt(t *testing.T) {
	for name, class := range map[string]string{
		"key":       "blockDeviceMappings: [{deviceName: /dev/sda1, rootVolume: true, ebs: {volumeSize: 64Gi, encrypted: true, kmsKeyID: 'arn:aws:kms:us-east-1:123456789012:key/%s'}}]",
		"parameter": "amiSelectorTerms: [{ssmParameter: /images/%s}]",
		"role":      "instanceProfile: null, role: %s",
	} {
		t.Run(name, func(t *testing.T) {
			config := "{nodePools: {workers: {nodeClass: {" + class + "}}}}"
			w := newStandaloneWorld(t, false)
			w.update(fmt.Sprintf(config, "first"))
			w.UpdateCluster("1.36.2")
			w.runs()

			w.update(fmt.Sprintf(config, "second"), held, "`kops update cluster` shipped")
			w.expectGranted("/second", true)
			w.UpdateCluster("1.36.2")
			w.now = w.now.Add(time.Hour)
			w.update(stored, held, "the cluster still uses")
			w.expectGranted("/first", true)

			w.runs()
			w.update(stored, "!"+held)
			w.expectGranted("/first", false)
		})
	}
}

func TestADroppedClassKeepsItsGrantsUntilItIsSeenToBeGone(t *testing.T) {
	for name, byChannel := range deliveries {
		t.Run(name, func(t *testing.T) {
			w := newStandaloneWorld(t, byChannel)
			w.update("{nodePools: {workers: {nodeClass: {instanceProfile: null, role: workers}}}}")
			delete(w.Groups, "workers")
			w.UpdateCluster("1.36.2")
			noAPI := w.options.Connect
			w.runs()
			w.options.AllowPoolDeletion = true
			w.update(off, held)
			w.UpdateCluster("1.36.2")
			w.update(stored, "the cluster still uses the node role workers")

			w.options.Connect, w.now = noAPI, w.now.Add(time.Hour)
			w.update(stored, held, "cannot be asked")
			w.expectGranted("iam:DeleteInstanceProfile", true)

			w.runs()
			w.update(stored)
			w.expectGranted("iam:DeleteInstanceProfile", false)
		})
	}
}

func TestAGrantStaysWhileTheControllerHasItsGate(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update("{controller: {featureGates: {NodeRepair: true, RebootForRepair: true}}}")
	w.runs()
	w.update(off, "the cluster still uses the feature gate RebootForRepair")
	w.runs()
	w.update(stored, "ec2:RebootInstances", "!"+held)
}

func TestWhatNoObjectNeedsGoesAtOnce(t *testing.T) {
	w := newStandaloneWorld(t, false)
	w.update("{iam: {statements: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}}")
	w.UpdateCluster("1.36.2")
	w.update(off, "delete inline policy", "!"+held)
	w.update(stored, "No changes")
}
