package store

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	var stored appliedSpecDocument
	if err := f.readRecord(ctx, appliedSpecFile, &stored); !errors.Is(err, errUnreadable) {
		return stored.Groups, err
	}
	return nil, nil
}

// SetAppliedSpec stores a record, or removes it if that is empty.
func (f *Folder) SetAppliedSpec(ctx context.Context, groups AppliedSpec) error {
	if len(groups) == 0 {
		return remove(ctx, f.dir.Join(appliedSpecFile))
	}
	return f.writeRecord(ctx, appliedSpecFile, appliedSpecDocument{typeOf("AppliedSpec"), groups})
}
