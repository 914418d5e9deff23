package store

import (
	"context"

	"github.com/kops-karpenter/kops-karpenter/api"
)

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
