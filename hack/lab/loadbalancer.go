package lab

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// AWS describes a load balancer's network interfaces with this, and then the end of its ARN.
const balancerInterface = "ELB "

// SetLoadBalancerAddress gives the API's load balancer one private address, in place of any other. At its next update,
// kops tells nodes to look for kops-controller there. moto gives a load balancer none, and kops then uses a name.
func (l *Lab) SetLoadBalancerAddress(address string) {
	l.t.Helper()
	ctx, client := context.Background(), ec2.NewFromConfig(l.aws())
	for _, nic := range l.loadBalancerInterfaces() {
		_, err := client.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: nic.NetworkInterfaceId})
		l.check(err)
	}
	out, err := elb.NewFromConfig(l.aws()).DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})
	l.check(err)
	l.need(len(out.LoadBalancers) > 0, "CreateCluster")
	balancer := out.LoadBalancers[0]
	_, err = client.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
		SubnetId:         balancer.AvailabilityZones[0].SubnetId,
		PrivateIpAddress: &address,
		Description:      new(balancerInterface + "net/" + *balancer.LoadBalancerName + "/1"),
	})
	l.check(err)
}

func (l *Lab) loadBalancerInterfaces() []ec2types.NetworkInterface {
	l.t.Helper()
	out, err := ec2.NewFromConfig(l.aws()).DescribeNetworkInterfaces(context.Background(), &ec2.DescribeNetworkInterfacesInput{})
	l.check(err)
	var found []ec2types.NetworkInterface
	for _, nic := range out.NetworkInterfaces {
		if strings.HasPrefix(aws.ToString(nic.Description), balancerInterface) {
			found = append(found, nic)
		}
	}
	return found
}
