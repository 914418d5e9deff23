package store_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func TestWhatIsMissingIsToldApart(t *testing.T) {
	s := statetest.New(t)
	if _, err := store.Open(t.Context(), s.Dir, statetest.Name); !errors.Is(err, store.ErrNoCluster) {
		t.Errorf("no cluster: got %v", err)
	}
	s.Save()
	if _, err := store.ReadPackage(t.Context(), s.Open().ChannelURL()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no package: got %v", err)
	}
	if _, err := store.Open(t.Context(), s.Path("instancegroup"), ".."); err == nil || errors.Is(err, store.ErrNoCluster) {
		t.Errorf("a path for a name: got %v", err)
	}
}

func TestABucketWithoutItsSchemeGetsAHint(t *testing.T) {
	for location, want := range map[string]bool{"acme-state": true, "./acme-state": false, t.TempDir(): false} {
		if _, err := store.Open(t.Context(), location, statetest.Name); !errors.Is(err, store.ErrNoCluster) || strings.Contains(err.Error(), "s3://"+location) != want {
			t.Errorf("%s: got %v", location, err)
		}
	}
}

func TestAnErrorOfS3IsCutDownToItsCause(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", http.StatusForbidden)
	}))
	defer server.Close()
	for name, value := range map[string]string{"S3_ENDPOINT": server.URL, "S3_ACCESS_KEY_ID": "test", "S3_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	expect := func(cause string) {
		t.Helper()
		_, err := store.Open(t.Context(), "s3://state", statetest.Name)
		if want := "cannot read s3://state/test.example.com/config: " + cause; err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expect("AccessDenied: Access Denied\n")
	server.Close()
	expect("dial tcp " + server.Listener.Addr().String())
}

func TestWhichEntryOfSpecAddonsIsOurs(t *testing.T) {
	s := statetest.New(t)
	home := s.Path("addons/kops-karpenter/channel.yaml")
	for listed, want := range map[string]struct{ ours, mirror bool }{
		home:                             {true, false},
		"file://" + home:                 {true, false},
		"s3://addons/other/channel.yaml": {false, false},
		"s3://addons/kops-karpenter/channel.yaml":         {true, true},
		"https://example.com/kops-karpenter/channel.yaml": {true, true},
	} {
		s.Save()
		s.Write("config", s.Read("config")+"  addons: [{manifest: '"+listed+"'}]\n")
		if c := s.Open(); (store.OurChannelIn(store.Channels(c.Spec)) != "") != want.ours || (c.ChannelCopy() == listed) != want.mirror || c.ChannelURL() != home {
			t.Errorf("%s: got %t, %q and %s, want %v", listed, (store.OurChannelIn(store.Channels(c.Spec)) != ""), c.ChannelCopy(), c.ChannelURL(), want)
		}
	}
}

func TestUnapplied(t *testing.T) {
	s := statetest.New(t)
	expect := func(want ...string) {
		t.Helper()
		if diff := cmp.Diff(want, cloudtest.Must(s.Open().Unapplied(t.Context()))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	s.UpdateCluster("1.36.2")
	expect()

	group := s.Read("instancegroup/workers")
	for _, edit := range []string{"  taints: ['a=b:NoSchedule']\n", "  nodeLabels: {a: b}\n"} {
		s.Write("instancegroup/workers", group+edit)
		expect("InstanceGroup workers")
	}
	s.Groups["workers"], s.Groups["new"] = 50, 110
	s.Save()
	expect("Cluster "+statetest.Name, "InstanceGroup new", "InstanceGroup workers")

	// `kops replace` can leave the generation as it was.
	s.UpdateCluster("1.36.2")
	s.Write("config", s.Read("config")+"  kubelet: {featureGates: {NodeSwap: 'true'}}\n")
	expect("Cluster " + statetest.Name)
}

func TestCredentialsOfAnotherAccountAreRefused(t *testing.T) {
	for want, extend := range map[string]bool{"is in account 123456789012": true, "has no launch template": false} {
		s := statetest.New(t)
		s.Extend = extend
		s.UpdateCluster("1.36.2")
		if account, err := s.Open().Account(t.Context(), s.AWS); account != cloudtest.Place.ID || err != nil {
			t.Errorf("the right account: got %s, %v", account, err)
		}
		other := cloudtest.Intercept(s.AWS, func(operation string, _ func() (any, error)) (any, error) {
			if operation == "GetCallerIdentity" {
				return &sts.GetCallerIdentityOutput{Account: new("999999999999")}, nil
			}
			return &ec2.DescribeLaunchTemplatesOutput{}, nil
		})
		if _, err := s.Open().Account(t.Context(), other); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
