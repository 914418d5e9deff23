package generator_test

import (
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
)

func ExampleLoadObjects() {
	// A program would get these two from kops's clientset.
	cluster := &kops.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "shop.example.com"},
		Spec: kops.ClusterSpec{
			CloudProvider:     kops.CloudProviderSpec{AWS: &kops.AWSSpec{}},
			KubernetesVersion: "1.36.4",
			Karpenter:         &kops.KarpenterConfig{Enabled: true},
			IAM:               &kops.IAMSpec{UseServiceAccountExternalPermissions: new(true)},
			Networking: kops.NetworkingSpec{
				Subnets: []kops.ClusterSubnetSpec{{Name: "a", Zone: "eu-west-1a", Type: kops.SubnetTypePublic}},
			},
		},
	}
	workers := &kops.InstanceGroup{
		ObjectMeta: metav1.ObjectMeta{Name: "workers"},
		Spec: kops.InstanceGroupSpec{
			Role: kops.InstanceGroupRoleNode, Manager: kops.InstanceManagerKarpenter,
			Image: "ami-0123456789abcdef0", MachineType: "m6i.large", Subnets: []string{"a"},
		},
	}

	in, err := generator.LoadObjects(generator.Objects{
		Cluster:        cluster,
		InstanceGroups: []*kops.InstanceGroup{workers},
		Config: &api.Config{Spec: api.ConfigSpec{
			Interruption: api.Interruption{Enabled: new(true)},
			NodePools:    map[string]api.Pool{"workers": {NodePool: map[string]any{"weight": 10}}},
		}},
		Facts: &api.Facts{Spec: api.FactsSpec{AccountID: "123456789012", KopsVersion: "1.36.2"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := generator.Generate(in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Package.Mode, result.Package.InterruptionQueue, result.Package.KopsPools)
	// Output: extend shop-example-com-karpenter [workers]
}
