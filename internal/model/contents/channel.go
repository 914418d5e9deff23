package contents

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	channels "k8s.io/kops/channels/pkg/api"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// ManifestHash is kops's manifestHash: the SHA-256 of the manifest without the white space around it.
func ManifestHash(manifest []byte) string {
	sum := sha256.Sum256(bytes.TrimSpace(manifest))
	return hex.EncodeToString(sum[:])
}

// BuildChannel returns the index for the addons whose manifests are in files.
// Each addon prunes the kinds that it can ever hold, and the extra ones.
func BuildChannel(files map[string][]byte, extra map[names.Addon][]string) ([]byte, error) {
	var specs []*channels.AddonSpec
	for _, addon := range names.Addons {
		manifest, ok := files[ManifestFile(addon)]
		if !ok {
			continue
		}
		specs = append(specs, &channels.AddonSpec{
			Name:         new(addon.Name()),
			Manifest:     new(ManifestFile(addon)),
			ManifestHash: ManifestHash(manifest),
			Selector:     AddonLabels(addon),
			Prune:        prune(addon, extra[addon]),
		})
	}
	return marshalChannel(specs)
}

// marshalChannel writes an index. It has no apiVersion, since kops takes a file that has one for a plain manifest.
func marshalChannel(specs []*channels.AddonSpec) ([]byte, error) {
	index := channels.Addons{Spec: channels.AddonsSpec{Addons: specs}}
	index.Kind = "Addons"
	index.ObjectMeta.Name = names.Manager
	return kube.MarshalValue(index)
}

// ParseChannel returns the addons of an index.
func ParseChannel(data []byte) ([]*channels.AddonSpec, error) {
	var index channels.Addons
	if err := yaml.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", addons.ChannelFile, err)
	}
	if index.Kind != "Addons" {
		return nil, fmt.Errorf("%s is not a kops channel: its kind is %q", addons.ChannelFile, index.Kind)
	}
	for i, spec := range index.Spec.Addons {
		if spec == nil || spec.Name == nil || spec.Manifest == nil {
			return nil, fmt.Errorf("%s: spec.addons[%d] lacks its name or manifest", addons.ChannelFile, i)
		}
	}
	return index.Spec.Addons, nil
}

// VerifyChannel checks the hashes of a package's index. kops never does, and skips a manifest whose hash it has seen.
func VerifyChannel(files map[string][]byte) error {
	specs, err := ParseChannel(files[addons.ChannelFile])
	errs := []error{err}
	if kustomization, external := files[addons.KustomizationFile]; external && !bytes.Contains(kustomization, []byte(ManifestsDigest(files))) {
		errs = append(errs, fmt.Errorf("the manifests do not match their digest in %s; render again, with your edits in spec.patches", addons.KustomizationFile))
	}
	for _, spec := range specs {
		if manifest, ok := files[*spec.Manifest]; !ok || ManifestHash(manifest) != spec.ManifestHash {
			errs = append(errs, fmt.Errorf("%s does not match its hash in %s; render again, with your edits in spec.patches",
				*spec.Manifest, addons.ChannelFile))
		}
	}
	return errors.Join(errs...)
}

var (
	accountKinds = []string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}

	// CRDs are never pruned: one takes all its objects with it, and they take their nodes.
	// A ServiceMonitor is pruned only by an addon that ships one, since kops fails on a kind that has no CRD.
	prunedKinds = map[names.Addon][]string{
		names.ControllerAddon: slices.Concat([]string{kube.Deployment, "Service", "PodDisruptionBudget"}, accountKinds),
		names.PatcherAddon:    slices.Concat([]string{"CronJob", kube.ConfigMap}, accountKinds),
		names.Pools:           {kube.NodePool, kube.NodeClass},
		names.AddedPools:      {kube.NodePool, kube.NodeClass},
	}
)

// AddonLabels are on every object of an addon, and on no one else's.
func AddonLabels(addon names.Addon) map[string]string {
	return map[string]string{names.AddonLabel: addon.Name(), names.ManagedByLabel: names.Manager}
}

// PoolAddon returns the addon with which the package's channel prunes pools of ours, or "" if it has none.
func (p *Package) PoolAddon() names.Addon {
	return lists.First(names.Addons, func(addon names.Addon) bool {
		_, shipped := p.Files[ManifestFile(addon)]
		return shipped && addon.HasPools()
	})
}

// Prunes reports whether the package's channel deletes an object of ours that the package does not have.
func (p *Package) Prunes(object *kube.Object) bool {
	return slices.ContainsFunc(p.Channel, func(spec *channels.AddonSpec) bool {
		return *spec.Name == kube.AddonOf(object).Name() && spec.Prune != nil &&
			slices.ContainsFunc(spec.Prune.Kinds, func(rule channels.PruneKindSpec) bool { return rule.Kind == object.GetKind() })
	})
}

func prune(addon names.Addon, extraKinds []string) *channels.PruneSpec {
	rules := pruneRules(addon, slices.Concat(prunedKinds[addon], extraKinds))
	if addon == names.ControllerAddon {
		// After a move from extend mode, the patcher would go on patching our Deployment.
		rules = append(rules, pruneRules(names.PatcherAddon, prunedKinds[names.PatcherAddon])...)
	}
	if len(rules) == 0 {
		return nil
	}
	return &channels.PruneSpec{Kinds: rules}
}

func pruneRules(addon names.Addon, kinds []string) []channels.PruneKindSpec {
	rules := make([]channels.PruneKindSpec, len(kinds))
	for i, name := range kinds {
		kind := kube.KindNamed(name)
		rules[i] = channels.PruneKindSpec{Group: kind.Resource.Group, Kind: name, LabelSelector: labels.FormatLabels(AddonLabels(addon))}
		if kind.Namespaced {
			rules[i].Namespaces = []string{names.Namespace}
		}
	}
	return rules
}
