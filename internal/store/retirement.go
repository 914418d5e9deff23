package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
)

// retirementFile exists while revoking waits.
const retirementFile = "retirement.yaml"

// A Retirement is what earlier packages needed of AWS, and the cluster may still use.
// It outlives their revisions, and has the time that the state store cannot tell.
type Retirement struct {
	Needs []string `json:"needs"`
	// Since is when they were first seen to be no longer delivered. It is zero while they are, or are seen in use.
	Since time.Time `json:"since,omitzero"`
	// Lingers is set if a dropped node class has one of them. No length of time shows that a class has gone.
	Lingers bool `json:"lingers,omitempty"`
}

type retirementNote struct {
	metav1.TypeMeta
	Retirement
}

// Retirement returns the one under way, which is empty if there is none.
func (f *Folder) Retirement(ctx context.Context) (Retirement, error) {
	var note retirementNote
	file := f.dir.Join(retirementFile)
	data, err := ReadIfExists(ctx, file)
	if err != nil || data == nil {
		return Retirement{}, err
	}
	if err := yaml.Unmarshal(data, &note); err != nil {
		return Retirement{}, fmt.Errorf("%s: %w", file.Path(), err)
	}
	if note.APIVersion != api.Version {
		return Retirement{}, fmt.Errorf("%s: the format is %q, and this release reads %s", file.Path(), note.APIVersion, api.Version)
	}
	return note.Retirement, nil
}

// SetRetirement stores r, or ends the one under way if r has no needs.
func (f *Folder) SetRetirement(ctx context.Context, r Retirement) error {
	file := f.dir.Join(retirementFile)
	if len(r.Needs) == 0 {
		if _, err := Read(ctx, file); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return file.Remove(ctx)
	}
	data, err := yaml.Marshal(retirementNote{metav1.TypeMeta{APIVersion: api.Version, Kind: "Retirement"}, r})
	if err != nil {
		return err
	}
	return ensure(ctx, file, data)
}
