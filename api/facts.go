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
	// InstanceGroups has the facts of each group that becomes a pool, by the group's name.
	InstanceGroups map[string]GroupFacts `json:"instanceGroups,omitempty"`
	// History is copied from the facts of the package that is in force.
	History History `json:"history,omitzero"`
}

// GroupFacts are the facts of one InstanceGroup.
type GroupFacts struct {
	// UserData is the group's nodeupscript.sh, or the decoded user data of its launch template.
	UserData string `json:"userData,omitempty"`
	// Image is the image that kops chose for a group that names none.
	Image string `json:"image,omitempty"`
	// RootDeviceName is the root device of the group's image.
	RootDeviceName string `json:"rootDeviceName,omitempty"`
	// Architecture is that of the group's image: amd64 or arm64.
	Architecture string `json:"architecture,omitempty"`
	// RoleARN is the role in the group's own instance profile, if it has one.
	RoleARN string `json:"roleARN,omitempty"`
	// GPU says whether the group's machine type has a GPU, for which kops adds a label and a taint.
	GPU *bool `json:"gpu,omitempty"`
}

// History is what must be known of earlier packages. Each render writes it anew.
type History struct {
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
	// Classes says, for each EC2NodeClass that we ship, how it is written, so that a new release replaces no node.
	// The class of a group that is under nodeConfigs and not here has revision 1.
	Classes map[string]ClassHistory `json:"classes,omitempty"`
	// StartupTaints are the groups whose pool has the taints of drivers as startup taints. Any other that is under nodeConfigs
	// keeps them as lasting taints until its node config changes, so that a new release replaces no node.
	StartupTaints []string `json:"startupTaints,omitempty"`
}

// ClassHistory says how a published EC2NodeClass is written.
type ClassHistory struct {
	// Revision is 1 for user data and a Name tag as kops has them, and 2 for user data that boots when it is stale and a Name tag of Karpenter's own.
	Revision int `json:"revision"`
	// Digest is that of the published user data and tags. When they change, so that the nodes are replaced anyway, the class takes the latest revision.
	Digest string `json:"digest,omitempty"`
}
