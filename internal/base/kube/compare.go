package kube

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// This file says whether a live object is as wanted. Every command that asks that uses it.

// A Difference is a field in which a live object is not as wanted.
type Difference struct {
	// Path reads spec.template.spec.containers[controller].env[LOG_LEVEL].value.
	Path string `json:"path"`
	// Live is nil if the object lacks the field. Wanted is nil, or the CRD's default, for a field that was added.
	// Either can hold a secret, so print them only through diff.Show.
	Live   any `json:"-"`
	Wanted any `json:"-"`
	// Added is set if the wanted object does not set the field. An apply removes such a field only if it is the sole manager.
	Added bool `json:"added,omitempty"`
	// Managers are the field managers that own the live field, sorted.
	Managers []string `json:"managers,omitempty"`
}

// String reads "spec.limits.memory (added by kubectl-edit)".
func (d Difference) String() string {
	switch managers := strings.Join(d.Managers, " and "); {
	case managers == "":
		return d.Path
	case d.Added:
		return d.Path + " (added by " + managers + ")"
	default:
		return d.Path + " (set by " + managers + ")"
	}
}

// Paths returns the path of each difference.
func Paths(differences []Difference) []string {
	return lists.Map(differences, func(d Difference) string { return d.Path })
}

// Compare returns the fields in which a live object differs from a whole wanted one, including those that someone has added.
// The API server's defaults are no difference, nor are labels and annotations that others add.
// The fields that our patcher owns are left to ComparePatch.
func Compare(live, wanted *Object) []Difference {
	return slices.DeleteFunc(rootField(live, wanted).differences(), func(d Difference) bool { return slices.Equal(d.Managers, []string{names.Manager}) })
}

// ComparePatch returns the fields of a patch that a live object lacks or has otherwise, and those that an earlier patch has left.
func ComparePatch(live, patch *Object) []Difference {
	return slices.DeleteFunc(rootField(live, patch).differences(), func(d Difference) bool {
		return d.Added && !slices.Contains(d.Managers, names.Manager)
	})
}

// Conflicts returns the fields that a patch would change and that others own, each with only those managers.
// The API server refuses the whole patch because of any one of them, unless it is forced.
func Conflicts(live, patch *Object) (conflicts []Difference) {
	for _, d := range ComparePatch(live, patch) {
		if d.Managers = lists.Without(d.Managers, []string{names.Manager}); !d.Added && len(d.Managers) > 0 {
			conflicts = append(conflicts, d)
		}
	}
	return conflicts
}

// ComparePatched is Compare for an object that also gets a patch, which may be nil. A field that the patch sets was not added.
// The differences of the patch come last.
func ComparePatched(live, wanted, patch *Object) []Difference {
	if patch == nil {
		return Compare(live, wanted)
	}
	outsidePatch := slices.DeleteFunc(Compare(live, patch), func(d Difference) bool { return !d.Added })
	return append(slices.DeleteFunc(Compare(live, wanted), func(d Difference) bool {
		return d.Added && !slices.ContainsFunc(outsidePatch, func(other Difference) bool { return strings.HasPrefix(d.Path, other.Path) })
	}), ComparePatch(live, patch)...)
}

// A field is one place in the two objects.
type field struct {
	path         string
	live, wanted any
	// byDefault is the wanted value with the defaults of its CRD.
	byDefault any
	owners    owners
	// schema is nil unless the object is of one of Karpenter's kinds, whose defaults are known.
	schema *schema.Structural
}

func rootField(live, wanted *Object) field {
	return field{
		live: WithDefaults(live).Object, wanted: wanted.Object, byDefault: WithDefaults(wanted).Object,
		owners: ownersOf(live), schema: CRDSchema(live.GetKind()),
	}
}

var (
	// notCompared matches what identifies an object or belongs to the server, and the marks that Argo CD and `kubectl rollout restart` leave.
	notCompared       = regexp.MustCompile(`^(apiVersion|kind|status)$|^metadata\.labels\["app\.kubernetes\.io/instance"\]$|/restartedAt"\]$`)
	labelOrAnnotation = regexp.MustCompile(`^metadata\.(labels|annotations)\b`)
	// replacedWhole matches the maps and the lists of named items that one manager owns whole, in the built-in kinds.
	replacedWhole = regexp.MustCompile(`\.(nodeSelector|selector)$|^subjects$`)
	// quantityField matches the fields that the API server may spell another way, such as 500m for 0.5.
	quantityField = regexp.MustCompile(`\.(limits|requests)[.[]|\.(sizeLimit|divisor)$`)
	plainKey      = regexp.MustCompile(`^[a-zA-Z_][\w-]*$`)
)

func (f field) differences() []Difference {
	switch {
	case notCompared.MatchString(f.path), strings.HasPrefix(f.path, "metadata.") && !labelOrAnnotation.MatchString(f.path):
		return nil
	case f.mergesByKey():
		var found []Difference
		for _, key := range SortedKeys(Entries(f.live), Entries(f.wanted)) {
			found = append(found, f.entry(key).differences()...)
		}
		return found
	case f.mergesByName():
		return f.itemDifferences()
	}
	wanted := f.byDefault
	if wanted == nil {
		wanted = f.wanted
	}
	if f.wanted == nil && !f.wasAdded() || f.holds(f.path, f.live, wanted) {
		return nil
	}
	return []Difference{{Path: f.path, Live: f.live, Wanted: wanted, Added: f.wanted == nil, Managers: f.owners.names()}}
}

// wasAdded reports whether a field that only the live object has was written by someone, and is not the API server's doing.
// Of labels and annotations, only those of an earlier patch of ours count.
func (f field) wasAdded() bool {
	if labelOrAnnotation.MatchString(f.path) {
		return slices.Contains(f.owners.names(), names.Manager)
	}
	return slices.ContainsFunc(f.owners, func(o owner) bool { return f.schema != nil || !o.ownsDefaults })
}

// mergesByKey reports whether the field is a map whose entries have managers of their own.
func (f field) mergesByKey() bool {
	isMap := func(value any) bool { return value == nil || Entries(value) != nil }
	if f.schema != nil && f.schema.XMapType != nil && *f.schema.XMapType == "atomic" || f.schema == nil && replacedWhole.MatchString(f.path) {
		return false
	}
	return isMap(f.live) && isMap(f.wanted)
}

// mergesByName reports whether the field is a list such as a pod's containers or variables. Karpenter's kinds have none.
func (f field) mergesByName() bool {
	named := func(list any) bool { return list == nil || Items(list) != nil && len(byName(list)) == len(Items(list)) }
	return f.schema == nil && !replacedWhole.MatchString(f.path) && named(f.live) && named(f.wanted)
}

func byName(list any) map[string]any {
	items := map[string]any{}
	for _, item := range Items(list) {
		if name := Text(item, "name"); name != "" {
			items[name] = item
		}
	}
	return items
}

func (f field) entry(key string) field {
	inner := field{
		path: FieldPath(f.path, key), owners: f.owners.entry(key),
		live: Lookup(f.live, key), wanted: Lookup(f.wanted, key), byDefault: Lookup(f.byDefault, key),
	}
	if f.schema != nil {
		inner.schema = new(f.schema.Properties[key])
	}
	return inner
}

func (f field) itemDifferences() []Difference {
	live, wanted := byName(f.live), byName(f.wanted)
	var found []Difference
	for _, name := range SortedKeys(live, wanted) {
		item := field{path: f.path + "[" + name + "]", live: live[name], wanted: wanted[name], owners: f.owners.item(live[name])}
		switch managers := item.owners.names(); {
		case item.live != nil && item.wanted != nil:
			found = append(found, item.differences()...)
		case item.wanted != nil || len(managers) > 0: // an item without a manager comes from a webhook
			found = append(found, Difference{Path: item.path, Live: item.live, Wanted: item.wanted, Added: item.wanted == nil, Managers: managers})
		}
	}
	return found
}

// holds compares values that are replaced whole. Where the defaults are not known, a live item of a list may have more fields.
func (f field) holds(path string, live, wanted any) bool {
	switch {
	case live == nil && wanted == nil:
		return true
	case Entries(live) != nil || Entries(wanted) != nil:
		keys := SortedKeys(Entries(wanted))
		if f.schema != nil || replacedWhole.MatchString(path) {
			keys = SortedKeys(Entries(live), Entries(wanted))
		}
		return !slices.ContainsFunc(keys, func(key string) bool { return !f.holds(FieldPath(path, key), Lookup(live, key), Lookup(wanted, key)) })
	case Items(live) != nil || Items(wanted) != nil:
		return slices.EqualFunc(Items(live), Items(wanted), func(a, b any) bool { return f.holds(path+"[]", a, b) })
	case live == nil: // the API server drops the zero values of built-in kinds
		return f.schema == nil && reflect.ValueOf(wanted).IsZero()
	case wanted == nil:
		return false
	}
	a, b := fmt.Sprint(live), fmt.Sprint(wanted)
	if quantityField.MatchString(path) {
		x, errX := resource.ParseQuantity(a)
		y, errY := resource.ParseQuantity(b)
		return a == b || errX == nil && errY == nil && x.Cmp(y) == 0
	}
	// kops trims the end of a manifest, which takes the last newline from a text that stands there.
	return a == b || a == strings.TrimRight(b, "\n")
}

// FieldPath adds the key of a map to a path, as in spec.limits or spec.limits["nvidia.com/gpu"].
func FieldPath(parent, key string) string {
	if !plainKey.MatchString(key) {
		return parent + "[" + strconv.Quote(key) + "]"
	}
	return strings.TrimPrefix(parent+"."+key, ".")
}

// SortedKeys returns the keys of all the maps, sorted and each once.
func SortedKeys[M ~map[string]V, V any](all ...M) []string {
	return slices.Sorted(maps.Keys(lists.Merged(all...)))
}
