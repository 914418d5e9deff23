package resolve

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// templateEnv lists the variables that the Deployment's template sets itself.
var templateEnv = []string{"KARPENTER_SERVICE", "SYSTEM_NAMESPACE", "CPU_REQUESTS", "MEMORY_LIMIT", "AWS_WEB_IDENTITY_TOKEN_FILE"}

var envNameForm = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func (r *resolver) resolveEnv(settings map[string]string) {
	if r.Controller.Ours {
		if r.IAM.Kind == RoleOfControlPlane {
			r.setEnv(release.MetadataSetting, "false")
		} else {
			r.setEnv(release.RoleSetting, r.IAM.RoleARN)
		}
		r.setEnv("AWS_REGION", r.Account.Region)
		r.setEnv(release.CoreGates, r.gateList(release.CoreGates))
		if gates := r.gateList(release.AWSGates); gates != "" {
			r.setEnv(release.AWSGates, gates)
		}
		r.setProxyEnv()
	}
	for _, setting := range release.Settings {
		if setting.Env != "" && settings[setting.Name] != "" && r.Karpenter.Version.AtLeast(setting.Since) {
			r.setEnv(setting.Env, settings[setting.Name])
		}
	}
	if r.Interruption.ConnectsController {
		r.setEnv(names.QueueSetting, r.Interruption.Queue)
	}
	r.addUserEnv()
}

func (r *resolver) setEnv(name, value string) {
	r.Controller.Env = append(r.Controller.Env, api.EnvVar{Name: name, Value: value})
}

func (r *resolver) addUserEnv() {
	for i, v := range r.Cluster.Config.Controller.Env {
		at := r.Cluster.ConfigAt.Path("controller.env").Index(i)
		setting := slices.IndexFunc(release.Settings, func(s release.Setting) bool { return s.Env == v.Name })
		switch {
		case !envNameForm.MatchString(v.Name):
			r.Errorf(at.Key("name"), "%q is not the name of a variable; use letters, digits and _", v.Name)
		case !r.Controller.Ours && slices.Contains(r.Kops.Env, v.Name):
			r.refuseKopsEnv(v.Name, at.Key("name"))
		case setting >= 0:
			r.Errorf(at.Key("name"), "this is a setting; set it as spec.controller.settings.%s", release.Settings[setting].Name)
		case v.Name == names.QueueSetting:
			r.Errorf(at.Key("name"), "set this as %s", settingsWithOwnField["interruptionQueue"])
		case v.Name == release.CoreGates || v.Name == release.AWSGates:
			r.Errorf(at.Key("name"), "set these as %s", settingsWithOwnField["featureGates"])
		case slices.Contains(templateEnv, v.Name) || slices.ContainsFunc(r.Controller.Env, func(set api.EnvVar) bool { return set.Name == v.Name }):
			r.Errorf(at.Key("name"), "%s is already set; remove this, or change that one with spec.patches", v.Name)
		case (v.Value != "" && v.ValueFrom != nil) || len(v.ValueFrom) > 1:
			r.Errorf(at.Key("valueFrom"), "a variable has either a value or one source; keep one")
		default:
			r.Controller.Env = append(r.Controller.Env, v)
		}
	}
}

func (r *resolver) setProxyEnv() {
	networking := r.Cluster.Spec.Networking
	if networking.EgressProxy == nil {
		return
	}
	proxy := networking.EgressProxy.HTTPProxy
	if proxy.Host == "" {
		r.Errorf(r.Cluster.At.Spec("networking.egressProxy").Path("httpProxy.host"), "the proxy has no host; set it")
	}
	address := "http://" + proxy.Host
	if proxy.Port != 0 {
		address += ":" + strconv.Itoa(proxy.Port)
	}

	// kops adds these when it stores a spec. Above all, the API server must be reached directly.
	direct := slices.Concat(strings.Split(networking.EgressProxy.ProxyExcludes, ","), networking.AdditionalNetworkCIDRs, []string{
		"127.0.0.1", "localhost", "169.254.169.254", r.Cluster.Name, r.Cluster.Spec.API.PublicName, r.Cluster.Spec.ClusterDNSDomain,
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

	r.setEnv("http_proxy", address)
	r.setEnv("https_proxy", address)
	r.setEnv("NO_PROXY", noProxy)
	r.setEnv("no_proxy", noProxy)
}
