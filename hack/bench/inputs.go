package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// chartWithCRDs copies the chart and gives it its CRDs. In the repository they are a link, which a Go module leaves out.
func chartWithCRDs(t lab.T, provider, dir string) string {
	chart := filepath.Join(dir, "chart")
	check(t, os.CopyFS(chart, os.DirFS(filepath.Join(provider, "charts/karpenter"))))
	check(t, os.CopyFS(filepath.Join(chart, "crds"), os.DirFS(filepath.Join(provider, "pkg/apis/crds"))))
	return chart
}

// writeFleet writes copies of the standalone example, each under a name of its own and with that many pools and patches.
func writeFleet(t lab.T, dir string, clusters, pools, patches int) string {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("examples/standalone", name))
		check(t, err)
		return string(data)
	}
	spec := read("cluster.yaml")
	last := strings.LastIndex(spec, "---\n")
	config, listing, _ := strings.Cut(read("karpenter.yaml"), "  nodePools:\n")

	var groups, listings, facts strings.Builder
	for i := range pools {
		name := fmt.Sprint("pool-", i)
		groups.WriteString(strings.ReplaceAll(spec[last:], "workers", name))
		listings.WriteString(strings.ReplaceAll(listing, "workers", name))
		// As large as kops's script.
		fmt.Fprintf(&facts, "    %s: {rootDeviceName: /dev/sda1, userData: %q}\n", name, strings.Repeat("echo nodeup \n", 400))
	}
	if patches > 0 {
		listings.WriteString("  patches:\n")
	}
	for i := range patches {
		fmt.Fprintf(&listings, "  - patch: '{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool-%d, labels: {team: a}}}'\n", i)
	}
	text := spec[:last] + groups.String() + "---\n" + config + "  nodePools:\n" + listings.String() +
		"---\napiVersion: kops-karpenter/v1alpha1\nkind: Facts\nmetadata: {name: standalone.example.com}\n" +
		"spec:\n  oidcIssuer: https://discovery.example.com\n  instanceGroups:\n" + facts.String()

	check(t, os.Mkdir(dir, 0o755))
	for i := range clusters {
		name := fmt.Sprintf("cluster-%d.example.com", i)
		check(t, os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(strings.ReplaceAll(text, "standalone.example.com", name)), 0o644))
	}
	return dir
}
