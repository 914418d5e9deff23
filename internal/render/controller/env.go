package controller

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// templateEnv lists the variables that the Deployment's template sets itself.
var templateEnv = []string{"KARPENTER_SERVICE", "SYSTEM_NAMESPACE", "CPU_REQUESTS", "MEMORY_LIMIT", "AWS_WEB_IDENTITY_TOKEN_FILE"}

var envNameForm = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

// decideEnv returns the variables that we set, followed by the user's.
func decideEnv(in Given, settings map[string]string, gates map[string]bool, report *problem.Report) (env []api.EnvVar) {
	set := func(name, value string) {
		if value != "" {
			env = append(env, api.EnvVar{Name: name, Value: value})
		}
	}
	if in.Ours {
		if in.UsesInstanceRole {
			set(release.MetadataSetting, "false")
		}
		set(release.RoleSetting, in.RoleARN)
		set("AWS_REGION", in.Region)
		set(release.CoreGates, gateList(gates, release.CoreGates, in.Karpenter))
		set(release.AWSGates, gateList(gates, release.AWSGates, in.Karpenter))
	}
	// kops gives its own controller no proxy. One that the config sets for it stays as it is.
	if in.Ours || !slices.ContainsFunc(in.Cluster.Config.Controller.Env, func(v api.EnvVar) bool { return strings.HasSuffix(strings.ToLower(v.Name), "_proxy") }) {
		env = append(env, proxyEnv(in.Cluster, report)...)
	}
	for _, setting := range release.Settings {
		if setting.Env != "" && in.Karpenter.Version.AtLeast(setting.Since) {
			set(setting.Env, settings[setting.Name])
		}
	}
	set(names.QueueSetting, in.Queue)
	return withUserEnv(in, env, report)
}

func withUserEnv(in Given, env []api.EnvVar, report *problem.Report) []api.EnvVar {
	for i, v := range in.Cluster.Config.Controller.Env {
		at := in.Cluster.ConfigAt.Path("controller.env").Index(i)
		setting := slices.IndexFunc(release.Settings, func(s release.Setting) bool { return s.Env == v.Name })
		switch {
		case !envNameForm.MatchString(v.Name):
			report.Error("bad-name", at.Key("name"), "%q is not the name of a variable; use letters, digits and _", v.Name)
		case !in.Ours && slices.Contains(in.Kops.Env, v.Name):
			refuseKopsEnv(in.Kops, v.Name, at.Key("name"), report)
		case setting >= 0:
			report.Error("has-own-field", at.Key("name"), "this is a setting; set it as spec.controller.settings.%s", release.Settings[setting].Name)
		case v.Name == names.QueueSetting:
			report.Error("has-own-field", at.Key("name"), "set this as %s", settingsWithOwnField["interruptionQueue"])
		case v.Name == release.CoreGates || v.Name == release.AWSGates:
			report.Error("has-own-field", at.Key("name"), "set these as %s", settingsWithOwnField["featureGates"])
		case slices.Contains(templateEnv, v.Name) || slices.ContainsFunc(env, func(set api.EnvVar) bool { return set.Name == v.Name }):
			report.Error("already-set", at.Key("name"), "%s is already set; remove this, or change that one with spec.patches", v.Name)
		case (v.Value != "" && v.ValueFrom != nil) || len(v.ValueFrom) > 1:
			report.Error("conflicting-fields", at.Key("valueFrom"), "a variable has either a value or one source; keep one")
		default:
			env = append(env, v)
		}
	}
	return env
}

// proxyEnv returns the variables for the cluster's egress proxy, if it has one.
func proxyEnv(c *input.Cluster, report *problem.Report) []api.EnvVar {
	networking := c.Spec.Networking
	if networking.EgressProxy == nil {
		return nil
	}
	proxy := networking.EgressProxy.HTTPProxy
	if proxy.Host == "" {
		report.Error("missing-field", c.At.Spec("networking.egressProxy").Path("httpProxy.host"), "the proxy has no host; set it")
	}
	address := "http://" + proxy.Host
	if proxy.Port != 0 {
		address += ":" + strconv.Itoa(proxy.Port)
	}

	// kops adds these when it stores a spec. Above all, the API server must be reached directly.
	direct := slices.Concat(strings.Split(networking.EgressProxy.ProxyExcludes, ","), networking.AdditionalNetworkCIDRs, []string{
		"127.0.0.1", "localhost", "169.254.169.254", c.Name, c.Spec.API.PublicName, c.Spec.ClusterDNSDomain,
		networking.NetworkCIDR, networking.ServiceClusterIPRange,
	})
	cidr, err := netip.ParsePrefix(networking.NonMasqueradeCIDR)
	if err != nil {
		cidr = netip.MustParsePrefix("100.64.0.0/10")
	}
	if cidr.Addr().Is6() {
		direct = append(direct, "fd00:5e4f:ce::/108") // kops's range for IPv6 services
	}
	direct = append(direct, cidr.String(), cidr.Addr().Next().String())
	for i := range direct {
		direct[i] = strings.TrimSpace(direct[i])
	}
	slices.Sort(direct)
	noProxy := strings.TrimPrefix(strings.Join(slices.Compact(direct), ","), ",")

	return []api.EnvVar{
		{Name: "http_proxy", Value: address}, {Name: "https_proxy", Value: address}, {Name: "NO_PROXY", Value: noProxy}, {Name: "no_proxy", Value: noProxy},
	}
}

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
