//go:build e2e

// Package defaults_test shows that a user who sets no option is safe: on the first day, and after an upgrade of kops-karpenter.
package defaults_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const header = "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n"

// A setUp is one of the kinds of cluster that a user starts from.
type setUp struct {
	name string
	kops lab.KopsVersion
	spec func(*lab.Lab) string
}

// A scene is a running cluster that has nothing of ours yet.
type scene struct {
	*lab.Lab
	t            *testing.T
	kops         lab.KopsVersion
	controlPlane *lab.ControlPlane
}

func (u setUp) run(t *testing.T, test func(scene)) {
	t.Run(u.name, func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		l.StartAWS()
		l.CreateCluster(u.kops, u.spec(l))
		l.StartKubernetes()
		s := scene{l, t, u.kops, l.NewControlPlane()}
		s.controlPlane.ApplyChannels()
		s.controlPlane.RollOut()
		test(s)
	})
}

func TestTheFirstCommandsAndAPoolWithNoFieldsGetNoWarning(t *testing.T) {
	for _, u := range []setUp{
		{"extend, kops 1.36", lab.Kops136, (*lab.Lab).ExtendSpec},
		{"extend, kops 1.37", lab.Kops137, (*lab.Lab).ExtendSpec},
		{"standalone", lab.Kops137, (*lab.Lab).StandaloneSpec},
	} {
		u.run(t, func(s scene) {
			commands := firstCommands(s)
			s.WriteFile("addon.yaml", header+"  nodePools:\n    general: {instanceGroup: workers}\n")
			for _, command := range append(commands, "kops-karpenter apply -f addon.yaml", "kops-karpenter apply -f addon.yaml --yes") {
				s.expectNoWarning(command)
			}
			claim := s.Launch(inPool("general"))
			s.Equal("when the node expires", "Never", s.Field("nodeclaim/"+claim.Name, "{.spec.expireAfter}"))
			s.Kubectl("annotate", "node", s.SetUpNode(claim).Name, "karpenter.sh/do-not-disrupt=true").MustRun()
			s.expectNoWarning("kops-karpenter status && kops-karpenter doctor")
			s.PutEvent(lab.SpotWarning(lab.InstanceID(claim)))
			s.WaitUntilGone(claim)
		})
	}
}

// firstCommands returns the lines of the README's first block that runs kops-karpenter.
func firstCommands(s scene) []string {
	readme, err := os.ReadFile("../../../README.md")
	s.NoError(err)
	block := regexp.MustCompile(`(?m)(^kops-karpenter .*\n)+`).FindString(string(readme))
	s.Contains(block, "apply", "--yes", "doctor")
	return regexp.MustCompile(`.+`).FindAllString(block, -1)
}

// expectNoWarning runs a line in a shell. kops's own log lines start with a letter and a date, and do not count.
func (s scene) expectNoWarning(line string) {
	s.t.Helper()
	cmd := s.Command("bash", "-ec", line).WithKops(s.kops)
	cmd.Env["PATH"] = filepath.Dir(s.CLI().Path) + ":" + cmd.Env["PATH"]
	output := s.controlPlane.Run(cmd)
	s.t.Logf("$ %s\n%s", line, output)
	s.Equal("the warnings of "+line, []string(nil), regexp.MustCompile(`(?im)^\s*warning.*`).FindAllString(output, -1))
	if strings.Contains(line, "--yes") {
		s.runCronJobs()
		s.JudgeDrift() // It waits for the pools to be Ready.
	}
}

// runCronJobs stands in for the CronJob controller.
func (s scene) runCronJobs() {
	s.t.Helper()
	client := s.Kube.BatchV1().CronJobs("kube-system")
	jobs, err := client.List(s.t.Context(), metav1.ListOptions{})
	s.NoError(err)
	for _, job := range jobs.Items {
		s.CronJob(job.Namespace, job.Name).MustRun()
		job.Status = batchv1.CronJobStatus{LastSuccessfulTime: new(metav1.Now())}
		_, err := client.UpdateStatus(s.t.Context(), &job, metav1.UpdateOptions{})
		s.NoError(err)
	}
}
