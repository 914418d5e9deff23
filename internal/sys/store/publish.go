package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	channels "k8s.io/kops/channels/pkg/api"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// A draft is a package in the form in which it is published.
type draft struct {
	revision string
	index    []byte
	// specs are the channel's entries, which point into the revision.
	specs []*channels.AddonSpec
}

func newDraft(p *addons.Package) (*draft, error) {
	index, indexErr := p.Index()
	specs, specsErr := contents.ParseChannel(p.Files[addons.ChannelFile])
	d := &draft{digest(index, p.Files), index, specs}
	for _, spec := range specs {
		spec.Manifest = new(path.Join(revisionsDir, d.revision, *spec.Manifest))
	}
	return d, errors.Join(indexErr, specsErr)
}

// lists reports whether the channel has the entries of a draft, and no others.
func (f *Folder) lists(d *draft) bool {
	have, haveErr := json.Marshal(f.channel.Spec.Addons)
	want, wantErr := json.Marshal(d.specs)
	return errors.Join(haveErr, wantErr) == nil && bytes.Equal(have, want)
}

// Publish puts p in force. Wherever it stops, readers see the old package or the new one, and a second call goes on.
func (f *Folder) Publish(ctx context.Context, p *addons.Package) error {
	d, err := newDraft(p)
	if err != nil {
		return err
	}
	earlier, err := f.recentRevisions(ctx)
	if err != nil {
		return err
	}
	if f.Damage != nil {
		earlier = f.Damage.stored
	} else if f.raw == nil {
		// Revisions without a channel are then always a sign that the channel was lost.
		if err := f.writeChannel(ctx, nil, map[string]string{placeholderKey: "true"}); err != nil {
			return err
		}
	}
	dir := f.revisionDir(d.revision)
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if err := ensure(ctx, dir.Join(name), append([]byte{}, p.Files[name]...)); err != nil {
			return err
		}
	}
	if err := ensure(ctx, dir.Join(addons.IndexFile), d.index); err != nil {
		return err
	}
	history := distinctRevisions(append([]string{d.revision}, earlier...))
	if f.Damage != nil || f.Revision() != d.revision || !f.lists(d) || f.annotation(deliveryKey) != p.Delivery {
		previous := append(history, "")[1]
		if err := f.writeChannel(ctx, d.specs, map[string]string{revisionKey: d.revision, previousKey: previous, deliveryKey: p.Delivery}); err != nil {
			return err
		}
	}
	f.inForce, f.Damage = p, nil
	return f.writeHistory(ctx, history)
}

// Withdraw empties the channel, which deletes nothing in the cluster. The package stays readable.
func (f *Folder) Withdraw(ctx context.Context) error {
	return f.writeChannel(ctx, nil, map[string]string{revisionKey: f.Revision(), previousKey: f.annotation(previousKey)})
}

// Clear leaves an empty channel, since a control plane that lists a missing one fails validation.
// It names the pools that stay in the cluster, which the next package could prune. Sweep then removes every revision.
func (f *Folder) Clear(ctx context.Context, leftPools ...string) error {
	if f.Exists() && f.Revision() == "" && slices.Equal(f.LeftPools(), leftPools) {
		return nil
	}
	if err := f.writeChannel(ctx, nil, map[string]string{leftKey: strings.Join(leftPools, " ")}); err != nil {
		return err
	}
	f.inForce = nil
	return nil
}

func (f *Folder) writeChannel(ctx context.Context, specs []*channels.AddonSpec, annotations map[string]string) error {
	index := channels.Addons{Spec: channels.AddonsSpec{Addons: specs}}
	index.Kind = "Addons"
	index.ObjectMeta.Name = names.Manager
	index.ObjectMeta.Annotations = map[string]string{formatKey: api.Version, timeKey: time.Now().UTC().Format(time.RFC3339)}
	maps.Copy(index.ObjectMeta.Annotations, annotations)
	maps.DeleteFunc(index.ObjectMeta.Annotations, func(_, value string) bool { return value == "" })
	data, err := yaml.Marshal(index)
	if err != nil {
		return err
	}
	if err := replace(ctx, f.channelFile(), f.raw, data); err != nil {
		return err
	}
	f.channel, f.raw = index, data
	return nil
}

// originFile stands beside a package that `render` has made from the state store. It is no part of the package.
const originFile = ".rendered-from.yaml"

// NoRevision is the origin of a package that was rendered while nothing was published.
const NoRevision = "none"

type originDocument struct {
	metav1.TypeMeta
	// Revision is that of the package, and From the one that was in force when it was rendered.
	Revision string `json:"revision"`
	From     string `json:"from"`
}

// WriteOrigin notes, in the folder of a package, the published package that it was rendered from, which may be nil.
func WriteOrigin(dir string, p, published *addons.Package) (err error) {
	origin := originDocument{TypeMeta: typeOf("Origin"), From: NoRevision}
	if origin.Revision, err = RevisionOf(p); err == nil && published != nil {
		origin.From, err = RevisionOf(published)
	}
	data, marshalErr := yaml.Marshal(origin)
	if err := cmp.Or(err, marshalErr); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, originFile), data, 0o644)
}

// Origin returns the revision that was in force when the package in a folder was rendered, or "" if the folder does not say.
func Origin(dir string, p *addons.Package) string {
	var origin originDocument
	data, _ := os.ReadFile(filepath.Join(dir, originFile)) // a package from files, or from another release, has none
	if revision, _ := RevisionOf(p); yaml.Unmarshal(data, &origin) != nil || origin.Revision != revision {
		return ""
	}
	return origin.From
}
