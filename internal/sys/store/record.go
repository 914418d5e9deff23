package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
)

// This file reads and writes the small files that lie beside the channel.

// errUnreadable is the error for such a file that is damaged, or comes from a later release.
var errUnreadable = errors.New("this release cannot read it; use the release that wrote it, or remove the file")

func typeOf(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: api.Version, Kind: kind} }

// readRecord leaves a document as it is if there is no such file.
func (f *Folder) readRecord(ctx context.Context, name string, document any) error {
	data, err := ReadIfExists(ctx, f.dir.Join(name))
	if err != nil || isRemoved(data) {
		return err
	}
	var meta metav1.TypeMeta
	if yaml.Unmarshal(data, &meta) != nil || meta.APIVersion != api.Version || yaml.Unmarshal(data, document) != nil {
		return fmt.Errorf("%s: %w", f.dir.Join(name).Path(), errUnreadable)
	}
	return nil
}

// writeRecord stores a document, or removes the file if there is nothing to say.
func (f *Folder) writeRecord(ctx context.Context, name string, document any, empty bool) error {
	if empty {
		return remove(ctx, f.dir.Join(name))
	}
	data, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	return ensure(ctx, f.dir.Join(name), data)
}

const pausesFile = "pauses.yaml"

// Pauses has the pools whose rollout a user has paused, by their names.
type Pauses map[string]Pause

// A Pause says who has paused a pool, and when.
type Pause struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

type pausesDocument struct {
	metav1.TypeMeta
	Pools Pauses `json:"pools"`
}

// Pauses returns the stored pauses. A file that cannot be read is an error, since to pass over it would resume every pool.
func (f *Folder) Pauses(ctx context.Context) (Pauses, error) {
	var stored pausesDocument
	err := f.readRecord(ctx, pausesFile, &stored)
	return stored.Pools, err
}

// SetPauses stores the pauses, or removes the file if there are none.
func (f *Folder) SetPauses(ctx context.Context, pauses Pauses) error {
	return f.writeRecord(ctx, pausesFile, pausesDocument{typeOf("Pauses"), pauses}, len(pauses) == 0)
}

// targetFile says who changes our AWS resources. It lies beside the revisions, since Terraform makes the resources before the first is published.
const targetFile = "target.yaml"

// A Target says who changes resources in AWS, as kops's flag of that name does.
type Target string

// The targets.
const (
	Direct    Target = "direct"
	Terraform Target = "terraform"
)

// A TargetRecord is the target that our AWS resources were last changed with. It is zero if none is recorded.
type TargetRecord struct {
	Target Target `json:"target"`
	// Out is the folder under which the Terraform target wrote the package.
	Out string `json:"out,omitempty"`
	// KopsOut is the folder to which `apply` has had kops write its Terraform output, if it has.
	KopsOut string `json:"kopsOut,omitempty"`
	// Damaged is set if there is a record, and it cannot be read.
	Damaged bool `json:"-"`
}

type targetDocument struct {
	metav1.TypeMeta
	TargetRecord
}

// Target returns the recorded target.
func (f *Folder) Target(ctx context.Context) (TargetRecord, error) {
	var stored targetDocument
	err := f.readRecord(ctx, targetFile, &stored)
	if errors.Is(err, errUnreadable) || stored.APIVersion != "" && stored.Target != Direct && stored.Target != Terraform {
		return TargetRecord{Damaged: true}, nil
	}
	return stored.TargetRecord, err
}

// SetTarget stores a record, or removes it if that is zero.
func (f *Folder) SetTarget(ctx context.Context, record TargetRecord) error {
	return f.writeRecord(ctx, targetFile, targetDocument{typeOf("Target"), record}, record == TargetRecord{})
}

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
	return f.writeRecord(ctx, appliedSpecFile, appliedSpecDocument{typeOf("AppliedSpec"), groups}, len(groups) == 0)
}
