package nodepool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// An image is what is known for sure of the group's image. Each field is empty if it is only assumed.
type image struct{ architecture, rootDevice string }

var (
	armImage = regexp.MustCompile(`arm64|aarch64`)
	x86Image = regexp.MustCompile(`amd64|x86[_-]64`)
)

// architectureInName is empty if the name of an image tells none.
func architectureInName(name string) string {
	switch {
	case armImage.MatchString(name):
		return karpv1.ArchitectureArm64
	case x86Image.MatchString(name):
		return karpv1.ArchitectureAmd64
	}
	return ""
}

// A selectedImage is one of the amiSelectorTerms of a class, with what is known of the image that it selects.
type selectedImage struct {
	image
	term   map[string]any
	distro distro
}

// images are those of a class.
type images struct {
	selected []selectedImage
	// ofGroup is set if the class has just the group's image.
	ofGroup bool
}

// imagesOf reads the terms of a class. Of the group's own term, the facts may know more than its name tells.
func imagesOf(terms []any, groupsTerm map[string]any, groups image) images {
	var all images
	for _, term := range terms {
		name := cmp.Or(kube.Text(term, "name"), kube.Text(term, "ssmParameter"), kube.Text(term, "alias"))
		selected := selectedImage{term: kube.Entries(term), distro: distroOf(name)}
		if reflect.DeepEqual(selected.term, groupsTerm) {
			selected.image, all.ofGroup = groups, len(terms) == 1
		}
		selected.architecture = cmp.Or(selected.architecture, architectureInName(name))
		selected.rootDevice = cmp.Or(selected.rootDevice, selected.distro.rootDevice)
		all.selected = append(all.selected, selected)
	}
	return all
}

// soleArchitecture is empty unless it is sure that all the images have the same.
func (all images) soleArchitecture() string {
	if len(all.selected) == 0 || slices.ContainsFunc(all.selected, func(s selectedImage) bool { return s.architecture != all.selected[0].architecture }) {
		return ""
	}
	return all.selected[0].architecture
}

func otherArchitecture(arch string) string {
	if arch == karpv1.ArchitectureAmd64 {
		return karpv1.ArchitectureArm64
	}
	return karpv1.ArchitectureAmd64
}

// confine narrows requirements to the instances on which one of the images runs.
func (all images) confine(requirements scheduling.Requirements) scheduling.Requirements {
	confined := maps.Clone(requirements)
	if arch := all.soleArchitecture(); arch != "" {
		confined.Add(scheduling.NewRequirement(corev1.LabelArchStable, corev1.NodeSelectorOpIn, arch))
	}
	return confined
}

func (all images) subject() string {
	if all.ofGroup {
		return "the group's image is " + all.soleArchitecture()
	}
	return "the class's images are all " + all.soleArchitecture()
}

func (all images) noneFits() string {
	return fmt.Sprintf(neverLaunched+"%s and these admit no %s instance; %s", all.subject(), all.soleArchitecture(), all.adviceToAdd())
}

// lacking finds an architecture that the requirements ask for, by itself or by a type or family, and that has no image.
func (all images) lacking(requirements scheduling.Requirements) []string {
	asks := requirements.Has(corev1.LabelArchStable) || listedValues(requirements, corev1.LabelInstanceTypeStable) != nil || listedValues(requirements, awsv1.LabelInstanceFamily) != nil
	if all.soleArchitecture() == "" || !asks {
		return nil
	}
	other, onOther := otherArchitecture(all.soleArchitecture()), maps.Clone(requirements)
	onOther.Add(scheduling.NewRequirement(corev1.LabelArchStable, corev1.NodeSelectorOpIn, other))
	for t := range admittedTypes(onOther) {
		if t.labels[corev1.LabelArchStable] == other {
			return []string{fmt.Sprintf("no %s node is ever launched, since %s; %s", other, all.subject(), all.adviceToAdd())}
		}
	}
	return nil
}

// adviceToAdd says how to get an image for the other architecture. We do not add one: only EC2 knows whether it exists.
func (all images) adviceToAdd() string {
	other := otherArchitecture(all.soleArchitecture())
	var terms []map[string]any
	for _, selected := range all.selected {
		terms = append(terms, selected.term)
	}
	sibling := all.selected[0].sibling()
	if sibling == nil {
		sibling = map[string]any{"id": "ami-<" + other + " image>"}
	}
	var written strings.Builder
	encoder := json.NewEncoder(&written)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(append(terms, sibling)) // they came from JSON
	return fmt.Sprintf("to add an %s image, set nodeClass.amiSelectorTerms: %s", other, strings.TrimSpace(written.String()))
}

// sibling returns the term for the same image on the other architecture, or nil if that cannot be told.
func (s selectedImage) sibling() map[string]any {
	from, to := s.distro.amd64, s.distro.arm64
	if s.architecture == karpv1.ArchitectureArm64 {
		from, to = to, from
	}
	for _, field := range []string{"name", "ssmParameter"} {
		if name := kube.Text(s.term, field); from != "" && strings.Contains(name, from) {
			sibling := maps.Clone(s.term)
			sibling[field] = strings.ReplaceAll(name, from, to)
			return sibling
		}
	}
	return nil
}

// unbootable finds the images on which nodeup stops.
func (all images) unbootable(kops release.Version) []finding {
	var found []finding
	for i, selected := range all.selected {
		if selected.distro.refusedBy(kops) {
			found = append(found, warning(fmt.Sprintf("amiSelectorTerms[%d]", i),
				"this image is %s, on which the nodeup of kops %s does not run, so no node joins; use one that kops supports, such as Ubuntu 24.04", selected.distro.name, kops.Short()))
		}
	}
	return found
}
