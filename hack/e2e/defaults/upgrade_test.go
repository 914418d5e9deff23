//go:build e2e

package defaults_test

import (
	"context"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// everyKindOfPool has the group's own pool, one that shares its class, and one with a class of its own. None sets what later got a better default.
const everyKindOfPool = header + `  nodePoolDefaults:
    instanceGroup: workers
    nodePool: {disruption: {consolidateAfter: 1h}}
  nodePools:
    workers: {nodePool: {limits: {cpu: "100"}}}
    shared: {}
    own: {nodeClass: {tags: {team: a}}}
`

func TestAnUpgradeOfThisToolReplacesNoNode(t *testing.T) {
	for _, u := range []setUp{
		{"extend", lab.Kops136, withMovingImage((*lab.Lab).ExtendSpec)},
		{"standalone", lab.Kops137, withMovingImage((*lab.Lab).StandaloneSpec)},
	} {
		u.run(t, func(s scene) {
			s.controlPlane.Run(s.Tool("release-b7d3748", "apply", "-f", s.WriteFile("addon.yaml", everyKindOfPool), "--yes").WithKops(s.kops))
			s.JudgeDrift()
			for _, pool := range []string{"workers", "shared", "own"} {
				s.RegisterNode(s.Launch(inPool(pool)))
			}
			nodes := func() string {
				return s.Kubectl("get", "nodeclaims", "-o", "jsonpath={.items[*].metadata['name', 'deletionTimestamp']}").MustRun().Stdout
			}
			before, everDrifted := nodes(), s.WatchDrift()

			// The first run has the stored config, and the second the same file again.
			for _, args := range [][]string{{"apply", "--yes"}, {"apply", "-f", "addon.yaml", "--yes"}} {
				s.t.Log(s.controlPlane.Run(s.CLI(args...).WithKops(s.kops)))
				s.runCronJobs()
				s.Equal("the drifted nodes", map[string]string{}, s.JudgeDrift())
			}
			s.Equal("the nodes that drifted for a while", []string(nil), everDrifted())
			s.Equal("the nodes", before, nodes())
			s.Contains(s.CLI("update", "--exit-code").WithKops(s.kops).MustRun().Stdout, "No changes")
			s.SetUpNode(s.Launch(inPool("own")))
		})
	}
}

// withMovingImage has the workers name their image by an SSM parameter, which a new class would pin.
func withMovingImage(spec func(*lab.Lab) string) func(*lab.Lab) string {
	return func(l *lab.Lab) string {
		_, err := ssm.NewFromConfig(l.AWS).PutParameter(context.Background(), &ssm.PutParameterInput{Name: new("/images/current"), Type: "String", Value: new(lab.Image)})
		l.NoError(err)
		head, tail, _ := strings.Cut(spec(l), "role: Node")
		return head + "role: Node" + l.Edited(tail, lab.Image, "ssm:/images/current")
	}
}

func inPool(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: name} }
}
