package store

import (
	"context"
	"errors"
	"fmt"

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

func (f *Folder) writeRecord(ctx context.Context, name string, document any) error {
	data, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	return ensure(ctx, f.dir.Join(name), data)
}
