package generator_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

func randomName(random *rand.Rand, length int) string {
	name := make([]byte, length)
	for i := range name {
		name[i] = "abcdefghijklmnopqrstuvwxyz0123456789"[random.IntN(36)]
		if i%11 == 7 && i < length-1 {
			name[i] = ".-"[random.IntN(2)]
		}
	}
	return string(name)
}

func randomStatement(random *rand.Rand, sid int) string {
	element := func(name string) string { return []string{name, name, "Not" + name}[random.IntN(3)] }
	condition := []string{"", `, Condition: {StringLike: {"aws:PrincipalTag/team": ["a b", "<é&>", "${aws:username}"]}}`}[random.IntN(2)]
	return fmt.Sprintf(`{Sid: S%d, Effect: %s, %s: "s3:GetObject", %s: ["arn:*:s3:::%s"]%s}`,
		sid, []string{"Allow", "Deny"}[random.IntN(2)], element("Action"), element("Resource"), randomName(random, 1+random.IntN(200)), condition)
}

// The limits are written out here, apart from the code under test.
func TestAWSLimitsHoldForAnyNameAndStatements(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	partitions := [][2]string{{"ap-southeast-2", "aws"}, {"cn-northwest-1", "aws-cn"}, {"us-gov-west-1", "aws-us-gov"}, {"xx-nowhere-9", "aws"}}
	for i := range 424 {
		name, place, count := randomName(random, 1+i/4), partitions[i%4], []int{0, 100, random.IntN(101)}[random.IntN(3)]
		var extras []string
		for sid := range count {
			extras = append(extras, randomStatement(random, sid))
		}
		key := fmt.Sprintf("arn:%s:kms:%s:%s:key/mrk-%032d", place[1], place[0], account, 0)
		s := setup{
			extend: random.IntN(2) == 0, flags: withInterruption, edits: []string{"test.example.com", name, "us-east-1", place[0]},
			config: fmt.Sprintf("interruption: {queue: {deadLetter: true, kmsKeyARN: %q}}\niam: {policyType: %s, statements: [%s]}",
				key, []string{"inline", "managed"}[random.IntN(2)], strings.Join(extras, ", ")),
		}
		t.Run(fmt.Sprintf("%d-%s-%d", len(name), place[1], count), func(t *testing.T) {
			t.Parallel()
			r := s.render(t)
			cloud := r.cloud()
			holdsQueueLimits(t, cloud, name)
			holdsIAMLimits(t, cloud, name, s.extend)
			equal(t, len(placement(r)), count)
			for file, content := range r.Package.Files {
				for _, arn := range regexp.MustCompile(`arn:(aws[a-z-]*):`).FindAllSubmatch(content, -1) {
					if string(arn[1]) != place[1] && file != "manifests/crds.yaml" {
						t.Fatalf("%s has an ARN in %s", file, arn[1])
					}
				}
			}
		})
	}
}

func matches(t *testing.T, pattern, text string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(text) {
		t.Errorf("%q does not match %s", text, pattern)
	}
}

func atMost(t *testing.T, what string, got, limit int) {
	t.Helper()
	if got > limit {
		t.Errorf("%s is %d, over %d", what, got, limit)
	}
}

func sizeInIAM(document []byte) int {
	return len([]rune(strings.Join(strings.Fields(string(document)), "")))
}

func holdsTagLimits(t *testing.T, tags map[string]string, cluster string) {
	equal(t, tags["kubernetes.io/cluster/"+cluster], "owned")
	for key, value := range tags {
		matches(t, `[\w.:/=+@ -]{1,128}`, key)
		matches(t, `[\w.:/=+@ -]{0,256}`, value)
	}
}

func holdsQueueLimits(t *testing.T, cloud *contents.Resources, cluster string) {
	distinct := map[string]bool{}
	for _, queue := range cloud.Queues {
		distinct[queue.Name] = true
		matches(t, `[\w-]{1,80}`, queue.Name)
		atMost(t, "the queue's policy", len(queue.Policy), 8192)
		atMost(t, "the queue's statements", strings.Count(string(queue.Policy), `"Effect"`), 20)
		holdsTagLimits(t, queue.Tags, cluster)
	}
	for i, rule := range cloud.Rules {
		distinct[rule.Name] = true
		matches(t, `[\w.-]{1,64}`, rule.Name)
		matches(t, `[\w.-]{1,64}`, cloud.Targets[i].ID)
		atMost(t, "the pattern", len(rule.Pattern), 2048)
		atMost(t, "the description", len(rule.Description), 512)
		holdsTagLimits(t, rule.Tags, cluster)
	}
	equal(t, len(distinct), 2+5)
}

func holdsIAMLimits(t *testing.T, cloud *contents.Resources, cluster string, onKopsRole bool) {
	for _, role := range cloud.Roles {
		matches(t, `[\w+=,.@-]{1,64}`, role.Name)
		atMost(t, "the trust policy", sizeInIAM(role.Trust), 2048)
		holdsTagLimits(t, role.Tags, cluster)
		if strings.HasSuffix(role.Name, "."+cluster) {
			t.Errorf("kops would delete the role %s", role.Name)
		}
	}
	inline, managed := 0, 0
	if onKopsRole {
		inline = resolve.KopsInlineShare(cluster)
	}
	for _, p := range cloud.Policies {
		matches(t, `[\w+=,.@-]{1,128}`, p.Name)
		if p.Type == contents.Inline {
			inline += sizeInIAM(p.Document)
			continue
		}
		managed++
		atMost(t, p.Name, sizeInIAM(p.Document), 6144)
	}
	atMost(t, "the inline total", inline, 10240)
	atMost(t, "the number of managed policies", managed, 10)
}

// placement returns the policy of each extra statement, by its Sid.
func placement(r rendered) map[string]string {
	homes := map[string]string{}
	for _, p := range r.cloud().Policies {
		for _, sid := range regexp.MustCompile(`"Sid": "(S\d+)"`).FindAllSubmatch(p.Document, -1) {
			homes[string(sid[1])] = p.Name
		}
	}
	return homes
}

func TestAddingAStatementMovesNoOther(t *testing.T) {
	for _, anywhere := range []bool{false, true} {
		random := rand.New(rand.NewPCG(3, 4))
		var extras []string
		var facts []byte
		before := map[string]string{}
		for sid := range 70 {
			at := len(extras)
			if anywhere {
				at = random.IntN(at + 1)
			}
			extras = slices.Insert(extras, at, randomStatement(random, sid))
			sources := setup{config: "iam: {statements: [" + strings.Join(extras, ", ") + "]}"}.sources()
			if anywhere && facts != nil {
				sources[3].Data = facts
			}
			// The flag comes and goes as well.
			result, err := generate(sources, func(in *generator.Input) { in.KopsVersion, in.Interruption = "1.36", new(sid%2 == 0) })
			check(t, err)
			after := placement(rendered{t, result})
			before[fmt.Sprint("S", sid)] = after[fmt.Sprint("S", sid)]
			equal(t, after, before)
			facts = result.Package.Files["facts.yaml"]
		}
		contains(t, fmt.Sprint(before), "kops-karpenter-extra")
		contains(t, fmt.Sprint(before), "karpenter-extra-2")
	}
}

func TestWhatCannotFitIsRefusedWithFigures(t *testing.T) {
	sized := func(sid, size int) string {
		return fmt.Sprintf(`{Sid: S%d, Effect: Allow, Action: "s3:*", Resource: "arn:aws:s3:::%s"}`, sid, strings.Repeat("a", size))
	}
	_, err := setup{config: "iam: {statements: [" + sized(0, 7000) + "]}"}.generate()
	contains(t, fmt.Sprint(err), "config.yaml:4: spec.iam.statements[0]: this statement makes a policy of 7111 characters; a managed policy holds 6144")

	var many []string
	for sid := range 8 {
		many = append(many, sized(sid, 6000))
	}
	_, err = setup{config: "iam: {statements: [" + strings.Join(many, ", ") + "]}"}.generate()
	contains(t, fmt.Sprint(err), "spec.iam.statements[7]: no room for these 6072 characters")
}

func TestEveryWriteIsScoped(t *testing.T) {
	for _, statement := range statements(t, setup{flags: withInterruption}.render(t)) {
		data, err := json.Marshal(statement)
		check(t, err)
		switch text := string(data); statement["Sid"] {
		case "Describe":
			contains(t, text, `"aws:RequestedRegion":"us-east-1"`)
		case "ListGlobal", "ReadImageParameters", "ReadInstanceProfiles", "LaunchInto":
			// These read, or are useless without CreateTagged.
		case "PassNodeRoles":
			equalsYAML(t, statement["Resource"], `["arn:aws:iam::123456789012:role/nodes.test.example.com"]`)
		case "ReadInterruptionQueue":
			equal(t, statement["Resource"], any("arn:aws:sqs:us-east-1:123456789012:test-example-com-karpenter"))
		default:
			contains(t, text, `Tag/kubernetes.io/cluster/test.example.com":"owned"`)
			equal(t, strings.Count(text, "arn:aws:ec2:us-east-1:123456789012:"), strings.Count(text, "arn:"))
		}
	}
}

func TestPermissionsFollowThePools(t *testing.T) {
	key := "rootVolumeEncryption: true\nrootVolumeEncryptionKey: "
	reservation, placementGroup := pool("nodeClass: {capacityReservationSelectorTerms: [{id: cr-1}]}"), pool("nodeClass: {placementGroupSelector: {name: near}}")
	for name, c := range map[string]struct {
		setup
		sid, resources string // no sid: no statement at all
	}{
		"own parameter": {setup{edits: []string{"ami-0123456789abcdef0", "ssm:/images/node:7"}}, "ReadImageParameters",
			`["arn:aws:ssm:us-east-1:123456789012:parameter/images/node", "arn:aws:ssm:us-east-1::parameter/aws/service/*"]`},
		"role of a class": {setup{config: pool("nodeClass: {role: r}")}, "PassNodeRoles",
			`["arn:aws:iam::123456789012:role/*/r", "arn:aws:iam::123456789012:role/nodes.test.example.com", "arn:aws:iam::123456789012:role/r"]`},
		"own profile": {setup{group: "iam: {profile: 'arn:aws:iam::123456789012:instance-profile/p'}", edits: []string{"rootDeviceName", "roleARN: 'arn:aws:iam::123456789012:role/x/r', rootDeviceName"}},
			"PassNodeRoles", `["arn:aws:iam::123456789012:role/nodes.test.example.com", "arn:aws:iam::123456789012:role/x/r"]`},
		"key by id":            {setup{group: key + "1234"}, "EncryptVolumes", `["arn:aws:kms:us-east-1:123456789012:key/1234"]`},
		"key by alias":         {setup{group: key + "arn:aws:kms:us-east-1:999999999999:alias/a"}, "EncryptVolumes", `["arn:aws:kms:us-east-1:999999999999:key/*"]`},
		"key on 1.35":          {setup{extend: true, kops: "1.35", group: key + "1234", config: pool("{}")}, "EncryptVolumes", `["arn:aws:kms:us-east-1:123456789012:key/1234"]`},
		"default key":          {setup{extend: true, facts: "defaultVolumeKey: 'arn:aws:kms:us-east-1:123456789012:key/d'"}, "EncryptVolumes", `["arn:aws:kms:us-east-1:123456789012:key/d"]`},
		"key on 1.36":          {setup{extend: true, group: key + "1234", config: pool("{}")}, "", ""},
		"kops 1.34.1":          {setup{extend: true, kops: "1.34.1"}, "ListGlobal", `"*"`},
		"kops 1.34.2":          {setup{extend: true, kops: "1.34.2"}, "", ""},
		"reservations on 1.35": {setup{extend: true, kops: "1.35", config: reservation}, "Describe", `"*"`},
		"reservations on 1.36": {setup{extend: true, config: reservation}, "", ""},
		"placement on 1.37":    {setup{extend: true, kops: "1.37", config: placementGroup}, "LaunchIntoPlacementGroups", `"arn:aws:ec2:us-east-1:*:placement-group/*"`},
	} {
		t.Run(name, func(t *testing.T) {
			found := statements(t, c.render(t))
			if c.sid == "" {
				equal(t, len(found), 0)
				return
			}
			i := slices.IndexFunc(found, func(s map[string]any) bool { return s["Sid"] == c.sid })
			if i < 0 {
				t.Fatalf("no statement %s in %v", c.sid, found)
			}
			equalsYAML(t, found[i]["Resource"], c.resources)
		})
	}
}
