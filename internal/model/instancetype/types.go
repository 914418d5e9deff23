// Package instancetype knows what the name of an EC2 instance type tells, and which types can meet the requirements of a pool.
// It asks EC2 nothing, so it allows for types that are newer than this release.
package instancetype

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// A Type is what a name such as m7g.large tells for sure.
type Type struct {
	Name string
	// Labels has those of Karpenter's labels whose value is certain. The value is empty if the type surely lacks the label.
	Labels map[string]string
	// Future is set on a stand-in for any type that AWS may yet release.
	Future bool

	family, category, size string
	generation             int
}

var (
	typeName     = regexp.MustCompile(`^(([a-z]{1,3})(?:-\d+tb)?(\d{1,2})([a-z]{0,4})(?:-[a-z0-9]+)?)\.(nano|micro|small|medium|large|\d*xlarge|metal(?:-\d+xl)?)$`)
	categoryName = regexp.MustCompile(`^[a-z]{1,3}$`)
	armType      = regexp.MustCompile(`^(a1|[a-z]+\d+g[a-z]*)[.-]|^p\d+[a-z]*-gb|^mac[^1]`)
	gpuType      = regexp.MustCompile(`^(p|g|gr)\d`)
)

// HasGPU reports whether a name is that of a type with an NVIDIA or AMD GPU.
func HasGPU(name string) bool { return gpuType.MatchString(name) }

// Architectures are those of EC2, in the words of Kubernetes.
var Architectures = []string{karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64}

// ArchitectureOf returns the architecture of a type.
func ArchitectureOf(machineType string) string {
	if armType.MatchString(machineType) {
		return karpv1.ArchitectureArm64
	}
	return karpv1.ArchitectureAmd64
}

// parse reads a name. It reports whether the name has the form that EC2's have.
func parse(name string) (Type, bool) {
	t := Type{Name: name, Labels: map[string]string{corev1.LabelInstanceTypeStable: name, corev1.LabelArchStable: ArchitectureOf(name)}}
	t.family, t.size, _ = strings.Cut(name, ".")
	t.Labels[awsv1.LabelInstanceFamily], t.Labels[awsv1.LabelInstanceSize] = t.family, t.size
	parts := typeName.FindStringSubmatch(name)
	if parts == nil {
		t.Labels[awsv1.LabelInstanceCategory], t.Labels[awsv1.LabelInstanceGeneration] = "", ""
		return t, false
	}
	t.category = parts[2]
	t.generation, _ = strconv.Atoi(parts[3])
	t.Labels[awsv1.LabelInstanceCategory], t.Labels[awsv1.LabelInstanceGeneration] = t.category, parts[3]
	t.Labels[awsv1.LabelInstanceCapabilityFlex] = strconv.FormatBool(strings.Contains(t.family, "-flex"))
	t.addHardware(parts[4])
	return t, true
}

// xlarges returns the 12 of 12xlarge or metal-12xl, and 0 for a size that is not counted so.
func xlarges(size string) int {
	if size == "xlarge" {
		return 1
	}
	count, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(size, "metal-"), "arge"), "xl"))
	return count
}

// largestOf returns the xlarges of a family's largest known size.
func largestOf(family string) (most int) {
	names := knownNames()
	for i, _ := slices.BinarySearch(names, family+"."); i < len(names) && strings.HasPrefix(names[i], family+"."); i++ {
		most = max(most, xlarges(names[i][len(family)+1:]))
	}
	return most
}

// The categories without accelerators, with the memory that most of their families have for each CPU.
var mebibytesPerCPU = map[string]int{"c": 2048, "m": 4096, "r": 8192, "t": 4096}

// addHardware adds the labels that follow from EC2's naming rules. The letters are those after the generation.
func (t Type) addHardware(letters string) {
	perCPU, general := mebibytesPerCPU[t.category]
	cpus := 0
	switch {
	case (t.generation < 3 || t.Name == "c4.8xlarge") && t.category != "t", !general && !HasGPU(t.Name):
	case xlarges(t.size) > 0:
		cpus = 4 * xlarges(t.size)
	case t.size == "metal" && general:
		cpus = 4 * largestOf(t.family)
	case t.size == "large", t.category == "t" && t.generation >= 3:
		cpus = 2
	case t.size == "medium" && t.category != "t":
		cpus = 1
	}
	if cpus > 0 {
		t.Labels[awsv1.LabelInstanceCPU] = strconv.Itoa(cpus)
	}
	if !general {
		return
	}

	burstable := slices.Index([]string{"nano", "micro", "small", "medium", "large", "xlarge", "2xlarge"}, t.size)
	if t.category == "t" && t.generation >= 2 && t.generation <= 4 && burstable >= 0 {
		t.Labels[awsv1.LabelInstanceMemory] = strconv.Itoa(LeastMebibytes << burstable)
	} else if t.category != "t" && t.generation >= 5 && t.family != "c5n" && cpus > 0 {
		t.Labels[awsv1.LabelInstanceMemory] = strconv.Itoa(cpus * perCPU)
	}
	for _, key := range []string{
		awsv1.LabelInstanceGPUName, awsv1.LabelInstanceGPUManufacturer, awsv1.LabelInstanceGPUCount, awsv1.LabelInstanceGPUMemory,
		awsv1.LabelInstanceAcceleratorName, awsv1.LabelInstanceAcceleratorManufacturer, awsv1.LabelInstanceAcceleratorCount,
	} {
		t.Labels[key] = ""
	}
	if !strings.Contains(letters, "d") {
		t.Labels[awsv1.LabelInstanceLocalNVME] = ""
	}
	switch {
	case strings.HasPrefix(letters, "g"):
		t.Labels[awsv1.LabelInstanceCPUManufacturer] = "aws"
	case strings.HasPrefix(letters, "a"):
		t.Labels[awsv1.LabelInstanceCPUManufacturer] = "amd"
	default:
		t.Labels[awsv1.LabelInstanceCPUManufacturer] = "intel"
	}
}

// LeastMebibytes is the memory of the smallest instance.
const LeastMebibytes = 512

// knownNames come from AWS's SDK, which the program has anyway. Karpenter's own table would add its whole
// provider to each start of the program, so only a test reads that, and sees that none of its names is refused.
var knownNames = sync.OnceValue(func() []string {
	return lists.Set(lists.Map(ec2types.InstanceType("").Values(), func(name ec2types.InstanceType) string { return string(name) }))
})

var knownTypes = sync.OnceValue(func() []Type {
	types := make([]Type, len(knownNames()))
	for i, name := range knownNames() {
		types[i], _ = parse(name)
	}
	return types
})

// lastComplete is, by category, the generation up to which AWS has stopped adding types.
var lastComplete = map[string]int{"a": 1, "c": 6, "d": 3, "g": 5, "h": 1, "i": 4, "m": 6, "p": 4, "r": 6, "t": 4, "x": 2, "z": 1}

// Lookup returns the type with a name, and whether EC2 has it or may have added it since this release.
func Lookup(name string) (Type, bool) {
	t, wellFormed := parse(name)
	_, known := slices.BinarySearch(knownNames(), name)
	return t, known || wellFormed && t.generation > lastComplete[t.category]
}

// knownSizes has the sizes of each category.
var knownSizes = sync.OnceValue(func() map[string][]string {
	sizes := map[string][]string{}
	for _, t := range knownTypes() {
		if !slices.Contains(sizes[t.category], t.size) {
			sizes[t.category] = append(sizes[t.category], t.size)
		}
	}
	return sizes
})

// futureTypes stand for those that AWS may add to the categories that it still extends, up to two generations ahead.
var futureTypes = sync.OnceValue(func() []Type {
	newest := map[string]int{}
	for _, t := range knownTypes() {
		newest[t.category] = max(newest[t.category], t.generation)
	}
	var types []Type
	for _, category := range slices.Sorted(maps.Keys(newest)) {
		for generation := lastComplete[category] + 1; generation <= newest[category]+2 && newest[category] > lastComplete[category]; generation++ {
			for _, letters := range []string{"id", "ad", "gd"} {
				for _, size := range knownSizes()[category] {
					if size == "metal" {
						continue // It tells no number of CPUs, and newer families say metal-24xl.
					}
					t, _ := parse(fmt.Sprintf("%s%d%s.%s", category, generation, letters, size))
					t.Future = true
					delete(t.Labels, awsv1.LabelInstanceCapabilityFlex)
					types = append(types, t)
				}
			}
		}
	}
	return types
})

// typesOfFamily returns the types that a family has or may come to have, in the sizes of its category and any others.
func typesOfFamily(family string, otherSizes ...string) []Type {
	sample, _ := parse(family + ".large")
	sizes := knownSizes()[sample.category]
	if sizes == nil {
		sizes = knownSizes()["m"]
	}
	return lookupAll(lists.Map(lists.Set(sizes, otherSizes), func(size string) string { return family + "." + size }))
}

// lookupAll returns the types of those names that EC2 has or may have.
func lookupAll(names []string) (types []Type) {
	for _, name := range names {
		if t, exists := Lookup(name); exists {
			types = append(types, t)
		}
	}
	return types
}

// These match the types whose network interfaces are known to hold fewer than 110 pods, and more. A test checks both against Karpenter's table.
var (
	FewAddresses  = regexp.MustCompile(`^[cmrt]\d[a-z-]*\.(nano|micro|small|medium|large)$|^([cimr][4-7]|g[4-6]|t[2-4])[a-z-]*\.(2?x)?large$`)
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
