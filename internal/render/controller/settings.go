package controller

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/wellknownports"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// readSettings returns the user's settings by name, as the text of their variables.
func readSettings(in Given, report *problem.Report) map[string]string {
	at := in.Cluster.ConfigAt.Path("controller.settings")
	settings := map[string]string{}
	for name, value := range in.Cluster.Config.Controller.Settings {
		if setting, ok := findSetting(in, name, at.Key(name), report); ok && value != nil && value != "" { // as in the chart, an empty value is none
			settings[name] = settingText(setting, value, at.Key(name), report)
		}
	}
	return settings
}

// withDefaults returns every setting of a controller of ours.
func withDefaults(in Given, given map[string]string, report *problem.Report) map[string]string {
	settings := map[string]string{"clusterName": in.Cluster.Name, "clusterEndpoint": "https://" + in.Cluster.APIInternalName()}
	if level, at := in.Cluster.KopsKarpenter().LogLevel, in.Cluster.At.Spec("karpenter.logLevel"); level != "" {
		setting, _ := findSetting(in, "logLevel", at, report)
		settings["logLevel"] = settingText(setting, level, at, report)
	}
	if in.UsesInstanceRole {
		maps.Copy(settings, HostPorts)
		checkHostPorts(given, in.Cluster.ConfigAt.Path("controller.settings"), report)
	}
	for _, setting := range release.Settings {
		settings[setting.Name] = cmp.Or(given[setting.Name], settings[setting.Name], setting.Default)
	}
	return settings
}

// settingsWithOwnField are settings of the Helm chart for which the config has a field of its own.
var settingsWithOwnField = map[string]string{
	"interruptionQueue": "spec.interruption.queue.existing, which also grants the permissions",
	"featureGates":      "spec.controller.featureGates",
	"awsFeatureGates":   "spec.controller.featureGates",
}

func findSetting(in Given, name string, at problem.Locator, report *problem.Report) (release.Setting, bool) {
	i := slices.IndexFunc(release.Settings, func(s release.Setting) bool { return s.Name == name || s.Env == name })
	switch {
	case settingsWithOwnField[name] != "":
		report.Error("has-own-field", at, "set this as %s", settingsWithOwnField[name])
	case i < 0:
		known := lists.Map(release.Settings, func(setting release.Setting) string { return setting.Name })
		report.Error("unknown-setting", at, "Karpenter has no such setting; %s", problem.Suggest(name, known))
	case release.Settings[i].Name != name:
		report.Error("unknown-setting", at, "settings go by the chart's names; write %s", release.Settings[i].Name)
	case !checkSince(in, name, release.Settings[i].Since, at, report):
	case !in.Ours && kopsDecides(in.Kops, release.Settings[i]):
		refuseKopsEnv(in.Kops, name, at, report)
	default:
		return release.Settings[i], true
	}
	return release.Setting{}, false
}

func kopsDecides(kops release.Kops, setting release.Setting) bool {
	// kops's RBAC names the lease, and enableDRA stands for variables that kops sets.
	return slices.Contains(kops.Env, setting.Env) || slices.Contains([]string{"enableDRA", "leaderElectionName", "leaderElectionNamespace"}, setting.Name)
}

func refuseKopsEnv(kops release.Kops, name string, at problem.Locator, report *problem.Report) {
	fix := useStandalone
	switch name {
	case "logLevel", "LOG_LEVEL":
		fix = "set spec.karpenter.logLevel in the Cluster"
	case release.CoreGates:
		fix = "set spec.karpenter.featureGates in the Cluster"
	}
	report.Error(setByKops, at, "kops %s decides this for its Karpenter; %s", kops.Version.Short(), fix)
}

func settingText(setting release.Setting, value any, at problem.Locator, report *problem.Report) string {
	text, single := fmt.Sprint(value), true
	switch value.(type) {
	case map[string]any, []any:
		data, _ := json.Marshal(value) // it came from JSON
		text, single = string(data), setting.Name == "schedulerConfig"
		// The chart takes these as lists, and joins them.
		var paths []string
		if strings.HasSuffix(setting.Name, "OutputPaths") && json.Unmarshal(data, &paths) == nil {
			text, single = strings.Join(paths, ","), true
		}
	}
	if on, isBool := yamldoc.ParseBool(text); isBool && !setting.Type.Accepts(text) {
		text = strconv.FormatBool(on)
	}
	if !single || !setting.Type.Accepts(text) {
		report.Error("wrong-type", at, "%q should be %s", fmt.Sprint(value), setting.Type.Description)
		return ""
	}
	return text
}

func checkSettings(c *input.Cluster, region string, settings map[string]string, gates map[string]bool, report *problem.Report) {
	at := c.ConfigAt.Path("controller.settings")
	if name := settings["clusterName"]; name != "" && name != c.Name {
		report.Error("other-cluster-name", at.Key("clusterName"), "this must be the cluster's name, and Karpenter finds its instances by it. "+
			"If a Karpenter has run under this other name, scale its Deployment to 0 and run `%s`, or the new one loses its nodes. Then remove this",
			retagCommand(c.Name, region))
	}
	if _, err := karpoptions.ParseSchedulerConfiguration(settings["schedulerConfig"]); err != nil {
		report.Error("bad-setting", at.Key("schedulerConfig"), "Karpenter would not start: %v", err)
	}
	for _, name := range []string{"leaderElectionName", "leaderElectionNamespace"} {
		if settings[name] != "" && len(validation.IsDNS1123Label(settings[name])) > 0 {
			report.Error("bad-name", at.Key(name), "%q is not a name; use lower-case letters, digits and dashes", settings[name])
		}
	}
	for _, name := range []string{"eksControlPlane", "enableZonalShift"} {
		if settings[name] == "true" {
			report.Warn("needs-eks", at.Key(name), "with this on, Karpenter looks for an EKS cluster of this name, and fails without one; remove it")
		}
	}

	legacyRepair := settings["legacyNodeRepair"] == "true"
	if legacyRepair && gates["TerminateFirstRepair"] {
		report.Error("conflicting-fields", at.Key("legacyNodeRepair"), "this rules out the gate TerminateFirstRepair; keep one")
	}
	if legacyRepair && !gates["NodeRepair"] {
		report.Warn("not-used", at.Key("legacyNodeRepair"), "this does nothing without the gate NodeRepair; turn that on")
	}
	if gates["RebootForRepair"] && !gates["NodeRepair"] {
		report.Warn("not-used", c.ConfigAt.Path("controller.featureGates"), "RebootForRepair does nothing without NodeRepair; turn that on")
	}
}

// enableDRA changes the settings and gates as the chart does: enableDRA stands for both DRA gates,
// and with either gate Karpenter must not ignore DRA requests.
func enableDRA(c *input.Cluster, settings map[string]string, gates map[string]bool, report *problem.Report) {
	at := c.ConfigAt.Path("controller.settings")
	if settings["enableDRA"] == "true" {
		for name, on := range c.Config.Controller.FeatureGates {
			if gate := strings.ToUpper(name); !on && (gate == "DRANVIDIAGPU" || gate == "DRAEFA") {
				report.Error("conflicting-fields", at.Key("enableDRA"), "this turns on the gate %s, which featureGates turns off; keep one", gate)
			}
		}
		gates["DRANVIDIAGPU"], gates["DRAEFA"] = true, true
	}
	if gates["DRANVIDIAGPU"] || gates["DRAEFA"] {
		if settings["ignoreDRARequests"] == "true" {
			report.Error("conflicting-fields", at.Key("ignoreDRARequests"), "a DRA gate is on, which needs this off; remove it")
		}
		settings["ignoreDRARequests"] = "false"
	}
}

// retagCommand gives the instances that Karpenter launched for a cluster the tags by which our controller lists them and may end them.
func retagCommand(cluster, region string) string {
	return fmt.Sprintf("aws ec2 describe-instances --region %s --filters Name=tag:KubernetesCluster,Values=%s Name=tag-key,Values=%s "+
		"--query 'Reservations[].Instances[].InstanceId' --output text | "+
		"xargs aws ec2 create-tags --region %[1]s --tags Key=%[4]s,Value=%[2]s Key=%[5]s,Value=owned --resources",
		region, cluster, karpv1.NodePoolLabelKey, awsv1.EKSClusterNameTagKey, names.Cluster(cluster).OwnershipTag())
}

// HostPorts are the defaults on the host's network, where the node termination handler has 8080 and flannel 8081.
var HostPorts = map[string]string{"metricsPort": "8180", "healthProbePort": "8181"}

// portsOfKops are ranges in which kops's programs listen on a control-plane node.
var portsOfKops = [][2]int{
	{wellknownports.EtcdMainPeerPort, wellknownports.EtcdEventsMetricsPort},
	{wellknownports.KopsChannelsHealthCheck, wellknownports.EtcdLeasesGRPC},
	{8080, 8081},
	{wellknownports.KubeProxyMetricsPort - 1, wellknownports.KubeSchedulerMetricsPort},
}

// IsPortOfKops reports whether one of kops's programs may listen on a port of a control-plane node.
func IsPortOfKops(port int) bool {
	return slices.ContainsFunc(portsOfKops, func(taken [2]int) bool { return taken[0] <= port && port <= taken[1] })
}

func checkHostPorts(settings map[string]string, at yamldoc.Place, report *problem.Report) {
	for name, fallback := range HostPorts {
		if port, _ := strconv.Atoi(settings[name]); IsPortOfKops(port) {
			report.Error("port-taken", at.Key(name), "with spec.iam.role: %s the controller listens on the host, where kops's own programs use this port; "+
				"remove this to get %s", api.RoleControlPlane, fallback)
		}
	}
}
