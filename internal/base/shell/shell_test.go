package shell_test

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
)

func TestWordsAreQuotedForAShell(t *testing.T) {
	if got, want := shell.Words("s3://a/b", "my state", "it's", "$(x)", ""), `s3://a/b 'my state' 'it'\''s' '$(x)' ''`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCommandsReachTheClusterThatWasRead(t *testing.T) {
	tunnel := shell.Commands{Cluster: "a.example.com", StateStore: "s3://state", Region: "eu-west-1", Kubeconfig: "my config", Context: "tunnel", ContextIsCurrent: true}
	named := shell.Commands{Cluster: "a.example.com", Context: "a.example.com"}
	for got, want := range map[string]string{
		tunnel.Ours("apply", "--yes"): "kops-karpenter apply --name a.example.com --state s3://state --kubeconfig 'my config' --context tunnel --yes",
		tunnel.Ours("doctor node"):    "kops-karpenter doctor node --name a.example.com --state s3://state --kubeconfig 'my config'",
		tunnel.Ours("render"):         "kops-karpenter render --name a.example.com --state s3://state",
		tunnel.Kops("update cluster"): "KUBECONFIG='my config' kops update cluster --name a.example.com --state s3://state",
		tunnel.Kubectl("get", "pods"): "kubectl --kubeconfig 'my config' --context tunnel get pods",
		tunnel.AWS("sqs"):             "aws --region eu-west-1 sqs",
		named.Ours("apply"):           "kops-karpenter apply --name a.example.com",
		named.Ours("doctor"):          "kops-karpenter doctor --name a.example.com --context a.example.com",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
