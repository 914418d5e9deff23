//go:build e2e

package update_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// These cases of TestMissingEvidence are about runs that meet another, are stopped, or get no answer.

// lastUpload is the write that completes a revision.
const lastUpload = `^PUT .*/revisions/\w+/package\.yaml$`

func (s *scene) turnQueueOn() *lab.Command { return s.cli("update", "--interruption", "--yes") }

// turnQueueOff also changes a limit, since a revision that was published before is not uploaded again.
func (s *scene) turnQueueOff() *lab.Command {
	return s.cli("update", "-f", s.config(s.Edited(limitedPool, "100", "300")), "--yes")
}

func (s *scene) expectQueuePublished() {
	s.t.Helper()
	if !slices.Contains(s.queues(), ourQueue) {
		s.t.Error("the queue is gone")
	}
	s.servedHashes()
	s.found(s.inForce("config.yaml"), `interruption:\s+(enabled: true)`)
	s.expectNoLock()
	s.expect(s.withoutKubeconfig(s.cli("update", "--exit-code")), 0, "No changes") // The cluster has yet to apply it.
}

func twoRuns(s *scene) {
	first := s.stall(s.turnQueueOn(), lastUpload)
	second := s.logged(s.cli("update", "--yes"))
	preview := s.logged(s.cli("update"))
	first.resume()
	result := s.end(first, lab.Patience)

	s.expectQueuePublished()
	s.expectResult(result, 0)
	s.expectResult(second, 1, "is held by", "update by ")
	s.expectResult(preview, 0)
}

func killedRun(s *scene) {
	run := s.stall(s.turnQueueOn(), lastUpload)
	run.Signal(syscall.SIGKILL)
	s.expectResult(s.end(run, lab.Patience), -1)
	_, locked := s.ReadS3(lockURL)

	s.expect(s.turnQueueOn(), 0, "Published revision")
	s.expectQueuePublished()
	s.Equal("whether the killed run had left its lock", true, locked)
}

// channelChangedMeanwhile has a writer that takes no lock, as an earlier release takes none.
func channelChangedMeanwhile(s *scene) {
	run := s.stall(s.turnQueueOn(), `^PUT .*/kops-karpenter/channel\.yaml$`)
	theirs, _ := s.ReadS3(channelURL)
	theirs = append(theirs, "# another writer\n"...)
	s.WriteS3(channelURL, theirs)
	run.resume()
	result := s.end(run, lab.Patience)

	if now, _ := s.ReadS3(channelURL); string(now) != string(theirs) {
		s.t.Fatal("the other writer's channel was overwritten")
	}
	s.expectResult(result, 1, channelURL)
	s.expectNoLock()
}

// conditionalWrites checks the emulator, since the cases above would prove little on one that ignored the conditions.
func conditionalWrites(s *scene) {
	ctx, client, bucket, key := s.t.Context(), s.s3(), new("discovery"), new("conditional")
	put := func(content string, ifMatch, ifNoneMatch *string) (*s3.PutObjectOutput, error) {
		return client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader(content), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch})
	}
	stale := cloudtest.Must(put("first", nil, new("*"))).ETag
	cloudtest.Must(put("second", stale, nil))

	_, ifNoneMatchErr := put("third", nil, new("*"))
	_, ifMatchErr := put("third", stale, nil)
	for condition, err := range map[string]error{"If-None-Match": ifNoneMatchErr, "If-Match": ifMatchErr} {
		if refusal, ok := errors.AsType[*awshttp.ResponseError](err); !ok || refusal.HTTPStatusCode() != http.StatusPreconditionFailed {
			s.t.Errorf("a write with a stale %s returns %v", condition, err)
		}
	}
	content, _ := s.ReadS3("s3://discovery/conditional")
	s.Equal("the content", "second", string(content))
}

// startUnansweredRuns returns the function that checks how the runs have ended. They write nothing.
func (s *scene) startUnansweredRuns() (check func()) {
	// A call has a minute. The rest allows for a busy machine.
	const deadline = 90 * time.Second
	stateStore := s.stall(s.cli("update", "--yes"), `.`)
	aws := s.stall(s.cli("update"), `^POST `)
	return func() {
		s.run("a silent state store ends the run", func(s *scene) {
			s.expectResult(s.end(stateStore, time.Until(stateStore.since.Add(deadline))), 1, "Waiting for s3://state/", "no answer within 1m")
		})
		s.run("a silent AWS ends the run", func(s *scene) {
			s.expectResult(s.end(aws, time.Until(aws.since.Add(deadline))), 1, "waiting for AWS to answer", "AWS did not answer")
		})
	}
}

func (s *scene) terminatedRuns() {
	inCall := func(pattern string) func(*scene) *stalledRun {
		return func(s *scene) *stalledRun { return s.stall(s.turnQueueOff(), pattern) }
	}
	for _, place := range []struct {
		name  string
		stall func(*scene) *stalledRun
	}{
		{"the first read", inCall(`.`)},
		{"a call to AWS", inCall(`^POST `)},
		{"the upload", inCall(lastUpload)},
		{"a credential plugin", stallInCredentialPlugin},
	} {
		s.try("the first SIGTERM ends a run in "+place.name, func(s *scene) {
			run := place.stall(s)
			run.Signal(syscall.SIGTERM)
			s.expectResult(s.end(run, 15*time.Second), 1, "signal")
			s.expectNoLock()
		})
	}
}

// stallInCredentialPlugin gives the kubeconfig a plugin that waits, as one does for a login in a browser.
func stallInCredentialPlugin(s *scene) *stalledRun {
	s.Env["KUBECONFIG"] = s.WriteFile("plugin-kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: lab, cluster: {server: %q}}]
contexts: [{name: %s, context: {cluster: lab, user: plugin}}]
users:
- name: plugin
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      interactiveMode: Never
      command: /bin/sh
      args: [-c, 'echo Please log in >&2; while kill -0 $PPID 2>/dev/null; do sleep 1; done']
`, s.RESTConfig.Host, s.ClusterName))
	process := s.turnQueueOff().Start()
	lab.Eventually(s.t, "the plugin to start", func() error {
		if log := process.Log(); !strings.Contains(log, "Please log in") {
			return errors.New(log)
		}
		return nil
	})
	return &stalledRun{Process: process, since: time.Now()}
}
