package diff

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// A scenario compares a base that has had both with one that has had both and then change.
type scenario struct {
	name         string
	both, change edit
	// want is the verdict. An empty one means an empty report.
	want string
	// code is that of one of the effects or notes, and shows is a part of the details.
	code  problem.Code
	shows string
}

func runScenarios(t *testing.T, base func() *addons.Package, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			report := compareOne(t, build(t, base(), s.both), build(t, base(), s.both, s.change))
			if got := verdict(report); got != s.want || report.Empty() != (s.want == "") || !strings.Contains(report.String(), s.shows) {
				t.Errorf("got %q, want %q with %q:\n%s", got, s.want, s.shows, report)
			}
			if codes := codesOf(report); slices.Contains(codes, "") || s.code != "" && !slices.Contains(codes, s.code) {
				t.Errorf("the codes are %q, want %q among them", codes, s.code)
			}
			for _, change := range report.Changes {
				if strings.HasPrefix(change.Name, addons.TerraformDir) || (change.Kind == "ConfigMap" && change.Action == Changed) {
					t.Errorf("%s restates another change:\n%s", change.Name, report)
				}
			}
		})
	}
}

func codesOf(r *Report) (codes []problem.Code) {
	for _, effect := range r.Effects {
		codes = append(codes, effect.Code)
	}
	for _, note := range r.Notes {
		codes = append(codes, note.Code)
	}
	return codes
}

func pools(pairs ...string) edit { return replace(poolsFile, pairs...) }

func TestNoChange(t *testing.T) {
	runScenarios(t, standalone, []scenario{
		{name: "nothing", shows: "No changes in shop.example.com."},
		{name: "config only", change: write(addons.ConfigFile, "spec: {iam: {}}\n"), code: "files-differ", shows: "config.yaml"},
		{name: "order of objects", change: write(poolsFile, "# note\n"+classYAML+"---\n"+poolYAML("workers", "workers"))},
		{name: "order of sets", change: pools("m5.large, t3.large", "t3.large, m5.large", "key: a", "key: x", "key: b", "key: a", "key: x", "key: b", "subnet-1}, {id: subnet-2", "subnet-2}, {id: subnet-1")},
		{name: "explicit defaults", change: pools(
			"5m}", "5m, consolidationPolicy: WhenEmptyOrUnderutilized, budgets: [{nodes: 10%}]}",
			"      taints:", "      expireAfter: 720h\n      taints:", "  amiFamily:", "  metadataOptions: {httpTokens: required}\n  amiFamily:")},
		{name: "spelling", change: pools("5m", "300s", "24h", "1440m", `"1000"`, "1k")},
		{name: "null", change: pools("  limits:", "  weight: null\n  limits:")},
		{name: "spelling of a request", change: replace(controllerFile, "500m", `"0.5"`)},
		{name: "order in a pattern", change: replace(tasksFile, "[Spot, Spot2]", "[Spot2, Spot]")},
		{name: "a statement moves", change: edits(write(policyFile, document(readQueue)), write(otherPolicy, document(describe, pricing)))},
		{name: "format of the CRDs", change: write(crdsFile, "# note\n"+crdYAML)},
	})
}

func TestPools(t *testing.T) {
	static := pools(`limits: {cpu: "1000"}`, "replicas: 3")
	second := pools(classYAML, poolYAML("batch", "workers")+classYAML)
	runScenarios(t, standalone, []scenario{
		{name: "consolidateAfter", change: pools("5m", "10m"), want: "in place workers", shows: "+   spec.disruption.consolidateAfter: 10m"},
		{name: "only the hashed field is the cause", change: pools("5m", "10m", "24h", "48h"), want: "replaces nodes workers", shows: "changes: spec.template.spec.terminationGracePeriod\n"},
		{name: "dropped", both: second, change: pools(poolYAML("batch", "workers"), ""), want: "deletes nodes batch", code: "pool-removed"},
		{name: "the last is dropped", change: write(poolsFile, ""), want: "deletes nodes workers"},
		{name: "renamed", change: pools(poolYAML("workers", "workers"), poolYAML("other", "workers")), want: "deletes nodes workers; in place other"},
		{name: "added", change: second, want: "in place batch", shows: "+ NodePool batch"},
		{name: "shared class", both: second, change: pools("Hash: abc", "Hash: xyz"), want: "replaces nodes batch; replaces nodes workers", shows: "-     NodeupConfigHash: abc\n+     NodeupConfigHash: xyz\n"},
		{name: "the last newline of user data", change: pools("userData: |", "userData: |-"), want: "replaces nodes workers", shows: "No newline"},
		{name: "an empty list is hashed", change: pools("      taints:", "      startupTaints: []\n      taints:"), want: "replaces nodes workers"},
		{name: "spelling that is hashed", both: pools("  amiFamily:", "  blockDeviceMappings: [{ebs: {volumeSize: 1Gi}}]\n  amiFamily:"), change: pools("1Gi", `"1073741824"`), want: "replaces nodes workers", shows: "volumeSize: 1Gi"},
		{name: "fewer types", change: pools("m5.large, ", ""), want: "replaces nodes (may) workers", shows: "-   spec.template.spec.requirements[node.kubernetes.io/instance-type].values[]: m5.large"},
		{name: "more types", change: pools("m5.large", "m5.large, m6i.large"), want: "in place workers"},
		{name: "a requirement that the labels meet", change: pools("      requirements:\n", "      requirements:\n      - {key: team, operator: In, values: [shop]}\n"), want: "in place workers"},
		{name: "another image", change: pools("ami-1", "ami-2"), want: "replaces nodes (may) workers", code: "selector-changes"},
		{name: "one more subnet", change: pools("{id: subnet-2}", "{id: subnet-2}, {id: subnet-3}"), want: "in place workers"},
		{name: "one subnet less", change: pools(", {id: subnet-2}", ""), want: "replaces nodes (may) workers"},
		{name: "one more security group", change: pools("{id: sg-1}", "{id: sg-1}, {id: sg-2}"), want: "replaces nodes (may) workers"},
		{name: "fewer replicas", both: static, change: pools("replicas: 3", "replicas: 0"), want: "deletes nodes workers", code: "static-pool-shrinks", shows: "3 to 0"},
		{name: "more replicas", both: static, change: pools("replicas: 3", "replicas: 4"), want: "in place workers"},
		{name: "to static", change: static, want: "rejected workers", code: "static-or-dynamic"},
		{name: "to dynamic", both: static, change: pools("replicas: 3", ""), want: "rejected workers"},
		{name: "unknown field", change: pools("  amiFamily:", "  future: 1\n  amiFamily:"), want: "replaces nodes (may) workers"},
		{name: "unknown alias", change: pools("  amiFamily: Custom\n", "", "id: ami-1", "alias: nonsense"), want: "replaces nodes (may) workers"},
		{name: "bound without a value", change: pools("In, values: [linux]", "Gt"), want: "replaces nodes (may) workers"},
	})
}

// An earlier release left expireAfter to the CRD, and `apply` keeps a published pool so.
func TestAReviewKeepsTheExpiryOfAPublishedPool(t *testing.T) {
	forReview := metadata(func(m *addons.Metadata) { m.AssumedFacts = []string{"instanceGroups.workers.userData"} })
	never := pools("      taints:", "      expireAfter: Never\n      taints:")
	runScenarios(t, standalone, []scenario{
		{name: "the new default", both: forReview, change: never},
		{name: "the user's choice", both: forReview, change: edits(never, write(addons.ConfigFile, "spec: {nodePoolDefaults: {nodePool: {template: {spec: {expireAfter: Never}}}}}")), want: "replaces nodes workers"},
		{name: "a package that is published as it is", change: never, want: "replaces nodes workers"},
	})
}

func TestController(t *testing.T) {
	controller := func(pairs ...string) edit { return replace(controllerFile, pairs...) }
	const level = "        - {name: LOG_LEVEL, value: info}\n"
	runScenarios(t, standalone, []scenario{
		{name: "setting", change: controller("info", "debug"), want: "restarts controller", shows: "changes: env[LOG_LEVEL].value\n"},
		{name: "order of variables", change: controller(level, "", "-karpenter}\n", "-karpenter}\n"+level), want: "restarts controller"},
		{name: "replicas", change: controller("replicas: 2", "replicas: 1"), want: "in place"},
		{name: "no replicas", change: controller("replicas: 2", "replicas: 0"), want: "loses interruption handling", code: "controller-stops"},
		{name: "selector", change: controller("app: karpenter", "app: other"), want: "rejected"},
		{name: "roleRef", change: controller("ClusterRole, name: karpenter", "ClusterRole, name: admin"), want: "rejected"},
		{name: "patch release", change: controller("1.15.3", "1.15.4"), want: "restarts controller"},
		{name: "image from before the hash changed", change: controller("1.15.3", "1.11.0@sha256:00"), want: "restarts controller"},
		{name: "CA bundle", both: controller("LOG_LEVEL", "CLUSTER_CA_BUNDLE"), change: controller("info", "other"), want: "replaces nodes workers; restarts controller"},
		{name: "CRD digest", change: replace(crdsFile, "one", "two"), want: "in place", shows: "nodepools.karpenter.sh (changes metadata.annotations.digest)"},
	})
}

func TestInterruptionsAndIAM(t *testing.T) {
	tasks := func(pairs ...string) edit { return replace(tasksFile, pairs...) }
	wildcard := write(policyFile, document(describe, `{"Effect":"Allow","Action":"sqs:*","Resource":"*"}`))
	boundary := tasks("path: /\n", "path: /\npermissionsBoundary: one\n")
	runScenarios(t, standalone, []scenario{
		{name: "no queue", change: metadata(func(m *addons.Metadata) { m.InterruptionQueue = "" }), want: "loses interruption handling"},
		{name: "setting patched away", change: replace(controllerFile, "INTERRUPTION_QUEUE", "OTHER"), want: "loses interruption handling; restarts controller"},
		{name: "rule lost", change: tasks(ruleYAML("Spot"), ""), want: "loses interruption handling", shows: "KarpenterSpot"},
		{name: "rules aimed elsewhere", change: tasks(queueARN, queueARN+"-other"), want: "loses interruption handling"},
		{name: "narrower pattern", change: tasks("[Spot, Spot2]", "[Spot]"), want: "loses interruption handling (may)"},
		{name: "wider pattern", change: tasks("[Spot, Spot2]", "[Spot, Spot2, Spot3]"), want: "in place"},
		{name: "a key that needs a statement", change: write(addons.KeyStatementFile, describe), want: "loses interruption handling (may); in place"},
		{name: "retention", change: tasks("300", "600"), want: "in place"},
		{name: "cannot read the queue", change: write(policyFile, document(describe)), want: "loses interruption handling (may); narrows IAM"},
		{name: "a wildcard narrows to what is needed", both: wildcard, change: write(policyFile, document(describe, strings.Replace(readQueue, "[", `["sqs:GetQueueUrl",`, 1))), want: "narrows IAM"},
		{name: "a wildcard narrows to less", both: wildcard, change: write(policyFile, document(describe, readQueue)), want: "loses interruption handling (may); narrows IAM", shows: "queue: sqs:GetQueueUrl\n"},
		{name: "cannot write to the queue", change: tasks("events.amazonaws.com", "sns.amazonaws.com"), want: "loses interruption handling (may); widens IAM; narrows IAM"},
		{name: "wildcard", change: replace(policyFile, "DescribeImages", "Describe*"), want: "widens IAM", shows: "+   Allow: ec2:Describe*\n"},
		{name: "action lost", change: write(otherPolicy, document()), want: "narrows IAM"},
		{name: "trust", change: replace(addons.TrustFile, `,"Condition":{"StringEquals":{"issuer:sub":"karpenter"}}`, ""), want: "widens IAM"},
		{name: "boundary added", change: boundary, want: "narrows IAM (may)"},
		{name: "boundary removed", both: boundary, change: tasks("permissionsBoundary: one\n", ""), want: "widens IAM (may)"},
		{name: "managed instead of inline", change: tasks("type: inline", "type: managed"), want: "in place"},
	})
}

func TestExtendMode(t *testing.T) {
	const emptyPatch = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: workers}\n"
	const bareDeployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: karpenter, namespace: kube-system}\n"
	grace := replace(poolPatchFile, "spec: {", "spec: {template: {spec: {terminationGracePeriod: 1h}}, ")
	kops135 := edits(remove(poolPatchFile), write(poolsFile, poolYAML("workers", "workers")+classYAML),
		metadata(func(m *addons.Metadata) { m.KopsVersion, m.KarpenterVersion, m.KopsPools = "1.35.2", "1.8.1", nil }))
	kops136 := func(pools ...string) edit {
		return edits(remove(poolsFile), metadata(func(m *addons.Metadata) { m.KopsVersion, m.KarpenterVersion, m.KopsPools = "1.36.2", "1.13.0", pools }))
	}
	kops137 := edits(write(envPatchFile, bareDeployment), write(tasksFile, strings.ReplaceAll(ruleYAML("Reservation"), "com-karpenter", "com-nth")),
		remove(policyFile), remove(otherPolicy), remove(addons.TrustFile),
		metadata(func(m *addons.Metadata) {
			m.KopsVersion, m.KarpenterVersion, m.InterruptionQueue = "1.37.0", "1.15.1", "shop-example-com-nth"
		}))
	toStandalone := func(_ testing.TB, p *addons.Package) { *p = *standalone() }

	runScenarios(t, extend, []scenario{
		{name: "patched field", change: replace(poolPatchFile, "5m", "1m"), want: "in place workers", shows: "~ NodePool workers (a patch to kops's object)"},
		{name: "hashed field", change: grace, want: "replaces nodes workers", code: "hash-changes"},
		{name: "default in a patch", change: replace(poolPatchFile, "spec: {", "spec: {template: {spec: {expireAfter: 720h}}, ")},
		{name: "patch emptied", change: write(poolPatchFile, emptyPatch), want: "in place workers", shows: "+   spec.disruption.consolidateAfter: 0s"},
		{name: "patch dropped", change: remove(poolPatchFile), want: "in place workers"},
		{name: "hashed patch dropped", both: grace, change: remove(poolPatchFile), want: "replaces nodes workers"},
		{name: "empty patch dropped", both: write(poolPatchFile, emptyPatch), change: remove(poolPatchFile)},
		{name: "class patched", change: replace(poolPatchFile, "5m}}\n", "5m}}\n---\napiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: workers}\nspec: {detailedMonitoring: true}\n"), want: "replaces nodes workers"},
		{name: "kops drops the pool", change: kops136(), want: "deletes nodes workers"},
		{name: "flag off", change: edits(write(envPatchFile, bareDeployment), metadata(func(m *addons.Metadata) { m.InterruptionQueue = "" })), want: "loses interruption handling; restarts controller"},
		{name: "pool passes to kops", both: kops135, change: kops136("workers"), want: "replaces nodes (may) workers; restarts controller; in place", shows: "hashes each class anew"},
		// The newer Karpenter has another hash version, and gives its new hash to the nodes that exist. So that alone replaces none.
		{name: "pool is left behind", both: kops135, change: kops136(), want: "restarts controller; in place workers; in place", code: "pool-left-behind"},
		{name: "kops starts to render a pool", both: edits(kops135, write(poolsFile, "")), change: kops136("workers"), want: "replaces nodes (may) workers; restarts controller; in place"},
		{name: "kops's queue takes over", change: kops137, want: "replaces nodes (may) workers; narrows IAM (may); restarts controller; in place"},
		{name: "flag off beside kops's queue", both: kops137, change: write(tasksFile, ""), want: "loses interruption handling", shows: "KarpenterReservation"},
		{name: "to standalone", change: toStandalone, want: "replaces nodes (may) workers; widens IAM (may); narrows IAM (may); restarts controller; in place"},
	})
}

func TestOneSideOnly(t *testing.T) {
	for _, c := range []struct {
		before, after *addons.Package
		want          string
	}{
		{nil, build(t, standalone()), "widens IAM; in place workers; in place"},
		{nil, build(t, extend()), "widens IAM; restarts controller; in place workers; in place"},
		{build(t, standalone()), nil, "deletes nodes (may) workers; loses interruption handling (may); narrows IAM (may); in place"},
		{build(t, extend()), nil, "loses interruption handling (may); narrows IAM (may); restarts controller (may); in place workers; in place"},
	} {
		report := compareOne(t, c.before, c.after)
		if got := verdict(report); got != c.want {
			t.Errorf("got %q, want %q:\n%s", got, c.want, report)
		}
	}
}

// The files that restate others are folded only while they do.
func TestEditsToRestatingFilesShow(t *testing.T) {
	for _, c := range []struct {
		name   string
		change edit
	}{
		{"terraform/main.tf", replace("terraform/main.tf", "300", "301")},
		{"terraform/variables.tf", write("terraform/variables.tf", `variable "x" {}`)},
		{addons.ChannelFile, replace(addons.ChannelFile, "kind: CronJob", "kind: Secret")},
		{addons.ChannelFile, replace(addons.ChannelFile, "kind: Addons", "apiVersion: v1\nkind: Addons")},
		{names.Patcher, replace(patcherFile, "5m", "6m")},
		{names.Patcher, replace(patcherFile, "patches.yaml", "patches.txt")},
		{"unknown.txt", write("unknown.txt", "")},
	} {
		after := build(t, extend())
		c.change(t, after)
		if report := compareOne(t, build(t, extend()), after); len(report.Changes) != 1 || !strings.HasSuffix(report.Changes[0].Name, c.name) {
			t.Errorf("want one change, to %s:\n%s", c.name, report)
		}
	}
	after := build(t, extend())
	replace("terraform/main.tf", "terraform {", "# note\n\nterraform   {")(t, after)
	if report := compareOne(t, build(t, extend()), after); !report.Empty() {
		t.Errorf("a comment is a change:\n%s", report)
	}
}

func TestCRDSummary(t *testing.T) {
	crd := func(properties string) edit {
		return write(crdsFile, crdYAML+"spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {"+properties+"}}}}]}\n")
	}
	runScenarios(t, standalone, []scenario{{
		name:   "schema",
		both:   crd("a: {default: 1}, b: {maximum: 1}, c: {type: string}, d: {description: x}"),
		change: crd("a: {default: 2}, b: {maximum: 2}, d: {description: z}, e: {properties: {f: {type: string}}}"),
		want:   "in place", shows: "(adds v1.e; changes the default of v1.a; changes the rules of v1.b; removes v1.c)",
	}})
}

func TestFailuresHideNothing(t *testing.T) {
	good, changed, broken := build(t, standalone()), build(t, standalone(), pools("24h", "1h")), build(t, standalone(), write(poolsFile, "a: ["))
	report := ComparePairs([]Pair{{Name: "c", Old: good, New: changed}, {Name: "b", Old: good, New: broken}, {Name: "a", Old: good, Err: errors.New("no render")}})
	if got := verdict(report); got != "replaces nodes workers" || len(report.Failures) != 2 || report.Empty() {
		t.Errorf("got %q:\n%s", got, report)
	}
	if err := report.Err(); err == nil || !strings.Contains(err.Error(), "b: new: manifests/pools.yaml") {
		t.Errorf("the error is %v", err)
	}
	twice := Set{}
	twice.Add("a", Entry{Package: good})
	twice.Add("a", Entry{Package: changed})
	if ComparePairs(Match(twice, nil)).Err() == nil {
		t.Error("two packages for one cluster are no error")
	}
}

func TestParseConsequences(t *testing.T) {
	got, err := ParseConsequences([]string{"replaces nodes", " Widens-iam"}, OfPackages)
	if err != nil || len(got) != 2 || got[0] != ReplacesNodes || got[1] != WidensIAM {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseConsequences([]string{"replaces"}, OfPackages); err == nil || !strings.Contains(err.Error(), "replaces-nodes") {
		t.Errorf("the error is %v", err)
	}
}
