// Package delivery checks that the cluster has what is published for it, and nothing else of ours.
package delivery

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Channels looks at every entry of spec.addons, ours or not. A control-plane node reads the list only when it boots.
func Channels(p *check.Pass, s *state.State) error {
	if s.Spec.Err != nil || len(s.Spec.Value.Channels) == 0 {
		return check.OrNotApplicable(s.Spec.Err)
	}
	if err := errors.Join(s.Applied.Err, s.ControlPlane.Err); err != nil {
		return err
	}
	for _, url := range s.Spec.Value.Channels {
		evidence := whyNotPickedUp(s, url)
		if evidence == "" {
			continue
		}
		f := check.Finding{
			Code: "channel-not-picked-up", Object: check.Object{Kind: "Channel", Name: url}, Summary: "The control plane has not picked up the spec.addons entry " + url,
			Evidence: []string{evidence, "A control-plane node reads spec.addons only when it boots, and from kops 1.36 is not marked for replacement when the list changes."},
			Fixes: []check.Fix{check.Preview("Replace the control-plane nodes.",
				p.Commands.Kops("rolling-update cluster", "--instance-group-roles=control-plane", "--force"))},
		}
		if !slices.Contains(s.Spec.Value.AppliedChannels, url) {
			f.Fixes = slices.Insert(f.Fixes, 0, p.Apply("First have kops apply the spec, which it has not."))
		}
		p.Report(f)
	}
	return nil
}

// whyNotPickedUp gives the evidence that the control plane does not follow a channel, or "" if it does.
func whyNotPickedUp(s *state.State, url string) string {
	if reads, known := s.ControlPlane.Value.Reads(url); reads {
		return ""
	} else if known {
		return "It is not among the arguments of kops-channels on " + display.Series(slices.Sorted(maps.Keys(s.ControlPlane.Value.Channels))) + "."
	}
	for _, applied := range s.Applied.Value {
		if applied.Channel == url {
			return ""
		}
	}
	return "kops has no record of applying an addon from it."
}

// dueHashes returns the hash that each addon should have in the cluster, of those that are on their way there.
func dueHashes(s *state.State, d state.Delivery) map[string]string {
	due := lists.Merged(s.Bootstrap.Value.Hashes)
	if len(s.Bootstrap.Value.Shipped) == 0 {
		delete(due, store.AdditionalAddon) // it holds only other people's objects
	}
	if d.ByChannel && whyNotPickedUp(s, store.OurChannelIn(s.Spec.Value.Channels)) == "" {
		maps.Copy(due, d.Hashes)
	}
	return due
}

// Addons compares what is published with what kops says it has applied.
func Addons(p *check.Pass, s *state.State) error {
	d, err := s.DeliveryOf(s.Package())
	if err := errors.Join(s.Published.Err, err); err != nil {
		return err
	}
	reportUnshipped(p, s, d)
	if s.Applied.Err != nil {
		return s.Applied.Err
	}
	if d.External {
		if err := externalDelivery(p, s); err != nil {
			return err
		}
	}
	for addon, hash := range dueHashes(s, d) {
		applied, ok := s.Applied.Value[addon]
		if applied.Hash == hash {
			continue
		}
		has := "has no record of applying it"
		if ok {
			has = fmt.Sprintf("last applied %.12s", applied.Hash)
		}
		p.Report(check.Finding{
			Code: "not-applied", Object: check.Object{Kind: "Addon", Name: addon}, Summary: fmt.Sprintf("Addon %s is published, and not applied", addon),
			Evidence: []string{
				fmt.Sprintf("The state store has the version %.12s, and the control plane %s.", hash, has),
				"It tries each minute, and records a version only once every object in it is accepted and healthy.",
			},
			Fixes: []check.Fix{p.Kubectl("If it was published over two minutes ago, read why it fails (before kops 1.36, in the journal of protokube on a control-plane node):",
				"-n", names.Namespace, "logs", "-l", "k8s-app=kops-channels", "--tail=100")},
		})
	}
	return nil
}

// reportUnshipped finds a package that kops is yet to ship. One travels as additional objects while spec.addons does not list its channel.
func reportUnshipped(p *check.Pass, s *state.State, d state.Delivery) {
	if s.Published.Value == nil || !d.AwaitsKops() {
		return
	}
	f := check.Finding{Code: "not-shipped", Object: check.Object{Kind: "Channel", Name: s.Spec.Value.OurChannel}, Summary: "The published package has not been shipped to the control plane"}
	switch {
	case d.External:
		f.Summary, f.Evidence = "kops still ships an earlier package", []string{"Others apply the manifests now, and kops's additional objects would overwrite what they apply."}
		f.Fixes = []check.Fix{p.Apply("Have kops stop shipping them, which deletes nothing.")}
	case len(d.NotStaged) > 0:
		f.Evidence = []string{"spec.addons does not list its channel, and kops's additional objects lack, or have another version of, " + display.Series(d.NotStaged) + "."}
		f.Fixes = []check.Fix{p.Apply("Store the objects, and have kops ship them.")}
	default:
		f.Evidence = []string{"It waits among kops's additional objects: kops has not yet shipped this version of " + display.Series(d.NotShipped) + "."}
		f.Fixes = []check.Fix{p.Apply("Ship it.")}
	}
	if !d.External && len(s.Bootstrap.Value.Shipped) == 0 && len(s.Labelled.Value) > 0 {
		f.Fixes = append(f.Fixes, check.Fix{Text: "If others apply the manifests instead, as the objects in the cluster suggest, set `delivery: external` in the config."})
	}
	p.Report(f)
}

// externalDelivery compares a package that others apply with the cluster, since kops keeps no record of it.
func externalDelivery(p *check.Pass, s *state.State) error {
	missing, err := s.NotLive(s.Published.Value)
	if len(missing) > 0 {
		p.Report(check.Finding{
			Code: "not-applied", Object: check.Object{Kind: "Package", Name: string(s.Cluster)}, Summary: "The package is published, and not applied",
			Evidence: []string{"The config has `delivery: external`, and the cluster lacks, or has another version of, " + display.Series(missing) + "."},
			Fixes:    []check.Fix{applyExternally(p)},
		})
	}
	return err
}
