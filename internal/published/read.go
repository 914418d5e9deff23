package published

import (
	"context"
	"errors"
	"io/fs"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
)

// ReadRendered reads a package that lies in dir as `render` wrote it. If there is none, the error is fs.ErrNotExist.
func ReadRendered(ctx context.Context, dir vfs.Path) (*addons.Package, error) {
	return addons.Read(wholeFiles{ctx, dir})
}

// wholeFiles is as much of a file system as fs.ReadFile needs.
type wholeFiles struct {
	ctx context.Context
	dir vfs.Path
}

func (w wholeFiles) ReadFile(name string) ([]byte, error) { return w.dir.Join(name).ReadFile(w.ctx) }

func (wholeFiles) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

// Previous returns the package that was in force before the present one, or nil.
func (f *Folder) Previous(ctx context.Context) (*addons.Package, error) {
	if !revisionPattern.MatchString(f.previous()) {
		return nil, nil
	}
	p, err := ReadRendered(ctx, f.revisionDir(f.previous()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return p, err
}
