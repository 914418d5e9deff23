package store

import (
	"context"

	"github.com/kops-karpenter/kops-karpenter/api"
)

// handoverFile exists from the move to standalone mode until the patches of extend mode are given back.
const handoverFile = "handover.yaml"

const handoverNote = "# The patches of extend mode are still in the cluster. `kops-karpenter update --yes` gives them back.\n" +
	"apiVersion: " + api.Version + "\nkind: Handover\n"

// HandingOver reports whether patches wait to be given back.
func (f *Folder) HandingOver(ctx context.Context) (bool, error) {
	note, err := ReadIfExists(ctx, f.dir.Join(handoverFile))
	return note != nil, err
}

// BeginHandover notes that patches are about to leave the package.
func (f *Folder) BeginHandover(ctx context.Context) error {
	return ensure(ctx, f.dir.Join(handoverFile), []byte(handoverNote))
}

// EndHandover notes that they have been given back.
func (f *Folder) EndHandover(ctx context.Context) error {
	return ensure(ctx, f.dir.Join(handoverFile), nil)
}
