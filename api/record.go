package api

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
