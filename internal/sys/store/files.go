package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// defaultTimeout bounds each call to the store. Our largest file, the CRDs, has about half a megabyte.
const defaultTimeout = time.Minute

type timeoutKey struct{}

// WithTimeout returns a context under which each call to the store has another timeout.
func WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

// sdkNoise is what the AWS SDK says of a request besides the cause of its failure.
// kops passes on the errors of S3 as text, so they are cut down as text.
var sdkNoise = regexp.MustCompile(`(?s)^.*?operation error S3: \w+, |exceeded maximum number of attempts, \d+, |` +
	`https response error StatusCode: \d+, |(RequestID|HostID): [^,]*, |request send failed, \w+ "[^"]*": |api error |` +
	`get identity: get credentials: |, operation error ec2imds: .*`)

// An s3Error is shown without sdkNoise.
type s3Error struct{ cause error }

func (e s3Error) Error() string { return sdkNoise.ReplaceAllString(e.cause.Error(), "") }

func (e s3Error) Unwrap() error { return e.cause }

// call does something to a file within the timeout. The verb goes into the error.
func call[T any](ctx context.Context, verb, location string, do func(context.Context) (T, error)) (T, error) {
	timeout, _ := ctx.Value(timeoutKey{}).(time.Duration)
	value, err := parallel.Within(ctx, cmp.Or(timeout, defaultTimeout), location, do)
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, ErrChanged), ctx.Err() != nil:
		return value, err
	case strings.HasPrefix(location, "s3://") && !errors.Is(err, errMayNotDelete):
		return value, fmt.Errorf("cannot %s %s: %w\nCheck the address, your AWS credentials and the network", verb, location, s3Error{err})
	default:
		return value, fmt.Errorf("cannot %s %s: %w", verb, location, err)
	}
}

// Read returns the content of a file. If there is none, the error is fs.ErrNotExist.
func Read(ctx context.Context, file vfs.Path) ([]byte, error) {
	return call(ctx, "read", file.Path(), file.ReadFile)
}

// ReadIfExists returns the content of a file, or nil if there is no such file.
func ReadIfExists(ctx context.Context, file vfs.Path) ([]byte, error) {
	data, err := Read(ctx, file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case data == nil:
		return []byte{}, nil
	}
	return data, nil
}

// listTree returns all the files under a folder, which need not exist.
func listTree(ctx context.Context, dir vfs.Path) ([]vfs.Path, error) {
	files, err := call(ctx, "list", dir.Path(), dir.ReadTree)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return files, err
}

// sameContent tells an empty file from none, which is nil.
func sameContent(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// put writes a file, or removes it if data is nil. It does not ask for the lock.
func put(ctx context.Context, file vfs.Path, data []byte) error {
	_, err := call(ctx, verbFor(data), file.Path(), func(ctx context.Context) (any, error) {
		if data != nil {
			return nil, file.WriteFile(ctx, bytes.NewReader(data), nil)
		}
		if object, ok := onS3(file); ok {
			return nil, deleteOnS3(ctx, object, nil)
		}
		return nil, file.Remove(ctx)
	})
	if data == nil && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// verbFor says what it is to give a file the content data.
func verbFor(data []byte) string {
	if data == nil {
		return "delete"
	}
	return "write"
}

// ensure gives a file the content data, or removes it if data is nil. It writes only if it has to.
func ensure(ctx context.Context, file vfs.Path, data []byte) error {
	current, err := ReadIfExists(ctx, file)
	if err != nil || sameContent(current, data) {
		return err
	}
	if err := CheckLock(ctx); err != nil {
		return err
	}
	return put(ctx, file, data)
}

// replace is ensure for a file that others may write. It fails with ErrChanged unless the file still holds old.
func replace(ctx context.Context, file vfs.Path, old, data []byte) error {
	if err := CheckLock(ctx); err != nil {
		return err
	}
	return swap(ctx, file, old, data)
}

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
