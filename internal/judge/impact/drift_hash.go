package impact

import (
	"cmp"
	"fmt"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A hashChange is how Karpenter's hash of a pool or a class changes, when the same Karpenter takes both.
type hashChange struct {
	// next is the annotation that the object will get. It is empty if the live object has none to go by.
	next string
	// reason is what to say of a NodeClaim that has another hash.
	reason  string
	differs bool
}

// hashChangeOf works the next annotation out from the live one. The hash of a class also takes in the cluster's
// CA bundle, which we do not have; but it is the XOR of its parts, so the bundle's share is the same before and after.
func hashChangeOf(live, next *kube.Object, annotation string) (hashChange, error) {
	kind, noted := live.GetKind(), live.GetAnnotations()[annotation]
	was, errWas := drift.Hash(kind, kube.SpecOf(live))
	is, errIs := drift.Hash(kind, kube.SpecOf(next))
	change := hashChange{next: noted, reason: "the " + kind + " has changed since the launch", differs: was != is}
	if err := cmp.Or(errWas, errIs); err != nil && !kube.Equal(specOnly(live), specOnly(next)) {
		return change, err
	}
	if !change.differs {
		return change, nil
	}
	change.reason = fmt.Sprintf("the %s changes in %s", kind, display.Series(drift.Fields(kind, kube.SpecOf(live), kube.SpecOf(next))))
	if kind == kube.NodePool {
		change.next = is
	} else if noted != "" {
		change.next = xor(noted, was, is)
	}
	return change, nil
}

func specOnly(object *kube.Object) *kube.Object { return &kube.Object{Object: kube.SpecOf(object)} }

func xor(hashes ...string) string {
	var sum uint64
	for _, hash := range hashes {
		n, _ := strconv.ParseUint(hash, 10, 64) // Karpenter writes nothing else, and any other text matches no hash
		sum ^= n
	}
	return strconv.FormatUint(sum, 10)
}

// check compares the hash that a NodeClaim got at its launch. Karpenter passes over a claim that has none.
func (c hashChange) check(annotation string) driftCheck {
	return func(m *disruption.Machine) verdict {
		if hash := m.Claim.Annotations[annotation]; hash == "" || hash == c.next || c.next == "" && !c.differs {
			return verdict{}
		}
		return verdict{reason: c.reason}
	}
}

func poolHashCheck(live, next *kube.Object) driftCheck {
	change, err := hashChangeOf(live, next, karpv1.NodePoolHashAnnotationKey)
	if err != nil {
		return always(unreadable(err))
	}
	return func(m *disruption.Machine) verdict {
		if drift.IsRestarted(m.Claim) {
			return verdict{reason: "a restart was asked for"}
		}
		return change.check(karpv1.NodePoolHashAnnotationKey)(m)
	}
}

// classHashCheck allows for a Karpenter with another hash version. As it starts, that hashes each class as it finds it,
// and gives the hash to every NodeClaim that is not yet marked as drifted. So the new version alone replaces no node.
// A class that changes at the same time drifts its nodes only if one of the two controllers sees both forms of it.
func classHashCheck(live, next *kube.Object, controller controllerChange) driftCheck {
	change, err := hashChangeOf(live, next, awsv1.AnnotationEC2NodeClassHash)
	if err != nil {
		return always(unreadable(err))
	}
	if !controller.rehashes(live) {
		return change.check(awsv1.AnnotationEC2NodeClassHash)
	}
	return func(m *disruption.Machine) verdict {
		switch {
		case m.Is(karpv1.ConditionTypeDrifted):
			return verdict{reason: "a drifted node keeps its old hash when the hash version changes"}
		case change.differs:
			return verdict{reason: change.reason, may: true, rehashed: true}
		}
		return verdict{}
	}
}

// A controllerChange is what a change of Karpenter itself means for every node.
type controllerChange struct {
	before, after release.Karpenter
	verdict
}

func controllerChangeOf(s *state.State, change Change) controllerChange {
	c := controllerChange{before: change.Before, after: change.After}
	var live *kube.Object
	if s.Controller.Value != nil {
		live = s.Controller.Value.Raw
	}
	next := kube.Find(change.Objects, kube.KindNamed(kube.Deployment).Object(names.Controller))
	if live == nil || next == nil {
		live, next = nil, nil
	}
	for _, effect := range diff.ControllerDrift(change.Before, change.After, kube.ControllerContainer(live), kube.ControllerContainer(next)) {
		c.verdict = verdict{reason: effect.Reason, may: effect.May}
	}
	return c
}

// rehashes reports whether the next Karpenter has another hash version than the one that is noted on a live class.
func (c controllerChange) rehashes(class *kube.Object) bool {
	noted := class.GetAnnotations()[awsv1.AnnotationEC2NodeClassHashVersion]
	return c.after.ClassHash != "" && c.after.ClassHash != c.before.ClassHash && c.after.ClassHash != noted
}
