package generator_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"k8s.io/kops/pkg/apis/kops/v1alpha3"
	"k8s.io/kops/pkg/kopscodecs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// cleanDocuments are a cluster, a group, a config and facts.
func cleanDocuments() []string {
	var docs []string
	for _, source := range (setup{cluster: "cloudLabels: {owner: Zoë}", config: "interruption: {enabled: true}\n" + pool(graceful)}).sources() {
		docs = append(docs, string(source.Data))
	}
	return docs
}

func fromText(text string) (*generator.Result, error) {
	return generate([]generator.Source{{Name: "all.yaml", Data: []byte(text)}}, func(in *generator.Input) { in.KopsVersion = "1.36" })
}

func TestEachFormGivesTheSamePackage(t *testing.T) {
	docs := cleanDocuments()
	clean := strings.Join(docs, "---\n")
	replace := func(pairs ...string) string {
		for pair := range slices.Chunk(pairs, 2) {
			contains(t, clean, pair[0])
		}
		return strings.NewReplacer(pairs...).Replace(clean)
	}
	encode := func(codec encoding.Encoding) string {
		text, err := codec.NewEncoder().String(replace("\n", "\r\n"))
		check(t, err)
		return text
	}
	var asJSON, asItems, asV1alpha3 []string
	for _, doc := range docs {
		data, err := yaml.YAMLToJSON([]byte(doc))
		check(t, err)
		asJSON, asItems = append(asJSON, strings.ReplaceAll(string(data), `,"`, ",\n\t\"")), append(asItems, "- "+indent(doc)[2:])
		if object, gvk, err := kopscodecs.Decode([]byte(doc), nil); err == nil && gvk.Group == "kops.k8s.io" {
			data, err = kopscodecs.ToVersionedYamlWithVersion(object, v1alpha3.SchemeGroupVersion)
			check(t, err)
		}
		asV1alpha3 = append(asV1alpha3, string(bytes.TrimSpace(data))+"\n")
	}

	want, err := fromText(clean)
	check(t, err)
	equal(t, len(want.Warnings), 0)
	for name, text := range map[string]string{
		"CRLF":                  replace("\n", "\r\n"),
		"CR":                    replace("\n", "\r"),
		"UTF-8 with a mark":     encode(unicode.UTF8BOM),
		"marks after cat":       "\ufeff" + strings.Join(docs, "\ufeff---\n\ufeff"),
		"UTF-16LE":              encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":              encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"no last newline":       strings.TrimSpace(clean),
		"trailing spaces":       replace("\n", "  \n"),
		"backward":              strings.Join([]string{docs[3], docs[2], docs[1], docs[0]}, "---\n"),
		"markers and comments":  "%YAML 1.2\n---\n# {{ .x }} ${Y}\n---\n" + strings.Join(docs, "...\n--- # next\n") + "---\n",
		"JSON objects":          strings.Join(asJSON, "\n"),
		"JSON array":            "[" + strings.Join(asJSON, ",") + "]",
		"kubectl's list":        "apiVersion: v1\nkind: List\nitems:\n" + strings.Join(asItems, ""),
		"kubectl's metadata":    replace("  name: workers\n", "  name: workers\n  namespace: default\n  creationTimestamp: null\n  generation: 3\n  resourceVersion: '9'\n  managedFields: [{manager: kubectl, fieldsV1: {'f:spec': {}}}]\n  annotations: {a: '{{ x }}'}\nstatus: {}\n"),
		"v1alpha3":              strings.Join(asV1alpha3, "---\n"),
		"old API group":         replace("kops.k8s.io/v1alpha2", "kops/v1alpha2"),
		"role in lower case":    replace("role: Node", "role: node"),
		"version with v":        replace("1.34.3", "v1.34.3"),
		"version as a URL":      replace("1.34.3", "https://dl.example.com/release/v1.34.3"),
		"yes for true":          replace("enabled: true", "enabled: yes", "Provider: true", "Provider: 'True'"),
		"anchors":               replace("- {name: a,", "- &first {name: a,", "{name: b, zone: us-east-1b, type: Public}", "{<<: *first, name: b, zone: us-east-1b}"),
		"anchors under x-":      replace("kind: KarpenterAddon\n", "kind: KarpenterAddon\nx-on: &on {enabled: true}\n", "interruption: {enabled: true}", "interruption: *on"),
		"other kinds":           clean + "---\napiVersion: kops.k8s.io/v1alpha2\nkind: SSHCredential\n---\napiVersion: v1\nkind: ConfigMap\ndata: {a: '${B}'}\n---\napiVersion: cluster.x-k8s.io/v1\nkind: Cluster\n",
		"cluster label":         replace("  name: workers\n", "  name: workers\n  labels: {kops.k8s.io/cluster: test.example.com}\n"),
		"default subnets":       replace("  subnets: [a, b]\n", ""),
		"defaults written out":  replace("  role: Node\n", "  role: Node\n  rootVolumeSize: '128'\n  rootVolumeType: gp3\n  associatePublicIp: true\n  taints: null\n"),
		"local zone":            replace("us-east-1a", "us-east-1-bos-1a", "us-east-1b", "us-east-1-wl1-bos-wlz-1"),
		"slash on configBase":   replace("s3://state/test.example.com", "s3://state/test.example.com/"),
		"variables in a policy": replace("  cloudProvider: aws\n", "  cloudProvider: aws\n  additionalPolicies: {node: '[{\"Resource\": \"${aws:userid}\"}]'}\n  nodeTerminationHandler: {webhookTemplate: '{{ .EventID }}'}\n"),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := fromText(text)
			check(t, err)
			if name == "version as a URL" {
				// Nodes then get Kubernetes from there, which the facts record.
				got.Package.Files["facts.yaml"] = want.Package.Files["facts.yaml"]
			}
			samePackage(t, got.Package, want.Package)
			equal(t, len(got.Warnings), 0)
		})
	}
	for _, codec := range []encoding.Encoding{
		charmap.Windows1252, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	} {
		_, err := fromText(encode(codec))
		equal(t, problem.Has(err, "not-utf-8"), true)
	}
}

func TestAValueThatIsValidMayLookLikeATemplate(t *testing.T) {
	r := setup{
		group:  "hooks: [{name: a, manifest: 'ExecStart=echo ${HOME}'}]\nfileAssets: [{name: a, content: '{{ .x }} $HOME'}]",
		config: "objects: [{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, command: ['echo $HOSTNAME']}]}}}]",
	}.render(t)
	contains(t, string(r.Package.Files["manifests/objects.yaml"]), "echo $HOSTNAME")

	samePackage(t, setup{cluster: `kubeDNS: {nodeLocalDNS: {additionalConfig: "corp:53 { forward . {$UPSTREAM} }"}}
kubeAPIServer: {oidcUsernamePrefix: "{{ user }}"}
kubelet: {hostnameOverride: "${HOSTNAME}"}`}.render(t).withoutFacts(), setup{}.render(t).withoutFacts())
}

func TestAVariableInAFieldThatWeUseIsAnErrorWithAHint(t *testing.T) {
	for field, s := range map[string]setup{
		"spec.kubeAPIServer.serviceAccountIssuer":  {cluster: `kubeAPIServer: {serviceAccountIssuer: "https://a/${X}"}`},
		"spec.assets.containerRegistry":            {cluster: `assets: {containerRegistry: "${X}"}`},
		"spec.egressProxy.httpProxy.host":          {cluster: `egressProxy: {httpProxy: {host: $PROXY}}`},
		"spec.subnets[0].id":                       {edits: []string{"{name: a,", "{name: a, id: '${X}',"}},
		"spec.image":                               {edits: []string{"ami-0123456789abcdef0", "'{{ .image }}'"}},
		"spec.machineType":                         {edits: []string{"t3.large", "${X}"}},
		"spec.additionalSecurityGroups[0]":         {group: "additionalSecurityGroups: ['${X}']"},
		"spec.rootVolumeSize":                      {group: "rootVolumeSize: ${X}"},
		"spec.controller.settings.clusterEndpoint": config("controller: {settings: {clusterEndpoint: '${X}'}}"),
		"spec.interruption.queue.existing":         config("interruption: {enabled: true, queue: {existing: '${X}'}}"),
		"spec.iam.statements[0].Resource":          config("iam: {statements: [{Effect: Allow, Action: '*', Resource: 'arn:aws:s3:::${X}'}]}"),
	} {
		_, err := s.generate()
		problems, _ := errors.AsType[generator.Problems](err)
		if !slices.ContainsFunc(problems, func(p generator.Problem) bool {
			return p.Field == field && strings.Contains(p.Message, "never expanded")
		}) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

// withoutFacts leaves out the file that records every edit to kops's spec.
func (r rendered) withoutFacts() *addons.Package {
	delete(r.Package.Files, addons.FactsFile)
	return r.Package
}

func TestAnyValidJSONIsRead(t *testing.T) {
	const config = "{\t\"apiVersion\"\n:\"kops-karpenter\\/v1alpha1\", \"kind\":\"KarpenterAddon\", \"spec\":{\"controller\":{\"replicas\":1," +
		"\"podAnnotations\":{\"a\":\"\\ud83d\\ude00 \\u00e9 \\b \x7f\"}}}}"
	for _, text := range []string{config, "---\n" + config + "\n---\n", "[" + config + "]"} {
		sources := setup{}.sources()
		sources[2].Data = []byte(text)
		result, err := generate(sources, nil)
		check(t, err)
		equal(t, rendered{t, result}.pod().Annotations["a"], "\U0001F600 é \b \x7f")
	}
}

func TestOneErrorDoesNotHideAnother(t *testing.T) {
	_, err := config("nodePools: {work: oops, workers: {nodePool: {weight: 1000}}}").generate()
	contains(t, fmt.Sprint(err), "spec.nodePools.work: ")
	contains(t, fmt.Sprint(err), "spec.nodePools.workers.nodePool.weight: ")

	other := strings.NewReplacer("workers", "other", "[a, b]", "{a: b}").Replace(groupText)
	_, err = fromText(clusterText + "---\n" + other + "---\n" + strings.Replace(groupText, "[a, b]", "[z]", 1))
	contains(t, fmt.Sprint(err), "all.yaml:25: spec.subnets: ")
	contains(t, fmt.Sprint(err), "all.yaml:36: spec.subnets[0]: ")
}

func TestPatchesAreUnderTheLimitsOfAnyInput(t *testing.T) {
	aliases, copies := "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: workers}, spec: {a0: &a0 [x]", "["
	for i := range 30 {
		aliases += fmt.Sprintf(", a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
		copies += fmt.Sprintf("{op: copy, from: /spec, path: /spec/a%d},", i)
	}
	nest := func(path string) string {
		return fmt.Sprintf(`{target: {kind: ServiceMonitor}, patch: '[{op: add, path: %s, value: %s}]'}`, path, strings.Repeat("{a: ", 40)+"1"+strings.Repeat("}", 40))
	}
	for patches, says := range map[string]string{
		"{patch: '" + aliases + "}}'}":                                  "spec.patches[0]: cannot apply this patch: with its aliases written out, the file is over the limit",
		"{target: {kind: NodePool}, patch: '" + copies + "]'}":          "spec.patches[0]: cannot apply this patch: its copy operations add more than the limit",
		nest("/spec/a") + ", " + nest("/spec"+strings.Repeat("/a", 40)): "spec.patches[1]: cannot apply this patch: it breaks ServiceMonitor kube-system/karpenter: nested deeper than the limit",
	} {
		_, err := config("controller: {serviceMonitor: {enabled: true}}\npatches: [" + patches + "]").generate()
		contains(t, fmt.Sprint(err), says)
	}
}

func TestWhatKopsWouldDefault(t *testing.T) {
	alone, err := fromText(strings.Replace(clusterText, "1.34.3", "1.30", 1))
	check(t, err)
	equal(t, alone.Package.AssumedFacts, []string{"oidcIssuer"})

	r := edit("  kubernetesVersion: 1.34.3\n", "", "  image: ami-0123456789abcdef0\n", "", "  machineType: t3.large\n", "").render(t)
	equal(t, r.Package.AssumedFacts, []string{"instanceGroups.workers.architecture", "instanceGroups.workers.image", "kubernetesVersion"})
}

func TestTheMessageNamesTheCause(t *testing.T) {
	with := func(old, text string) string { return strings.Replace(clusterText, old, text, 1) }
	for name, c := range map[string][2]string{
		"template value":      {with("1.34.3", "{{ .version }}"), "all.yaml:8: this is a template that was never expanded"},
		"template in text":    {with("s3://state/", "s3://{{ .bucket }}/"), "all.yaml:7: spec.configBase: "},
		"template at start":   {with("name: test", "name: {{ .name }}"), "never expanded"},
		"template block":      {with("  subnets:\n", "  subnets:\n  {{ range .zones }}\n"), "never expanded"},
		"variable":            {with("test.example.com", "${NAME}"), "all.yaml:4: metadata.name: "},
		"bare variable":       {with("s3://state", "$KOPS_STATE_STORE"), "all.yaml:7: spec.configBase: "},
		"variable in braces":  {with("us-east-1b", "${ZONE}"), "never expanded"},
		"variable in IAM":     {clusterText + "---\n" + configHead + "  iam: {statements: [{Effect: Allow, Action: '*', Resource: 'arn:aws:s3:::${BUCKET}'}]}", "all.yaml:19: spec.iam.statements[0].Resource: ${BUCKET} is none"},
		"fused documents":     {clusterText + groupText, "all.yaml:15: apiVersion: a second object starts here; put a line with --- before it"},
		"fused lists":         {clusterText + "---\n" + strings.Repeat("apiVersion: v1\nkind: List\nitems: []\n", 2), "all.yaml:19: apiVersion: a second object starts here"},
		"stray marker":        {with("spec:", "---\nspec:"), "all.yaml:6: kind: this object has no kind"},
		"no-break space":      {with("kind: ", "kind:\u00a0"), "no-break space"},
		"two clusters":        {clusterText + "---\n" + clusterText, `all.yaml:19: metadata.name: the cluster "test.example.com" is also at all.yaml:1`},
		"two groups":          {clusterText + "---\n" + groupText + "---\n" + groupText, `all.yaml:30: metadata.name: the group "workers" is also at all.yaml:16`},
		"two configs":         {clusterText + "---\n" + configHead + "---\n" + configHead, "all.yaml:21: kind: the KarpenterAddon at all.yaml:16"},
		"whose group":         {clusterText + "---\n" + with("test.", "other.") + "---\n" + groupText, "needs this label"},
		"whose config":        {clusterText + "---\n" + configHead + "metadata: {name: tset.example.com}", `did you mean "test.example.com"?`},
		"empty":               {"", "all.yaml: the file is empty"},
		"only comments":       {"# nothing\n---\n", "all.yaml: the file is empty"},
		"no cluster":          {groupText, "the input holds no kops Cluster"},
		"a table":             {"NAME\tCLOUD\ntest.example.com\taws\n", "-o yaml"},
		"Provisioner":         {clusterText + "---\napiVersion: karpenter.sh/v1alpha5\nkind: Provisioner\n", "all.yaml:17: kind: Provisioner is from Karpenter v0"},
		"v1alpha1":            {with("v1alpha2", "v1alpha1"), "all.yaml:1: apiVersion: kops reads v1alpha2 and v1alpha3"},
		"misspelt kind":       {clusterText + "---\n" + strings.Replace(groupText, "InstanceGroup", "Instancegroup", 1), `did you mean "InstanceGroup"?`},
		"misspelt cause":      {with("cloudProvider", "cloudprovider"), `did you mean "cloudProvider"?`},
		"not the script":      {clusterText + "   misplaced: 1\n  hooks:\n  - manifest: |\n      a: [${B}]\n      {{ c }}\n", "not valid YAML"},
		"tab":                 {with("  networking", "\tnetworking"), "a tab"},
		"merge conflict":      {with("  networking", "<<<<<<< HEAD\n  networking"), "a merge conflict"},
		"two syntax errors":   {"a: [\n---\nb: }\n", "\nall.yaml:3: not valid YAML"},
		"merge key":           {with("{calico", "{'<<'"), "all.yaml:9: YAML takes the key << for a merge"},
		"misspelt config":     {clusterText + "---\napiVersion: kops-karpenter.io/v1alpha1\nkind: KarpenterAddOn\n", "all.yaml:17: kind: \"KarpenterAddOn\" is not a kind of input"},
		"config of no group":  {clusterText + "---\napiVersion: v1\nkind: KarpenterConfig\nspec: {nodePools: {a: {}}}\n", "all.yaml:16: apiVersion: this release reads"},
		"facts of no group":   {clusterText + "---\nkind: Facts\n", "all.yaml:16: apiVersion: this release reads"},
		"group in lower case": {clusterText + "---\napiVersion: v1\nkind: instancegroup\n", "write kops.k8s.io/v1alpha2"},
		"v1alpha3 cloud":      {"{apiVersion: kops.k8s.io/v1alpha3, kind: Cluster, metadata: {name: a.b}, spec: {cloudProvider: {name: aws}}}", "`cloudProvider: {aws: {}}`"},
		"line in JSON":        {"{\n\"apiVersion\": \"kops.k8s.io\\/v1\",\n\"kind\": \"Cluster\"}", "all.yaml:2: apiVersion: kops reads"},
		"long key":            {with("{calico", "{"+strings.Repeat("a", 600)), "all.yaml:9: this key is over the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromText(c[0])
			contains(t, fmt.Sprint(err), c[1])
		})
	}
}
