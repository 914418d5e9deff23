// Package history lets a release improve the defaults of pools without replacing a node.
//
// Karpenter replaces the nodes of a NodePool or an EC2NodeClass whose hash changes. So each package records the form of each:
// the earlier defaults that it still keeps. A new object keeps none. A published one keeps them until its nodes are
// replaced anyway, or it has none.
package history

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/distro"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// A Default is something that earlier packages did, or that kops does, and that a new pool does better.
// To improve a default, add the old one here, ask Form.Keeps for it where the object is built, and give it to stored objects in Upgrade.
type Default string

// The earlier defaults. Their names are stored.
const (
	CheckedConfigHash  Default = "checked-config-hash"
	LaunchTemplateName Default = "launch-template-name"
	SubnetsByGroupTag  Default = "subnets-by-group-tag"
	KubeletOnRootDisk  Default = "kubelet-on-root-disk"
	NoRoomForSwap      Default = "no-room-for-swap"
	UnusedMachineType  Default = "unused-machine-type"
	LastingTaints      Default = "lasting-taints"
	Expiry             Default = "expiry"
	NoGPULabel         Default = "no-gpu-label"
	// Uncorrected is an object of kops's of which we change only the fields that the config writes.
	Uncorrected Default = "uncorrected"
)

// Effects says what each earlier default means to a user.
var Effects = map[Default]string{
	CheckedConfigHash:  "no node can boot while the copy of kops's user data is stale",
	LaunchTemplateName: "kops deletes Karpenter's launch templates at each update",
	SubnetsByGroupTag:  "a subnet that the group had before is still selected",
	KubeletOnRootDisk:  "Karpenter plans with another disk than the kubelet's",
	NoRoomForSwap:      "Karpenter plans with the disk space that the swap file takes",
	UnusedMachineType:  "the group's machineType is allowed beside its mixedInstancesPolicy.instances",
	LastingTaints:      "the taints of drivers are not startup taints",
	Expiry:             "nodes expire after 30 days",
	NoGPULabel:         "nodes lack the label by which kops's device plugin finds GPUs",
	Uncorrected:        "Karpenter plans nodes as it would on EKS",
}

// A Form is that of one object while it is built.
type Form struct {
	api.Form
	// inUse has the kept defaults that make a difference to the object. The next package records only these.
	inUse []string
}

// Keeps reports whether the object keeps an earlier default. Ask only where the default would make a difference.
func (f *Form) Keeps(d Default) bool {
	keeps := slices.Contains(f.Form.Keeps, string(d))
	if keeps {
		f.Keep(d)
	}
	return keeps
}

// Keep has the object keep an earlier default.
func (f *Form) Keep(d Default) {
	f.inUse = lists.Set(f.inUse, []string{string(d)})
}

// InUse returns the kept defaults that the building of the object has asked for.
func (f *Form) InUse() []string { return f.inUse }

// Describe returns a form with the fields by which the next render tells that a spec has changed enough to replace the nodes.
// For an object of kops's, the spec is that of our patch.
func Describe(form api.Form, kind string, spec map[string]any) api.Form {
	form.Hash, form.Image = "", ""
	if hash, err := drift.Hash(kind, spec); err == nil {
		form.Hash = hashVersions[kind] + "/" + digest(hash)
	}
	if terms := kube.Items(spec, "amiSelectorTerms"); len(terms) == 1 && !distro.Moves(terms[0]) {
		form.Image = cmp.Or(kube.Text(terms[0], "id"), kube.Text(terms[0], "name"))
	}
	return form
}

var hashVersions = map[string]string{kube.NodePool: karpv1.NodePoolHashVersion, kube.NodeClass: awsv1.EC2NodeClassHashVersion}

// Replaces reports whether it is certain that Karpenter replaces every node of an object that goes from one form to the other.
func Replaces(before, after api.Form) bool {
	differ := func(a, b string, sort func(string) string) bool {
		return a != "" && b != "" && a != b && sort(a) == sort(b)
	}
	// A name and an id can stand for the same image.
	return differ(before.Hash, after.Hash, path.Dir) || differ(before.Image, after.Image, imageID.FindString)
}

var imageID = regexp.MustCompile(`^ami-`)

// AnySpec is a Form's CannotWork that holds for whatever spec the pool has.
const AnySpec = "any"

// SpecDigest is the value of a Form's CannotWork, given the specs of a pool and of its class.
func SpecDigest(pool, class map[string]any) string {
	data, _ := json.Marshal([]map[string]any{pool, class}) // they came from JSON
	return digest(strings.ReplaceAll(string(data), "null", "{}"))
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// NodesOf returns the fact of which pools have nodes, given the cluster's NodeClaims and EC2NodeClasses, and the objects of kops's addon.
//
// It leaves out the nodes that kops is about to replace. Those are the up-to-date ones of a class to which the addon gives
// other user data or another image. So the answer changes once kops has delivered the addon, and one change must ask only once.
func NodesOf(claims, classes, ofKops []*kube.Object) *api.NodeFacts {
	nodes := &api.NodeFacts{PoolsByClass: map[string][]string{}}
	replacedHashes := map[string]string{}
	for _, class := range classes {
		if next := kube.Find(ofKops, class); next != nil && Replaces(bootsFrom(class), bootsFrom(next)) {
			replacedHashes[class.GetName()] = class.GetAnnotations()[awsv1.AnnotationEC2NodeClassHash]
		}
	}
	for _, claim := range claims {
		pool, class := claim.GetLabels()[karpv1.NodePoolLabelKey], kube.Text(claim.Object, "spec", "nodeClassRef", "name")
		isReplaced := replacedHashes[class] != "" && replacedHashes[class] == claim.GetAnnotations()[awsv1.AnnotationEC2NodeClassHash]
		if !isReplaced && !slices.Contains(nodes.PoolsByClass[class], pool) {
			nodes.PoolsByClass[class] = append(nodes.PoolsByClass[class], pool)
		}
	}
	return nodes
}

// bootsFrom describes only the user data and the image of a class, since a live one has our patch in its other fields.
func bootsFrom(class *kube.Object) api.Form {
	spec := kube.SpecOf(class)
	return Describe(api.Form{}, kube.NodeClass, map[string]any{"userData": userdata.BareScript(kube.Text(spec, "userData")), "amiSelectorTerms": spec["amiSelectorTerms"]})
}
