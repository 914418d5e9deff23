package store

import (
	"context"
	"errors"

	"github.com/kops-karpenter/kops-karpenter/addons"
)

// FindRevision returns the newest of the kept revisions that accept agrees to, or "".
// It skips one that is damaged or gone, and reads no more of them than it must.
func (f *Folder) FindRevision(ctx context.Context, accept func(p *addons.Package, inForce bool) (bool, error)) (string, error) {
	revisions, err := f.recentRevisions(ctx)
	if err != nil {
		return "", err
	}
	for _, revision := range revisions {
		p, inForce := f.inForce, revision == f.Revision()
		if !inForce {
			p, err = readRevision(ctx, f.revisionDir(revision))
			if _, isDamaged := errors.AsType[damaged](err); isDamaged {
				continue
			} else if err != nil {
				return "", err
			}
		}
		if found, err := accept(p, inForce); found || err != nil {
			return revision, err
		}
	}
	return "", nil
}
