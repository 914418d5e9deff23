package names

// PublishDir is where a package is published, relative to the cluster's configBase.
const PublishDir = "addons/kops-karpenter"

// Manager is our field manager, and the value of ManagedByLabel on our objects.
const Manager = "kops-karpenter"

// RestraintManager owns a pool's budgets and limits from just before a change until the pool has them from the package.
const RestraintManager = Manager + "-restraint"

// KopsManager is the same for kops, which applies every addon with force.
const KopsManager = "kops"

// Every object that we ship has both labels, but for the CRDs, which nothing may prune.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	AddonLabel     = "addon.kops.k8s.io/name"
)

// RoleAnnotation on a ServiceAccount has the pod identity webhook give its pods an IAM role.
const RoleAnnotation = "eks.amazonaws.com/role-arn"

// PinnedFromAnnotation on an EC2NodeClass has the SSM parameter or wildcard that its image was resolved from, as a selector term in JSON.
const PinnedFromAnnotation = "kops-karpenter/pinned-from"

// OwnerTag is on every AWS resource that we make, and holds the cluster's name.
// kops's own tags cannot tell our resources from those of kops.
const OwnerTag = "kops-karpenter/cluster"

// Names in the cluster. The controller has the same ones in both modes.
const (
	Namespace           = "kube-system"
	Controller          = "karpenter"
	ControllerContainer = "controller"
	Patcher             = "kops-karpenter-patcher"
)

// QueueSetting is the controller's environment variable that names the interruption queue.
const QueueSetting = "INTERRUPTION_QUEUE"

// An Addon is one entry of the channel.
type Addon string

// The addons of a package. Pools stand apart so that one which is not Ready does not have the rest applied again and again.
const (
	CRDs            Addon = "crds"       // standalone mode
	ControllerAddon Addon = "controller" // standalone mode
	PatcherAddon    Addon = "patcher"    // extend mode
	Pools           Addon = "pools"      // wherever kops makes no pools, even if we have none
	// AddedPools are ours where kops makes pools too. They have a label of their own, because a pool that passes to kops
	// in an upgrade keeps that of Pools until kops applies it, and must not be pruned meanwhile.
	AddedPools Addon = "added-pools"
	Objects    Addon = "objects" // spec.objects
)

// Addons lists them in the order of the channel.
var Addons = []Addon{CRDs, ControllerAddon, PatcherAddon, Pools, AddedPools, Objects}

// HasPools reports whether the addon is one of NodePools and EC2NodeClasses.
func (a Addon) HasPools() bool { return a == Pools || a == AddedPools }

// Name is the addon's name in the channel, and the value of AddonLabel.
func (a Addon) Name() string { return string(a) + "." + Manager }
