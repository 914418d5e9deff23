package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const (
	previewGroups = 10
	// latency is added to each call to AWS, the state store included.
	latency = 50 * time.Millisecond
)

// previews sets up a standalone cluster with a pool for each group, and stores an edit that replaces the nodes of all.
// It returns the preview of kops, and that of apply.
func previews(l *lab.Lab) (kops, apply *subject) {
	spec := l.WithChannel(l.StandaloneSpec())
	group, config := spec[strings.LastIndex(spec, "---\n"):], "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n  nodePools:\n    workers: {}\n"
	for i := 1; i < previewGroups; i++ {
		spec += strings.ReplaceAll(group, "workers", fmt.Sprint("pool-", i))
		config += fmt.Sprintf("    pool-%d: {}\n", i)
	}
	l.StartAWS()
	l.CreateCluster(lab.Kops137, spec)
	l.CLI("update", "--name", l.ClusterName, "-f", l.WriteFile("addon.yaml", config), "--yes").MustRun()
	l.StartKubernetes()
	controlPlane := l.NewControlPlane(l.ChannelURL())
	controlPlane.ApplyChannels()
	controlPlane.RollOut()
	l.RegisterNode(l.Launch())
	controlPlane.StopKarpenter()
	l.ReplaceSpec(lab.Kops137, l.Edited(spec, "anonymousAuth: false", "anonymousAuth: false\n    maxPods: 50"))

	distant := l.Intercept(func(http.ResponseWriter, *http.Request, lab.Call) bool {
		time.Sleep(latency)
		return true
	})
	setting := fmt.Sprintf(", %d groups, %s for each call", previewGroups, latency)
	return &subject{name: "`kops update cluster`" + setting, runs: 5, command: l.Kops(lab.Kops137, "update", "cluster").Through(distant)},
		&subject{name: "`apply` without `--yes`" + setting, runs: 5, command: l.CLI("apply").WithKops(lab.Kops137).Through(distant)}
}
