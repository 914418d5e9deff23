package api

// Facts are what only the live cluster knows.
type Facts struct {
	// APIVersion is kops-karpenter/v1alpha1.
	APIVersion string `json:"apiVersion"`
	// Kind is Facts.
	Kind string `json:"kind" jsonschema:"enum=Facts"`
	// Metadata says which cluster this is for.
	Metadata Metadata `json:"metadata,omitzero"`
	// Spec holds the facts. One that a render needs and does not find here is assumed.
	Spec FactsSpec `json:"spec"`
}

// FactsSpec holds the facts.
type FactsSpec struct {
	// AccountID is the cluster's AWS account.
	AccountID string `json:"accountID,omitempty"`
	// KopsVersion is the version of kops that last updated the cluster.
	KopsVersion string `json:"kopsVersion,omitempty"`
	// OIDCIssuer is kubeAPIServer.serviceAccountIssuer of the completed cluster spec.
	OIDCIssuer string `json:"oidcIssuer,omitempty"`
	// DefaultVolumeKey is the KMS key that the account has made its default for EBS volumes, if it has. The controller may use it through EC2.
	DefaultVolumeKey string `json:"defaultVolumeKey,omitempty"`
	// InstanceGroups has the facts of each group that becomes a pool, by the group's name.
	InstanceGroups map[string]GroupFacts `json:"instanceGroups,omitempty"`
	// Nodes says which pools have nodes. A pool that has none takes better defaults at once. If this is left out, any pool may have nodes.
	// A package does not store it.
	Nodes *NodeFacts `json:"nodes,omitempty"`
	// PausedPools are those whose drifted nodes Karpenter may not replace, since `rollout pause` has been run for them.
	PausedPools []string `json:"pausedPools,omitempty"`
	// UpgradingTo is the version of Kubernetes that the workers are yet to get. Until they have it, all pools are paused.
	UpgradingTo string `json:"upgradingTo,omitempty"`
	// History is copied from the facts of the package that is in force.
	History History `json:"history,omitzero"`
}

// GroupFacts are the facts of one InstanceGroup.
type GroupFacts struct {
	// UserData is the group's nodeupscript.sh, or the decoded user data of its launch template.
	UserData string `json:"userData,omitempty"`
	// Image is the image that kops chose for a group that names none.
	Image string `json:"image,omitempty"`
	// ResolvedImage is what the group's image stands for now, if it is an SSM parameter or has a wildcard.
	ResolvedImage ResolvedImage `json:"resolvedImage,omitzero"`
	// RootDeviceName is the root device of the group's image.
	RootDeviceName string `json:"rootDeviceName,omitempty"`
	// Architecture is that of the group's image: amd64 or arm64.
	Architecture string `json:"architecture,omitempty"`
	// RoleARN is the role in the group's own instance profile, if it has one.
	RoleARN string `json:"roleARN,omitempty"`
	// GPU says whether the group's machine type has a GPU, for which kops adds a label and a taint.
	GPU *bool `json:"gpu,omitempty"`
}

// A ResolvedImage is an image whose name can come to stand for another.
type ResolvedImage struct {
	// Name is the image as the group has it.
	Name string `json:"name"`
	// ID is that of the newest image with the name.
	ID string `json:"id"`
}

// NodeFacts say which pools have nodes.
type NodeFacts struct {
	// PoolsByClass has, for each EC2NodeClass that has nodes, the NodePools of those nodes.
	PoolsByClass map[string][]string `json:"poolsByClass,omitempty"`
}

// History is what must be known of earlier packages. Each render writes it anew.
type History struct {
	// Version is 2. A history without one is from an earlier release, and is upgraded when it is read.
	Version int `json:"version,omitempty"`
	// NodePools has the form of each NodePool that the package ships or patches.
	NodePools map[string]Form `json:"nodePools,omitempty"`
	// NodeClasses has the form of each EC2NodeClass that the package ships or patches.
	NodeClasses map[string]Form `json:"nodeClasses,omitempty"`
	// PatchedGroups are the groups whose pools we have patched. One that leaves the config
	// gets empty patches, which remove the fields that we had set.
	PatchedGroups []string `json:"patchedGroups,omitempty"`
	// PoolsBesideKops is set once a package has shipped pools beside those of kops, so that the last of them can be pruned.
	PoolsBesideKops bool `json:"poolsBesideKops,omitempty"`
	// ObjectKinds are the kinds that spec.objects has had, so that the last object of each can be pruned.
	ObjectKinds []string `json:"objectKinds,omitempty"`
	// KopsSpec records what kops makes the nodes from. diff compares it.
	KopsSpec *SpecRecord `json:"kopsSpec,omitempty"`
	// NodeConfigs has, for each pool, a digest of a part of that. diff falls back on it beside a package that has no kopsSpec.
	NodeConfigs map[string]string `json:"nodeConfigs,omitempty"`
	// Statements maps the digest of each extra IAM statement to the policy that holds it, where it stays.
	Statements map[string]string `json:"statements,omitempty"`
	// Classes is only in a history without a version. It names the EC2NodeClasses that have revision 2.
	Classes map[string]ClassHistory `json:"classes,omitempty"`
	// StartupTaints is only in a history without a version. It names the pools that have the taints of drivers as startup taints.
	StartupTaints []string `json:"startupTaints,omitempty"`
}

// A Form says how a published NodePool or EC2NodeClass is written, so that a new release replaces none of its nodes.
type Form struct {
	// Keeps names the earlier defaults that the object has until its nodes are replaced anyway, or it has none.
	Keeps []string `json:"keeps,omitempty"`
	// Hash changes when Karpenter's hash of the object does, and so its nodes are replaced.
	Hash string `json:"hash,omitempty"`
	// Image is the one image of a class. Another replaces its nodes too.
	Image string `json:"image,omitempty"`
	// Subnets are those of the group, for a class or pool that still takes every subnet with the group's tag. It stops once one of them is dropped.
	Subnets []string `json:"subnets,omitempty"`
	// CannotWork is a digest of a pool that an earlier release published although it cannot work. That is only a warning while the pool stays the same.
	CannotWork string `json:"cannotWork,omitempty"`
}

// ClassHistory is what a history without a version has for an EC2NodeClass.
type ClassHistory struct {
	// Revision is 1 for user data and a Name tag as kops has them, and 2 for user data that boots when it is stale and a Name tag of Karpenter's own.
	Revision int `json:"revision"`
	// Digest is not used.
	Digest string `json:"digest,omitempty"`
}

// A SpecRecord holds those parts of kops's spec that decide whether nodes stay, so that diff can name an edit to them.
// A value that could be a secret is replaced by a short fingerprint.
type SpecRecord struct {
	// Version changes when a release records the same spec differently. Only records of one version are compared.
	Version int `json:"version"`
	// Cluster has the fields of the Cluster whose change may replace the nodes of every group, by their paths.
	Cluster map[string]string `json:"cluster,omitempty"`
	// Groups has the rest, for each group from which a pool is made.
	Groups map[string]GroupRecord `json:"groups,omitempty"`
}

// A GroupRecord holds what kops makes the nodes of one group from.
type GroupRecord struct {
	// Replaces has the fields whose change replaces the nodes.
	Replaces map[string]string `json:"replaces,omitempty"`
	// MayReplace has the fields whose change may replace them.
	MayReplace map[string]string `json:"mayReplace,omitempty"`
	// Allows has, for a pool that kops renders, the lists from which a node is chosen. A list that is left out allows anything.
	Allows map[string][]string `json:"allows,omitempty"`
	// MinSize is the number of nodes in a static pool that kops renders.
	MinSize int32 `json:"minSize,omitempty"`
	// MaxSize is the limit on the nodes of a pool that kops renders.
	MaxSize *int32 `json:"maxSize,omitempty"`
}
