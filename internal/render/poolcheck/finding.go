package poolcheck

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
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

func rejection(code problem.Code, path, format string, args ...any) finding {
	return finding{code, path, fmt.Sprintf(format, args...), rejected}
}

func cannotWork(code problem.Code, path, format string, args ...any) finding {
	return finding{code, path, fmt.Sprintf(format, args...), unworkable}
}

func warning(code problem.Code, path, format string, args ...any) finding {
	return finding{code, path, fmt.Sprintf(format, args...), doubtful}
}

// neverLaunched starts the message of a finding for which Karpenter launches nothing.
const neverLaunched = "no node is ever launched, since "

// An origin is all that an object was made from.
type origin struct {
	decided *resolve.Decisions
	nodepool.Object
	group *resolve.Group
}

// problems returns the findings of the final object as problems, each at the place in the input that caused it.
func (o origin) problems(findingsOf func(*kube.Object) []finding) (found []located) {
	if o.Final == nil {
		return nil
	}
	for _, f := range findingsOf(o.Final) {
		at, subject := o.blame(f, findingsOf)
		found = append(found, located{problem.At(f.code, at, "%s%s", subject, f.message), f})
	}
	return found
}

// A located is a finding with its place.
type located struct {
	problem.Problem
	finding finding
}

// warnings gathers warnings, so that one which holds for many pools or groups is reported once.
type warnings struct {
	first []located
	// subjects has the names of those that each message holds for.
	subjects map[string][]string
}

// add adds a warning about a pool, a class or a group.
func (w *warnings) add(subject string, warning located) {
	switch subjects := w.subjects[warning.finding.message]; {
	case len(subjects) == 0:
		w.first, w.subjects[warning.finding.message] = append(w.first, warning), []string{subject}
	case subjects[0] == subject:
		w.first = append(w.first, warning) // at another of its places
	case !slices.Contains(subjects, subject):
		w.subjects[warning.finding.message] = append(subjects, subject)
	}
}

func (w *warnings) addTo(report *problem.Report) {
	for _, warning := range w.first {
		if subjects := w.subjects[warning.finding.message]; len(subjects) > 1 {
			warning.Message += " (this holds for " + display.List(subjects, 6) + ")"
		}
		report.Warnings = append(report.Warnings, warning.Problem)
	}
}

// blame returns the place of the first step that gave the object a finding: the group, the config or a patch.
// Unless that place is the very field, subject names the field.
func (o origin) blame(f finding, findingsOf func(*kube.Object) []finding) (at problem.Locator, subject string) {
	subject = strings.TrimSuffix(o.Configured.GetKind()+" "+o.Configured.GetName()+": spec."+f.path, ".") + ": "
	value := func(object *kube.Object) any { return valueAt(kube.SpecOf(object), f.path) }
	// The index of an item shifts as the config's items go in before it, so the path is left out of the comparison.
	has := func(object *kube.Object) bool {
		return slices.ContainsFunc(findingsOf(object), func(other finding) bool { other.path = f.path; return other == f })
	}
	switch {
	case !reflect.DeepEqual(value(o.Final), value(o.Configured)) && !has(o.Configured):
		return o.decided.Cluster.ConfigAt.Key("patches"), subject
	case o.ConfigAt.Follow(f.path).Written() && f.severity != rejected, !reflect.DeepEqual(kube.SpecOf(o.Configured), kube.SpecOf(o.FromGroup)) && !has(o.FromGroup):
		return narrow(o.ConfigAt.Follow(f.path), f.message), ""
	default:
		return groupPlace(o.group.At, f.path), subject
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
	location := group.Path("metadata.name").Locate()
	location.Field = ""
	return location
}
