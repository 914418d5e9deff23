package release

import (
	"fmt"
	"maps"
	"slices"
)

// actionsSince lists the calls to AWS that the controller makes whatever its config, and has not always made.
var actionsSince = map[string]Version{
	"ec2:DescribePlacementGroups": V(11, 0),
	"ec2:DescribeInstanceStatus":  V(12, 0),
}

// Calls reports whether this release makes a call to AWS that the newest one makes.
func (k Karpenter) Calls(action string) bool { return k.Version.AtLeast(actionsSince[action]) }

// AddedActions returns the calls that this release makes, and that an older one does not.
func (k Karpenter) AddedActions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(actionsSince)), func(action string) bool { return !k.Calls(action) })
}

// readsSince lists what the controller has not always read from the Kubernetes API.
var readsSince = map[string]Version{
	"capacitybuffers":        V(14, 0), // with the pod templates and the single workloads that a buffer refers to
	"resourceclaims":         V(15, 0), // with the other resources of DRA
	"verticalpodautoscalers": V(15, 0),
}

// Reads reports whether this release reads a resource. It is for the template of the ClusterRole.
func (k Karpenter) Reads(resource string) (bool, error) {
	since, listed := readsSince[resource]
	if !listed {
		return false, fmt.Errorf("the release tables have no resource %q", resource)
	}
	return k.Version.AtLeast(since), nil
}
