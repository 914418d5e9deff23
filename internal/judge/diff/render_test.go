package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/kops-karpenter/kops-karpenter/addons"
)

// inCluster moves a package to another cluster and account.
func inCluster(name, account string) edit {
	return func(_ testing.TB, p *addons.Package) {
		move := strings.NewReplacer(p.Cluster, name, "shop-example-com", strings.ReplaceAll(name, ".", "-"), p.AccountID, account)
		for file, data := range p.Files {
			p.Files[file] = []byte(move.Replace(string(data)))
		}
		p.Cluster, p.AccountID, p.InterruptionQueue = name, account, move.Replace(p.InterruptionQueue)
	}
}

// fleetOf returns a pair for each change, each in a cluster of its own.
func fleetOf(t testing.TB, changes ...edit) []Pair {
	pairs := make([]Pair, len(changes))
	for i, change := range changes {
		name := fmt.Sprintf("c%d.example.com", i)
		move := inCluster(name, fmt.Sprintf("%012d", i))
		pairs[i] = Pair{Name: name, Old: build(t, standalone(), move), New: build(t, standalone(), change, move)}
	}
	return pairs
}

func markdownOf(t testing.TB, r *Report) string {
	var out strings.Builder
	if err := r.WriteMarkdown(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func sampleReport(t *testing.T) *Report {
	purge := replace(policyFile, `"sqs:DeleteMessage"`, `"sqs:DeleteMessage","sqs:PurgeQueue"`)
	return ComparePairs(fleetOf(t, purge, edits(purge, pools("24h", "48h")), nil))
}

func TestWhatPoolsHaveInCommonIsSaidOnce(t *testing.T) {
	r := &Report{Compared: []string{"a"}, Changed: []string{"a"}}
	for _, pool := range []string{"ci", "gpu", "web"} {
		image := map[bool]string{true: "gpu-2", false: "plain-2"}[pool == "gpu"]
		r.Effects = append(r.Effects, Effect{Consequence: ReplacesNodes, Pool: pool, Reason: "the image changes"})
		r.Changes = append(r.Changes, Change{Action: Changed, Kind: "EC2NodeClass", Name: pool, Fields: []Field{{Path: "image", New: image}}})
	}
	const verdict = "Changes in a.\n\nreplaces nodes\n  pools ci, gpu, web: the image changes\n"
	if diff := cmp.Diff(verdict+"\nDetails:\n~ EC2NodeClass ci, web\n+   image: plain-2\n~ EC2NodeClass gpu\n+   image: gpu-2\n", r.String()); diff != "" {
		t.Error(diff)
	}
	if text, shortened := r.Brief(3); text != verdict || !shortened || len(r.Effects) != 3 || r.Changes[0].Name != "ci" {
		t.Errorf("in brief:\n%s\nand the report is now %+v", text, r)
	}
}

func TestStatementsAreLaidOutToBeRead(t *testing.T) {
	long := replace(policyFile, `"sqs:DeleteMessage"`, `"sqs:DeleteMessage","sqs:PurgeQueue"`+
		`,"sqs:AddPermission","sqs:ChangeMessageVisibility","sqs:ListDeadLetterSourceQueues","sqs:RemovePermission","sqs:SetQueueAttributes"`)
	const want = `
+   Allow: sqs:AddPermission, sqs:ChangeMessageVisibility, sqs:ListDeadLetterSourceQueues, sqs:PurgeQueue,
+          sqs:RemovePermission, sqs:SetQueueAttributes
+       on arn:aws:sqs:`
	if text := ComparePairs(fleetOf(t, long)).String(); !strings.Contains(text, want) {
		t.Errorf("want%s\nin:\n%s", want, text)
	}
}

func TestText(t *testing.T) {
	const want = `Changes in 2 of 3 clusters.

replaces nodes
  pool workers: Karpenter's hash of the NodePool changes: spec.template.spec.terminationGracePeriod
    in c1.example.com

widens IAM
  the role allows more of: sqs:PurgeQueue
    in c0.example.com, c1.example.com

Details in c0.example.com, c1.example.com:
~ IAM permissions <cluster>-karpenter
+   Allow: sqs:PurgeQueue on arn:aws:sqs:<region>:<account>:<cluster-with-dashes>-karpenter

Details in c1.example.com:
~ NodePool workers
-   spec.template.spec.terminationGracePeriod: 24h
+   spec.template.spec.terminationGracePeriod: 48h
`
	report := sampleReport(t)
	var out strings.Builder
	if err := report.WriteText(&out); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
	coloured := report.text(true)
	if plain := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured, ""); plain != want || coloured == want {
		t.Errorf("colour must add colour, and only that:\n%q", coloured)
	}
}

func TestWantsColour(t *testing.T) {
	for _, c := range []struct {
		terminal      bool
		noColor, term string
		want          bool
	}{{true, "", "xterm", true}, {false, "", "xterm", false}, {true, "1", "xterm", false}, {true, "", "dumb", false}} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		if got := wantsColour(c.terminal); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestJSON(t *testing.T) {
	const want = `{"apiVersion":"kops-karpenter/v1alpha1","kind":"Diff","compared":["c0.example.com"],"changed":["c0.example.com"],"failures":[],` +
		`"consequences":[{"code":"static-pool-shrinks","consequence":"deletes nodes","may":false,"pool":"workers","reason":"the static pool shrinks","subjects":["spec.replicas 3 to 0"],"clusters":["c0.example.com"]}],` +
		`"changes":[{"action":"changed","kind":"NodePool","name":"workers","fields":[{"path":"spec.replicas","old":3,"new":0}],"clusters":["c0.example.com"]}],"notes":[]}`
	replicas := func(n string) *addons.Package {
		return build(t, standalone(), pools(`limits: {cpu: "1000"}`, "replicas: "+n))
	}
	var out, got bytes.Buffer
	if err := ComparePairs([]Pair{{Name: "c0.example.com", Old: replicas("3"), New: replicas("0")}}).WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	if err := json.Compact(&got, out.Bytes()); err != nil || got.String() != want {
		t.Errorf("got %s, %v", &got, err)
	}
}

var (
	codeElement = regexp.MustCompile(`(?s)<code[^>]*>.*?</code>`)
	htmlTag     = regexp.MustCompile(`</?([a-z0-9]+|!--)`)
	ourTag      = regexp.MustCompile(`^(h3|p|ul|li|strong|br|pre|blockquote|details|summary|table|thead|tbody|tr|th|td)$`)
)

// checkMarkdown has a CommonMark parser show that the report fits, is whole, and has the word EVIL only as code.
func checkMarkdown(t testing.TB, text string) {
	t.Helper()
	if len(text) > 65_536-1_000 || !utf8.ValidString(text) {
		t.Errorf("%d bytes; valid: %t", len(text), utf8.ValidString(text))
	}
	var page strings.Builder
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := parser.Convert([]byte(text), &page); err != nil {
		t.Fatal(err)
	}
	prose := codeElement.ReplaceAllString(page.String(), "")
	if strings.Contains(prose, "EVIL") || strings.Contains(prose, "`") || strings.Count(prose, "<details>") != strings.Count(prose, "</details>") {
		t.Errorf("text has left its code:\n%s", prose)
	}
	for _, tag := range htmlTag.FindAllStringSubmatch(prose, -1) {
		if !ourTag.MatchString(tag[1]) {
			t.Errorf("the tag %s is not ours", tag[1])
		}
	}
}

func checkPrintable(t testing.TB, text string) {
	t.Helper()
	if i := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }); i >= 0 {
		t.Errorf("the text has %q", text[i:min(i+8, len(text))])
	}
}

var hostileTexts = []string{
	"`EVIL`", "``` EVIL\n```\n# EVIL\n~~~\n", "EVIL\r```\r</details><img src=EVIL>", "</code></pre><!-- EVIL", "\n\n@EVIL #1 https://EVIL.example.com",
	"| EVIL | [EVIL](x) |\n|---|---|", "EVIL\\", "\x1b[2JEVIL\u202e\u2028\x00", " ", strings.Repeat("`", 5_000) + "EVIL", strings.Repeat("é", 50_000) + "EVIL",
}

func TestHostileText(t *testing.T) {
	for _, text := range hostileTexts {
		quoted := compact(text)
		after := build(t, standalone(),
			pools("team: shop", "? "+quoted+" : "+quoted, classYAML, poolYAML(quoted, "workers")+classYAML, "nodes.shop.example.com", quoted),
			replace(otherPolicy, `"pricing:GetProducts"`, quoted), write(text, text))
		report := ComparePairs([]Pair{
			{Name: text, Old: build(t, standalone()), New: after},
			{Name: text + "2", Err: fmt.Errorf("bad %s", text)},
		})
		if len(report.Failures) != 1 || !report.Has(ReplacesNodes) {
			t.Fatalf("%.40q: the comparison itself is wrong: %.400v", text, report.Err())
		}
		checkMarkdown(t, markdownOf(t, report))
		checkPrintable(t, report.String())
	}
}

func TestLargeMarkdown(t *testing.T) {
	changes := make([]edit, 300)
	for i := range changes {
		changes[i] = pools("team: shop", fmt.Sprintf("team: %s%d", strings.Repeat("EVIL", 100), i))
	}
	changes[len(changes)-1] = write(poolsFile, "")
	report := ComparePairs(fleetOf(t, changes...))
	if size := len(report.String()); size < 2*65_536 {
		t.Fatalf("the whole report has only %d bytes", size)
	}
	text := markdownOf(t, report)
	checkMarkdown(t, text)
	for _, want := range []string{"- **deletes nodes**: pool `workers`", "| replaces nodes | 299 |", "<details>", "items did not fit"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing", want)
		}
	}
}

func TestALongTextIsCut(t *testing.T) {
	report := compareOne(t, build(t, standalone()), build(t, standalone(), write("notes.txt", strings.Repeat("echo\n", 500))))
	if text := report.String(); strings.Count(text, "\n") > 40 || !strings.Contains(text, "lines more") {
		t.Errorf("got:\n%s", text)
	}
}

func BenchmarkThousandClusters(b *testing.B) {
	changes := make([]edit, 1000)
	for i := range changes {
		changes[i] = edits(pools("24h", "48h"), replace(controllerFile, "info", "debug"))
	}
	pairs := fleetOf(b, changes...)
	for b.Loop() {
		ComparePairs(pairs)
	}
}
