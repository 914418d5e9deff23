package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// secretPlaces has each place for a secret, with the path that a report must still name. SECRET stands for the secret.
var secretPlaces = []struct{ file, old, new, path string }{
	{controllerFile, "        env:\n", "        env:\n        - {name: TOKEN, value: SECRET}\n", "env[TOKEN]"},
	{controllerFile, "        env:\n", "        env:\n        - {name: TOKEN, value: \"a\\nSECRET\\n\"}\n", "env[TOKEN]"},
	{controllerFile, "        env:\n", "        env:\n        - {name: HTTPS_PROXY, value: 'me:SECRET@proxy:3128'}\n", "env[HTTPS_PROXY]"},
	{controllerFile, "        env:\n", "        env:\n        - {name: CLUSTER_ENDPOINT, value: 'https://me:SECRET@api?token=SECRET'}\n", "env[CLUSTER_ENDPOINT]"},
	{controllerFile, "        env:\n", "        args: [--token, SECRET]\n        env:\n", "args"},
	{controllerFile, "        env:\n", "        livenessProbe: {httpGet: {httpHeaders: [{name: Authorization, value: SECRET}]}}\n        env:\n", "httpHeaders"},
	{controllerFile, "      containers:\n", "      initContainers: [{name: login, command: [sh, -c, \"a\\nSECRET\"], env: [{name: A, value: SECRET}]}]\n      containers:\n", "initContainers"},
	{controllerFile, "  template:\n", "  template:\n    metadata: {annotations: {ad.example.com/check: SECRET}}\n", "ad.example.com/check"},
	{controllerFile, "---\n", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: SECRET, a.conf: \"a\\nSECRET\\n\"}}\n---\n", "a.conf"},
	{controllerFile, "---\n", "---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: SECRET}}\n---\n", "stringData.key"},
	{controllerFile, "---\n", "---\n{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, env: [{name: A, value: SECRET}]}]}}}\n---\n", "env[A]"},
	{poolsFile, "    download-release\n", "    export https_proxy=me:SECRET@proxy\n", "userData"},
}

func expectNoSecret(t *testing.T, text, path string) {
	t.Helper()
	if strings.Contains(text, "s3cr3t") || !strings.Contains(text, path) {
		t.Errorf("want %s without its value in:\n%s", path, text)
	}
}

func TestReportsShowNoSecret(t *testing.T) {
	for _, place := range secretPlaces {
		with := func(secret string) edit {
			return replace(place.file, place.old, strings.ReplaceAll(place.new, "SECRET", secret))
		}
		for _, pair := range [][2]edit{{nil, with("s3cr3t")}, {with("old-s3cr3t"), with("new-s3cr3t")}} {
			report := compareOne(t, build(t, standalone(), pair[0]), build(t, standalone(), pair[1]))
			var asJSON strings.Builder
			must(0, report.WriteJSON(&asJSON))
			for _, text := range []string{report.String(), markdownOf(t, report), asJSON.String()} {
				expectNoSecret(t, text, place.path)
			}
		}

		// Someone has changed the secret in the cluster.
		next := labelled(build(t, standalone(), with("our-s3cr3t")))
		forecast := Arrival{Next: next, Live: labelled(build(t, standalone(), with("their-s3cr3t"))).Objects, AllAnew: true}.Forecast()
		expectNoSecret(t, fmt.Sprint(forecast.HandEdits)+compact(forecast), place.path)
	}
}

func TestVariablesThatRepeatOrMoveShowNoSecret(t *testing.T) {
	env := func(items string) edit { return replace(controllerFile, "        env:\n", "        env:\n"+items) }
	const a, b = "        - {name: A, value: a-s3cr3t}\n", "        - {name: B, value: b-s3cr3t}\n"
	for _, after := range []string{b + a, a + b + strings.Replace(a, "a-", "c-", 1)} {
		expectNoSecret(t, compareOne(t, build(t, standalone(), env(a+b)), build(t, standalone(), env(after))).String(), "env[")
	}
}

func TestAConflictShowsNoSecret(t *testing.T) {
	withToken := strings.NewReplacer(names.QueueSetting, "TOKEN", "shop-example-com-karpenter", "our-s3cr3t").Replace(envPatchYAML)
	cluster := &fakeCluster{t: t}
	applied("helm", strings.Replace(withToken, "our-", "their-", 1))(cluster)
	conflicts := PatchConflicts(&contents.Package{Patches: must(kube.Parse([]byte(withToken)))}, cluster.objects)
	expectNoSecret(t, fmt.Sprint(conflicts)+compact(conflicts), "env[TOKEN]")
}
