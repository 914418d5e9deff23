//go:build e2e

package update_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// These cases of TestMissingEvidence give --context a cluster that is not the one in --name.

const (
	otherCluster = "other.example.com"
	noCluster    = "no-cluster"
)

func (s *scene) wrongClusters() {
	other := lab.New(s.t)
	other.ClusterName = otherCluster
	other.StartKubernetes()
	other.Kubectl("create", "configmap", "kops-controller", "--namespace", "kube-system",
		fmt.Sprintf(`--from-literal=config.yaml={"clusterName":%q,"configBase":%q}`, otherCluster, other.ConfigBase())).MustRun()

	notFound := httptest.NewServer(http.NotFoundHandler())
	s.t.Cleanup(notFound.Close)
	kubeconfigs := ":" + other.Env["KUBECONFIG"] + ":" + s.WriteFile("no-cluster-kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: %[1]s, cluster: {server: %[2]q}}]
contexts: [{name: %[1]s, context: {cluster: %[1]s}}]
`, noCluster, notFound.URL))

	s.run("extend mode", func(s *scene) {
		s = startScene(s.t)
		s.CreateCluster(lab.Kops136, s.WithChannel(s.ExtendSpec()))
		s.StartKubernetes()
		s.ApplyBootstrap()
		s.install(poolPatch)
		s.runPatcher()
		s.Env["KUBECONFIG"] += kubeconfigs
		s.wrongContexts()
	})
	s.run("standalone mode", func(s *scene) {
		s.Env["KUBECONFIG"] += kubeconfigs
		s.wrongContexts()
		s.try("delete leaves the pools of another cluster", func(s *scene) { otherClustersPools(s, other.With(s.t)) })
	})
}

func (s *scene) wrongContexts() {
	s.Equal("the setting", ourQueue, s.setting("INTERRUPTION_QUEUE"))
	resources := s.ourResources()
	attempt := func(s *scene, command, context string) lab.Result {
		s.t.Helper()
		words := strings.Fields(command)
		result := s.logged(s.cli(words[0], append(words[1:], "--context", context, "--yes")...))
		s.Equal("our AWS resources", resources, s.ourResources())
		return result
	}
	refused := func(command, context, text string) func(*scene) {
		return func(s *scene) {
			before := s.publishedFiles()
			result := attempt(s, command, context)
			s.expectUnchanged(before)
			s.expectResult(result, 1, text)
		}
	}
	const update = "update --interruption=false"
	s.try("update refuses another cluster", refused(update, otherCluster, "leads to "+otherCluster))
	s.try("delete refuses another cluster", refused("delete", otherCluster, "leads to "+otherCluster))
	s.try("update keeps the queue if the address answers 404", func(s *scene) {
		s.expectResult(attempt(s, update, noCluster), 0, "may still use the queue "+ourQueue, "Not seen")
	})
	s.try("delete refuses an address that answers 404", refused("delete", noCluster, "nothing in the context"))
}

// otherClustersPools gives the other cluster pools that carry our labels, as they would if it used this tool too.
func otherClustersPools(s *scene, other *lab.Lab) {
	s.applyCRDs(other)
	pools, _ := s.ReadS3(s.inForce(contents.ManifestFile(names.Pools)))
	other.Apply(string(pools))

	result := s.logged(s.cli("delete", "--context", otherCluster, "--allow-pool-deletion", "--yes"))
	s.Equal("the other cluster's pools", "workers", other.Kubectl("get", "nodepools", "-o", "jsonpath={.items[*].metadata.name}").MustRun().Stdout)
	s.expectResult(result, 1, "leads to "+otherCluster)
}
