//go:build e2e

// Package preview_test holds what a preview says of nodes and pods against what stock kops, Karpenter and the scheduler then do.
package preview_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
)

// A change is what a user edits at one time. Each text is a merge patch in YAML, without its outer braces.
type change struct {
	// config and cluster are laid over a spec. groups has the specs by name; a new one starts as the lab's "workers" does.
	config, cluster, groups string
	kops                    lab.KopsVersion
	// inFiles gives the Cluster and the groups to apply with -f. Otherwise kops stores them first.
	inFiles bool
}

// A scene is a cluster, with the files that its user keeps.
type scene struct {
	*lab.Lab
	t            *testing.T
	kops         lab.KopsVersion
	controlPlane *lab.ControlPlane

	config, cluster, newGroup lab.Object
	groups                    lab.Object
	// files are the arguments that give apply what is edited.
	files []string
	// workloads are those that should be running.
	workloads []string
}

// newScene stores a spec of the lab's, with a change made to it.
func newScene(t *testing.T, spec func(*lab.Lab) string, first change) *scene {
	t.Parallel()
	s := &scene{Lab: lab.New(t), t: t, kops: first.kops}
	s.StartAWS()
	documents := strings.Split(s.WithChannel(spec(s.Lab)), "\n---\n")
	s.config = s.Decode("{apiVersion: kops-karpenter/v1alpha1, kind: KarpenterAddon}")
	s.cluster, s.newGroup = s.Decode(documents[0]), s.Decode(documents[2])
	s.groups = lab.Object{"control-plane": s.Decode(documents[1])["spec"], "workers": s.newGroup["spec"]}
	first.inFiles = true
	s.edit(first)
	s.Kops(s.kops, "create", "-f", "cluster.yaml").MustRun()
	return s
}

// boot makes the cluster, and starts Karpenter and all that workloads need. No node is disrupted until the test deletes it.
func (s *scene) boot() {
	s.UpdateCluster(s.kops)
	s.CLI("update", "--name", s.ClusterName, "-f", "addon.yaml", "--yes").MustRun()
	s.StartKubernetes()
	s.controlPlane = s.NewControlPlane(s.ChannelURL())
	s.controlPlane.ApplyChannels()
	s.controlPlane.Run(s.apply("--yes"))
	s.StartControllers("replicaset", "garbagecollector")
	s.StartScheduler()
	s.StartKubelets(lab.Kubelets{Annotations: map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}})
}

// edit changes the user's files, and has kops store them unless they are to be given to apply.
func (s *scene) edit(c change) {
	s.t.Helper()
	if c.kops != "" {
		s.kops = c.kops
	}
	s.config = lab.Merged(s.config, s.Decode("spec: {"+c.config+"}"))
	s.cluster = lab.Merged(s.cluster, s.Decode("spec: {"+c.cluster+"}"))
	patches := s.Decode("{" + c.groups + "}")
	for name, patch := range patches {
		if patch == nil {
			s.Kops(s.kops, "delete", "ig", name, "--yes").MustRun()
		} else if s.groups[name] == nil {
			s.groups[name] = s.newGroup["spec"]
		}
	}
	s.groups = lab.Merged(s.groups, patches)

	spec := s.encode(s.cluster)
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		group := lab.Merged(s.newGroup, lab.Object{"metadata": lab.Object{"name": name}})
		group["spec"] = s.groups[name]
		spec += "---\n" + s.encode(group)
	}
	s.files = []string{"-f", s.WriteFile("addon.yaml", s.encode(s.config))}
	if c.inFiles {
		s.files = append(s.files, "-f", s.WriteFile("cluster.yaml", spec))
	} else if c.cluster+c.groups != "" {
		s.ReplaceSpec(s.kops, spec)
	}
}

func (s *scene) encode(object lab.Object) string {
	data, err := yaml.Marshal(object)
	s.NoError(err)
	return string(data)
}

func (s *scene) apply(flags ...string) *lab.Command {
	return s.CLI(slices.Concat([]string{"apply"}, s.files, flags)...).WithKops(s.kops)
}

// readOnly runs a command, and fails the test if it or the kops that it runs tries to write to AWS or to the state store.
func (s *scene) readOnly(cmd *lab.Command) lab.Result {
	s.t.Helper()
	var reads atomic.Int32
	result := cmd.Through(s.Intercept(func(w http.ResponseWriter, _ *http.Request, call lab.Call) bool {
		if call.Reads() {
			reads.Add(1)
			return true
		}
		s.t.Errorf("%s makes the call %s", cmd, call)
		http.Error(w, "a preview may only read", http.StatusBadRequest)
		return false
	})).Run()
	s.Equal("whether its calls were seen", true, reads.Load() > 0)
	return result
}

// preview returns what apply says of the nodes and pods. It has to know all.
func (s *scene) preview(flags ...string) impact.Report {
	s.t.Helper()
	result := s.readOnly(s.apply(append(flags, "-o", "json")...))
	var plan struct{ Impact impact.Report }
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil || result.ExitCode != 0 {
		s.t.Fatalf("the preview: %v: %s", err, result)
	}
	var text strings.Builder
	s.NoError(plan.Impact.WriteDetails(&text))
	s.t.Log(&text)
	s.Equal("what the preview knows", "true true []", fmt.Sprint(plan.Impact.NodesKnown, plan.Impact.PodsKnown, plan.Impact.Unknown))
	return plan.Impact
}
