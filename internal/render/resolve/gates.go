package resolve

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// resolveGates lays spec.karpenter.featureGates, and then the config's, over the defaults.
func (r *resolver) resolveGates() {
	gates := map[string]bool{}
	r.Controller.Gates = gates
	for _, gate := range release.Gates {
		gates[gate.Name] = gate.Default
	}
	r.readKopsGates()

	config, at := r.Cluster.Config.Controller.FeatureGates, r.Cluster.ConfigAt.Path("controller.featureGates")
	spelt := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(config)) {
		switch gate, ok := r.findGate(name, at.Key(name)); {
		case !ok:
		case spelt[gate.Name] != "":
			r.Errorf(at.Key(name), "this is the same gate as %s; keep one", spelt[gate.Name])
		case r.Controller.Ours:
			gates[gate.Name], spelt[gate.Name] = config[name], name
		case gate.Env == release.CoreGates:
			r.Errorf(at.Key(name), "kops sets the gates of its Karpenter; add %s=%t to spec.karpenter.featureGates in the Cluster", gate.Name, config[name])
		default:
			r.Errorf(at.Key(name), "kops sets %s, and has no field for it; use standalone mode (spec.karpenter.enabled: false)", gate.Env)
		}
	}
}

func (r *resolver) readKopsGates() {
	text, at := r.kopsKarpenter().FeatureGates, r.Cluster.At.Spec("karpenter.featureGates")
	if text != "" && !r.Controller.Ours {
		// kops replaces its own string, so what is left out falls back to Karpenter's default.
		r.Controller.Gates["StaticCapacity"] = false
	}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		switch gate, ok := r.findGate(name, at); {
		case !ok:
		case err != nil:
			r.Errorf(at, "%q should be %s=true or %[2]s=false", pair, gate.Name)
		case !r.Controller.Ours && gate.Env != release.CoreGates:
			r.Errorf(at, "Karpenter would ignore %s here, since it belongs in %s; remove it, or use standalone mode", name, gate.Env)
		case !r.Controller.Ours && name != gate.Name:
			r.Errorf(at, "Karpenter would ignore %s; write %s", name, gate.Name)
		default:
			r.Controller.Gates[gate.Name] = on
		}
	}
}

var gateNameForm = regexp.MustCompile(`^\w+$`)

// findGate takes any case, since the chart spells gates as spotToSpotConsolidation.
func (r *resolver) findGate(name string, at input.Locator) (release.Gate, bool) {
	var known []string
	for _, gate := range release.Gates {
		if strings.EqualFold(gate.Name, name) {
			return gate, r.checkSince(gate.Name, gate.Since, at)
		}
		known = append(known, gate.Name)
	}
	if r.Karpenter.NewerThanKnown() && gateNameForm.MatchString(name) {
		r.Warnf(at, "Karpenter %s has no gate %q; it is passed on as written, and %s ignores it unless it has one of exactly that name",
			release.Standalone.Version.Short(), name, r.Karpenter.Version.Short())
		return release.Gate{Name: name, Env: release.CoreGates}, true
	}
	r.Errorf(at, "Karpenter has no gate %q, and would ignore it; %s", name, input.Suggest(name, known))
	return release.Gate{}, false
}

func (r *resolver) checkSince(name string, since release.Version, at input.Locator) bool {
	if !r.Karpenter.Version.AtLeast(since) {
		r.Errorf(at, "%s", r.TooNew(name, since))
		return false
	}
	return true
}

// gateList is the value of one of the variables that hold gates.
func (r *resolver) gateList(env string) string {
	var pairs []string
	for _, gate := range release.Gates {
		if gate.Env == env && r.Karpenter.Version.AtLeast(gate.Since) {
			pairs = append(pairs, fmt.Sprintf("%s=%t", gate.Name, r.Controller.Gates[gate.Name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Controller.Gates)) {
		// Each variable gets a gate that we do not know, and Karpenter ignores it in the wrong one.
		if !slices.ContainsFunc(release.Gates, func(gate release.Gate) bool { return gate.Name == name }) {
			pairs = append(pairs, fmt.Sprintf("%s=%t", name, r.Controller.Gates[name]))
		}
	}
	return strings.Join(pairs, ",")
}
