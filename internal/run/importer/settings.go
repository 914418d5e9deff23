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
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// This file carries over those of the chart's values that end up in the controller's environment.

// variables are the items of controller.env, by name. They come last in the chart's pod, and so win over the settings.
type variables map[string]variable

type variable struct {
	fields map[string]any
	at     input.Place
	index  int
}

func (v *values) takeEnv() variables {
	env := variables{}
	for i, item := range kube.Items(v.take("controller", "env")) {
		fields, _ := item.(map[string]any)
		env[kube.Text(item, "name")] = variable{fields, v.at("controller", "env").Index(i), i}
	}
	return env
}

// override returns the variable that takes the place of a value, if there is one with plain text, and else the value.
func (env variables) override(name string, value any, at input.Place) (any, input.Place) {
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
		written := strings.Trim(fmt.Sprint(value), "[]") // a list of one path reads as that path
		if !isEmpty(value) && written != setting.Default && written != ours[setting.Name] && (written != "false" || setting.Default != "") {
			im.config.set(value, at, "controller", "settings", setting.Name)
		}
	}
	if queue, at := env.override(names.QueueSetting, v.take("settings", "interruptionQueue"), v.at("settings", "interruptionQueue")); !isEmpty(queue) {
		im.config.set(true, at, "interruption", "enabled")
		im.config.set(queue, at, "interruption", "queue", "existing")
		im.Notes = append(im.Notes, "our EventBridge rules will write to your queue too; once they do, delete your own rules, and keep the queue")
	}
	im.takeGates(env, "featureGates", release.CoreGates)
	im.takeGates(env, "awsFeatureGates", release.AWSGates)
	// The generator knows what is meant by a setting that is misspelt, or is newer than our tables.
	for _, name := range v.keysUnder("settings") {
		im.carry([]string{"settings", name}, "controller", "settings", name)
	}
}

func (im *importer) takeGates(env variables, key, variable string) {
	v := &im.found.values
	gates, _ := v.take("settings", key).(map[string]any)
	at := func(name string) input.Place { return v.at("settings", key, name) }
	if list, listAt := env.override(variable, nil, input.Place{}); list != nil {
		gates, at = map[string]any{}, func(string) input.Place { return listAt }
		for pair := range strings.SplitSeq(fmt.Sprint(list), ",") {
			name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
			gates[name] = value
		}
	}
	for name, value := range gates {
		if on, isBool := input.ParseBool(fmt.Sprint(value)); isBool {
			value = on
		}
		i := slices.IndexFunc(release.Gates, func(gate release.Gate) bool { return strings.EqualFold(gate.Name, name) })
		// StaticCapacity is off by the chart's default. It changes only pools with replicas, which a group's minSize needs.
		if name != "" && (i < 0 || value != release.Gates[i].Default && release.Gates[i].Name != "StaticCapacity") {
			im.config.set(value, at(name), "controller", "featureGates", name)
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
	v.left["extraVolumes"] = slices.DeleteFunc(kube.Items(v.left, "extraVolumes"), func(other any) bool { return kube.Text(other, "name") == volume })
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
			index := im.config.add(im.config.spec("controller"), "env", set.fields, func(other any) bool { return kube.Text(other, "name") == name })
			im.config.comesFrom(set.at, "spec", "controller", "env", index)
		case ours[i].Value != kube.Text(set.fields, "value"):
			im.notKept(set.at, "the controller has %s=%s instead; to change that, add an item to spec.patches", name, ours[i].Value)
		}
	}
	return nil
}
