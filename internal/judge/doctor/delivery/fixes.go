package delivery

import (
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// This file has the fixes for what was changed in the cluster after it was delivered.

// SeeDelivery is the fix for an object that is missing because its addon has not arrived.
var SeeDelivery = check.Fix{Text: "See the findings on delivery, which say why its addon is not in the cluster."}

// Restore gives `apply`, and then a way that needs only kubectl. Where others deliver the package, `apply` restores nothing and is left out.
func Restore(p *check.Pass, s *state.State, byHand check.Fix) []check.Fix {
	if s.Package().External() {
		return []check.Fix{byHand}
	}
	byHand.Text = "Or, with no preview, " + strings.ToLower(byHand.Text[:1]) + byHand.Text[1:]
	return []check.Fix{restoreByApply(p), byHand}
}

func restoreByApply(p *check.Pass) check.Fix {
	return check.Preview("Restore it. The preview says what that does to the nodes.", p.Commands.Restore())
}

// Redeliver is Restore for an object of one of our addons or, with no addon, of kops's Karpenter.
// The way by hand removes kops's record of the addon, since kops applies any that it has none of.
func Redeliver(p *check.Pass, s *state.State, addon names.Addon) []check.Fix {
	carrier := store.KarpenterAddon
	if addon != "" {
		d, _ := s.DeliveryOf(s.Package()) // the check of addons reports that
		if carrier = d.Carrier(addon); d.External {
			return []check.Fix{applyExternally(p)}
		} else if !d.ByChannel && !d.IsShipped() { // the control plane would apply an earlier version, and could lift a pause
			return []check.Fix{restoreByApply(p)}
		}
	}
	return Restore(p, s, p.Kubectl("Have the control plane apply the addon again, which takes a minute:",
		"annotate", "namespace", names.Namespace, kubeapi.AddonRecord+carrier+"-"))
}

// Repatch is Restore for a patch that the next run of the patcher applies.
func Repatch(p *check.Pass, s *state.State) []check.Fix {
	job := names.Patcher + "-" + p.Now.Format("150405") // the Job of an earlier finding may still be there
	return Restore(p, s, p.Kubectl("Wait for the patcher, or run it now:", "-n", names.Namespace, "create", "job", "--from=cronjob/"+names.Patcher, job))
}

func applyExternally(p *check.Pass) check.Fix {
	return check.Fix{
		Text:    "Write the package to a folder, and have your delivery tool apply the kustomization in it:",
		Command: p.Commands.Ours("render", "--out", "packages"),
	}
}
