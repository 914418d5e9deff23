//go:build e2e

// Package cloud_test runs the AWS side of generated packages against moto, OpenTofu and parliament.
package cloud_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const (
	interruption = "interruption: {enabled: true}\n"
	key          = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555"
	encrypted    = "interruption: {enabled: true, queue: {deadLetter: true, kmsKeyARN: '" + key + "'}}\n"
)

func TestMain(m *testing.M) {
	klog.SetLogger(klog.Logger{})
	m.Run()
}

// iamConfig has n extra statements of about 1,000 characters each, with an IAM policy variable in them.
func iamConfig(policyType string, n int) string {
	var statements []string
	for i := range n {
		resource := fmt.Sprintf("arn:aws:s3:::bucket-%d/${aws:userid}/%s", i, strings.Repeat("x", 880))
		statements = append(statements, fmt.Sprintf(`{Effect: Allow, Action: "s3:GetObject", Resource: %q}`, resource))
	}
	return fmt.Sprintf("iam: {policyType: %s, statements: [%s]}\n", policyType, strings.Join(statements, ", "))
}

func generate(t *testing.T, spec string, version lab.KopsVersion, config string) *addons.Package {
	t.Helper()
	config = "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n  " + strings.ReplaceAll(config, "\n", "\n  ")
	inputs, err := generator.Load(generator.Source{Name: "cluster.yaml", Data: []byte(spec)}, generator.Source{Name: "config.yaml", Data: []byte(config)})
	if err != nil {
		t.Fatal(err)
	}
	inputs[0].AccountID, inputs[0].KopsVersion = lab.Account, string(version)
	result, err := generator.Generate(inputs[0])
	if err != nil {
		t.Fatal(err)
	}
	return result.Package
}

func resourcesOf(p *addons.Package) *contents.Resources {
	return cloudtest.Must(contents.ParseResources(p.Files))
}

// newHarness takes what moto holds now to be other people's.
func newHarness(t *testing.T, l *lab.Lab) *cloudtest.Harness {
	c := cloud.FromConfig(l.AWS)
	c.Sleep = func(context.Context, time.Duration) error { return nil } // moto is consistent at once.
	return cloudtest.NewHarness(t, c, names.Cluster(l.ClusterName))
}
