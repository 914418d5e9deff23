package controller

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// decideGates lays spec.karpenter.featureGates, and then the config's, over the defaults.
func decideGates(in Given, report *problem.Report) map[string]bool {
	gates := map[string]bool{}
	for _, gate := range release.Gates {
		gates[gate.Name] = gate.Default
	}
	maps.Copy(gates, readKopsGates(in, report))

	config, at := in.Cluster.Config.Controller.FeatureGates, in.Cluster.ConfigAt.Path("controller.featureGates")
	spelt := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(config)) {
		switch gate, ok := findGate(in, name, at.Key(name), report); {
		case !ok:
		case spelt[gate.Name] != "":
			report.Error("repeated-field", at.Key(name), "this is the same gate as %s; keep one", spelt[gate.Name])
		case in.Ours:
			gates[gate.Name], spelt[gate.Name] = config[name], name
		case gate.Env == release.CoreGates:
			report.Error(setByKops, at.Key(name), "kops sets the gates of its Karpenter; add %s=%t to spec.karpenter.featureGates in the Cluster",
				gate.Name, config[name])
		default:
			report.Error(setByKops, at.Key(name), "kops sets %s, and has no field for it; %s", gate.Env, useStandalone)
		}
	}
	return gates
}

func readKopsGates(in Given, report *problem.Report) map[string]bool {
	gates := map[string]bool{}
	text, at := in.Cluster.KopsKarpenter().FeatureGates, in.Cluster.At.Spec("karpenter.featureGates")
	if text != "" && !in.Ours {
		// kops replaces its own string, so what is left out falls back to Karpenter's default.
		gates["StaticCapacity"] = false
	}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		switch gate, ok := findGate(in, name, at, report); {
		case !ok:
		case err != nil:
			report.Error("wrong-type", at, "%q should be %s=true or %[2]s=false", pair, gate.Name)
		case !in.Ours && gate.Env != release.CoreGates:
			report.Error("gate-ignored", at, "Karpenter would ignore %s here, since it belongs in %s; remove it, or use standalone mode", name, gate.Env)
		case !in.Ours && name != gate.Name:
			report.Error("gate-ignored", at, "Karpenter would ignore %s; write %s", name, gate.Name)
		default:
			gates[gate.Name] = on
		}
	}
	return gates
}

var gateNameForm = regexp.MustCompile(`^\w+$`)

// findGate looks up a gate by its name in any case, since the chart spells gates as spotToSpotConsolidation.
func findGate(in Given, name string, at problem.Locator, report *problem.Report) (release.Gate, bool) {
	var known []string
	for _, gate := range release.Gates {
		if strings.EqualFold(gate.Name, name) {
			return gate, checkSince(in, gate.Name, gate.Since, at, report)
		}
		known = append(known, gate.Name)
	}
	if in.Karpenter.NewerThanKnown() && gateNameForm.MatchString(name) {
		report.Warn("unknown-gate", at, "Karpenter %s has no gate %q; it is passed on as written, and %s ignores it unless it has one of exactly that name",
			release.Standalone.Version.Short(), name, in.Karpenter.Version.Short())
		return release.Gate{Name: name, Env: release.CoreGates}, true
	}
	report.Error("unknown-gate", at, "Karpenter has no gate %q, and would ignore it; %s", name, problem.Suggest(name, known))
	return release.Gate{}, false
}

func checkSince(in Given, name string, since release.Version, at problem.Locator, report *problem.Report) bool {
	if !in.Karpenter.Version.AtLeast(since) {
		report.Error("too-new", at, "%s", in.TooNew(name, since))
		return false
	}
	return true
}

// gateList is the value of one of the variables that hold gates.
func gateList(gates map[string]bool, env string, karpenter release.Karpenter) string {
	var pairs []string
	for _, gate := range release.Gates {
		if gate.Env == env && karpenter.Version.AtLeast(gate.Since) {
			pairs = append(pairs, fmt.Sprintf("%s=%t", gate.Name, gates[gate.Name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		// Each variable gets a gate that we do not know, and Karpenter ignores it in the wrong one.
		if !slices.ContainsFunc(release.Gates, func(gate release.Gate) bool { return gate.Name == name }) {
			pairs = append(pairs, fmt.Sprintf("%s=%t", name, gates[name]))
		}
	}
	return strings.Join(pairs, ",")
}
