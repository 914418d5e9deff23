package cloud_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// silent is an AWS that takes each request and never answers.
type silent struct{}

func (silent) Do(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func silentClients(provider aws.CredentialsProvider) *cloud.Clients {
	return cloud.FromConfig(aws.Config{Region: cloudtest.Place.Region, HTTPClient: silent{}, Credentials: provider})
}

var madeUp = credentials.NewStaticCredentialsProvider("test", "test", "")

func TestACallThatGetsNoAnswerIsReportedAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress strings.Builder
		c, start := silentClients(madeUp), time.Now()
		_, err := cloud.NewPlan(parallel.WithProgress(t.Context(), &progress), c, cluster, nil)
		got, ok := errors.AsType[*cloud.NoAnswerError](err)
		if !ok || *got != (cloud.NoAnswerError{Call: "events:ListRules", Timeout: cloud.DefaultTimeout}) || time.Since(start) != cloud.DefaultTimeout {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
		if strings.Count(progress.String(), "events:ListRules") != 1 {
			t.Errorf("the progress was %q", &progress)
		}
	})
}

func TestTheCallersTimeoutCoversTheCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := silentClients(aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			<-t.Context().Done()
			return aws.Credentials{}, t.Context().Err()
		})))
		c.Timeout = 3 * time.Second
		start := time.Now()
		_, err := c.AccountID(t.Context())
		if got, ok := errors.AsType[*cloud.NoAnswerError](err); !ok || !got.LoadingCredentials || time.Since(start) != c.Timeout {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

// scripted is an AWS that gives each request the status and the body that the function returns.
type scripted func(*http.Request) (status int, body string)

func (answer scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body := answer(r)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func (answer scripted) Do(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	answer.ServeHTTP(w, r)
	return w.Result(), nil
}

func callerIn(account string) string {
	return "<Response><GetCallerIdentityResult><Account>" + account + "</Account></GetCallerIdentityResult></Response>"
}

func TestAThrottledCallGetsAsManyAttemptsAsKopsGives(t *testing.T) {
	for _, test := range []struct {
		code             string
		status, failures int
		succeeds         bool
	}{
		{"Throttling", http.StatusBadRequest, awsup.ClientMaxRetries - 1, true},
		{"Throttling", http.StatusBadRequest, 20, false},
		{"InternalFailure", http.StatusInternalServerError, 3, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			c := cloud.FromConfig(aws.Config{Region: cloudtest.Place.Region, Credentials: madeUp, HTTPClient: scripted(func(*http.Request) (int, string) {
				if attempts++; attempts > test.failures {
					return http.StatusOK, callerIn(cloudtest.Place.ID)
				}
				return test.status, "<ErrorResponse><Error><Code>" + test.code + "</Code></Error></ErrorResponse>"
			})})
			if _, err := c.AccountID(t.Context()); (err == nil) != test.succeeds || err != nil && awsup.AWSErrorCode(err) != test.code {
				t.Errorf("%+v: after %d attempts, got %v", test, attempts, err)
			}
		})
	}
}

func TestTheRoleThatKopsAssumesIsAssumed(t *testing.T) {
	const role, roleKey = "arn:aws:iam::210987654321:role/kops", "KEYOFTHEROLE"
	server := httptest.NewServer(scripted(func(r *http.Request) (int, string) {
		switch {
		case r.FormValue("RoleArn") == role:
			return http.StatusOK, "<Response><AssumeRoleResult><Credentials><AccessKeyId>" + roleKey + "</AccessKeyId><SecretAccessKey>test</SecretAccessKey>" +
				"<SessionToken>test</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></Response>"
		case strings.Contains(r.Header.Get("Authorization"), roleKey):
			return http.StatusOK, callerIn("210987654321")
		}
		return http.StatusOK, callerIn(cloudtest.Place.ID)
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_PROFILE": "",
	} {
		t.Setenv(name, value)
	}
	for setting, want := range map[string]string{"": cloudtest.Place.ID, role: "210987654321"} {
		t.Setenv("KOPS_AWS_ROLE_ARN", setting)
		if got, err := cloudtest.Must(cloud.New(t.Context(), cloudtest.Place.Region)).AccountID(t.Context()); got != want {
			t.Errorf("with the role %q: got account %s and %v, want %s", setting, got, err, want)
		}
	}
}

func TestEveryWaitEndsWithTheContext(t *testing.T) {
	type wait func(context.Context, *cloudtest.Account, *cloudtest.Harness) error
	// revoke sleeps as the real clients do, where those of the account only move its clock.
	revoke := func(ctx context.Context, account *cloudtest.Account, want *contents.Resources) error {
		return cloudtest.Must(cloud.NewPlan(ctx, cloud.FromConfig(account.Config()), cluster, want)).Revoke(ctx, nil)
	}
	for name, wait := range map[string]wait{
		"for an answer": func(ctx context.Context, _ *cloudtest.Account, _ *cloudtest.Harness) error {
			_, err := silentClients(madeUp).AccountID(ctx)
			return err
		},
		"for a new role": func(ctx context.Context, account *cloudtest.Account, _ *cloudtest.Harness) error {
			account.Lag = time.Hour
			return revoke(ctx, account, resources(role, policies("i1=a")))
		},
		"for a new queue": func(ctx context.Context, account *cloudtest.Account, _ *cloudtest.Harness) error {
			return revoke(ctx, account, resources(interruption))
		},
		"for the name of a queue": func(ctx context.Context, account *cloudtest.Account, h *cloudtest.Harness) error {
			h.Apply(resources(interruption))
			h.Apply(nil)
			return revoke(ctx, account, resources(interruption))
		},
		"for a grant to spread": func(ctx context.Context, account *cloudtest.Account, h *cloudtest.Harness) error {
			h.Apply(resources(policies("i1=a")))
			return revoke(ctx, account, resources(policies("m1=a")))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			const after = time.Second / 2
			account, h := setUp(t)
			ctx, cancel := context.WithCancel(t.Context())
			start := time.Now()
			time.AfterFunc(after, cancel)
			if err := wait(ctx, account, h); !errors.Is(err, context.Canceled) || time.Since(start) != after {
				t.Errorf("the wait %s ended after %v with: %v", name, time.Since(start), err)
			}
		})
	}
}

func TestTheCallerIsAskedBeforeEachWriteAndCanStopIt(t *testing.T) {
	// The refusal looks like the answer that a deletion ignores.
	refusal := cloudtest.Error("NoSuchEntity", "the lock is gone")
	for permitted := 0; ; permitted++ {
		_, h := setUp(t)
		// A managed policy with old versions takes several writes to delete.
		for _, layout := range []string{"m1=a", "m1=b"} {
			h.Apply(resources(interruption, role, policies(layout)))
		}
		var writes []string
		plan, asked := cloudtest.Must(cloud.NewPlan(t.Context(), counting(h.Clients, &writes), cluster, resources(role, policies("i1=c")))), 0
		plan.BeforeWrite = func(context.Context) error {
			if asked++; asked > permitted {
				return refusal
			}
			return nil
		}
		err := plan.Revoke(t.Context(), nil)
		if len(writes) != permitted {
			t.Fatalf("%d writes were permitted, and these were made: %v", permitted, writes)
		}
		if err == nil {
			h.Expect(resources(role, policies("i1=c")))
			return
		}
		if !errors.Is(err, refusal) || asked != permitted+1 {
			t.Fatalf("asked %d times with %d permitted, and ended with: %v", asked, permitted, err)
		}
	}
}
