package change_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

const (
	held       = "Nothing is deleted or narrowed"
	retirement = "addons/kops-karpenter/retirement.yaml"
)

var deliveries = map[string]bool{"channel": true, "additional objects": false}

// expectQueueToSettle expects the queue to go ten minutes after the last run, no sooner, and only with --cloudonly.
func (w *world) expectQueueToSettle() {
	w.t.Helper()
	w.options.Kube.CloudOnly = true
	w.wait(9 * time.Minute)
	w.update(stored, held, "10 minutes")
	w.expectQueue(true)
	w.wait(time.Minute)
	w.options.Kube = noKubeconfig
	w.update(stored, held, "with a kubeconfig")
	w.options.Kube.CloudOnly = true
	w.update(stored, "!"+held)
	w.expectQueue(false)
	if note := w.Read(retirement); note != "" {
		w.t.Errorf("this is left:\n%s", note)
	}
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
	w.wait(24 * time.Hour)
	w.update(stored, held)
	w.UpdateCluster("1.36.2")
	w.wait(24 * time.Hour) // nothing tells when kops ran
	w.update(stored, held)
	w.expectQueueToSettle()
}

func TestTheQueueStaysUntilTheChannelHasSettled(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	w.wait(time.Hour)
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
			w.api.Add(statetest.ControllerPod("INTERRUPTION_QUEUE", queue))
			w.connect()
			w.update(off)
			w.expectQueue(stays)
			w.wait(time.Hour)
			w.update(stored)
			w.expectQueue(stays)
		})
	}
}

func TestTimeCountsOnlyFromAfterTheQueueWasSeenInUse(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	w.api.Add(statetest.ControllerPod("INTERRUPTION_QUEUE", names.Cluster(statetest.Name).Queue()))
	w.connect()
	w.update(off, held)
	w.options.Kube = kubeapi.Access{CloudOnly: true}
	w.wait(time.Hour)
	w.update(stored, held)
	w.expectQueueToSettle()
}

func TestTimeIsNoEvidenceFromAClusterThatDoesNotAnswer(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	w.connect()
	w.api.Refuse = func(*http.Request) int { return http.StatusUnauthorized }
	w.update(off)
	w.wait(time.Hour)
	w.update(stored, held, "Unauthorized")
	w.expectQueue(true)
}

func TestAStaleCopyOfTheChannelHoldsAndIsMentionedUntilItIsUpdated(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	mirror := t.TempDir() + "/kops-karpenter/channel.yaml"
	w.Write("config", strings.Replace(w.Read("config"), w.Path(channel), mirror, 1))
	copyIt := func() {
		if _, err := w.options.Publish(t.Context(), w.Published(), change.Destination{Folder: mirror}); err != nil {
			t.Fatal(err)
		}
	}
	w.update(on, "--to "+mirror, "!additional objects")
	w.update(stored, "No changes", "cannot read "+mirror, "--to "+mirror)
	copyIt()
	w.update(stored, "No changes", "!"+mirror)

	w.update(off, held)
	w.wait(time.Hour)
	w.update(stored, held, "--to "+mirror)
	copyIt()
	w.update(stored, held, "!"+mirror)
	w.expectQueueToSettle()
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
			w.wait(time.Hour)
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
			w.update("{interruption: {enabled: false}, nodePools: {workers: {nodeClass: {instanceProfile: null, role: workers}}}}")
			delete(w.Groups, "workers")
			w.UpdateCluster("1.36.2")
			w.runs()
			w.options.AllowPoolDeletion = true
			w.update(off, held)
			w.UpdateCluster("1.36.2")
			w.update(stored, "the cluster still uses the node role workers")

			w.options.Kube = kubeapi.Access{CloudOnly: true}
			w.wait(time.Hour)
			w.update(stored, held, "was not seen", "with a kubeconfig", "!--cloudonly --yes")
			w.expectGranted("iam:DeleteInstanceProfile", true)

			w.api.Remove(func(o *kube.Object) bool { return o.GetName() == "workers" })
			w.runs()
			w.update(stored)
			w.expectGranted("iam:DeleteInstanceProfile", false)
		})
	}
}

func TestAGrantStaysWhileTheControllerHasItsGate(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update("{interruption: {enabled: false}, controller: {featureGates: {NodeRepair: true, RebootForRepair: true}}}")
	w.runs()
	w.update(off, "the cluster still uses the feature gate RebootForRepair")
	w.runs()
	w.update(stored, "ec2:RebootInstances", "!"+held)
}

func TestWhatNoObjectNeedsGoesAtOnce(t *testing.T) {
	w := newStandaloneWorld(t, false)
	w.update("{interruption: {enabled: false}, iam: {statements: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}}")
	w.UpdateCluster("1.36.2")
	w.update("{interruption: {enabled: false}, iam: {statements: []}}", "delete inline policy", "!"+held)
	w.update(stored, "No changes")
}

func TestAPatchOnItsWayToTheControllerKeepsTheQueue(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(on)
	w.runs() // the patcher has the setting, and has not run yet
	w.update(off, held)
	w.expectQueue(true)
	w.runs()
	w.update(stored)
	w.expectQueue(false)
}

func TestTheQueueStaysThoughTheRetirementIsLostOrDamaged(t *testing.T) {
	for name, content := range map[string]*string{"lost": nil, "cut short": new("apiVersion: kops-karpenter/v1alpha2\nkind: Retirement\nneeds:\n- kind: Qu")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "1.36.2", true)
			w.update(on)
			w.update(off, held)
			if content == nil {
				cloudtest.Must(0, os.Remove(w.Path(retirement)))
			} else {
				w.Write(retirement, *content)
			}
			w.update(stored, held)
			w.expectQueue(true)
			w.runs()
			w.update(stored)
			w.expectQueue(false)
		})
	}
}

func TestTheOldIssuerIsTrustedUntilNoTokenOfItIsInUse(t *testing.T) {
	const old, replacement = "https://issuer.example.com", "https://new.example.com"
	w := newStandaloneWorld(t, true)
	pod := func(name, label string, age time.Duration, issuer string) {
		w.api.Add(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: kube-system, creationTimestamp: %q, labels: {%s}},
  spec: {containers: [{name: c, args: [--service-account-issuer=%s, --service-account-issuer=%s]}]}}`, name, w.options.Now.Add(-age).Format(time.RFC3339), label, issuer, old))
	}
	expectTrusted := func(want bool, texts ...string) {
		t.Helper()
		w.update(stored, texts...)
		role := cloudtest.Must(w.AWS.IAM.GetRole(t.Context(), &iam.GetRoleInput{RoleName: new(names.Cluster(statetest.Name).Role())})).Role
		if trust := *role.AssumeRolePolicyDocument; strings.Contains(trust, "issuer.example.com") != want || !strings.Contains(trust, "new.example.com") {
			t.Fatalf("want the old issuer trusted: %t, in %s\n%s", want, trust, &w.output)
		}
	}
	w.update(off)
	w.Issuer = replacement
	w.UpdateCluster("1.36.2")
	w.options.Kube.CloudOnly = true
	expectTrusted(true, held)
	w.wait(48 * time.Hour)
	expectTrusted(true, held)

	w.runs()
	expectTrusted(true, "no kube-apiserver pod")
	pod("a", "k8s-app: kube-apiserver", time.Hour, replacement)
	pod("b", "k8s-app: kube-apiserver", 99*time.Hour, old)
	expectTrusted(true, "roll the control plane")
	pod("b", "k8s-app: kube-apiserver", time.Minute, replacement)
	pod("karpenter", "app.kubernetes.io/name: karpenter", 30*time.Minute, "")
	expectTrusted(true, "rollout restart")
	pod("karpenter", "app.kubernetes.io/name: karpenter", time.Second, "")
	expectTrusted(false, "!"+held)
}
