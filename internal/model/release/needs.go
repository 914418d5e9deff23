package release

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// A Need is something that must be in AWS, or be permitted there, for the controller to work as it is configured.
// The generator grants what a package needs, and `update` revokes nothing that the cluster still needs.
type Need struct {
	Kind NeedKind `json:"kind"`
	// Name is empty where one permission covers all of the kind.
	Name string `json:"name,omitempty"`
}

// A NeedKind is what is needed. The values are stored in the state store, so none of them may change.
type NeedKind string

// What the controller needs.
const (
	NeedQueue       NeedKind = "Queue"
	NeedRole        NeedKind = "Role"
	NeedFeatureGate NeedKind = "FeatureGate"
	// NeedInstanceRole is our policy on the role of the instance that the controller runs on.
	NeedInstanceRole NeedKind = "InstanceRole"
	// NeedAction is a call to AWS that an older Karpenter does not make.
	NeedAction NeedKind = "Action"
)

// What an EC2NodeClass needs.
const (
	NeedNodeRole        NeedKind = "NodeRole"
	NeedInstanceProfile NeedKind = "InstanceProfile"
	NeedParameter       NeedKind = "SSMParameter"
	NeedVolumeKey       NeedKind = "VolumeKey"
	NeedPlacementGroups NeedKind = "PlacementGroups"
	NeedReservations    NeedKind = "CapacityReservations"
)

// needKinds has the words for each kind and, for those of a class, the field of its spec that has the need. A * stands for each item of a list.
var needKinds = map[NeedKind]struct{ words, classField string }{
	NeedQueue:           {"the queue", ""},
	NeedRole:            {"the role", ""},
	NeedInstanceRole:    {"the control plane's role", ""},
	NeedFeatureGate:     {"the feature gate", ""},
	NeedAction:          {"the permission", ""},
	NeedNodeRole:        {"the node role", "role"},
	NeedInstanceProfile: {"the instance profile", "instanceProfile"},
	NeedParameter:       {"the SSM parameter", "amiSelectorTerms.*.ssmParameter"},
	NeedVolumeKey:       {"the volume key", "blockDeviceMappings.*.ebs.kmsKeyID"},
	NeedPlacementGroups: {"a placement group", "placementGroupSelector"},
	NeedReservations:    {"capacity reservations", "capacityReservationSelectorTerms.*"},
}

// String reads "the queue prod-karpenter".
func (n Need) String() string { return strings.TrimSpace(needKinds[n.Kind].words + " " + n.Name) }

// Known reports whether this release knows the kind.
func (k NeedKind) Known() bool { return needKinds[k].words != "" }

// RoleSetting is the variable that names the controller's role.
const RoleSetting = "AWS_ROLE_ARN"

// MetadataSetting is false in a controller of ours that uses its instance's role. That is the AWS SDK's default,
// and to spell it out tells such a controller from one whose role is injected into its pods.
const MetadataSetting = "AWS_EC2_METADATA_DISABLED"

// UsesInstanceRole reports whether a container is that of such a controller.
func UsesInstanceRole(container corev1.Container) bool {
	return slices.Contains(container.Env, corev1.EnvVar{Name: MetadataSetting, Value: "false"}) &&
		!slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == RoleSetting })
}

// ControllerNeeds returns the needs of the controller's container. With an error, it returns those that could be read.
func ControllerNeeds(container corev1.Container, configMaps kube.ConfigMaps) ([]Need, error) {
	queue, queueErr := kube.Setting(container, names.QueueSetting, configMaps)
	role, roleErr := kube.Setting(container, RoleSetting, configMaps)
	gates, gatesErr := kube.Setting(container, AWSGates, configMaps)
	var needs []Need
	if queue != "" {
		needs = append(needs, Need{NeedQueue, path.Base(queue)})
	}
	if role != "" {
		needs = append(needs, Need{NeedRole, path.Base(role)})
	}
	if UsesInstanceRole(container) {
		needs = append(needs, Need{Kind: NeedInstanceRole})
	}
	for gate := range strings.SplitSeq(gates, ",") {
		if name, on := strings.CutSuffix(gate, "=true"); on {
			needs = append(needs, Need{NeedFeatureGate, name})
		}
	}
	if version, tagged := VersionOfImage(container.Image); tagged {
		for _, action := range KarpenterFor(version).AddedActions() {
			needs = append(needs, Need{NeedAction, action})
		}
	}
	return needs, cmp.Or(queueErr, roleErr, gatesErr)
}

// NeedsOf returns the needs that a manifest, or a set of patches, names for the controller and the classes.
func NeedsOf(objects []*kube.Object) []Need {
	deployment := kube.Named(objects, kube.Deployment, names.Controller)
	needs, _ := ControllerNeeds(kube.ControllerContainer(deployment), nil) // a value from elsewhere is not one that we named
	return append(needs, ClassNeeds(objects...)...)
}

// ClassNeeds returns the needs of the EC2NodeClasses among objects, sorted and each once.
func ClassNeeds(objects ...*kube.Object) []Need {
	var needs []Need
	for _, class := range kube.OfKind(objects, kube.NodeClass) {
		for kind, about := range needKinds {
			if about.classField == "" {
				continue
			}
			visit(class.Object["spec"], strings.Split(about.classField, "."), "", func(_ string, value any) {
				if name, isText := value.(string); name != "" || !isText {
					needs = append(needs, Need{kind, name})
				}
			})
		}
	}
	slices.SortFunc(needs, func(a, b Need) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(needs)
}
