// Package channel builds and checks the index of a kops channel.
package channel

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"k8s.io/kops/channels/pkg/api"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/layout"
)

// Hash is kops's manifestHash: the SHA-256 of the manifest without the white space around it.
func Hash(manifest []byte) string {
	sum := sha256.Sum256(bytes.TrimSpace(manifest))
	return hex.EncodeToString(sum[:])
}

// Build returns the index for the addons whose manifests are in files.
// Each addon prunes the kinds that it can ever hold, and the extra ones.
func Build(files map[string][]byte, extra map[layout.Addon][]Kind) ([]byte, error) {
	var specs []*api.AddonSpec
	for _, addon := range []layout.Addon{layout.CRDs, layout.ControllerAddon, layout.PatcherAddon, layout.Pools} {
		manifest, ok := files[addon.File()]
		if !ok {
			continue
		}
		specs = append(specs, &api.AddonSpec{
			Name:         new(addon.Name()),
			Manifest:     new(addon.File()),
			ManifestHash: Hash(manifest),
			Selector:     Labels(addon),
			Prune:        prune(addon, extra[addon]),
		})
	}
	return Marshal(specs)
}

// Marshal writes an index. It has no apiVersion, since kops takes a file that has one for a plain manifest.
func Marshal(specs []*api.AddonSpec) ([]byte, error) {
	index := api.Addons{Spec: api.AddonsSpec{Addons: specs}}
	index.Kind = "Addons"
	index.ObjectMeta.Name = layout.Manager
	return yaml.Marshal(index)
}

// Parse returns the addons of an index.
func Parse(data []byte) ([]*api.AddonSpec, error) {
	var index api.Addons
	if err := yaml.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", layout.ChannelFile, err)
	}
	if index.Kind != "Addons" {
		return nil, fmt.Errorf("%s is not a kops channel: its kind is %q", layout.ChannelFile, index.Kind)
	}
	for i, spec := range index.Spec.Addons {
		if spec == nil || spec.Name == nil || spec.Manifest == nil {
			return nil, fmt.Errorf("%s: spec.addons[%d] lacks its name or manifest", layout.ChannelFile, i)
		}
	}
	return index.Spec.Addons, nil
}

// Verify checks the hashes of a package's index. kops never does, and skips a manifest whose hash it has seen.
func Verify(files map[string][]byte) error {
	specs, err := Parse(files[layout.ChannelFile])
	errs := []error{err}
	for _, spec := range specs {
		if manifest, ok := files[*spec.Manifest]; !ok || Hash(manifest) != spec.ManifestHash {
			errs = append(errs, fmt.Errorf("%s does not match its hash in %s; render again, with your edits in spec.patches",
				*spec.Manifest, layout.ChannelFile))
		}
	}
	return errors.Join(errs...)
}
