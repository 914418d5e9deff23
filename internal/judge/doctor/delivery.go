package doctor

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// channels looks at every entry of spec.addons, ours or not. A control-plane node reads the list only when it boots.
func (c *checker) channels() error {
	if c.Spec.Err != nil || len(c.Spec.Value.Channels) == 0 {
		return orNotApplicable(c.Spec.Err)
	}
	if err := errors.Join(c.Applied.Err, c.ControlPlane.Err); err != nil {
		return err
	}
	for _, url := range c.Spec.Value.Channels {
		evidence := c.whyNotPickedUp(url)
		if evidence == "" {
			continue
		}
		f := Finding{
			Code: channelNotPickedUp, Object: Object{Kind: "Channel", Name: url}, Summary: "The control plane has not picked up the spec.addons entry " + url,
			Evidence: []string{evidence, "A control-plane node reads spec.addons only when it boots, and from kops 1.36 is not marked for replacement when the list changes."},
			Fixes: []Fix{{"Replace the control-plane nodes." + thenYes,
				c.onCluster("kops", "rolling-update", "cluster", "--instance-group-roles=control-plane", "--force")}},
		}
		if !slices.Contains(c.Spec.Value.AppliedChannels, url) {
			f.Fixes = slices.Insert(f.Fixes, 0, c.kopsUpdate("First have kops apply the spec, which it has not."))
		}
		c.add(f)
	}
	return nil
}

// whyNotPickedUp is empty if the control plane follows a channel.
func (c *checker) whyNotPickedUp(url string) string {
	if reads, known := c.ControlPlane.Value.Reads(url); reads {
		return ""
	} else if known {
		return "It is not among the arguments of kops-channels on " + listed(slices.Sorted(maps.Keys(c.ControlPlane.Value.Channels))) + "."
	}
	for _, applied := range c.Applied.Value {
		if applied.Channel == url {
			return ""
		}
	}
	return "kops has no record of applying an addon from it."
}

// due returns the hash that each addon should have in the cluster, of those that are on their way there.
func (c *checker) due() map[string]string {
	due := map[string]string{}
	maps.Copy(due, c.Bootstrap.Value.Hashes)
	if len(c.Bootstrap.Value.Shipped) == 0 {
		delete(due, store.AdditionalAddon) // it holds only other people's objects
	}
	if d := c.delivery.Value; d.ByChannel && c.whyNotPickedUp(store.OurChannelIn(c.Spec.Value.Channels)) == "" {
		maps.Copy(due, d.Hashes)
	}
	return due
}

// addons compares what is published with what kops says it has applied.
func (c *checker) addons() error {
	if err := errors.Join(c.Published.Err, c.delivery.Err); err != nil {
		return err
	}
	if f := c.unshipped(); f != nil {
		c.add(*f)
	}
	if c.Applied.Err != nil {
		return c.Applied.Err
	}
	if err := c.externalDelivery(); err != nil {
		return err
	}
	for addon, hash := range c.due() {
		applied, ok := c.Applied.Value[addon]
		if applied.Hash == hash {
			continue
		}
		has := "has never applied it"
		if ok {
			has = fmt.Sprintf("last applied %.12s", applied.Hash)
		}
		c.add(Finding{
			Code: notApplied, Object: Object{Kind: "Addon", Name: addon}, Summary: fmt.Sprintf("Addon %s is published, and not applied", addon),
			Evidence: []string{
				fmt.Sprintf("The state store has the version %.12s, and the control plane %s.", hash, has),
				"It tries each minute, and records a version only once every object in it is accepted and healthy.",
			},
			Fixes: []Fix{{"If it was published over two minutes ago, read why it fails (before kops 1.36, in the journal of protokube on a control-plane node):",
				c.kubectl("-n", names.Namespace, "logs", "-l", "k8s-app=kops-channels", "--tail=100")}},
		})
	}
	return nil
}

// unshipped covers a package that travels as additional objects, since spec.addons does not list its channel.
func (c *checker) unshipped() *Finding {
	d := c.delivery.Value
	if c.Published.Value == nil || d.ByChannel {
		return nil
	}
	f := &Finding{Code: notShipped, Object: Object{Kind: "Channel", Name: c.Spec.Value.OurChannel}, Summary: "The published package has not been shipped to the control plane"}
	switch {
	case len(d.NotStaged) > 0:
		f.Evidence = []string{"spec.addons does not list its channel, and kops's additional objects lack, or have another version of, " + listed(d.NotStaged) + "."}
		f.Fixes = []Fix{c.update("Store the objects."), c.kopsUpdate("Then ship them.")}
	case len(d.NotShipped) > 0:
		f.Evidence = []string{"It waits among kops's additional objects: kops has not yet shipped this version of " + listed(d.NotShipped) + "."}
		f.Fixes = []Fix{c.kopsUpdate("Ship it.")}
	default:
		return nil
	}
	switch {
	case d.External:
		f.Summary, f.Evidence = "kops still ships an earlier package", []string{"Others apply the manifests now, and kops's additional objects would overwrite what they apply."}
		f.Fixes = []Fix{c.kopsUpdate("Have kops stop shipping them, which deletes nothing.")}
		if len(d.NotStaged) > 0 {
			f.Fixes = slices.Insert(f.Fixes, 0, c.update("Take ours out of the additional objects."))
		}
	case len(c.Bootstrap.Value.Shipped) == 0 && len(c.Labelled.Value) > 0:
		f.Fixes = append(f.Fixes, Fix{Text: "If others apply the manifests instead, as the objects in the cluster suggest, set `delivery: external` in the config."})
	}
	return f
}

// externalDelivery compares a package that others apply with the cluster, since kops keeps no record of it.
func (c *checker) externalDelivery() error {
	if !c.delivery.Value.External {
		return nil
	}
	missing, err := c.NotLive(c.Published.Value)
	if len(missing) > 0 {
		c.add(Finding{
			Code: notApplied, Object: Object{Kind: "Package", Name: string(c.Cluster)}, Summary: "The package is published, and not applied",
			Evidence: []string{"The config has `delivery: external`, and the cluster lacks, or has another version of, " + listed(missing) + "."},
			Fixes:    []Fix{c.applyExternally()},
		})
	}
	return err
}

func (c *checker) applyExternally() Fix {
	return Fix{"Write the package to a folder, and have your delivery tool apply the kustomization in it:", c.onCluster("kops-karpenter", "render", "--out", "packages")}
}

// delivered reports whether the whole of the published package has been applied. Until then the cluster is bound to differ from it.
func (c *checker) delivered() bool {
	if c.delivery.Value.External {
		missing, err := c.NotLive(c.Published.Value)
		return err == nil && len(missing) == 0
	}
	return c.delivery.Err == nil && len(c.delivery.Value.NotApplied(c.Applied.Value)) == 0
}

// redeliver is the fix for an object of one of our addons that was changed after it was applied.
func (c *checker) redeliver(addon names.Addon) Fix {
	if c.delivery.Value.External {
		return c.applyExternally()
	}
	return c.reapply(c.delivery.Value.Carrier(addon))
}

// reapply makes use of kops's applying any addon of which it has no record.
func (c *checker) reapply(addon string) Fix {
	return Fix{"Have the control plane apply the addon again, which takes a minute:",
		c.kubectl("annotate", "namespace", names.Namespace, "addons.k8s.io/"+addon+"-")}
}
