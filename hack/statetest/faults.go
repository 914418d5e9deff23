package statetest

import (
	"context"
	"errors"
	"io"

	"k8s.io/kops/util/pkg/vfs"
)

// ErrFault is the error of an injected fault.
var ErrFault = errors.New("injected fault")

// Faults counts the writes and removals under a path, and can fail one. Those of the lock do not count.
type Faults struct {
	// Writes is the number so far.
	Writes int
	// FailAt is the write that fails, counting from 1.
	FailAt int
	// LoseReply lets that write take effect before it fails.
	LoseReply bool
	// Before, if set, is called before each write, also of the lock. Its error stops the write.
	Before func(ctx context.Context, file string) error
}

// Under returns a path whose writes, and those of all paths under it, go through f.
func (f *Faults) Under(path vfs.Path) vfs.Path { return faultyPath{path, f} }

func (f *Faults) write(ctx context.Context, file vfs.Path, do func() error) error {
	if f.Before != nil {
		if err := f.Before(ctx, file.Base()); err != nil {
			return err
		}
	}
	if file.Base() == "lock.yaml" {
		return do()
	}
	if f.Writes++; f.Writes != f.FailAt {
		return do()
	}
	if f.LoseReply {
		return errors.Join(do(), ErrFault)
	}
	return ErrFault
}

// inner lets a faultyPath embed a Path and still have the method Path.
type inner = vfs.Path

type faultyPath struct {
	inner
	faults *Faults
}

func (p faultyPath) Join(names ...string) vfs.Path { return p.faults.Under(p.inner.Join(names...)) }

func (p faultyPath) WriteFile(ctx context.Context, data io.ReadSeeker, acl vfs.ACL) error {
	return p.faults.write(ctx, p, func() error { return p.inner.WriteFile(ctx, data, acl) })
}

func (p faultyPath) Remove(ctx context.Context) error {
	return p.faults.write(ctx, p, func() error { return p.inner.Remove(ctx) })
}

func (p faultyPath) ReadTree(ctx context.Context) ([]vfs.Path, error) {
	files, err := p.inner.ReadTree(ctx)
	for i := range files {
		files[i] = p.faults.Under(files[i])
	}
	return files, err
}
