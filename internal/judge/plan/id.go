package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// Digest identifies the change that a plan makes. It leaves out the nodes and pods, which come and go between a review and its apply.
func (p *Plan) Digest() string {
	var kops []string
	if p.kopsIsDue() {
		kops = p.Kops.Changes
	}
	data, _ := json.Marshal([]any{ // these are all strings
		p.Cluster, p.Folder.Value.Revision, p.NextRevision, p.Coming.Value.Digest, kops, fmt.Sprint(p.AWSChanges), p.HandEdits, kube.Names(leftOver(p.Situation)),
	})
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

func guardID(p *Plan) (d Decision) {
	if p.ID != "" && p.Consequences != nil && p.ID != p.Digest() {
		d.refuse("other-plan", "the plan is now %s, and not %s: the spec, the config, AWS or the cluster has changed since that one was made; review this one", p.Digest(), p.ID)
	}
	return d
}
