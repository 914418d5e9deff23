package nodepool

// Uses is what a cluster's classes refer to in AWS, and so what the controller needs permission for.
// A field that is read here belongs in kube.ClassNeeds too, which keeps its permission until the cluster has let go.
type Uses struct {
	Parameters []string // SSM parameters that hold images
	VolumeKeys []string // KMS keys, by id, alias or ARN
	// Roles are named by classes, and Karpenter makes instance profiles for them.
	Roles []string
	// ProfileRoles are in instance profiles that the user made.
	ProfileRoles []string

	Reservations, PlacementGroups bool
}

// UsesOf reads the final classes, so that what the config and the patches add is covered too.
func UsesOf(pools []*Pool) Uses {
	var uses Uses
	add := func(list *[]string, value string) {
		if value != "" {
			*list = append(*list, value)
		}
	}
	for _, pool := range pools {
		if pool.Class.Final == nil {
			continue
		}
		spec := specOf(pool.Class.Final)
		for _, term := range items(spec, "amiSelectorTerms") {
			add(&uses.Parameters, text(term, "ssmParameter"))
		}
		for _, mapping := range items(spec, "blockDeviceMappings") {
			add(&uses.VolumeKeys, text(mapping, "ebs", "kmsKeyID"))
		}
		add(&uses.Roles, text(spec, "role"))
		add(&uses.ProfileRoles, pool.NodeRoleARN)
		uses.Reservations = uses.Reservations || len(items(spec, "capacityReservationSelectorTerms")) > 0
		uses.PlacementGroups = uses.PlacementGroups || spec["placementGroupSelector"] != nil
	}
	return uses
}
