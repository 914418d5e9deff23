package resolve

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// notInIdentifier matches a character that AWS takes in no name, id, ARN or host. A value that has one names nothing.
var notInIdentifier = regexp.MustCompile("[${}<>%`\"]")

// checkIdentifiers checks the fields of kops's spec that we copy into a package as the name of something, and do not parse.
func checkIdentifiers(c *input.Cluster, groupsWithPools []*Group, report *problem.Report) {
	places := []yamldoc.Place{c.At.Spec("networking.egressProxy").Path("httpProxy.host")}
	for _, path := range []string{
		"configBase", "configStore.base", "assets.containerRegistry", "assets.containerProxy", "iam.permissionsBoundary",
		"serviceAccountIssuerDiscovery.discoveryStore", "kubeAPIServer.serviceAccountIssuer",
	} {
		places = append(places, c.At.Spec(path))
	}
	for _, subnet := range c.At.Spec("networking.subnets").Items() {
		places = append(places, subnet.Key("id"))
	}
	for _, g := range groupsWithPools {
		for _, path := range []string{"image", "machineType", "iam.profile", "securityGroupOverride", "rootVolume.encryptionKey"} {
			places = append(places, g.At.Spec(path))
		}
		places = slices.Concat(places, g.At.Spec("additionalSecurityGroups").Items(), g.At.Spec("mixedInstancesPolicy.instances").Items())
	}
	for _, at := range places {
		name := at.Text()[strings.LastIndex(at.Text(), "@")+1:] // before that, a proxy may have its password
		if character := notInIdentifier.FindString(name); character != "" {
			report.Error("bad-name", at, "%q names nothing, since no such name has a %s in it; correct it", name, character)
		}
	}
}
