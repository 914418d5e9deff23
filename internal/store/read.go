package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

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

func (w wholeFiles) ReadFile(name string) ([]byte, error) { return Read(w.ctx, w.dir.Join(name)) }

func (wholeFiles) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

// sdkNoise is what the AWS SDK says of a request besides the cause of its failure.
var sdkNoise = regexp.MustCompile(`(?s)^.*?operation error S3: \w+, |exceeded maximum number of attempts, \d+, |` +
	`https response error StatusCode: \d+, |(RequestID|HostID): [^,]*, |request send failed, \w+ "[^"]*": |api error |` +
	`get identity: get credentials: |, operation error ec2imds: .*`)

// Read returns the content of a file. kops passes on the errors of S3 as text, so they are cut down as text.
func Read(ctx context.Context, file vfs.Path) ([]byte, error) {
	data, err := file.ReadFile(ctx)
	if err != nil && ctx.Err() == nil && sdkNoise.MatchString(err.Error()) {
		return nil, fmt.Errorf("cannot read %s: %s\nCheck the address, your AWS credentials and the network", file.Path(), sdkNoise.ReplaceAllString(err.Error(), ""))
	}
	return data, err
}

// RevisionAt returns the revision that the channel at a URL points into. It reads the URL as the control plane does.
func RevisionAt(channelURL string) (string, error) {
	data, err := vfs.Context.ReadFile(channelURL)
	if err != nil {
		return "", errors.New(sdkNoise.ReplaceAllString(err.Error(), ""))
	}
	f := &Folder{raw: data}
	if err := f.parseChannel(); err != nil {
		return "", err
	}
	return f.Revision(), nil
}
