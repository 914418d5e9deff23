package state

import (
	"context"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/specrecord"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// PoolEdits says which of the pools that kops makes it will change when it next runs.
type PoolEdits struct {
	// Pending names the edited fields, by the name of the group.
	Pending map[string][]string
	// Recorded is the stored record of the applied spec, and Present is what that would be if kops had applied the spec as it is now.
	Recorded, Present store.AppliedSpec
}

// poolEdits compares each group that kops makes a pool of with the record of what kops made that pool from.
// The record counts only while the pool is still the same: otherwise kops has run since.
func (r *reader) poolEdits(ctx context.Context) (edits PoolEdits, err error) {
	if edits.Recorded, err = r.folder.AppliedSpec(ctx); err != nil {
		return edits, err
	}
	edits.Pending, edits.Present = map[string][]string{}, store.AppliedSpec{}
	spec := specrecord.Spec{Cluster: r.stored.Spec, Groups: r.stored.Groups}
	spec.Kops, _ = release.Parse(r.stored.KopsVersion)                      // KopsPools is empty for a version that is not known
	spec.Kubernetes, _ = release.Parse(spec.Cluster.Spec.KubernetesVersion) // a render reports one that is not valid
	for _, group := range r.stored.Groups {
		made := lists.Filter(r.Bootstrap.Value.KopsAddon, func(o *kube.Object) bool { return kube.IsPoolOrClass(o) && o.GetName() == group.Name })
		if len(made) == 0 || !slices.Contains(r.Spec.Value.KopsPools, group.Name) {
			continue
		}
		manifest, err := kube.Marshal(made...)
		if err != nil {
			return edits, err
		}
		present := store.AppliedGroup{Outcome: specrecord.Outcome(manifest), Record: spec.OfKopsPool(group)}
		var fields []string
		if recorded := edits.Recorded[group.Name]; recorded.Outcome == present.Outcome {
			fields = specrecord.Edits(recorded.Record, present.Record)
		} else if hasOtherImage(made, group) {
			fields = []string{"image"}
		}
		if edits.Present[group.Name] = present; len(fields) > 0 {
			edits.Pending[group.Name] = fields
		}
	}
	return edits, nil
}

// hasOtherImage reports whether the class that kops has made selects another image than its group now names. That needs no record.
func hasOtherImage(made []*kube.Object, group *kops.InstanceGroup) bool {
	want, _ := nodegroup.ImageTerm(strings.TrimSpace(group.Spec.Image))
	return group.Spec.Image != "" && slices.ContainsFunc(kube.OfKind(made, kube.NodeClass), func(class *kube.Object) bool {
		return slices.ContainsFunc(kube.Items(class.Object, "spec", cloud.ImageTerms), func(term any) bool {
			return kube.Text(term, "id")+kube.Text(term, "name")+kube.Text(term, "ssmParameter") != want.ID+want.Name+want.SSMParameter
		})
	})
}
