// Package lab runs stock kops, channels, nodeup, kops-controller, Karpenter and a Kubernetes API server
// against moto, an emulator of AWS.
//
// A Lab starts with nothing running. Each part is started on demand and stopped at clean-up,
// and a method that cannot do its job ends the test. See docs/lab.md.
package lab

import (
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// What every lab has in common.
const (
	Account    = "123456789012"
	Region     = "us-east-1"
	StateStore = "s3://state"
)

// Patience bounds every command and wait. It is long enough for a small, busy machine.
const Patience = 3 * time.Minute

const (
	loopback   = "127.0.0.1"
	credential = "test"
)

// A Lab is one AWS account with at most one Kubernetes API server.
type Lab struct {
	// Dir is a temporary folder, and the working directory of commands.
	Dir string
	// ClusterName is the cluster that methods act on. Change it, if at all, before anything is created.
	ClusterName string
	// Env is all the environment that the lab's programs get.
	Env map[string]string
	// KopsControllerVersion holds kops-controller at a release, as on a control plane that is yet to be rolled.
	// By default SetUpNode runs the release that last updated the cluster.
	KopsControllerVersion KopsVersion

	// StartAWS sets these.
	AWS         aws.Config
	AWSEndpoint string

	// StartKubernetes sets these. They have an administrator's rights.
	RESTConfig *rest.Config
	Kube       kubernetes.Interface
	Dynamic    dynamic.Interface

	t         T
	assetsURL string
}

// New returns a lab in which nothing runs yet.
func New(t T) *Lab {
	t.Helper()
	dir, err := os.MkdirTemp("", "kops-karpenter-lab-")
	l := &Lab{Dir: dir, ClusterName: "lab.example.com", t: t}
	l.check(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("lab: the files and whole logs are kept in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Logf("lab: %v", err)
		}
	})
	proxy := l.serve(http.HandlerFunc(refuse))
	l.assetsURL = l.serve(http.HandlerFunc(serveDigest))
	l.Env = map[string]string{
		"PATH":       os.Getenv("PATH"),
		"HOME":       l.tempDir("home"),
		"TMPDIR":     l.tempDir("tmp"),
		"KUBECONFIG": filepath.Join(dir, "kubeconfig"),

		// The lab is short of CPU time, and not of memory.
		"GOGC": "400",

		"HTTP_PROXY":  proxy,
		"HTTPS_PROXY": proxy,
		"NO_PROXY":    loopback + ",localhost",

		"AWS_ACCESS_KEY_ID":         credential,
		"AWS_SECRET_ACCESS_KEY":     credential,
		"AWS_REGION":                Region,
		"AWS_EC2_METADATA_DISABLED": "true",
	}
	return l
}

// With returns a view of the lab for a subtest: it fails t, has its own Env, and what it starts ends with t.
func (l *Lab) With(t T) *Lab {
	view := *l
	view.t, view.Env = t, maps.Clone(l.Env)
	return &view
}

// Environ is Env in the form that os/exec takes.
func (l *Lab) Environ() []string { return environ(l.Env) }

// WriteFile writes a file under Dir and returns its path.
func (l *Lab) WriteFile(name, content string) string {
	l.t.Helper()
	path := filepath.Join(l.Dir, name)
	l.check(os.MkdirAll(filepath.Dir(path), 0o700))
	l.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (l *Lab) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("lab: %v", err)
	}
}

func (l *Lab) need(started bool, method string) {
	l.t.Helper()
	if !started {
		l.t.Fatalf("lab: call %s first", method)
	}
}

func (l *Lab) tempDir(prefix string) string {
	l.t.Helper()
	dir, err := os.MkdirTemp(l.Dir, prefix+"-")
	l.check(err)
	return dir
}

func (l *Lab) serve(handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	l.t.Cleanup(server.Close)
	return server.URL
}

// freePorts returns n different ports that were free a moment ago.
func (l *Lab) freePorts(n int) []string {
	l.t.Helper()
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", loopback+":0")
		l.check(err)
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// refuse is the proxy for every address but loopback.
func refuse(w http.ResponseWriter, r *http.Request) {
	http.Error(w, "the lab does not reach "+r.Host, http.StatusForbidden)
}

func environ(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}
