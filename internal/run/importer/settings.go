package importer

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// This file carries over those of the chart's values that end up in the controller's environment.

// variables are the items of controller.env, by name. They come last in the chart's pod, and so win over the settings.
type variables map[string]variable

type variable struct {
	fields map[string]any
	at     yamldoc.Place
	index  int
}

func (v *values) takeEnv() variables {
	env := variables{}
	for i, item := range kube.Items(v.take("controller", "env")) {
		env[kube.Text(item, "name")] = variable{kube.Entries(item), v.at("controller", "env").Index(i), i}
	}
	return env
}

// override returns the variable that takes the place of a value, if there is one with plain text, and else the value.
func (env variables) override(name string, value any, at yamldoc.Place) (any, yamldoc.Place) {
	set, found := env[name]
	if !found || set.fields["valueFrom"] != nil {
		return value, at
	}
	delete(env, name)
	return set.fields["value"], set.at.Key("value")
}

// settingsElsewhere are the settings that the chart does not have under settings.
var settingsElsewhere = map[string]string{
	"logLevel": "logLevel", "logOutputPaths": "logOutputPaths", "logErrorOutputPaths": "logErrorOutputPaths",
	"metricsPort": "controller.metrics.port", "healthProbePort": "controller.healthProbe.port",
}

func (im *importer) takeSettings(env variables) {
	v := &im.found.values
	ours := map[string]string{"clusterName": im.Name, "clusterEndpoint": "https://" + im.cluster.Cluster.APIInternalName()}
	for _, setting := range release.Settings {
		from := []string{"settings", setting.Name}
		if elsewhere := settingsElsewhere[setting.Name]; elsewhere != "" {
			from = strings.Split(elsewhere, ".")
		}
		value, at := env.override(setting.Env, v.take(from...), v.at(from...))
		if on, isBool := yamldoc.ParseBool(kube.Text(value)); isBool && !setting.Type.Accepts("any text") {
			value = on
		}
		written := strings.Trim(fmt.Sprint(value), "[]") // a list of one path reads as that path
		switch {
		case isEmpty(value), written == setting.Default, written == ours[setting.Name], written == "false" && setting.Default == "":
		case v.predates(setting.Since):
			im.notKept("ignored-by-chart", at, "this setting came with Karpenter %s, so it had no effect, and is left out", setting.Since.Short())
		default:
			im.config.set(value, at, "controller", "settings", setting.Name)
		}
	}
	if queue, at := env.override(names.QueueSetting, v.take("settings", "interruptionQueue"), v.at("settings", "interruptionQueue")); !isEmpty(queue) {
		im.config.set(true, at, "interruption", "enabled")
		im.config.set(queue, at, "interruption", "queue", "existing")
		im.note("shared-queue", "our EventBridge rules will write to your queue too; once they do, delete your own rules, and keep the queue")
	}
	im.takeGates(env, "featureGates", release.CoreGates)
	im.takeGates(env, "awsFeatureGates", release.AWSGates)
	for _, name := range kube.SortedKeys(kube.Entries(v.left, "settings")) {
		if at := v.at("settings", name); v.take("settings", name) == nil {
			continue
		} else if v.isNewerThanKnown() {
			im.notKept("no-field", at, "kops-karpenter does not know this setting; if your Karpenter has it, add its variable to spec.controller.env")
		} else {
			im.notKept("ignored-by-chart", at, "%s", ignoredByChart(name, settingNames()))
		}
	}
}

func (v *values) isNewerThanKnown() bool {
	version, _, known := v.version()
	return known && release.KarpenterFor(version).NewerThanKnown()
}

// predates reports whether the release of the values is known to be older than a setting or a gate, which its chart then ignores.
func (v *values) predates(since release.Version) bool {
	version, _, known := v.version()
	return known && !version.AtLeast(since)
}

func (im *importer) takeGates(env variables, key, variable string) {
	v := &im.found.values
	gates, _ := v.take("settings", key).(map[string]any)
	at := func(name string) yamldoc.Place { return v.at("settings", key, name) }
	if list, listAt := env.override(variable, nil, yamldoc.Place{}); list != nil {
		gates, at = map[string]any{}, func(string) yamldoc.Place { return listAt }
		for pair := range strings.SplitSeq(fmt.Sprint(list), ",") {
			name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
			gates[name] = value
		}
	}
	for name, value := range gates {
		if on, isBool := yamldoc.ParseBool(fmt.Sprint(value)); isBool {
			value = on
		}
		switch i := slices.IndexFunc(release.Gates, func(gate release.Gate) bool { return strings.EqualFold(gate.Name, name) }); {
		case name == "", i >= 0 && value == release.Gates[i].Default:
		case i >= 0 && release.Gates[i].Name == "StaticCapacity":
			// It is off by the chart's default. It changes only pools with replicas, which a group's minSize needs.
		case i >= 0 && v.predates(release.Gates[i].Since):
			im.notKept("ignored-by-chart", at(name), "this gate came with Karpenter %s, so it had no effect, and is left out", release.Gates[i].Since.Short())
		case i >= 0 || v.isNewerThanKnown():
			im.config.set(value, at(name), "controller", "featureGates", name)
		default:
			known := lists.Map(release.Gates, func(gate release.Gate) string { return gate.Name })
			im.notKept("ignored-by-chart", at(name), "%s", ignoredByChart(name, known))
		}
	}
}

const tokenSetting = "AWS_WEB_IDENTITY_TOKEN_FILE"

// dropTokenVolume leaves out the token that people mount for want of the pod identity webhook. Our pod has its own.
func (v *values) dropTokenVolume(env variables) {
	file := kube.Text(env[tokenSetting].fields, "value")
	mounts := kube.Items(v.left, "controller", "extraVolumeMounts")
	i := slices.IndexFunc(mounts, func(mount any) bool { return filepath.Clean(kube.Text(mount, "mountPath")) == filepath.Dir(file) })
	if delete(env, tokenSetting); file == "" || i < 0 {
		return
	}
	volume := kube.Text(mounts[i], "name")
	mapAt(v.left, "controller")["extraVolumeMounts"] = slices.Delete(mounts, i, i+1)
	v.left["extraVolumes"] = slices.DeleteFunc(kube.Items(v.left, "extraVolumes"), isNamed(volume))
}

// takeOtherEnv adds the variables that our Deployment does not set already.
func (im *importer) takeOtherEnv(ctx context.Context, env variables) error {
	if err := im.render(ctx); err != nil {
		return err
	}
	ours := kube.ControllerContainer(im.rendered.find(kube.Deployment, names.Controller)).Env
	// A variable may refer to an earlier one, so the order stays.
	for _, set := range slices.SortedFunc(maps.Values(env), func(a, b variable) int { return a.index - b.index }) {
		name := kube.Text(set.fields, "name")
		switch i := slices.IndexFunc(ours, func(v corev1.EnvVar) bool { return v.Name == name }); {
		case i < 0:
			index := upsert(im.config.spec("controller"), "env", set.fields, isNamed(name))
			im.config.comesFrom(set.at, "spec", "controller", "env", index)
		case ours[i].Value != kube.Text(set.fields, "value"):
			im.notKept("variable-is-ours", set.at, "the controller has %s=%s instead; to change that, add an item to spec.patches",
				name, diff.Show("env["+name+"].value", ours[i].Value))
		}
	}
	return nil
}
