package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	karpoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// resolveSettings returns the settings that we set, by name: the user's, over the defaults in standalone mode.
func (r *resolver) resolveSettings() map[string]string {
	at := r.Cluster.ConfigAt.Path("controller.settings")
	settings := map[string]string{}
	for name, value := range r.Cluster.Config.Controller.Settings {
		if setting, ok := r.findSetting(name, at.Key(name)); ok && value != nil && value != "" { // as in the chart, an empty value is none
			if text, ok := r.settingText(setting, value, at.Key(name)); ok {
				settings[name] = text
			}
		}
	}
	r.checkSettings(settings, at)
	if !r.Controller.Ours {
		return settings
	}

	r.resolveDRA(settings, at)
	defaults := map[string]string{"clusterName": r.Cluster.Name, "clusterEndpoint": "https://" + r.Cluster.APIInternalName()}
	if level := r.kopsKarpenter().LogLevel; level != "" {
		at := r.Cluster.At.Spec("karpenter.logLevel")
		setting, _ := r.findSetting("logLevel", at)
		defaults["logLevel"], _ = r.settingText(setting, level, at)
	}
	if r.IAM.Kind == RoleOfControlPlane {
		maps.Copy(defaults, hostPorts)
		r.checkHostPorts(settings, at)
	}
	for _, setting := range release.Settings {
		settings[setting.Name] = cmp.Or(settings[setting.Name], defaults[setting.Name], setting.Default)
	}
	return settings
}

// settingsWithOwnField are settings of the Helm chart for which the config has a field of its own.
var settingsWithOwnField = map[string]string{
	"interruptionQueue": "spec.interruption.queue.existing, which also grants the permissions",
	"featureGates":      "spec.controller.featureGates",
	"awsFeatureGates":   "spec.controller.featureGates",
}

func (r *resolver) findSetting(name string, at input.Locator) (release.Setting, bool) {
	i := slices.IndexFunc(release.Settings, func(s release.Setting) bool { return s.Name == name || s.Env == name })
	switch {
	case settingsWithOwnField[name] != "":
		r.Errorf(at, "set this as %s", settingsWithOwnField[name])
	case i < 0:
		var known []string
		for _, setting := range release.Settings {
			known = append(known, setting.Name)
		}
		r.Errorf(at, "Karpenter has no such setting; %s", input.Suggest(name, known))
	case release.Settings[i].Name != name:
		r.Errorf(at, "settings go by the chart's names; write %s", release.Settings[i].Name)
	case !r.checkSince(name, release.Settings[i].Since, at):
	case !r.Controller.Ours && r.kopsDecides(release.Settings[i]):
		r.refuseKopsEnv(name, at)
	default:
		return release.Settings[i], true
	}
	return release.Setting{}, false
}

func (r *resolver) kopsDecides(setting release.Setting) bool {
	// kops's RBAC names the lease, and enableDRA stands for variables that kops sets.
	return slices.Contains(r.Kops.Env, setting.Env) || slices.Contains([]string{"enableDRA", "leaderElectionName", "leaderElectionNamespace"}, setting.Name)
}

func (r *resolver) refuseKopsEnv(name string, at input.Locator) {
	fix := "use standalone mode (spec.karpenter.enabled: false)"
	switch name {
	case "logLevel", "LOG_LEVEL":
		fix = "set spec.karpenter.logLevel in the Cluster"
	case release.CoreGates:
		fix = "set spec.karpenter.featureGates in the Cluster"
	}
	r.Errorf(at, "kops %s decides this for its Karpenter; %s", r.Kops.Version.Short(), fix)
}

func (r *resolver) settingText(setting release.Setting, value any, at input.Locator) (string, bool) {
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
	if on, isBool := input.ParseBool(text); isBool && !setting.Type.Accepts(text) {
		text = strconv.FormatBool(on)
	}
	if !single || !setting.Type.Accepts(text) {
		r.Errorf(at, "%q should be %s", fmt.Sprint(value), setting.Type.Description)
		return "", false
	}
	return text, true
}

func (r *resolver) checkSettings(settings map[string]string, at input.Place) {
	if name := settings["clusterName"]; name != "" && name != r.Cluster.Name {
		r.Errorf(at.Key("clusterName"), "Karpenter finds its instances by this name, and would lose them under any but %q; remove it", r.Cluster.Name)
	}
	if _, err := karpoptions.ParseSchedulerConfiguration(settings["schedulerConfig"]); err != nil {
		r.Errorf(at.Key("schedulerConfig"), "Karpenter would not start: %v", err)
	}
	for _, name := range []string{"leaderElectionName", "leaderElectionNamespace"} {
		if settings[name] != "" && len(validation.IsDNS1123Label(settings[name])) > 0 {
			r.Errorf(at.Key(name), "%q is not a name; use lower-case letters, digits and dashes", settings[name])
		}
	}
	for _, name := range []string{"eksControlPlane", "enableZonalShift"} {
		if settings[name] == "true" {
			r.Warnf(at.Key(name), "with this on, Karpenter looks for an EKS cluster of this name, and fails without one; remove it")
		}
	}

	gates, legacyRepair := r.Controller.Gates, settings["legacyNodeRepair"] == "true"
	if legacyRepair && gates["TerminateFirstRepair"] {
		r.Errorf(at.Key("legacyNodeRepair"), "this rules out the gate TerminateFirstRepair; keep one")
	}
	if legacyRepair && !gates["NodeRepair"] {
		r.Warnf(at.Key("legacyNodeRepair"), "this does nothing without the gate NodeRepair; turn that on")
	}
	if gates["RebootForRepair"] && !gates["NodeRepair"] {
		r.Warnf(r.Cluster.ConfigAt.Path("controller.featureGates"), "RebootForRepair does nothing without NodeRepair; turn that on")
	}
}

// resolveDRA follows the chart: enableDRA stands for both DRA gates, and with either gate Karpenter must not ignore DRA requests.
func (r *resolver) resolveDRA(settings map[string]string, at input.Place) {
	gates := r.Controller.Gates
	if settings["enableDRA"] == "true" {
		for name, on := range r.Cluster.Config.Controller.FeatureGates {
			if gate, _ := r.findGate(name, r.Cluster.ConfigAt.Path("controller.featureGates").Key(name)); !on && (gate.Name == "DRANVIDIAGPU" || gate.Name == "DRAEFA") {
				r.Errorf(at.Key("enableDRA"), "this turns on the gate %s, which featureGates turns off; keep one", gate.Name)
			}
		}
		gates["DRANVIDIAGPU"], gates["DRAEFA"] = true, true
	}
	if gates["DRANVIDIAGPU"] || gates["DRAEFA"] {
		if settings["ignoreDRARequests"] == "true" {
			r.Errorf(at.Key("ignoreDRARequests"), "a DRA gate is on, which needs this off; remove it")
		}
		settings["ignoreDRARequests"] = "false"
	}
}
