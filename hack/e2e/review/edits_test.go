//go:build e2e

package review

// An edit is a change to a spec, as a merge patch in YAML. Nothing here says what it does: kops is asked.
type edit struct {
	// both is laid over both sides first.
	both, patch string
	// only names the one mode in which kops takes the edit, if the other refuses it.
	only string
}

const (
	extend     = "extend"
	standalone = "standalone"

	hook      = `hooks: [{name: a.service, manifest: "ExecStart=/bin/true"}]`
	mixed     = `mixedInstancesPolicy: {instances: [t3.large, m5.large]}`
	nodeCache = `kubeDNS: {nodeLocalDNS: {enabled: true}}`
)

// clusterEdits each take a run of kops.
var clusterEdits = []edit{
	{patch: `kubernetesVersion: 1.34.4`},
	{patch: nodeCache},
	{patch: `clusterDNSDomain: corp.local`},
	{patch: `networking: {calico: null, cilium: {}}`},
	{patch: `networking: {calico: {wireguardEnabled: true}}`},
	{patch: `nonMasqueradeCIDR: 100.64.0.0/11, podCIDR: 100.80.0.0/12`},
	{patch: `serviceClusterIPRange: 100.64.0.0/14`},
	{patch: `kubeControllerManager: {clusterCIDR: 100.96.0.0/12}`},
	{patch: `kubeAPIServer: {serviceNodePortRange: 30000-31000}`},
	{patch: `kubeProxy: {proxyMode: ipvs}`},
	{patch: `kubelet: {maxPods: 50}`},
	{patch: `containerd: {version: 2.3.5, runc: {version: 1.5.1}}`},
	{patch: `ntp: {managed: false}`},
	{patch: `egressProxy: {httpProxy: {host: "user:word@proxy.example.com", port: 3128}}`},
	{patch: `assets: {containerProxy: mirror.example.com}`},
	{patch: `packages: [nfs-common]`},
	{patch: `cloudLabels: {team: shop}`},
	{patch: `fileAssets: [{name: a, path: /etc/a, content: b, roles: [Node]}]`},
	{both: hook, patch: `hooks: [{name: a.service, manifest: "ExecStart=/bin/false"}]`},

	{patch: `hooks: [{name: a.service, roles: [Master], manifest: "ExecStart=/bin/true"}]`},
	{patch: `fileAssets: [{name: a, path: /etc/a, content: b, roles: [Master]}]`},
	{patch: `masterKubelet: {maxPods: 50}`},
	{patch: `clusterDNSDomain: cluster.local`},
	{patch: `networking: {calico: {mtu: 1400}}`},
	{patch: `kubeAPIServer: {auditLogMaxAge: 3}, kubeScheduler: {logLevel: 3}, kubeControllerManager: {concurrentDeploymentSyncs: 9}`},
	{patch: `kubeDNS: {upstreamNameservers: [192.0.2.1], nodeLocalDNS: {memoryRequest: 10Mi}}`},
	{patch: `sshAccess: [192.0.2.0/24], kubernetesApiAccess: [192.0.2.0/24], nodePortAccess: [192.0.2.0/24], additionalSans: [a.example.com]`},
	{patch: `certManager: {enabled: true}, metricsServer: {enabled: true}, nodeProblemDetector: {enabled: true}, snapshotController: {enabled: true}`},
	{patch: `additionalPolicies: {node: '[{"Effect":"Allow","Action":["s3:ListAllMyBuckets"],"Resource":["*"]}]'}, iam: {allowContainerRegistry: true}`},
	{patch: `rollingUpdate: {maxSurge: 2}, addons: [{manifest: "s3://state/other/channel.yaml"}], api: {loadBalancer: {crossZoneLoadBalancing: true}}`},
	{patch: `cloudConfig: {manageStorageClasses: false, awsEBSCSIDriver: {volumeAttachLimit: 20}}, cloudControllerManager: {logLevel: 3}`},
	{patch: `karpenter: {logLevel: info, memoryLimit: 2Gi}`, only: extend},
	{patch: `nodeTerminationHandler: {enabled: false}`, only: standalone},
}

// groupEdits are each made to a group of their own, many in one run of kops.
var groupEdits = []edit{
	{both: `minSize: 5`, patch: `minSize: 1`, only: extend},
	{both: `minSize: 1`, patch: `minSize: 5`, only: extend},
	{both: `minSize: 1`, patch: `minSize: null`, only: extend},
	{patch: `minSize: 2`, only: extend},
	{patch: `maxSize: 9`, only: extend},
	{patch: `spotDurationInMinutes: 60`},
	{patch: `maxPrice: "0.1"`},
	{both: `maxPrice: "0.1"`, patch: `maxPrice: "0.2"`},
	{patch: `machineType: m5.large`},
	{patch: mixed},
	{both: mixed, patch: `mixedInstancesPolicy: {instances: [t3.large]}`},
	{both: mixed, patch: `mixedInstancesPolicy: {instances: [m5.large, t3.large]}`},
	{both: mixed, patch: `mixedInstancesPolicy: {onDemandAboveBase: 50}`},
	{both: mixed, patch: `mixedInstancesPolicy: {spotAllocationStrategy: capacity-optimized}`},
	{patch: `mixedInstancesPolicy: {instanceRequirements: {cpu: {min: "4"}}}`, only: extend},
	{patch: `image: ami-1e749f67`},
	{patch: `rootVolumeSize: 200`},
	{patch: `rootVolumeSize: 128, rootVolumeType: gp3`},
	{patch: `rootVolumeIops: 4000`},
	{patch: `rootVolumeOptimization: true`},
	{patch: `volumes: [{device: /dev/xvdd, size: 20}]`},
	{both: `volumes: [{device: /dev/xvdd, size: 20}]`, patch: `volumeMounts: [{device: /dev/xvdd, filesystem: ext4, path: /data}]`},
	{patch: `subnets: [us-east-1a]`},
	{both: `subnets: [us-east-1a]`, patch: `subnets: [us-east-1a, us-east-1b]`},
	{patch: `associatePublicIp: false`},
	{patch: `associatePublicIp: true`},
	{patch: `additionalSecurityGroups: [sg-0123456789abcdef0]`},
	{patch: `iam: {profile: "arn:aws:iam::123456789012:instance-profile/own"}`},
	{patch: `cloudLabels: {team: shop}`},
	{patch: `nodeLabels: {team: shop}`},
	{patch: `taints: ["a=b:NoSchedule"]`},
	{both: `taints: ["a=b:NoSchedule", "c=d:NoSchedule"]`, patch: `taints: ["c=d:NoSchedule", "a=b:NoSchedule"]`},
	{patch: `kubelet: {featureGates: {MemoryQoS: "false"}}`},
	{patch: `kubelet: {kubeReserved: {cpu: 100m}}`},
	{patch: `kubelet: {anonymousAuth: false}`},
	{patch: hook},
	{patch: `hooks: [{name: a.service, roles: [Master], manifest: "ExecStart=/bin/true"}]`},
	{patch: `fileAssets: [{name: a, path: /etc/a, content: b}]`},
	{patch: `sysctlParameters: ["vm.swappiness=1"]`},
	{patch: `packages: [nfs-common]`},
	{patch: `containerd: {registryMirrors: {docker.io: ["https://mirror.example.com"]}}`},
	{patch: `updatePolicy: external`},
	{patch: `updatePolicy: automatic`},
	{patch: `compressUserData: true`},
	{patch: `compressUserData: false`},
	{patch: `additionalUserData: [{name: a.sh, type: text/x-shellscript, content: "true"}]`},
	{patch: `instanceMetadata: {httpPutResponseHopLimit: 2}`},
	{patch: `detailedInstanceMonitoring: true`},
	{patch: `rollingUpdate: {maxUnavailable: 2}, autoscale: false, instanceProtection: true`},
	{patch: `suspendProcesses: [AZRebalance], capacityRebalance: true, maxInstanceLifetime: 48h`},
	{patch: `cpuCredits: unlimited`},
}
