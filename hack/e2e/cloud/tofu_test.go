//go:build e2e

package cloud_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const moduleCall = `module "karpenter" {
  source = "./karpenter/terraform"
}
`

// A root is a Terraform root module that calls a package's module.
type root struct {
	t   *testing.T
	lab *lab.Lab
	dir string
}

func newRoot(t *testing.T, l *lab.Lab) root {
	l.WriteFile("root/karpenter.tf", moduleCall)
	return root{t, l, filepath.Join(l.Dir, "root")}
}

func (r root) use(p *addons.Package) {
	if err := os.RemoveAll(filepath.Join(r.dir, "karpenter")); err != nil {
		r.t.Fatal(err)
	}
	for name, data := range p.Files {
		r.lab.WriteFile("root/karpenter/"+name, string(data))
	}
	r.lab.Tofu(r.dir, "init").MustRun()
}

func TestOpenTofuAppliesTheModuleAndThenPlansNoChange(t *testing.T) {
	for name, mode := range map[string]struct {
		spec   func(*lab.Lab) string
		kops   lab.KopsVersion
		config string
	}{
		"standalone": {(*lab.Lab).StandaloneSpec, lab.Kops137, encrypted + iamConfig("inline", 9)},
		"extend":     {(*lab.Lab).ExtendSpec, lab.Kops136, interruption},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			l.StartAWS()
			h := newHarness(t, l)
			cloudtest.AddKopsRole(t.Context(), h.Clients, h.Cluster, cloudtest.Document("Z"))
			h = newHarness(t, l)

			p, r := generate(t, mode.spec(l), mode.kops, mode.config), newRoot(t, l)
			r.use(p)
			l.Tofu(r.dir, "fmt", "-check", "-recursive").MustRun()
			l.Tofu(r.dir, "apply", "-auto-approve").MustRun()
			l.Tofu(r.dir, "plan", "-detailed-exitcode").MustRun()
			// These are the very resources that the direct target would have made.
			h.Expect(resourcesOf(p))
		})
	}
}

func TestTheModuleSitsBesideKopsOutput(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	r := newRoot(t, l)
	l.Kops(lab.Kops137, "create", "-f", l.WriteFile("cluster.yaml", l.ExtendSpec())).MustRun()
	l.Kops(lab.Kops137, "update", "cluster", "--target", "terraform", "--out", r.dir, "--create-kube-config=false").MustRun()
	r.use(generate(t, l.ExtendSpec(), lab.Kops137, interruption+iamConfig("managed", 1)))
	l.WriteFile("root/karpenter.tf", strings.Replace(moduleCall, "}", "  depends_on = [aws_iam_role.karpenter-kube-system-sa-"+strings.ReplaceAll(l.ClusterName, ".", "-")+"]\n}", 1))
	l.Tofu(r.dir, "validate").MustRun()
}

func TestOpenTofuGrantsBeforeItRevokes(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	h, r, previous := newHarness(t, l), newRoot(t, l), &contents.Resources{}
	for _, config := range []string{iamConfig("inline", 1), iamConfig("managed", 1), iamConfig("inline", 1), iamConfig("inline", 12)} {
		p := generate(t, l.StandaloneSpec(), lab.Kops137, config)
		r.use(p)
		apply, checks := l.Tofu(r.dir, "apply", "-auto-approve"), 0
		shared := h.Shared(previous, resourcesOf(p))
		proxy := afterEachIAMWrite(l.AWSEndpoint, func(action string) {
			checks++
			if err := shared(); err != nil {
				t.Errorf("after %s: %v", action, err)
			}
		})
		apply.Env["AWS_ENDPOINT_URL_IAM"] = proxy.URL
		apply.MustRun()
		proxy.Close()
		if checks == 0 {
			t.Error("OpenTofu wrote nothing through the proxy")
		}
		previous = resourcesOf(p)
		h.Expect(previous)
	}
}

// afterEachIAMWrite passes calls on to moto one at a time.
func afterEachIAMWrite(moto string, check func(action string)) *httptest.Server {
	proxy := httputil.NewSingleHostReverseProxy(cloudtest.Must(url.Parse(moto)))
	var mu sync.Mutex
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := cloudtest.Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
		if action := cloudtest.Must(url.ParseQuery(string(body))).Get("Action"); cloudtest.IsWrite(action) {
			check(action)
		}
	}))
}
