package specrecord

import "strings"

// These lists judge the fields of kops's spec, by their paths in its internal API. A path stands for all that is under it.
// A change in any field that is not judged here may replace nodes.

// judgedClusterFields do not reach a worker, or reach it only in a way that record.go follows or that a list below names.
var judgedClusterFields = strings.Fields(`
	kubernetesVersion clusterDNSDomain updatePolicy fileAssets hooks packages sysctlParameters cloudLabels
	containerd kubelet kubeProxy kubeDNS ntp etcdClusters serviceAccountIssuerDiscovery

	kubeAPIServer kubeControllerManager kubeScheduler cloudControllerManager controlPlaneKubelet
	authentication authorization nodeAuthorization encryptionConfig useHostCertificates

	addons certManager cloudConfig clusterAutoscaler externalDNS metricsServer nodeProblemDetector snapshotController
	karpenter.enabled karpenter.logFormat karpenter.logLevel karpenter.featureGates
	karpenter.memoryLimit karpenter.memoryRequest karpenter.cpuRequest

	api configStore dnsZone gossipConfig dnsControllerGossipConfig
	iam additionalPolicies externalPolicies sshAccess sshKeyName nodePortAccess rollingUpdate target

	cloudProvider.aws.ebsCSIDriver cloudProvider.aws.nodeTerminationHandler cloudProvider.aws.loadBalancerController
	cloudProvider.aws.podIdentityWebhook cloudProvider.aws.nodeIPFamilies cloudProvider.aws.useIPBasedNodeNames
	cloudProvider.aws.disableSecurityGroupIngress cloudProvider.aws.elbSecurityGroup cloudProvider.aws.nlbSecurityGroupMode

	networking.subnets networking.additionalNetworkCIDRs networking.topology networking.egressProxy networking.isolateControlPlane
	networking.nonMasqueradeCIDR networking.serviceClusterIPRange
	networking.amazonVPC networking.calico networking.cilium networking.cni networking.flannel networking.kindnet networking.kubeRouter
`)

// judgedGroupFields are in the node config, in our own objects or in the record of kops's, or only concern an ASG.
var judgedGroupFields = strings.Fields(`
	role hooks fileAssets kubelet containerd taints nodeLabels sysctlParameters packages volumeMounts updatePolicy
	compressUserData additionalUserData

	image minSize maxSize machineType mixedInstancesPolicy maxPrice spotDurationInMinutes tenancy rootVolume volumes
	subnets associatePublicIP securityGroupOverride additionalSecurityGroups iam cloudLabels
	instanceMetadata detailedInstanceMonitoring

	autoscale autoscalePriority capacityRebalance cpuCredits externalLoadBalancers instanceInterruptionBehavior instanceProtection
	maxInstanceLifetime rollingUpdate suspendProcesses zones guestAccelerators gcpProvisioningModel
`)

// These judged fields of the Cluster may replace nodes after all.
var (
	// kops copies this to kube-proxy.
	usedByKubeProxy = strings.Fields(`kubeControllerManager.clusterCIDR`)
	// Without DNS, user data has the addresses of the API's load balancer, which has one in each zone.
	usedWithoutDNS = strings.Fields(`api.loadBalancer.class api.loadBalancer.type api.loadBalancer.subnets networking.subnets`)
	// Up to kops 1.36, the workers of a gossip cluster run protokube.
	usedByGossip = strings.Fields(`addons configStore dnsZone gossipConfig`)
	// kops adds these to what bypasses the proxy.
	usedByProxy = strings.Fields(`api.publicName networking.additionalNetworkCIDRs`)
)

// defaultedByKops are the fields of the node config that kops fills in or overwrites, so that an edit may leave them as they were.
var defaultedByKops = strings.Fields(`
	kubelet.allowPrivileged kubelet.cgroupDriver kubelet.cgroupRoot kubelet.cloudProvider kubelet.clusterDNS kubelet.clusterDomain
	kubelet.enableDebuggingHandlers kubelet.evictionHard kubelet.kubeconfigPath kubelet.logLevel kubelet.nodeLabels kubelet.podManifestPath
	kubelet.protectKernelDefaults kubelet.registerSchedulable kubelet.shutdownGracePeriod kubelet.shutdownGracePeriodCriticalPods
	kubeProxy.clusterCIDR kubeProxy.cpuRequest kubeProxy.image kubeProxy.logLevel
	containerd.logLevel containerd.nvidiaGPU containerd.runc containerd.sandboxImage containerd.version nvidiaGPU
	networking.nonMasqueradeCIDR networking.serviceClusterIPRange kubeDNS.nodeLocalDNS.localIP
`)

// publicFields hold no secret, so the record has their values. Of any other field it has a fingerprint.
var publicFields = strings.Fields(`
	kopsVersion kubernetesVersion clusterDNSDomain kubeDNS kubelet kubeProxy updatePolicy packages volumeMounts
	containerd.version containerd.runc.version serviceNodePortRange kubeControllerManager.clusterCIDR karpenter.image
	api.loadBalancer networking.networkCIDR networking.additionalNetworkCIDRs networking.subnets networking.cilium.ipam
	networking.nonMasqueradeCIDR networking.podCIDR networking.serviceClusterIPRange
	manager image defaultMachineType mixedInstancesPolicy rootVolume iam.profile securityGroupOverride additionalSecurityGroups
	nodeLabels cloudLabels taints
`)
