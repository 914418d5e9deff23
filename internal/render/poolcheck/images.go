package poolcheck

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/distro"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// A selectedImage is one of the amiSelectorTerms of a class, with what is known of the image that it selects.
type selectedImage struct {
	term   map[string]any
	distro distro.Distro
	// Each of these is empty unless it is known for sure.
	architecture, rootDevice string
}

// images are those of a class.
type images struct {
	selected []selectedImage
	// ofGroup is set if the class has just the group's image.
	ofGroup bool
}

// imagesOf reads the terms in a spec of a class. Of the group's own term, the facts may know more than its name tells.
func imagesOf(c *nodepool.Class, spec map[string]any) images {
	var all images
	g, terms := c.Wanted.Group, kube.Items(spec, "amiSelectorTerms")
	for _, term := range terms {
		name := cmp.Or(kube.Text(term, "name"), kube.Text(term, "ssmParameter"), kube.Text(term, "alias"))
		selected := selectedImage{term: kube.Entries(term), distro: distro.Of(name), architecture: distro.ArchitectureOf(name)}
		if reflect.DeepEqual(term, valueAt(kube.SpecOf(c.FromGroup), "amiSelectorTerms[0]")) {
			selected.distro, selected.architecture, selected.rootDevice, all.ofGroup = g.Distro(), g.Architecture(), g.Facts.RootDeviceName, len(terms) == 1
		}
		selected.rootDevice = cmp.Or(selected.rootDevice, selected.distro.RootDevice)
		all.selected = append(all.selected, selected)
	}
	return all
}

// checkImages finds the images on which nodeup stops, and those that can change with no change to the class.
func checkImages(c class, found *findings) {
	all := imagesOf(c.Class, c.spec)
	for i, selected := range all.selected {
		at := fmt.Sprintf("amiSelectorTerms[%d]", i)
		checkDistro(at, selected.distro, c.decided.Kops.Version, found)
		// A package for review has no facts to pin the group's image with. The one that is published will.
		isForReview := all.ofGroup && c.Wanted.Ours && !c.Wanted.Sets("amiSelectorTerms") && c.Wanted.Group.Facts.UserData == ""
		if distro.Moves(selected.term) && !isForReview {
			found.warn("moving-image", at,
				"this image moves: whenever a new one is published, Karpenter replaces every node of the pool; name one by id or by its full name")
		}
	}
}

func checkDistro(at string, d distro.Distro, kops release.Version, found *findings) {
	if d.RefusedBy(kops) {
		found.cannotWork("unsupported-os", at,
			"this image is %s, on which the nodeup of kops %s does not run, so no node joins; use one that kops supports, such as Ubuntu 24.04", d.Name, kops.Short())
	}
}

// soleArchitecture returns the architecture that all the images surely have, or "".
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

// missingArchitecture finds an architecture that the requirements ask for, by itself or by a type or family, and that has no image.
func (all images) missingArchitecture(requirements scheduling.Requirements, found *findings) {
	asks := requirements.Has(corev1.LabelArchStable) || instancetype.ListedValues(requirements, corev1.LabelInstanceTypeStable) != nil || instancetype.ListedValues(requirements, awsv1.LabelInstanceFamily) != nil
	if all.soleArchitecture() == "" || !asks {
		return
	}
	other, onOther := otherArchitecture(all.soleArchitecture()), maps.Clone(requirements)
	onOther.Add(scheduling.NewRequirement(corev1.LabelArchStable, corev1.NodeSelectorOpIn, other))
	for t := range instancetype.Admitted(onOther) {
		if t.Labels[corev1.LabelArchStable] == other {
			found.warn("no-image-for-architecture", requirementsField, "no %s node is ever launched, since %s; %s", other, all.subject(), all.adviceToAdd())
			return
		}
	}
}

// adviceToAdd says how to get an image for the other architecture. We do not add one: only EC2 knows whether it exists.
func (all images) adviceToAdd() string {
	other := otherArchitecture(all.soleArchitecture())
	terms := lists.Map(all.selected, func(s selectedImage) map[string]any { return s.term })
	sibling := all.selected[0].sibling()
	if sibling == nil {
		sibling = map[string]any{"id": "ami-<" + other + " image>"}
	}
	return fmt.Sprintf("to add an %s image, set nodeClass.amiSelectorTerms: %s", other, jsondoc.Line(append(terms, sibling)))
}

// sibling returns the term for the same image on the other architecture, or nil if that cannot be told.
func (s selectedImage) sibling() map[string]any {
	for _, field := range []string{"name", "ssmParameter"} {
		if name := distro.Sibling(kube.Text(s.term, field)); name != "" {
			sibling := maps.Clone(s.term)
			sibling[field] = name
			return sibling
		}
	}
	return nil
}
