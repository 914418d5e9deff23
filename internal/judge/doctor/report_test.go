package doctor

import (
	"errors"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

func pinned(t *testing.T, name, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile("testdata/"+name, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, "testdata/"+name), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run with -update (-want +got):\n%s", name, diff)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const manual = "../../../docs/doctor.md"

func TestExamplesInTheManual(t *testing.T) {
	stopped := newWorld()
	stopped.Controller.Value.Queue.Value, stopped.Queue.Value = "", nil
	stopped.setInstance("stopped", 23*day)
	stopped.loseNode()

	idle := newWorld().empty()
	idle.guard(idle.addPod("ci/runner-0", requests("cpu", "100m"))).Name = "runners"

	full := newWorld()
	full.limit("cpu", "64", "64")
	full.addPool("gpu").Spec.Template.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
	for _, name := range []string{"ci/build-4f2kx", "ci/build-9zq7m", "ci/build-t6w8c"} {
		full.refuse(full.addWaiting(name, requests("cpu", "4")), overLimit)
	}
	full.addWaiting("ci/deploy", gated)

	for name, w := range map[string]*world{"pool-at-limit.txt": full, "stopped-instance.txt": stopped, "idle-node.txt": idle} {
		text := textOf(t, Examine(w.State, w.options))
		pinned(t, name, text)
		if !strings.Contains(readFile(t, manual), text) {
			t.Errorf("%s does not show testdata/%s", manual, name)
		}
	}

	idle.Commands.Context, idle.Rules.Err = "shop", errors.New("AWS: denied")
	var data strings.Builder
	if err := Examine(idle.State, idle.options).WriteJSON(&data); err != nil {
		t.Fatal(err)
	}
	pinned(t, "report.json", data.String())
}

func TestManualListsEveryCode(t *testing.T) {
	text := readFile(t, manual)
	_, text, _ = strings.Cut(text, "## Findings")
	text, _, _ = strings.Cut(text, "## JSON")
	rows := lists.Map(regexp.MustCompile("(?m)^[|] `(.*?)` [|]").FindAllStringSubmatch(text, -1), func(row []string) check.Code { return check.Code(row[1]) })
	if diff := cmp.Diff(lists.Set(allCodes()), lists.Set(rows)); diff != "" {
		t.Errorf("the codes and the rows of %s differ (-checks +manual):\n%s", manual, diff)
	}
}

// Whichever part of a healthy State is unread, the report must say so, and invent nothing.
func TestUnreadIsNeverHealthy(t *testing.T) {
	// Read passes an error in the account or the folder on to each part that rests on it, Karpenter's events are only evidence,
	// kops's target only words the commands, and the queue's tags matter only to a policy that asks for one.
	indirect := map[string]bool{"Account": true, "Folder": true, "DisruptionBlockers": true, "KopsTarget": true, "QueueTags": true}
	for _, ofOtherCommands := range []string{
		"CopyRevision", "Unapplied", "StalePublished", "StaleNext", "Running", "Remains", "ShippedRevision", "LiveRevision", "UsersRole", "Setup",
		"HasServiceMonitorCRD", "NewTerms", "HasSpotRole", "PoolEdits", "Coming", "Selected",
	} {
		indirect[ofOtherCommands] = true
	}
	for field := range reflect.TypeFor[state.State]().Fields() {
		if !strings.HasPrefix(field.Type.Name(), "Part[") || indirect[field.Name] {
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			w := newPublishedWorld()
			part := reflect.ValueOf(w.State).Elem().FieldByName(field.Name)
			part.SetZero()
			part.FieldByName("Err").Set(reflect.ValueOf(errors.New("no " + field.Name)))
			if field.Name == "Spec" {
				w.Published = state.Part[*contents.Package]{Err: w.Spec.Err}
			}
			scenario{codes: "?", says: "no " + field.Name}.verify(t, Examine(w.State, w.options))
		})
	}
}

func TestReport(t *testing.T) {
	runScenarios(t, newWorld, []scenario{
		{"ignored", func(w *world) { w.empty().options.Ignore = []check.Code{"unexplained"} }, "", "No problems found (1 ignored)."},
		{"many of a kind", func(w *world) {
			for range 6 {
				w.addNode()
			}
			w.Nodes.Value = nil
		}, strings.TrimSpace(strings.Repeat("node-gone ", 7)), "and 2 more [node-gone], on ci-x7k26 and ci-x7k27."},
		{"commands reach the same cluster", func(w *world) { w.loseNode(); w.Commands.Context = "it's prod" }, "node-gone", `kubectl --context 'it'\''s prod' delete`},
		{"messages stay text", func(w *world) { w.drift().DisruptionBlockers.Value = map[string]string{w.claim.Name: "a\x1b[2Jb\nc"} }, "unexplained", "a [2Jb c"},
	})
}
