package controller

import (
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
