package nodegroup

import (
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
)

// RunsOnWorkers reports whether a hook is turned on, and is for the role Node.
func RunsOnWorkers(hook kops.HookSpec) bool {
	return ptr.Deref(hook.Enabled, true) && (len(hook.Roles) == 0 || slices.Contains(hook.Roles, kops.InstanceGroupRoleNode))
}

// Scripts returns the text of all that the user has a node of the group run or write: hooks, file assets and additionalUserData.
func (g Group) Scripts() (texts []string) {
	for _, hook := range slices.Concat(g.Spec.Hooks, g.Cluster.Spec.Hooks) {
		if RunsOnWorkers(hook) {
			texts = append(texts, strings.Join(append([]string{hook.Name, hook.Manifest}, ptr.Deref(hook.ExecContainer, kops.ExecContainerAction{}).Command...), " "))
		}
	}
	for _, file := range slices.Concat(g.Spec.FileAssets, g.Cluster.Spec.FileAssets) {
		if len(file.Roles) == 0 || slices.Contains(file.Roles, kops.InstanceGroupRoleNode) {
			texts = append(texts, file.Path+" "+file.Content)
		}
	}
	for _, part := range g.Spec.AdditionalUserData {
		texts = append(texts, part.Name+" "+part.Content)
	}
	return texts
}
