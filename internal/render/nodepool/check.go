package nodepool

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A finding is a fault of an object, or a warning about it.
type finding struct {
	path    string // below spec, as in disruption.budgets[0].nodes
	message string
	warning bool
}

// A checker looks at the objects of one pool.
type checker struct {
	decided *resolve.Decisions
	schemas *release.Schemas
	pool    *Pool
}

// Check reports what the API server or Karpenter would reject, and the settings that people regret.
// Each finding points at the line that caused it.
func Check(decided *resolve.Decisions, pools []*Pool, schemas *release.Schemas, report *input.Report) {
	for _, p := range pools {
		checker{decided, schemas, p}.check(p.Pool, report)
	}
	for _, p := range onePerClass(pools) {
		checker{decided, schemas, p}.check(p.Class, report)
	}
}

func (c checker) check(o *Object, report *input.Report) {
	if o.Final == nil {
		return
	}
	for _, f := range c.findings(o.Final) {
		record := report.Errorf
		if f.warning {
			record = report.Warnf
		}
		at, subject := c.blame(o, f)
		record(at, "%s%s", subject, f.message)
	}
}

func (c checker) findings(object *unstructured.Unstructured) []finding {
	if found := c.tooNew(object); len(found) > 0 {
		return found
	}
	spec, errs := c.schemas.Admit(object)
	if len(errs) > 0 {
		return schemaFindings(errs)
	}
	if object.GetKind() == PoolKind {
		return slices.Concat(c.poolFaults(spec), c.poolWarnings(spec), c.poolMismatches(spec))
	}
	return slices.Concat(c.classFaults(spec), classWarnings(spec), c.classMismatches(spec))
}

// blame returns the place in the input that a finding comes from. Unless that is the very field, subject names the field.
func (c checker) blame(o *Object, f finding) (at input.Locator, subject string) {
	subject = strings.TrimSuffix(o.Configured.GetKind()+" "+o.Configured.GetName()+": spec."+f.path, ".") + ": "
	value := func(object *unstructured.Unstructured) any { return valueAt(kube.SpecOf(object), f.path) }
	// The index of an item shifts as the config's items go in before it, so findings are matched by message.
	has := func(object *unstructured.Unstructured) bool {
		return slices.ContainsFunc(c.findings(object), func(other finding) bool { return other.message == f.message })
	}
	switch {
	case !reflect.DeepEqual(value(o.Final), value(o.Configured)) && !has(o.Configured):
		return c.decided.Cluster.ConfigAt.Key("patches"), subject
	case o.configAt.Follow(f.path).Written() && f.warning, !reflect.DeepEqual(kube.SpecOf(o.Configured), kube.SpecOf(o.fromGroup)) && !has(o.fromGroup):
		return narrow(o.configAt.Follow(f.path), f.message), ""
	case f.path == expiryField && c.pool.wanted.At.Written():
		return c.pool.wanted.At, subject // Karpenter's default is the cause, and only the config can change that
	default:
		return c.groupPlace(f.path), subject
	}
}

func valueAt(value any, path string) any {
	for _, step := range input.Steps(path) {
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
func narrow(at input.Place, message string) input.Place {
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

func (c checker) groupPlace(path string) input.Locator {
	group := c.pool.Group.At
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
