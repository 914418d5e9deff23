package diff

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
)

// A tree is a value with order and spelling taken out. The zero tree stands for no value.
type tree struct {
	// canonical is a text that two trees share only if they are equal, as are two spellings of one value, such as 300s and 5m.
	canonical string
	// value is set for a leaf, which is shown whole.
	value any
	// children has those of a branch, by their part of a field's path. That of a set's member is "[]" and its canonical text.
	children map[string]tree
}

// listKeys names the lists whose order means nothing, with the field that identifies a member, if one does.
// Any other list is taken to be ordered.
var listKeys = map[string]string{
	"requirements": "key", "blockDeviceMappings": "deviceName",
	"containers": "name", "env": "name", "ports": "name", "volumes": "name", "volumeMounts": "mountPath",

	"values": "", "taints": "", "startupTaints": "", "budgets": "", "reasons": "", "networkInterfaces": "",
	"amiSelectorTerms": "", "subnetSelectorTerms": "", "securityGroupSelectorTerms": "", "capacityReservationSelectorTerms": "",
	"rules": "", "apiGroups": "", "resources": "", "resourceNames": "", "verbs": "", "subjects": "",
	"tolerations": "", "matchExpressions": "", "nodeSelectorTerms": "", "topologySpreadConstraints": "",
	"kinds": "", "namespaces": "", "kopsPools": "",
}

var (
	durationPath = regexp.MustCompile(`^spec\.(disruption\.(consolidateAfter|budgets\[\]\.duration)|template\.spec\.(expireAfter|terminationGracePeriod))$`)
	quantityPath = regexp.MustCompile(`^spec\.limits[.[]|\.resources\.(limits|requests)[.[]|\.ebs\.volumeSize$`)
	// Exponents are left out: a large one takes for ever to work out.
	plainQuantity = regexp.MustCompile(`^[0-9.]{1,20}[a-zA-Z]{0,2}$`)
)

// A treeBuilder builds the tree of a value.
type treeBuilder struct {
	// literal keeps order and spelling. They alone can drift nodes, or restart the controller.
	literal bool
}

func (s treeBuilder) tree(path string, value any) tree {
	var children map[string]tree
	switch value := value.(type) {
	case nil:
		return tree{}
	case map[string]any:
		if children = s.entries(path, value); len(children) == 0 {
			return tree{canonical: emptyMap, value: map[string]any{}}
		}
	case []any:
		children = s.items(path, value)
	}
	if children == nil {
		return tree{canonical: s.canonical(path, value), value: value}
	}
	parts := lists.Map(kube.SortedKeys(children), func(step string) string { return step + "=" + children[step].canonical })
	return tree{canonical: "{" + strings.Join(parts, ",") + "}", children: children}
}

const emptyMap = "{}"

func (s treeBuilder) entries(path string, fields map[string]any) map[string]tree {
	children := map[string]tree{}
	for key, value := range fields {
		if inner := kube.FieldPath(path, key); value != nil {
			children[inner[len(path):]] = s.tree(inner, value)
		}
	}
	return children
}

// items returns the children of a list, or nil if the list is shown whole.
func (s treeBuilder) items(path string, items []any) map[string]tree {
	key, unordered := listKeys[path[strings.LastIndexByte(path, '.')+1:]]
	// Karpenter hashes the kubelet's settings as text.
	unordered = unordered && !s.literal && !strings.HasPrefix(path, "spec.kubelet")
	if len(items) == 0 || (!unordered && !slices.ContainsFunc(items, isLarge)) {
		return nil
	}
	keyed, children := unordered && identifies(key, items), map[string]tree{}
	for i, item := range items {
		switch {
		case keyed: // the path has the key, so the item need not
			children["["+kube.Text(item, key)+"]"] = s.tree(path+"[]", drift.With(kube.Entries(item), nil, key))
		case unordered:
			text := s.tree(path+"[]", item).canonical
			children["[]"+text] = tree{canonical: text, value: item}
		default:
			children[fmt.Sprintf("[%d]", i)] = s.tree(path+"[]", item)
		}
	}
	return children
}

func isLarge(item any) bool { return kube.Entries(item) != nil || isText(item) }

func isText(value any) bool { return strings.Contains(kube.Text(value), "\n") }

// identifies reports whether each item has a value of its own for the key.
func identifies(key string, items []any) bool {
	ids := lists.Set(lists.Map(items, func(item any) string { return kube.Text(item, key) }))
	return len(ids) == len(items) && !slices.Contains(ids, "")
}

func (s treeBuilder) canonical(path string, value any) string {
	switch {
	case s.literal:
	case durationPath.MatchString(path):
		if duration, err := time.ParseDuration(kube.Text(value)); err == nil {
			return duration.String()
		}
	case quantityPath.MatchString(path) && plainQuantity.MatchString(fmt.Sprint(value)):
		if quantity, err := resource.ParseQuantity(fmt.Sprint(value)); err == nil {
			digits, exponent := quantity.AsCanonicalBytes(nil)
			return fmt.Sprintf("%se%d", digits, exponent)
		}
	}
	return compact(value)
}

// generic returns a value as the maps and lists of its JSON form.
func generic(value any) (decoded any) {
	_ = json.Unmarshal([]byte(compact(value)), &decoded) // it was read from JSON or YAML
	return decoded
}

// compact returns a value as JSON on one line, or as Go prints it if it has no JSON form.
func compact(value any) string {
	if text := jsondoc.Line(value); text != "" {
		return text
	}
	return fmt.Sprint(value)
}
