package controller

import (
	"slices"
	"strconv"

	"k8s.io/kops/pkg/wellknownports"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// HostPorts are the defaults on the host's network, where the node termination handler has 8080 and flannel 8081.
var HostPorts = map[string]string{"metricsPort": "8180", "healthProbePort": "8181"}

// portsOfKops are ranges in which kops's programs listen on a control-plane node.
var portsOfKops = [][2]int{
	{wellknownports.EtcdMainPeerPort, wellknownports.EtcdEventsMetricsPort},
	{wellknownports.KopsChannelsHealthCheck, wellknownports.EtcdLeasesGRPC},
	{8080, 8081},
	{wellknownports.KubeProxyMetricsPort - 1, wellknownports.KubeSchedulerMetricsPort},
}

// IsPortOfKops reports whether one of kops's programs may listen on a port of a control-plane node.
func IsPortOfKops(port int) bool {
	return slices.ContainsFunc(portsOfKops, func(taken [2]int) bool { return taken[0] <= port && port <= taken[1] })
}

func checkHostPorts(settings map[string]string, at yamldoc.Place, report *problem.Report) {
	for name, fallback := range HostPorts {
		if port, _ := strconv.Atoi(settings[name]); IsPortOfKops(port) {
			report.Error("port-taken", at.Key(name), "with spec.iam.role: %s the controller listens on the host, where kops's own programs use this port; "+
				"remove this to get %s", api.RoleControlPlane, fallback)
		}
	}
}
