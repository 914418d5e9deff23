package released

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
)

// A fixture is a text archive of files that a release wrote. Its comment has the digest of them all, CRDs included.
// A state store's fixture also has the calls that made its AWS account.
const awsFile = "aws.yaml"

// A story is how a state store came to be.
type story struct {
	// cluster is the spec at the start, and config is the first KarpenterAddon's.
	cluster cluster
	config  string
	// ending is a last change, which the release could not finish in one run.
	ending ending
}

type ending int

const (
	settled ending = iota
	// retiring has turned interruptions off, and waits to delete the queue: there is a retirement.yaml.
	retiring
	// handingOver has moved from extend to standalone mode, and has yet to give the patches back: there is a handover.yaml.
	handingOver
)

const tunedPool = `
  interruption: {enabled: true}
  nodePools:
    workers:
      nodePool:
        weight: 10
        template: {spec: {expireAfter: 240h}}
      nodeClass: {detailedMonitoring: true}
`

const extraStatement = `    statements: [{Effect: Allow, Action: "ssm:GetParameter", Resource: "arn:aws:ssm:us-east-1:123456789012:parameter/images/*"}]` + "\n"

var stories = map[string]story{
	"extend-channel":        {cluster{Kops: "1.35.2", Extend: true, Channel: true}, tunedPool + "  iam:\n" + extraStatement, settled},
	"extend-additional":     {cluster{Kops: "1.36.2", Extend: true}, tunedPool + "  controller: {env: [{name: GOGC, value: '50'}]}\n", settled},
	"standalone-channel":    {cluster{Kops: "1.37.0", Channel: true, SizeZero: true}, tunedPool + "  iam:\n    policyType: managed\n" + extraStatement, retiring},
	"standalone-defaults":   {cluster{Kops: "1.37.0", Channel: true, SizeZero: true, Elaborate: true}, "  nodePools: {workers: {}}\n", settled},
	"extend-defaults":       {cluster{Kops: "1.36.2", Extend: true, Channel: true}, "  nodePools: {workers: {nodePool: {weight: 10}}}\n", settled},
	"standalone-additional": {cluster{Kops: "1.36.2", Extend: true}, tunedPool, handingOver},
}

// lastCluster is the spec at the end.
func (s story) lastCluster() cluster {
	s.cluster.Extend = s.cluster.Extend && s.ending != handingOver
	return s.cluster
}

// openStore returns a world as a release left it at the end of a story.
func (r Release) openStore(t *testing.T, program, name string) *world {
	t.Helper()
	w := newWorld(t, program, r)
	w.cluster = stories[name].lastCluster()
	files := r.unpack(t, name)
	var calls []cloudtest.Call
	check(t, yaml.UnmarshalStrict([]byte(files[awsFile]), &calls))
	for _, call := range calls {
		_, err := w.account.Do(call)
		check(t, err)
	}
	delete(files, awsFile)
	for key, content := range files {
		w.store.put(key, content)
	}
	w.updateCluster()
	return w
}

// unpack returns the files of a fixture, byte for byte as the release wrote them.
func (r Release) unpack(t *testing.T, name string) map[string]string {
	t.Helper()
	archive, files := txtar.Parse(r.Read(t, name+".txtar")), map[string]string{}
	_, putBack := r.crdReplacers(t)
	for _, file := range archive.Files {
		files[file.Name] = putBack.Replace(string(file.Data))
	}
	if string(archive.Comment) != digest(files) {
		t.Fatalf("%s.txtar is not what the release wrote; do not edit it, but run hack/released/pin.sh", name)
	}
	return files
}

func digest(files map[string]string) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(sum, "%s\x00%s\x00", name, files[name])
	}
	return fmt.Sprintf("sha256: %x\n", sum.Sum(nil))
}

// under returns the files whose names have a prefix, without it.
func under(prefix string, files map[string]string) map[string]string {
	found := map[string]string{}
	for name, content := range files {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = content
		}
	}
	return found
}
