package poolcheck

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// A finding is a problem with one field of a NodePool or an EC2NodeClass, whose place in the input is not known yet.
type finding struct {
	code     problem.Code
	path     string // below spec, as in disruption.budgets[0].nodes
	message  string
	severity severity
}

type severity int

const (
	// rejected is what the API server or Karpenter refuses.
	rejected severity = iota
	// unworkable is valid, and sure to get the pool no node that joins. That is an error, unless the pool is published as it is.
	unworkable
	// doubtful is a choice that looks wrong, and may be deliberate.
	doubtful
)

// findings are those of one object.
type findings []finding

func (f *findings) reject(code problem.Code, path, format string, args ...any) {
	*f = append(*f, finding{code, path, fmt.Sprintf(format, args...), rejected})
}

func (f *findings) cannotWork(code problem.Code, path, format string, args ...any) {
	*f = append(*f, finding{code, path, fmt.Sprintf(format, args...), unworkable})
}

func (f *findings) warn(code problem.Code, path, format string, args ...any) {
	*f = append(*f, finding{code, path, fmt.Sprintf(format, args...), doubtful})
}

// neverLaunched starts the message of a finding for which Karpenter launches nothing.
const neverLaunched = "no node is ever launched, since "

// An origin is all that an object was made from.
type origin struct {
	nodepool.Object
	group   input.KopsPlace
	patches yamldoc.Place
}

// blame returns the place of the first step that gave the object a finding: the group, the config or a patch.
// Unless that place is the very field, subject names the field.
func (o origin) blame(f finding, findingsOf func(*kube.Object) findings) (at problem.Locator, subject string) {
	subject = strings.TrimSuffix(o.Configured.GetKind()+" "+o.Configured.GetName()+": spec."+f.path, ".") + ": "
	value := func(object *kube.Object) any { return valueAt(kube.SpecOf(object), f.path) }
	// The index of an item shifts as the config's items go in before it, so the path is left out of the comparison.
	has := func(object *kube.Object) bool {
		return slices.ContainsFunc(findingsOf(object), func(other finding) bool { other.path = f.path; return other == f })
	}
	switch {
	case !reflect.DeepEqual(value(o.Final), value(o.Configured)) && !has(o.Configured):
		return o.patches, subject
	case o.ConfigAt.Follow(f.path).Written() && f.severity != rejected, !reflect.DeepEqual(kube.SpecOf(o.Configured), kube.SpecOf(o.FromGroup)) && !has(o.FromGroup):
		return narrow(o.ConfigAt.Follow(f.path), f.message), ""
	default:
		return groupPlace(o.group, f.path), subject
	}
}

func valueAt(value any, path string) any {
	for _, step := range yamldoc.Steps(path) {
		if key, isKey := step.(string); isKey {
			value = kube.Lookup(value, key)
		} else if list := kube.Items(value); step.(int) < len(list) {
			value = list[step.(int)]
		} else {
			return nil
		}
	}
	return value
}

// narrow moves from a map, on which a CEL rule sits, to the entry that the rule's message quotes.
func narrow(at yamldoc.Place, message string) yamldoc.Place {
	for _, key := range at.Keys() {
		if strings.Contains(message, "'"+key+"'") || strings.Contains(message, "'"+key+".") {
			return at.Key(key)
		}
	}
	return at
}

// groupFields gives the field of the group from which a field of its objects comes.
var groupFields = map[string]string{
	"replicas":                   "minSize",
	"limits":                     "maxSize",
	"template.metadata.labels":   "nodeLabels",
	"template.spec.taints":       "taints",
	"template.spec.requirements": "machineType",
	"amiSelectorTerms":           "image",
	"subnetSelectorTerms":        "subnets",
	"securityGroupSelectorTerms": "additionalSecurityGroups",
	"blockDeviceMappings[0]":     "rootVolume",
	"blockDeviceMappings":        "volumes",
	"metadataOptions":            "instanceMetadata",
	"kubelet":                    "kubelet",
	"tags":                       "cloudLabels",
	"userData":                   "additionalUserData",
}

func groupPlace(group input.KopsPlace, path string) problem.Locator {
	// Backward, so that the longer of two prefixes comes first.
	for _, prefix := range slices.Backward(slices.Sorted(maps.Keys(groupFields))) {
		if at := group.Spec(groupFields[prefix]); strings.HasPrefix(path, prefix) && at.Written() {
			return at
		}
	}
	return group.Whole()
}
