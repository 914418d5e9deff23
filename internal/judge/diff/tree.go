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
)

// A branch is a map or a list, with order and spelling taken out. Its values are branches and leaves.
type branch map[step]any

// A step leads from a branch to a child.
type step struct {
	// Text is its part of a field's path.
	Text string
	// Member tells apart the members of a set, which all have the text "[]".
	Member string
}

// A leaf is a value that is shown whole. Two spellings of one value, such as 300s and 5m, have the same canonical text.
type leaf struct {
	value     any
	canonical string
}

// Equal is what go-cmp compares leaves by.
func (l leaf) Equal(other leaf) bool { return l.canonical == other.canonical }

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

func (s treeBuilder) tree(path string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		b := make(branch, len(value))
		for key, child := range value {
			if child == nil {
				continue
			}
			inner := kube.FieldPath(path, key)
			b[step{Text: inner[len(path):]}] = s.tree(inner, child)
		}
		return b
	case []any:
		return s.list(path, value)
	default:
		return leaf{value, s.canonical(path, value)}
	}
}

func (s treeBuilder) list(path string, items []any) any {
	key, unordered := listKeys[path[strings.LastIndexByte(path, '.')+1:]]
	// Karpenter hashes the kubelet's settings as text.
	unordered = unordered && !s.literal && !strings.HasPrefix(path, "spec.kubelet")
	if len(items) == 0 || (!unordered && !slices.ContainsFunc(items, isLarge)) {
		return leaf{items, compact(items)}
	}
	keyed := unordered && identifies(key, items)
	b := make(branch, len(items))
	for i, item := range items {
		child := s.tree(path+"[]", item)
		switch {
		case keyed:
			delete(child.(branch), step{Text: "." + key}) // the path says it
			b[step{Text: "[" + kube.Text(item, key) + "]"}] = child
		case unordered:
			text := canonicalText(child)
			b[step{Text: "[]", Member: text}] = leaf{item, text}
		default:
			b[step{Text: fmt.Sprintf("[%d]", i)}] = child
		}
	}
	return b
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

// canonicalText returns a text that two trees share only if they are equal.
func canonicalText(tree any) string {
	b, ok := tree.(branch)
	if !ok {
		return tree.(leaf).canonical
	}
	parts := make([]string, 0, len(b))
	for step, child := range b {
		parts = append(parts, step.Text+"="+canonicalText(child))
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, ",") + "}"
}

// generic returns a value as the maps and lists of its JSON form.
func generic(value any) any {
	var decoded any
	if err := json.Unmarshal([]byte(compact(value)), &decoded); err != nil {
		return fmt.Sprint(value)
	}
	return decoded
}

// compact returns a value as JSON on one line, or as Go prints it if it has no JSON form.
func compact(value any) string {
	if text := jsondoc.Line(value); text != "" {
		return text
	}
	return fmt.Sprint(value)
}
