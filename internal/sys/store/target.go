package store

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
	if record == (TargetRecord{}) {
		return remove(ctx, f.dir.Join(targetFile))
	}
	return f.writeRecord(ctx, targetFile, targetDocument{typeOf("Target"), record})
}
