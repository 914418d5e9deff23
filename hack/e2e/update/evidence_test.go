//go:build e2e

package update_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const (
	limits = `  nodePools:
    workers:
      nodePool:
        disruption:
          consolidateAfter: 7m
        limits:
          cpu: "100"
`
	limitedPool         = "  interruption: {enabled: false}\n" + limits
	limitedPoolAndQueue = "  interruption: {enabled: true}\n" + limits
)

// TestMissingEvidence shows that nothing is destroyed, and no preview is false, because of what a command could not see.
// Its cases share a lab. Each checks the harm first and the message after it, so that a failure names the harm.
func TestMissingEvidence(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.WithChannel(s.StandaloneSpec()))
	s.StartKubernetes()

	s.try("without a kubeconfig the preview says what was not seen", clusterNotSeen)
	s.try("a second Karpenter is refused", secondKarpenter)
	s.try("a pool applied by hand needs adopt", handAppliedPool)

	s.install(limitedPool)
	expectTimeouts := s.startUnansweredRuns() // these take a minute, and so run beside the other cases
	s.try("of two runs at once one is refused", twoRuns)
	s.try("a killed run can be run again", killedRun)
	s.try("the channel is switched by compare-and-swap", channelChangedMeanwhile)
	s.run("moto refuses a write whose condition fails", conditionalWrites)

	s.install(limitedPoolAndQueue)
	s.terminatedRuns()
	s.try("a limit raised by hand is listed", handRaisedLimit)
	s.try("fail-on refuses with status 2", failOn)
	s.try("a removed channel is refused and repaired", channelRemoved)
	s.try("a channel cut short is refused and repaired", channelCutShort)
	s.try("a config cut short is refused and repaired", configCutShort)
	s.wrongClusters()
	s.try("a boundary waits like any revoking", newBoundary)
	s.try("the old issuer is trusted until it is out of use", newIssuer)
	expectTimeouts()
}

// install publishes a config, and has the control plane apply it.
func (s *scene) install(spec string) {
	s.t.Helper()
	s.expect(s.cli("update", "-f", s.config(spec), "--yes"), 0)
	s.ApplyChannel(channelURL)
}

func (s *scene) withoutKubeconfig(cmd *lab.Command) *lab.Command {
	cmd.Env["KUBECONFIG"] = s.WriteFile("empty-kubeconfig", "")
	return cmd
}

// try runs a case, and then puts the published files back. After a failure it also mends AWS and the cluster,
// so that the next case fails only for a reason of its own.
func (s *scene) try(name string, part func(s *scene)) {
	s.t.Helper()
	before := s.publishedFiles()
	passed := s.run(name, part)
	for _, url := range s.changedSince(before) {
		if content, found := before[url]; found {
			s.WriteS3(url, []byte(content))
		} else {
			s.removeS3(url)
		}
	}
	if !passed && len(before) > 0 {
		s.cli("update", "--yes").MustRun()
		s.ApplyChannel(channelURL)
	}
}

const (
	stateBucket = "state"
	bucketURL   = "s3://" + stateBucket + "/"
)

func (s *scene) s3() *s3.Client {
	return s3.NewFromConfig(s.AWS, func(o *s3.Options) { o.UsePathStyle = true })
}

func keyOf(url string) *string { return new(strings.TrimPrefix(url, bucketURL)) }

func (s *scene) removeS3(url string) {
	cloudtest.Must(s.s3().DeleteObject(s.t.Context(), &s3.DeleteObjectInput{Bucket: new(stateBucket), Key: keyOf(url)}))
}

// publishedFiles returns the content of each file in our folder, by its URL.
func (s *scene) publishedFiles() map[string]string {
	files := map[string]string{}
	listing := cloudtest.Must(s.s3().ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: new(stateBucket), Prefix: keyOf(folderURL)}))
	for _, object := range listing.Contents {
		data, _ := s.ReadS3(bucketURL + *object.Key)
		files[bucketURL+*object.Key] = string(data)
	}
	return files
}

// changedSince lists the files that were added, changed or removed.
func (s *scene) changedSince(before map[string]string) []string {
	now, all := s.publishedFiles(), maps.Clone(before)
	maps.Copy(all, now)
	maps.DeleteFunc(all, func(url, _ string) bool { return before[url] == now[url] })
	return slices.Sorted(maps.Keys(all))
}

func (s *scene) expectUnchanged(before map[string]string) {
	s.t.Helper()
	s.Equal("the files that have changed", []string(nil), s.changedSince(before))
}

// found returns the first group of a pattern in the file at a URL.
func (s *scene) found(url, pattern string) string {
	s.t.Helper()
	data, _ := s.ReadS3(url)
	match := regexp.MustCompile(pattern).FindSubmatch(data)
	if match == nil {
		s.t.Fatalf("%s has nothing like %s:\n%s", url, pattern, data)
	}
	return string(match[1])
}

// inForce returns the URL of a file in the revision that the channel names.
func (s *scene) inForce(file string) string {
	s.t.Helper()
	return folderURL + "revisions/" + s.revision() + "/" + file
}

func (s *scene) revision() string {
	s.t.Helper()
	return s.found(channelURL, `kops-karpenter/revision: "?(\w+)`)
}
