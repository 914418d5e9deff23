package doctor

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// silent is an AWS that never answers.
type silent struct{}

func (silent) Do(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func silentAWS(_ context.Context, region string) (*cloud.Clients, error) {
	return cloud.FromConfig(aws.Config{Region: region, HTTPClient: silent{}, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}), nil
}

// The stage has one finding to begin with, that no queue is set, and so shows whether Kubernetes was read.
func TestSources(t *testing.T) {
	forbidden := refuse(http.StatusForbidden, metav1.StatusReasonForbidden)
	queueFrom := func(s *stage, from corev1.EnvVarSource) {
		s.setEnv(corev1.EnvVar{Name: "INTERRUPTION_QUEUE", ValueFrom: &from})
	}
	settings := corev1.LocalObjectReference{Name: "settings"}
	for _, test := range []struct {
		name        string
		change      func(*stage)
		codes, says string
	}{
		{"all read", func(*stage) {}, "queue-not-set", "through the context renamed"},
		{"no state store", func(s *stage) { s.sources.StateStore = "" }, "queue-not-set ?", "KOPS_STATE_STORE"},
		{"not in the state store", func(s *stage) { s.sources.StateStore += "/other" }, "queue-not-set ?", "no such cluster"},
		{"no such context", func(s *stage) { s.sources.Kube.Context = "typo" }, "?", `no context "typo"`},
		{"an expired login", func(s *stage) { s.faults[""] = refuse(http.StatusUnauthorized, metav1.StatusReasonUnauthorized) }, "?", "Unauthorized"},
		{"pods denied", func(s *stage) { s.faults[podsPath] = forbidden }, "queue-not-set ?", "NOT CHECKED: pods, nodes - Kubernetes: pods: Forbidden"},
		{"claims denied", func(s *stage) { s.faults["/apis/karpenter.sh/v1/nodeclaims"] = forbidden }, "queue-not-set ?", "nodeclaims: Forbidden"},
		{"EC2 denied", func(s *stage) { s.awsFaults["DescribeInstances"] = cloudtest.Error("UnauthorizedOperation", "no") }, "queue-not-set ?", "ec2:DescribeInstances"},
		{"another account", func(s *stage) {
			s.setEnv(corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: "arn:aws:iam::999999999999:role/karpenter"})
			s.Instances.Value = nil
		}, "queue-not-set ?", "role is in 999999999999"},
		{"nothing names the cluster", func(s *stage) { s.faults[identityPath] = forbidden }, "?", "nothing in the context"},
		{"Karpenter names the cluster", func(s *stage) {
			s.faults[identityPath] = forbidden
			s.setEnv(corev1.EnvVar{Name: "CLUSTER_NAME", Value: "shop.example.com"})
		}, "queue-not-set", ""},
		{"kops's record names the cluster", func(s *stage) {
			delete(s.objects, identityPath)
			s.recordChannel(strings.TrimPrefix(s.sources.StateStore, "file://") + "/shop.example.com")
		}, "queue-not-set", ""},

		{"Karpenter in its own namespace", func(s *stage) {
			delete(s.objects, deploymentPath)
			s.Controller.Value.Namespace = "karpenter"
			s.objects["/apis/apps/v1/deployments"] = appsv1.DeploymentList{Items: []appsv1.Deployment{*s.Controller.Value.Deployment}}
		}, "queue-not-set", "Deployment karpenter/karpenter"},
		{"the queue as a flag", func(s *stage) { s.setEnv().Args = []string{"--interruption-queue", "flagged"} }, "queue-missing", "flagged"},
		{"the queue from a ConfigMap", func(s *stage) {
			queueFrom(s, corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: settings, Key: "INTERRUPTION_QUEUE"}})
		}, "queue-missing", "mapped"},
		{"the queue from envFrom", func(s *stage) {
			s.setEnv().EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: settings}}}
		}, "queue-missing", "mapped"},
		{"the queue from a Secret", func(s *stage) { queueFrom(s, corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}) }, "?", "Secret"},
		{"one node, by its claim", func(s *stage) { s.sources.Node = s.claim.Name }, "", "2 workload pods"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newStage(t, newWorld())
			s.objects["/api/v1/namespaces/kube-system/configmaps/settings"] = corev1.ConfigMap{Data: map[string]string{"INTERRUPTION_QUEUE": "mapped"}}
			test.change(s)
			report, err := s.run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			scenario{codes: test.codes, says: test.says}.verify(t, report)
			s.verifyReadOnly(t)
		})
	}
}

func (s *stage) recordChannel(configBase string) {
	s.objects["/api/v1/namespaces"] = corev1.NamespaceList{Items: []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{
		Annotations: map[string]string{"addons.k8s.io/coredns": `{"channel":"` + configBase + `/addons/bootstrap-channel.yaml"}`},
	}}}}
}

func (s *stage) verifyReadOnly(t *testing.T) {
	t.Helper()
	for _, r := range s.requests {
		if r.Method != http.MethodGet || strings.Contains(r.URL.Path, "secrets") {
			t.Errorf("Kubernetes was sent %s %s", r.Method, r.URL)
		}
	}
	for _, call := range s.awsCalls {
		if !slices.ContainsFunc([]string{"Get", "List", "Describe"}, func(verb string) bool { return strings.HasPrefix(call, verb) }) {
			t.Errorf("AWS was sent %s", call)
		}
	}
}

func TestAnotherClusterIsRefused(t *testing.T) {
	for says, change := range map[string]func(*stage){
		"leads to dev.example.com (says the ConfigMap": func(s *stage) { s.objects[identityPath] = identifies(`{"clusterName":"dev.example.com"}`) },
		"that name in s3://other/shop.example.com": func(s *stage) {
			s.objects[identityPath] = identifies(`{"clusterName":"shop.example.com","configBase":"s3://other/shop.example.com"}`)
		},
		"the cluster in s3://state/dev": func(s *stage) { delete(s.objects, identityPath); s.recordChannel("s3://state/dev") },
		"CLUSTER_NAME": func(s *stage) {
			delete(s.objects, identityPath)
			s.setEnv(corev1.EnvVar{Name: "CLUSTER_NAME", Value: "dev"})
		},
	} {
		s := newStage(t, newWorld())
		change(s)
		if _, err := s.run(t.Context()); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error with %q", err, says)
		}
	}
}

func TestSilenceEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	s := newStage(t, newWorld())
	s.faults[""], s.sources.AWS, s.sources.Timeout = hang, silentAWS, 3*time.Second
	report, err := s.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	scenario{codes: "?", says: "Kubernetes: no answer within 3s"}.verify(t, report)
	scenario{codes: "?", says: "AWS did not answer sts:GetCallerIdentity within 3s"}.verify(t, report)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.requests) > 1 {
		t.Errorf("a silent server was asked %d times", len(s.requests))
	}
	for _, check := range report.Checks {
		if check.Status == OK {
			t.Errorf("%s is ok, though only the state store answered", check.Name)
		}
	}
}

func TestHalfAListIsNoList(t *testing.T) {
	s := newStage(t, largeWorld(40))
	s.faults[podsPath] = func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("continue") == "" {
			s.servePage(w, r, s.lists[podsPath])
		} else {
			refuse(http.StatusGone, metav1.StatusReasonExpired)(w, r)
		}
	}
	report, err := s.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	scenario{codes: "queue-not-set ?", says: "pods: Expired"}.verify(t, report)
}
