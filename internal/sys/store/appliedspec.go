package store

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
)

const appliedSpecFile = "applied-spec.yaml"

// An AppliedSpec has, for each pool that kops makes, the spec that kops made it from. kops keeps no copy of a group
// as it was applied, so without this nothing but a run of kops shows that an edit is pending.
type AppliedSpec map[string]AppliedGroup

// An AppliedGroup is the record of one group.
type AppliedGroup struct {
	// Outcome is a digest of the pool and class that kops had made. Once that has changed, the record is out of date.
	Outcome string          `json:"outcome"`
	Record  api.GroupRecord `json:"record"`
}

type appliedSpecDocument struct {
	metav1.TypeMeta
	Groups AppliedSpec `json:"groups"`
}

// AppliedSpec returns the stored record. One that cannot be read counts as none, since the next update writes it anew.
func (f *Folder) AppliedSpec(ctx context.Context) (AppliedSpec, error) {
	data, err := ReadIfExists(ctx, f.dir.Join(appliedSpecFile))
	var stored appliedSpecDocument
	if yaml.Unmarshal(data, &stored) != nil || stored.APIVersion != api.Version {
		stored.Groups = nil
	}
	return stored.Groups, err
}

// SetAppliedSpec stores a record, or removes it if that is empty.
func (f *Folder) SetAppliedSpec(ctx context.Context, groups AppliedSpec) error {
	if len(groups) == 0 {
		return remove(ctx, f.dir.Join(appliedSpecFile))
	}
	data, err := yaml.Marshal(appliedSpecDocument{metav1.TypeMeta{APIVersion: api.Version, Kind: "AppliedSpec"}, groups})
	if err != nil {
		return err
	}
	return ensure(ctx, f.dir.Join(appliedSpecFile), data)
}
