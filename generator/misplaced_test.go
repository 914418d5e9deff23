package generator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

func TestAMisplacedFieldIsToldItsPlace(t *testing.T) {
	const at = "config.yaml:6: spec.nodePools.workers."
	refused(t, map[string]problemCase{
		"moved in v1":      {config(pool("nodePool: {disruption: {expireAfter: 1h}}")), "unknown-field", at, "belongs at nodePool.template.spec.expireAfter"},
		"kubelet":          {config(pool("nodePool: {template: {spec: {kubelet: {maxPods: 5}}}}")), "unknown-field", at, "spec.kubelet of the InstanceGroup, from where the nodes get it; nodeClass.kubelet"},
		"renamed":          {config(pool("nodePool: {ttlSecondsAfterEmpty: 30}")), "unknown-field", at, "nodePool.disruption.consolidateAfter"},
		"a level too high": {config(pool("limits: {cpu: 1}")), "unknown-field", at, "belongs at nodePool.limits"},
		"of the class":     {config(pool("nodePool: {blockDeviceMappings: []}")), "unknown-field", at, "belongs at nodeClass.blockDeviceMappings"},
		"top of the chart": {config("tolerations: []"), "unknown-field", "config.yaml:4: spec.tolerations: ", "spec.controller.tolerations"},
		"a setting":        {config("controller: {logLevel: debug}"), "unknown-field", "config.yaml:4: ", "belongs at spec.controller.settings.logLevel"},
		"no field":         {config("controller: {priorityClassName: a}"), "unknown-field", "config.yaml:4: ", "spec.patches"},
		"another name":     {config("controller: {serviceMonitor: {additionalLabels: {}}}"), "unknown-field", "config.yaml:4: ", "serviceMonitor.labels"},
	})
}

func TestSettingsTakeTheFormsOfTheChart(t *testing.T) {
	env := map[string]string{}
	for _, v := range config("controller: {settings: {logOutputPaths: [stdout, /dev/null], clusterEndpoint: '', batchMaxDuration: ''}}").render(t).pod().Spec.Containers[0].Env {
		env[v.Name] = v.Value
	}
	equal(t, []string{env["LOG_OUTPUT_PATHS"], env["CLUSTER_ENDPOINT"], env["BATCH_MAX_DURATION"]}, []string{"stdout,/dev/null", "https://api.internal.test.example.com", "10s"})
}

func TestKopsKarpenterWithoutAnOIDCProviderGetsAWarning(t *testing.T) {
	contains(t, setup{extend: true, edits: []string{"enableAWSOIDCProvider: true", "enableAWSOIDCProvider: false"}}.render(t).warnings(),
		"cluster.yaml:11: spec.serviceAccountIssuerDiscovery.enableAWSOIDCProvider: kops's Karpenter gets its AWS credentials")
}

func TestTwoClustersMayNotReadOneQueue(t *testing.T) {
	const arn = "'arn:aws:sqs:us-east-1:" + account + ":team'"
	const refusal, doubt = "error: the cluster other.example.com reads this queue too", "warning: if the cluster other.example.com is in the same account"
	for name, c := range map[string]struct{ ours, theirs, region, account, want string }{
		"one name":           {"team", "{enabled: true, queue: {existing: team}}", "us-east-1", account, refusal},
		"a name and an ARN":  {"team", "{enabled: true, queue: {existing: " + arn + "}}", "us-east-1", account, refusal},
		"two ARNs":           {arn, "{enabled: true, queue: {existing: " + arn + "}}", "us-east-1", "", refusal},
		"its own queue":      {"other-example-com-karpenter", "{enabled: true}", "us-east-1", account, refusal},
		"its handler's":      {"other-example-com-nth", "{}", "us-east-1", account, refusal},
		"no account":         {"team", "{enabled: true, queue: {existing: team}}", "us-east-1", "", doubt},
		"another region":     {"team", "{enabled: true, queue: {existing: team}}", "eu-west-1", account, ""},
		"another queue":      {"team", "{enabled: true, queue: {existing: more}}", "us-east-1", account, ""},
		"interruption's off": {"team", "{queue: {existing: team}}", "us-east-1", account, ""},
	} {
		t.Run(name, func(t *testing.T) {
			const config = "---\napiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nmetadata: {name: %s.example.com}\nspec: {interruption: %s}\n"
			inputs, err := generator.Load(generator.Source{Name: "all.yaml", Data: []byte(
				clusterText + "---\n" + strings.NewReplacer("test.example", "other.example", "us-east-1", c.region).Replace(clusterText) +
					fmt.Sprintf(config, "test", "{enabled: true, queue: {existing: "+c.ours+"}}") + fmt.Sprintf(config, "other", c.theirs))})
			check(t, err)
			inputs[1].AccountID = c.account
			result, err := generator.Generate(inputs[1])
			var problems generator.Problems
			level := "error: "
			if err == nil {
				level, problems = "warning: ", result.Warnings
			} else {
				problems = err.(generator.Problems) //nolint:errorlint // Generate returns it bare
			}
			got := ""
			for _, p := range problems {
				if p.Field == "spec.interruption.queue.existing" {
					got = level + p.Message
				}
			}
			if !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
