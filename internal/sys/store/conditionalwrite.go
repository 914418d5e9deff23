package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"k8s.io/kops/util/pkg/vfs"
)

// ErrChanged means that a file was not written, because it no longer held what had been read.
var ErrChanged = errors.New("something else changed it while this command ran")

// swap writes data to a file that holds old. Nil stands for no file, on either side.
// On S3 this is one atomic step. Other stores are compared just before the write, which misses only a simultaneous one.
func swap(ctx context.Context, file vfs.Path, old, data []byte) error {
	err := errors.ErrUnsupported
	if object, ok := onS3(file); ok {
		_, err = call(ctx, verbFor(data), file.Path(), func(ctx context.Context) (any, error) { return nil, swapOnS3(ctx, object, old, data) })
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = compareAndPut(ctx, file, old, data)
	}
	if !errors.Is(err, ErrChanged) {
		return err
	}
	// A write whose reply was lost is sent again, and then fails on its own result.
	if current, readErr := ReadIfExists(ctx, file); readErr == nil && sameContent(current, data) {
		return nil
	}
	return fmt.Errorf("%s: %w", file.Path(), err)
}

func compareAndPut(ctx context.Context, file vfs.Path, old, data []byte) error {
	current, err := ReadIfExists(ctx, file)
	switch {
	case err != nil:
		return err
	case !sameContent(current, old):
		return ErrChanged
	}
	return put(ctx, file, data)
}

// onS3 returns a file as an object of S3, if it is one. kops has the same type for the stores of other clouds.
func onS3(file vfs.Path) (*vfs.S3Path, bool) {
	object, ok := file.(*vfs.S3Path)
	return object, ok && strings.HasPrefix(file.Path(), "s3://")
}

// deleteOnS3 tells a denial from other failures, which kops's VFS does not.
func deleteOnS3(ctx context.Context, object *vfs.S3Path, ifMatch *string) error {
	b, err := openBucket(ctx, object)
	if err != nil {
		return err
	}
	_, err = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new(object.Bucket()), Key: new(object.Key()), IfMatch: ifMatch})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "AccessDenied" {
		return errMayNotDelete
	}
	return err
}

// swapOnS3 uses S3's conditional writes, which kops's VFS does not offer.
func swapOnS3(ctx context.Context, object *vfs.S3Path, old, data []byte) error {
	b, err := openBucket(ctx, object)
	if err != nil {
		return err
	}
	bucket, key := new(object.Bucket()), new(object.Key())
	var ifMatch, ifNoneMatch *string
	if old == nil {
		ifNoneMatch = new("*")
	} else if ifMatch, err = b.etagOf(ctx, bucket, key, old); err != nil {
		return conditionError(err)
	}
	if data == nil {
		return conditionError(deleteOnS3(ctx, object, ifMatch))
	}
	_, err = b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: bucket, Key: key, Body: bytes.NewReader(data), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch,
		ServerSideEncryption: b.encryption, ACL: s3types.ObjectCannedACL(strings.TrimSpace(os.Getenv("KOPS_STATE_S3_ACL"))),
	})
	return conditionError(err)
}

// etagOf returns the ETag of an object, if it holds want. Under a KMS key, an ETag cannot be worked out from the content.
func (b *bucket) etagOf(ctx context.Context, bucket, key *string, want []byte) (*string, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key})
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	current, err := io.ReadAll(out.Body)
	if err == nil && !bytes.Equal(current, want) {
		err = ErrChanged
	}
	return out.ETag, err
}

func conditionError(err error) error {
	var response interface{ HTTPStatusCode() int }
	if errors.As(err, &response) {
		switch response.HTTPStatusCode() {
		case http.StatusPreconditionFailed, http.StatusConflict, http.StatusNotFound:
			return ErrChanged
		case http.StatusNotImplemented:
			return errors.ErrUnsupported
		}
	}
	return err
}

// A bucket is written to as kops would: with the same endpoint, credentials and encryption.
type bucket struct {
	client     *s3.Client
	encryption s3types.ServerSideEncryption
}

// buckets holds each *bucket by its endpoint and name.
var buckets sync.Map

func openBucket(ctx context.Context, object *vfs.S3Path) (*bucket, error) {
	endpoint := os.Getenv("S3_ENDPOINT")
	id := endpoint + "/" + object.Bucket()
	if known, ok := buckets.Load(id); ok {
		return known.(*bucket), nil
	}
	region, err := object.Region(ctx)
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, err
	}
	b := &bucket{client: s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint == "" {
			o.EndpointResolverV2 = &vfs.ResolverV2{}
			return
		}
		o.BaseEndpoint, o.UsePathStyle = &endpoint, true
		o.Credentials = credentials.NewStaticCredentialsProvider(os.Getenv("S3_ACCESS_KEY_ID"), os.Getenv("S3_SECRET_ACCESS_KEY"), "")
	})}
	// Like kops, ask for encryption unless the bucket is seen to have a default.
	if _, err := b.client.GetBucketEncryption(ctx, &s3.GetBucketEncryptionInput{Bucket: new(object.Bucket())}); err != nil {
		b.encryption = s3types.ServerSideEncryptionAes256
	}
	if ctx.Err() == nil {
		buckets.Store(id, b)
	}
	return b, ctx.Err()
}
