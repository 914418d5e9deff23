package diff

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
)

// matchForms undoes what a new release changes in a package for review. Such a package is rendered without knowing
// what is published, so it has the latest defaults, while `apply` keeps the published ones so that no node is replaced.
func (c *comparison) matchForms() {
	if !slices.ContainsFunc(c.after.AssumedFacts, func(fact string) bool { return strings.HasSuffix(fact, ".userData") }) || c.before.Facts.History.Version != 0 {
		return
	}
	published := history.Of(c.before.Package)
	keeps := func(form api.Form, d history.Default) bool { return slices.Contains(form.Keeps, string(d)) }
	for id, after := range c.after.objects {
		before := c.before.objects[id]
		switch tags, template := kube.Entries(after.get("spec", "tags")), kube.Entries(after.get("spec", "template", "spec")); {
		case id.Kind == kube.NodeClass && keeps(published.NodeClasses[id.Name], history.LaunchTemplateName) && tags["Name"] == nodegroup.KarpenterNameTag(groupOf(after), c.after.Cluster):
			if was := before.get("spec", "tags", "Name"); was == groupOf(after)+"."+c.after.Cluster {
				tags["Name"] = was
			}
		case id.Kind == kube.NodePool && keeps(published.NodePools[id.Name], history.Expiry) && !bytes.Contains(c.after.Files[addons.ConfigFile], []byte("expireAfter")):
			if was := before.get("spec", "template", "spec", "expireAfter"); was == "720h" { // the CRD's default, which both sides have been given
				template["expireAfter"] = was
			}
		}
	}
}

// pinnedFrom returns the SSM parameter or wildcard that a class's image was resolved from, as amiSelectorTerms, or nil.
func pinnedFrom(class *object) any {
	var term any
	if json.Unmarshal([]byte(kube.Text(class.get("metadata", "annotations", names.PinnedFromAnnotation))), &term) != nil {
		return nil
	}
	return []any{term}
}

// pinnedImageDrift judges a class whose image we have pinned. It reports false if the terms must be compared as any others.
func pinnedImageDrift(before, after *object) (effects []Effect, judged bool) {
	was, is := before.get("spec", "amiSelectorTerms"), after.get("spec", "amiSelectorTerms")
	switch from := pinnedFrom(after); {
	case from == nil:
		return nil, false
	case reflect.DeepEqual(from, was), reflect.DeepEqual(was, is):
		return nil, true // Karpenter has resolved the name to the same image
	case reflect.DeepEqual(from, pinnedFrom(before)) && len(kube.Items(was)) == 1 && len(kube.Items(is)) == 1:
		return []Effect{{
			Code: "new-image", Consequence: ReplacesNodes, Reason: "a new image has been published under the name that the group gives",
			Subjects: []string{transition(kube.Text(kube.Items(was)[0], "id"), kube.Text(kube.Items(is)[0], "id"))},
		}}, true
	}
	return nil, false
}
