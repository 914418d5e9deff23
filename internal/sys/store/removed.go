package store

import (
	"context"
	"errors"

	"k8s.io/kops/util/pkg/vfs"
)

// errMayNotDelete means that S3 has denied a deletion. `kops update cluster` deletes no file, so credentials
// that were made for it may lack the permission. A change must not stop half way because of that.
var errMayNotDelete = errors.New("your AWS credentials lack the permission s3:DeleteObject")

// removedNote takes the place of a file that says something by being there, if that file may not be deleted.
// An empty file would not do, since it could be one that was cut short.
const removedNote = "# This file is no longer in use, and can be deleted.\n"

// isRemoved reports whether the content of a file, as ReadIfExists returns it, stands for no file.
func isRemoved(data []byte) bool { return data == nil || string(data) == removedNote }

// remove deletes a file, or else overwrites it with removedNote.
func remove(ctx context.Context, file vfs.Path) error {
	err := ensure(ctx, file, nil)
	if errors.Is(err, errMayNotDelete) {
		return ensure(ctx, file, []byte(removedNote))
	}
	return err
}
