package lab

import (
	"crypto/sha256"
	_ "embed" // for the cluster spec
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"text/template"
)

// A KopsVersion is a release of kops that the lab can run.
type KopsVersion string

// The releases that hack/tools pins.
const (
	Kops136 KopsVersion = "1.36.2"
	Kops137 KopsVersion = "1.37.0"
)

func (v KopsVersion) minor() string { return strings.TrimSuffix(string(v), path.Ext(string(v))) }

// Image is one of moto's built-in images.
const Image = "ami-785db401"

//go:embed cluster.yaml.tmpl
var clusterTemplate string

// ExtendSpec is a cluster in which kops runs Karpenter, with the Karpenter group "workers".
func (l *Lab) ExtendSpec() string { return l.spec(true) }

// StandaloneSpec is a cluster without Karpenter. Its group "workers" has size 0 and a kubelet feature gate.
func (l *Lab) StandaloneSpec() string { return l.spec(false) }

func (l *Lab) spec(extend bool) string {
	l.t.Helper()
	var spec strings.Builder
	l.check(template.Must(template.New("cluster").Option("missingkey=error").Parse(clusterTemplate)).Execute(&spec, map[string]any{
		"Name":       l.ClusterName,
		"ConfigBase": l.ConfigBase(),
		"Extend":     extend,
		"Image":      Image,
		"Zones":      []string{Region + "a", Region + "b"},
		// kops would fetch its default release channel from the internet.
		"Channel": "file://" + l.WriteFile("release-channel.yaml", "spec: {}\n"),
	}))
	return spec.String()
}

// ConfigBase is the cluster's folder in the state store.
func (l *Lab) ConfigBase() string { return StateStore + "/" + l.ClusterName }

// ChannelURL is where kops-karpenter publishes the cluster's channel.
func (l *Lab) ChannelURL() string { return l.ConfigBase() + "/addons/kops-karpenter/channel.yaml" }

// WithChannel lists that channel under spec.addons of a spec.
func (l *Lab) WithChannel(spec string) string {
	l.t.Helper()
	return l.Edited(spec, "\n  cloudProvider: aws\n", "\n  cloudProvider: aws\n  addons:\n  - manifest: "+l.ChannelURL()+"\n")
}

// Kops prepares a run of stock kops on the lab's cluster.
func (l *Lab) Kops(version KopsVersion, args ...string) *Command {
	l.t.Helper()
	l.need(l.AWSEndpoint != "", "StartAWS")
	cmd := l.Tool("kops-"+version.minor(), args...)
	cmd.Env["KOPS_CLUSTER_NAME"] = l.ClusterName
	cmd.Env["KOPS_BASE_URL"] = l.assetsURL + "/kops/" + string(version)
	cmd.Env["KOPS_FEATURE_FLAGS"] = "-ImageDigest"
	cmd.Env["KOPS_RUN_TOO_NEW_VERSION"] = "1"
	return cmd
}

// CreateCluster stores a spec with kops create, and then calls UpdateCluster.
func (l *Lab) CreateCluster(version KopsVersion, spec string) {
	l.t.Helper()
	l.Kops(version, "create", "-f", l.WriteFile("kops-spec.yaml", spec)).MustRun()
	l.UpdateCluster(version)
}

// ReplaceSpec stores a changed Cluster or InstanceGroups, new ones included. It does not update the cluster.
func (l *Lab) ReplaceSpec(version KopsVersion, spec string) {
	l.t.Helper()
	l.Kops(version, "replace", "--force", "-f", l.WriteFile("kops-spec.yaml", spec)).MustRun()
}

// UpdateCluster runs kops update cluster --yes, and keeps kops from rewriting the lab's kubeconfig.
func (l *Lab) UpdateCluster(version KopsVersion) Result {
	l.t.Helper()
	result := l.Kops(version, "update", "cluster", "--yes", "--create-kube-config=false").MustRun()
	l.applyIdentity()
	return result
}

// serveDigest stands in for kops's download site. kops wants only the digests, and any will do, since the lab runs its own builds.
func serveDigest(w http.ResponseWriter, r *http.Request) {
	if path.Ext(r.URL.Path) != ".sha256" {
		http.NotFound(w, r)
		return
	}
	_, _ = fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(r.URL.Path)))
}

// WithKops puts a release of stock kops on the command's PATH, with the environment that it needs in the lab.
func (c *Command) WithKops(version KopsVersion) *Command {
	l := c.lab
	l.t.Helper()
	kops := l.Kops(version)
	c.Env = kops.Env
	c.Env["PATH"] = filepath.Dir(kops.Path) + string(filepath.ListSeparator) + c.Env["PATH"]
	return c
}
