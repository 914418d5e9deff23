package store

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// A Rehearsal has what `kops update cluster --yes` would write, as kops itself has worked it out.
type Rehearsal struct {
	// Files has those of the state store, by their bucket and key, as in state/prod.example.com/kops-version.txt.
	Files map[string][]byte
	// LaunchTemplates has those of the autoscaling groups, by their names.
	LaunchTemplates map[string]LaunchTemplate
}

// A LaunchTemplate is what a node of an autoscaling group boots from.
type LaunchTemplate struct {
	Image    string
	UserData []byte
}

// After returns the cluster as kops will leave it. Our own folder and the additional objects are still read from the state store.
func (c *Cluster) After(ctx context.Context, rehearsal *Rehearsal) (*Cluster, error) {
	after := *c
	after.Rehearsal = rehearsal
	if err := after.readApplied(ctx); err != nil {
		return nil, err
	}
	if after.Completed == nil || after.KopsVersion == "" {
		return nil, errors.New("kops's output lacks the files of the state store")
	}
	return &after, nil
}

// kopsFile returns a file that `kops update cluster` writes, or nil. Each is read once, since several checks need the same ones.
func (c *Cluster) kopsFile(ctx context.Context, file vfs.Path) ([]byte, error) {
	if c.Rehearsal != nil {
		return c.Rehearsal.Files[keyOf(file)], nil
	}
	if data, found := c.read.kopsFiles.Load(file.Path()); found {
		return data.([]byte), nil
	}
	data, err := ReadIfExists(ctx, file)
	if err == nil {
		c.read.kopsFiles.Store(file.Path(), data)
	}
	return data, err
}

// ChangedFiles names the files under the configBase that a rehearsal has otherwise than the state store.
func (c *Cluster) ChangedFiles(ctx context.Context, rehearsal *Rehearsal) ([]string, error) {
	changed, err := parallel.Calls(kube.SortedKeys(rehearsal.Files), func(key string) (string, error) {
		name, found := strings.CutPrefix(key, keyOf(c.ConfigBase)+"/")
		if !found {
			return "", nil
		}
		stored, err := c.kopsFile(ctx, c.ConfigBase.Join(name))
		if bytes.Equal(bytes.TrimSpace(stored), bytes.TrimSpace(rehearsal.Files[key])) {
			name = ""
		}
		return name, err
	})
	return lists.Without(changed, []string{""}), err
}

func keyOf(file vfs.Path) string { return strings.TrimPrefix(file.Path(), "s3://") }
