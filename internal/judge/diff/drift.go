package diff

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// selectors are the fields of a class that Karpenter resolves in AWS and checks against each instance.
var selectors = []struct {
	field, reason string
	// canGrow is set if an instance needs to match only one term, so that another term drifts nothing.
	canGrow bool
}{
	{"amiSelectorTerms", "the image changes, so all nodes are replaced, unless the new terms select the same image", false},
	{"securityGroupSelectorTerms", "the security groups change, so all nodes are replaced, unless the new terms select the same groups", false},
	{"subnetSelectorTerms", "the nodes in a subnet that is no longer selected are replaced", true},
	{"capacityReservationSelectorTerms", "the nodes in a reservation that is no longer selected are replaced", true},
}

// poolDrift says whether the change in a NodePool makes Karpenter replace its nodes.
func poolDrift(before, after *object) []Effect {
	if reflect.DeepEqual(before.get("spec"), after.get("spec")) {
		return nil
	}
	if effects := hashDrift(before, after, poolHash, "template.metadata", "template.spec"); len(effects) > 0 {
		return effects
	}
	narrowed, err := narrowedRequirements(before, after)
	if err != nil {
		return unreadableSpecEffect(err)
	}
	if len(narrowed) == 0 {
		return nil
	}
	return []Effect{{Code: "requirements-narrow", Consequence: ReplacesNodes, May: true, Reason: "the nodes that do not meet the narrower requirements are replaced", Subjects: narrowed}}
}

// classDrift says whether the change in an EC2NodeClass makes Karpenter replace the nodes of a pool that uses it.
func classDrift(before, after *object) []Effect {
	if reflect.DeepEqual(before.get("spec"), after.get("spec")) {
		return nil
	}
	if before == nil || after == nil || before.patch != after.patch {
		return []Effect{{Code: "class-unseen", Consequence: ReplacesNodes, May: true, Reason: "only one of the packages holds the pool's class"}}
	}
	var effects []Effect
	if was := before.get("spec", "userData"); userdata.IsStandIn(asString(was)) != userdata.IsStandIn(asString(after.get("spec", "userData"))) {
		effects = []Effect{{Code: "user-data-unseen", Consequence: ReplacesNodes, May: true, Reason: "one package has only a stand-in for the user data, so that cannot be compared"}}
		after = &object{id: after.id, fields: asMap(withValue(after.fields, []string{"spec", "userData"}, was))}
	}
	if hashed := hashDrift(before, after, classHash, ""); len(hashed) > 0 {
		return hashed
	}
	ofImage, imageIsJudged := pinnedImageDrift(before, after)
	effects = append(effects, ofImage...)
	for _, selector := range selectors {
		if imageIsJudged && selector.field == "amiSelectorTerms" {
			continue
		}
		terms := func(o *object) any { return map[string]any{selector.field: o.get("spec", selector.field)} }
		drifts := func(f Field) bool { return !selector.canGrow || asMap(f.Old) != nil }
		if slices.ContainsFunc(compareFields(terms(before), terms(after)), drifts) {
			effects = append(effects, Effect{Code: "selector-changes", Consequence: ReplacesNodes, May: true, Reason: selector.reason, Subjects: []string{"spec." + selector.field}})
		}
	}
	return effects
}

// hashDrift asks Karpenter's own hash. To name the cause, it tries each field under the parents alone.
func hashDrift(before, after *object, hash func(spec any) (string, error), parents ...string) []Effect {
	oldSpec, newSpec := before.get("spec"), after.get("spec")
	oldHash, err := hash(oldSpec)
	if err != nil {
		return unreadableSpecEffect(err)
	}
	newHash, err := hash(newSpec)
	if err != nil {
		return unreadableSpecEffect(err)
	}
	if oldHash == newHash {
		return nil
	}
	var causes []string
	for _, parent := range parents {
		dir := strings.FieldsFunc(parent, func(r rune) bool { return r == '.' })
		for _, key := range keys(asMap(kube.Lookup(oldSpec, dir...)), asMap(kube.Lookup(newSpec, dir...))) {
			path := append(slices.Clip(dir), key)
			value := kube.Lookup(newSpec, path...)
			if reflect.DeepEqual(value, kube.Lookup(oldSpec, path...)) {
				continue
			}
			if alone, err := hash(withValue(oldSpec, path, value)); err != nil || alone != oldHash {
				causes = append(causes, "spec."+strings.Join(path, "."))
			}
		}
	}
	return []Effect{{Code: "hash-changes", Consequence: ReplacesNodes, Reason: "Karpenter's hash of the " + after.id.Kind + " changes", Subjects: causes}}
}

// withValue returns a copy of root that has the value at the path.
func withValue(root any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	copied := merged(asMap(root))
	copied[path[0]] = withValue(copied[path[0]], path[1:], value)
	return copied
}

func unreadableSpecEffect(err error) []Effect {
	return []Effect{{Code: "unreadable-spec", Consequence: ReplacesNodes, May: true, Reason: "this release cannot read the spec, so it cannot tell", Subjects: []string{err.Error()}}}
}

func poolHash(spec any) (string, error) {
	var pool karpv1.NodePool
	if err := decode(spec, &pool.Spec); err != nil {
		return "", err
	}
	return pool.Hash(), nil
}

// knownAlias guards Karpenter's hash, which ends the process on any other.
var knownAlias = regexp.MustCompile(`^(al2|al2023|bottlerocket|windows2019|windows2022|windows2025)@[^@]*$`)

func classHash(spec any) (string, error) {
	var class awsv1.EC2NodeClass
	if err := decode(spec, &class.Spec); err != nil {
		return "", err
	}
	for _, term := range class.Spec.AMISelectorTerms {
		if term.Alias != "" && !knownAlias.MatchString(term.Alias) {
			return "", fmt.Errorf("unknown image alias %q", term.Alias)
		}
	}
	return class.Hash(nil), nil
}

// decode is strict, since a field that our Karpenter does not know may be one that a later one hashes.
func decode(value, into any) error {
	decoder := json.NewDecoder(strings.NewReader(compact(value)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
