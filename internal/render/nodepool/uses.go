package nodepool

import "github.com/kops-karpenter/kops-karpenter/internal/model/release"

// Uses is what a cluster's classes refer to in AWS, and so what the controller needs permission for.
type Uses struct {
	Parameters []string // SSM parameters that hold images
	VolumeKeys []string // KMS keys, by id, alias or ARN
	// Roles are named by classes, and Karpenter makes instance profiles for them.
	Roles []string
	// ProfileRoles are in instance profiles that the user made.
	ProfileRoles []string

	Reservations, PlacementGroups bool
}

// Uses reads the final classes, so that what the config and the patches add is covered too.
func (s Set) Uses() Uses {
	var uses Uses
	for _, class := range s.Classes {
		if class.Final == nil {
			continue
		}
		if class.NodeRoleARN != "" {
			uses.ProfileRoles = append(uses.ProfileRoles, class.NodeRoleARN)
		}
		for _, need := range release.ClassNeeds(class.Final) {
			switch need.Kind {
			case release.NeedParameter:
				uses.Parameters = append(uses.Parameters, need.Name)
			case release.NeedVolumeKey:
				// kops grants the keys of its own classes.
				if class.Wanted.Ours {
					uses.VolumeKeys = append(uses.VolumeKeys, need.Name)
				}
			case release.NeedNodeRole:
				uses.Roles = append(uses.Roles, need.Name)
			case release.NeedReservations:
				uses.Reservations = true
			case release.NeedPlacementGroups:
				uses.PlacementGroups = true
			}
		}
	}
	return uses
}
