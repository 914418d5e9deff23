package gather_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
)

func files(documents ...string) []generator.Source {
	return []generator.Source{{Name: "input.yaml", Data: []byte(strings.Join(documents, "---\n"))}}
}

func TestFilesComeBeforeTheStore(t *testing.T) {
	s := statetest.New(t)
	s.Groups["batch"] = 110
	s.UpdateCluster("1.36.2")
	folder := cloudtest.Must(s.Open().Folder(t.Context()))
	if err := folder.Publish(t.Context(), s.Render("{interruption: {enabled: true}}")); err != nil {
		t.Fatal(err)
	}
	cluster, workers := s.Read("config"), s.Read("instancegroup/workers")
	const both = "nodepool/batch nodepool/workers"

	for name, test := range map[string]struct {
		files []generator.Source
		pools string
		queue bool
	}{
		"none":                    {nil, both, true},
		"a config":                {files(statetest.Config("{interruption: {enabled: false}}")), both, false},
		"a group":                 {files(workers), both, true},
		"a Cluster":               {files(cluster), both, true},
		"a Cluster and a group":   {files(cluster, workers, s.Read("instancegroup/control-plane")), "nodepool/workers", true},
		"a Cluster with the flag": {files(strings.Replace(cluster, "{enabled: false}", "{interruption: false}", 1)), both, false},
	} {
		p := s.RenderFiles(test.files)
		pools := strings.Join(kube.Names(kube.OfKind(cloudtest.Must(p.Objects()), kube.NodePool)), " ")
		if pools != test.pools || (p.InterruptionQueue != "") != test.queue || len(p.AssumedFacts) > 0 {
			t.Errorf("%s: got %s, the queue %q and the assumptions %v", name, pools, p.InterruptionQueue, p.AssumedFacts)
		}
	}
}

func TestFilesThatDifferFromTheStoreAreNamed(t *testing.T) {
	s := statetest.New(t)
	s.UpdateCluster("1.36.2")
	c := s.Open()
	cloudtest.Must(gather.Sources(t.Context(), c, gather.Scan(files(s.Read("config"), s.Read("instancegroup/control-plane"), s.Read("instancegroup/workers")+"  taints: ['a:NoSchedule']\n"))))
	if diff := cmp.Diff([]string{"InstanceGroup workers"}, c.Overridden); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestKopsAddonServesItsOwnVersionOnly(t *testing.T) {
	s := statetest.New(t)
	s.Extend = true
	s.UpdateCluster("1.36.2")
	for version, want := range map[string]bool{"": true, "1.36": true, "1.37.0": false} {
		query := gather.Query{Files: gather.Scan(nil), Options: func(in *generator.Input) { in.KopsVersion = version }}
		if got := cloudtest.Must(query.Inputs(t.Context(), s.Open()))[0].KopsAddon != nil; got != want {
			t.Errorf("--kops-version %q: the input has the addon: %t", version, got)
		}
	}
}

func TestFactsOfAGroupOfSizeZero(t *testing.T) {
	s := statetest.New(t)
	s.UpdateCluster("1.36.2")
	donor := strings.NewReplacer("manager: Karpenter", "iam: {profile: 'arn:aws:iam::123456789012:instance-profile/a/own'}", "ami-0123456789abcdef0", "ssm:/image")
	s.Write("instancegroup/workers", donor.Replace(s.Read("instancegroup/workers")))

	replies := map[string]any{
		"DescribeLaunchTemplateVersions": &ec2.DescribeLaunchTemplateVersionsOutput{LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{
			{LaunchTemplateData: &ec2types.ResponseLaunchTemplateData{UserData: new("IyEvYmluL3NoCg==")}},
		}},
		"GetParameter": &ssm.GetParameterOutput{Parameter: &ssmtypes.Parameter{Value: new("ami-1")}},
		"DescribeImages": &ec2.DescribeImagesOutput{Images: []ec2types.Image{
			{CreationDate: new("2026-02-01"), RootDeviceName: new("/dev/xvda"), Architecture: "arm64"},
			{CreationDate: new("2026-01-01"), RootDeviceName: new("/dev/older"), Architecture: "x86_64"},
		}},
		"DescribeInstanceTypes": &ec2.DescribeInstanceTypesOutput{InstanceTypes: []ec2types.InstanceTypeInfo{{GpuInfo: &ec2types.GpuInfo{}}}},
		"GetInstanceProfile":    &iam.GetInstanceProfileOutput{InstanceProfile: &iamtypes.InstanceProfile{Roles: []iamtypes.Role{{Arn: new("the-role")}}}},
	}
	s.AWS = cloudtest.Intercept(s.AWS, func(operation string, send func() (any, error)) (any, error) {
		switch reply := replies[operation].(type) {
		case nil:
			return send()
		case error:
			return nil, reply
		default:
			return reply, nil
		}
	})
	factsFor := func(spec string) (map[string]api.GroupFacts, error) {
		sources, err := gather.Sources(t.Context(), s.Open(), gather.Scan(files(statetest.Config(spec))))
		if err != nil {
			return nil, err
		}
		var facts api.Facts
		err = yaml.UnmarshalStrict(sources[len(sources)-1].Data, &facts)
		return facts.Spec.InstanceGroups, err
	}
	const listed = "{nodePools: {workers: {}}}"

	want := api.GroupFacts{UserData: "#!/bin/sh\n", RootDeviceName: "/dev/xvda", Architecture: "arm64", RoleARN: "the-role", GPU: new(true)}
	if diff := cmp.Diff(want, cloudtest.Must(factsFor(listed))["workers"]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	replies["DescribeLaunchTemplateVersions"] = cloudtest.Error("InvalidLaunchTemplateName.NotFoundException", "")
	want.UserData = ""
	if diff := cmp.Diff(want, cloudtest.Must(factsFor(listed))["workers"]); diff != "" {
		t.Errorf("before kops has made the group (-want +got):\n%s", diff)
	}

	replies["DescribeImages"] = cloudtest.Error("UnauthorizedOperation", "")
	if _, err := factsFor(listed); err == nil {
		t.Error("a denied call passed for a missing image")
	}
	if groups, err := factsFor("{}"); err != nil || len(groups) > 0 {
		t.Errorf("for a group that is no pool: got %v, %v", groups, err)
	}
}
