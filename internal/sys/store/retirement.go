package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

const (
	// retirementFile exists while revoking waits.
	retirementFile    = "retirement.yaml"
	retirementVersion = "kops-karpenter/v1alpha2"
)

// A Retirement is what earlier packages needed of AWS, and the cluster may still use.
// It is kept beside the channel, since those packages may be removed before the cluster has let go.
type Retirement struct {
	Needs []release.Need `json:"needs"`
	// UndeliveredSince is when they were first seen to be no longer delivered. It is zero while they are, or are seen in use.
	UndeliveredSince time.Time `json:"undeliveredSince,omitzero"`
	// OfDroppedClass is set if a node class that has left the package has one of them. Such a class can take any time to go.
	OfDroppedClass bool `json:"ofDroppedClass,omitempty"`
	// Incomplete is set if this file or an earlier package was damaged, so that Needs may lack some.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Empty reports whether nothing waits to be retired.
func (r Retirement) Empty() bool { return len(r.Needs) == 0 && !r.Incomplete }

type retirementDocument struct {
	metav1.TypeMeta
	Retirement
}

// Retirement returns the one under way, which is empty if there is none.
func (f *Folder) Retirement(ctx context.Context) (Retirement, error) {
	file := f.dir.Join(retirementFile)
	data, err := ReadIfExists(ctx, file)
	if err != nil || isRemoved(data) {
		return Retirement{}, err
	}
	var r Retirement
	var meta metav1.TypeMeta
	switch err = yaml.Unmarshal(data, &meta); {
	case err != nil || meta.Kind == "":
	case meta.APIVersion == retirementVersion:
		err = yaml.Unmarshal(data, &r)
	case meta.APIVersion == api.Version:
		r, err = parseFirstRetirement(data)
	default:
		return r, fmt.Errorf("%s: the format is %q, and this release reads %s and %s", file.Path(), meta.APIVersion, api.Version, retirementVersion)
	}
	if err != nil || r.Empty() || slices.ContainsFunc(r.Needs, func(need release.Need) bool { return !need.Kind.Known() }) {
		return Retirement{Incomplete: true}, nil //nolint:nilerr // a damaged file is a state of its own, which holds revoking back
	}
	return r, nil
}

// firstNeeds maps the words with which v1alpha1 began each need to its kind. A name followed them.
var firstNeeds = map[string]release.NeedKind{
	"the queue ":                    release.NeedQueue,
	"the role ":                     release.NeedRole,
	"the feature gate ":             release.NeedFeatureGate,
	"the node role ":                release.NeedNodeRole,
	"the instance profile ":         release.NeedInstanceProfile,
	"the SSM parameter ":            release.NeedParameter,
	"the volume key ":               release.NeedVolumeKey,
	"the placement group ":          release.NeedPlacementGroups,
	"the capacity reservation ":     release.NeedReservations,
	"the capacity reservations of ": release.NeedReservations,
	"capacity reservations by tag":  release.NeedReservations,
}

// parseFirstRetirement reads v1alpha1, which stored each need as a phrase.
func parseFirstRetirement(data []byte) (Retirement, error) {
	var old struct {
		Needs   []string  `json:"needs"`
		Since   time.Time `json:"since"`
		Lingers bool      `json:"lingers"`
	}
	err := yaml.Unmarshal(data, &old)
	r := Retirement{UndeliveredSince: old.Since, OfDroppedClass: old.Lingers}
	for _, phrase := range old.Needs {
		var need release.Need
		for words, kind := range firstNeeds {
			if name, ok := strings.CutPrefix(phrase, words); ok {
				need = release.Need{Kind: kind, Name: name}
			}
		}
		if need.Kind == release.NeedPlacementGroups || need.Kind == release.NeedReservations {
			need.Name = ""
		}
		r.Needs = append(r.Needs, need)
	}
	return r, err
}

// SetRetirement stores r, or ends the one under way if r is empty.
func (f *Folder) SetRetirement(ctx context.Context, r Retirement) error {
	return f.writeRecord(ctx, retirementFile, retirementDocument{metav1.TypeMeta{APIVersion: retirementVersion, Kind: "Retirement"}, r}, r.Empty())
}

// handoverFile exists from the move to standalone mode until the patches of extend mode are removed.
const handoverFile = "handover.yaml"

const handoverNote = "# The patches of extend mode are still in the cluster. `kops-karpenter apply --yes` removes them.\n" +
	"apiVersion: " + api.Version + "\nkind: Handover\n"

// HandingOver reports whether patches wait to be removed.
func (f *Folder) HandingOver(ctx context.Context) (bool, error) {
	note, err := ReadIfExists(ctx, f.dir.Join(handoverFile))
	return !isRemoved(note), err
}

// BeginHandover notes that patches are about to leave the package.
func (f *Folder) BeginHandover(ctx context.Context) error {
	return ensure(ctx, f.dir.Join(handoverFile), []byte(handoverNote))
}

// EndHandover notes that they have been removed.
func (f *Folder) EndHandover(ctx context.Context) error {
	return remove(ctx, f.dir.Join(handoverFile))
}
