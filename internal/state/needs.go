package state

import (
	"context"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// A Need is a value in an object for which the controller must have something in AWS. It reads as a phrase.
type Need = string

// classNeeds has the fields of an EC2NodeClass from which the controller's policies are derived.
var classNeeds = map[string]string{
	"role":                                     "the node role",
	"instanceProfile":                          "the instance profile",
	"amiSelectorTerms.ssmParameter":            "the SSM parameter",
	"blockDeviceMappings.ebs.kmsKeyID":         "the volume key",
	"placementGroupSelector.id":                "the placement group",
	"placementGroupSelector.name":              "the placement group",
	"capacityReservationSelectorTerms.id":      "the capacity reservation",
	"capacityReservationSelectorTerms.ownerID": "the capacity reservations of",
	"capacityReservationSelectorTerms.tags":    "capacity reservations by tag",
}

func need(what, value string) Need { return strings.TrimSpace(what + " " + value) }

// Needs returns those of a controller with this wiring.
func (w Wiring) Needs() []Need {
	var needs []Need
	if w.Queue != "" {
		needs = append(needs, need("the queue", w.Queue))
	}
	if w.Role != "" {
		needs = append(needs, need("the role", w.Role))
	}
	for gate := range strings.SplitSeq(w.Gates, ",") {
		if name, on := strings.CutSuffix(gate, "=true"); on {
			needs = append(needs, need("the feature gate", name))
		}
	}
	return needs
}

// NeedsOf returns the needs of the controller and the node classes among objects or patches.
func NeedsOf(objects []*kube.Object) []Need {
	return append(WiringOf(objects).Needs(), ClassNeeds(objects)...)
}

// ClassNeeds returns the needs of the node classes alone.
func ClassNeeds(objects []*kube.Object) []Need {
	var needs []Need
	for _, class := range kube.OfKind(objects, kube.NodeClass) {
		for path, what := range classNeeds {
			for _, value := range valuesAt(class.Object["spec"], strings.Split(path, ".")) {
				text, _ := value.(string)
				needs = append(needs, need(what, text))
			}
		}
	}
	slices.Sort(needs)
	return needs
}

// valuesAt follows a path through each item of any list on the way.
func valuesAt(value any, path []string) []any {
	if list, ok := value.([]any); ok {
		var values []any
		for _, item := range list {
			values = append(values, valuesAt(item, path)...)
		}
		return values
	}
	switch fields, _ := value.(map[string]any); {
	case value == nil:
		return nil
	case len(path) == 0:
		return []any{value}
	default:
		return valuesAt(fields[path[0]], path[1:])
	}
}

// Needs returns those of the running controller, and of the classes that we have made or patched.
// A class that is being deleted counts, since its finalizer has work to do in AWS.
func (c *Client) Needs(ctx context.Context) ([]Need, error) {
	wirings, err := c.Wirings(ctx)
	if err != nil {
		return nil, err
	}
	var needs []Need
	for _, w := range wirings {
		needs = append(needs, w.Needs()...)
	}
	classes, err := c.List(ctx, kube.NodeClass, "")
	return append(needs, ClassNeeds(kube.Filter(classes, func(class *kube.Object) bool {
		return class.GetLabels()[names.ManagedByLabel] == names.Manager || kube.IsPatched(class)
	}))...), err
}
