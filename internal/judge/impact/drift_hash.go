package impact

import (
	"cmp"
	"fmt"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A hashChange is how Karpenter's hash of a pool or a class changes, when the same Karpenter takes both.
type hashChange struct {
	// next is the annotation that the object will get. It is empty if the live object has none to go by.
	annotation, next string
	// reason is what to say of a NodeClaim that has another hash.
	reason  string
	differs bool
	// err says why it cannot be told.
	err error
}

var hashAnnotations = map[string]string{kube.NodePool: karpv1.NodePoolHashAnnotationKey, kube.NodeClass: awsv1.AnnotationEC2NodeClassHash}

// hashChangeOf works the next annotation out from the live one. The hash of a class also takes in the cluster's
// CA bundle, which we do not have; but it is the XOR of its parts, so the bundle's share is the same before and after.
func hashChangeOf(live, next *kube.Object) hashChange {
	if live == nil || next == nil {
		return hashChange{}
	}
	kind, before, after := live.GetKind(), kube.SpecOf(live), kube.SpecOf(next)
	was, errWas := drift.Hash(kind, before)
	is, errIs := drift.Hash(kind, after)
	change := hashChange{annotation: hashAnnotations[kind], reason: "the " + kind + " has changed since the launch", differs: was != is}
	change.next = live.GetAnnotations()[change.annotation]
	if jsondoc.Line(before) != jsondoc.Line(after) {
		change.err = cmp.Or(errWas, errIs)
	}
	if !change.differs {
		return change
	}
	change.reason = fmt.Sprintf("the %s changes in %s", kind, display.Series(drift.Fields(kind, before, after)))
	if kind == kube.NodePool {
		change.next = is
	} else if change.next != "" {
		change.next = xor(change.next, was, is)
	}
	return change
}

func xor(hashes ...string) string {
	var sum uint64
	for _, hash := range hashes {
		n, _ := strconv.ParseUint(hash, 10, 64) // Karpenter writes nothing else, and any other text matches no hash
		sum ^= n
	}
	return strconv.FormatUint(sum, 10)
}

// verdict compares the hash that a NodeClaim got at its launch. Karpenter passes over a claim that has none.
func (c hashChange) verdict(m *disruption.Machine) verdict {
	switch hash := m.Claim.Annotations[c.annotation]; {
	case c.err != nil:
		return unreadable(c.err)
	case hash == "" || hash == c.next || c.next == "" && !c.differs:
		return verdict{}
	}
	return verdict{reason: c.reason}
}

func poolHashDrift(change hashChange, m *disruption.Machine) verdict {
	if drift.IsRestarted(m.Claim) {
		return verdict{reason: "a restart was asked for"}
	}
	return change.verdict(m)
}

// classHashDrift allows for a Karpenter with another hash version. As it starts, that hashes each class as it finds it,
// and gives the hash to every NodeClaim that is not yet marked as drifted. So the new version alone replaces no node.
// A class that changes at the same time drifts its nodes only if one of the two controllers sees both forms of it.
func classHashDrift(change hashChange, rehashes bool, m *disruption.Machine) verdict {
	switch {
	case !rehashes || change.err != nil:
		return change.verdict(m)
	case m.Is(karpv1.ConditionTypeDrifted):
		return verdict{reason: "a drifted node keeps its old hash when the hash version changes"}
	case change.differs:
		return verdict{reason: change.reason, may: true, rehashed: true}
	}
	return verdict{}
}

// rehashes reports whether the next Karpenter has another hash version than the one that is noted on a live class.
func (c Change) rehashes(class *kube.Object) bool {
	noted := class.GetAnnotations()[awsv1.AnnotationEC2NodeClassHashVersion]
	return c.After.ClassHash != "" && c.After.ClassHash != c.Before.ClassHash && c.After.ClassHash != noted
}

// controllerDrift says what a change of Karpenter itself means for every node.
func controllerDrift(s *state.State, change Change) (v verdict) {
	var before, after corev1.Container
	if live, next := s.Controller.Value, kube.Named(change.Objects, kube.Deployment, names.Controller); live != nil && next != nil {
		before, after = kube.ControllerContainer(live.Raw), kube.ControllerContainer(next)
	}
	for _, effect := range diff.ControllerDrift(change.Before, change.After, before, after) {
		v = verdict{reason: effect.Reason, may: effect.May}
	}
	return v
}
