package instancetype

import (
	"regexp"
	"strings"
)

// These match the types whose network interfaces are known to hold fewer than 110 pods, and more. A test checks both against Karpenter's table.
var (
	FewAddresses  = regexp.MustCompile(`^[cmrt]\d[a-z-]*\.(nano|micro|small|medium|large)$|^([cmr][4-7]|t[2-4])[a-z-]*\.2?xlarge$`)
	ManyAddresses = regexp.MustCompile(`^[cmr]\d[a-z-]*\.(([4-9]|\d\d)xlarge|metal.*)$`)
)

var (
	// The sizes of these types have the same few addresses. Later generations have more.
	usualAddresses = regexp.MustCompile(`^([cimr][4-7]|g[4-6]|t[2-4])[a-z-]*\.`)
	mostPodsBySize = map[string]int{"nano": 4, "micro": 4, "small": 11, "medium": 17, "large": 35, "xlarge": 58, "2xlarge": 58}
)

// MostPods returns a number of pods that the network interfaces of a type surely do not exceed, or 0 if its name does not tell.
func MostPods(name string) int {
	if _, size, _ := strings.Cut(name, "."); usualAddresses.MatchString(name) {
		return mostPodsBySize[size]
	}
	return 0
}
