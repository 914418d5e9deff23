package nodegroup

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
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

var (
	fallocateCommand = regexp.MustCompile(`\bfallocate +(?:-l *|--length[= ])(\w+) +(/[\w./-]+)`)
	ddCommand        = regexp.MustCompile(`\bdd(?: +\w+=[\w./-]+)+`)
	byteCount        = regexp.MustCompile(`^(\d{1,12})(?:([KMGT])(i?B)?)?$`)
)

// SwapFileSize returns the bytes that a swap file takes of the kubelet's volume, if a script makes one with fallocate or dd. Otherwise it is 0.
func (g Group) SwapFileSize() int64 {
	for _, script := range g.Scripts() {
		sizes := map[string]float64{}
		for _, match := range fallocateCommand.FindAllStringSubmatch(script, -1) {
			sizes[match[2]] = bytesIn(match[1])
		}
		for _, command := range ddCommand.FindAllString(script, -1) {
			operands := map[string]string{"bs": "512"}
			for _, operand := range strings.Fields(command) {
				name, value, _ := strings.Cut(operand, "=")
				operands[name] = value
			}
			sizes[operands["of"]] = bytesIn(operands["bs"]) * bytesIn(operands["count"])
		}
		for _, file := range slices.Sorted(maps.Keys(sizes)) {
			isSwap := regexp.MustCompile(`\bmkswap( +-\S+)* +` + regexp.QuoteMeta(file) + `($|[^\w./-])`).MatchString(script)
			if size := sizes[file]; isSwap && size > 0 && size < 1<<50 && g.DeviceOf(file) == g.KubeletDevice() {
				return int64(size)
			}
		}
	}
	return 0
}

// bytesIn reads a size as fallocate and dd do: 8G and 8GiB are powers of 1024, and 8GB of 1000. It returns 0 for any other text.
func bytesIn(text string) float64 {
	match := byteCount.FindStringSubmatch(strings.Replace(strings.ToUpper(text), "I", "i", 1))
	if match == nil {
		return 0
	}
	count, _ := strconv.ParseFloat(match[1], 64)
	base := 1024.0
	if match[3] == "B" {
		base = 1000
	}
	return count * math.Pow(base, float64(strings.Index(" KMGT", match[2])))
}
