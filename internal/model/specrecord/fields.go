package specrecord

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
)

// Hidden starts each recorded value that stands for one which may be a secret.
const Hidden = "(hidden)"

// present is the recorded value of a part that says something by being there, such as `calico: {}`.
const present = "{}"

// plainValue leaves out URLs and logins, which can hold a password, and whatever looks like a template.
var plainValue = regexp.MustCompile(`^[\w .,:=/<>%+*-]*$`)

const maxPlainValue = 300

// fields maps the paths of a spec, such as kubelet.maxPods, to their values as text.
type fields map[string]string

func flatten(path string, value any) fields {
	found := fields{}
	found.add(path, value)
	return found
}

// add puts in each value at or under a path, as JSON shows it.
func (f fields) add(path string, value any) { f.addJSON(path, asJSON(value)) }

func (f fields) addIf(path string, condition bool) {
	if condition {
		f.add(path, true)
	}
}

func (f fields) addJSON(path string, value any) {
	switch value := value.(type) {
	case nil:
	case bool:
		f[path] = fmt.Sprint(value)
	case map[string]any:
		if len(value) == 0 || (strings.HasPrefix(path, "networking.") && !strings.Contains(path, "[")) {
			f[path] = present
		}
		for key, child := range value {
			f.addJSON(strings.TrimPrefix(path+"."+key, "."), child)
		}
	case []any:
		var words []string
		for i, item := range value {
			if word, ok := item.(string); ok && isUnder(path, publicFields) {
				words = append(words, word)
			} else {
				f.addJSON(fmt.Sprintf("%s[%d]", path, i), item)
			}
		}
		if words != nil {
			f.addJSON(path, strings.Join(words, ","))
		}
	default:
		text := fmt.Sprint(value)
		if !isUnder(path, publicFields) || len(text) > maxPlainValue || !plainValue.MatchString(text) || strings.Contains(text, "://") {
			text = fingerprint(text)
		}
		f[path] = text
	}
}

// fingerprint tells that a value has changed, 65,535 times in 65,536. A whole digest would let whoever has the package
// confirm a guess at a secret, while these 16 bits fit one guess in every 65,536. There is no salt on purpose:
// with one, each cluster or group that has the same secret would give away 16 bits more.
func fingerprint(secret string) string {
	return fmt.Sprintf("%s %.2x", Hidden, sha256.Sum256([]byte(secret)))
}

// only returns the fields at or under the paths.
func (f fields) only(paths []string) fields {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(path, _ string) bool { return !isUnder(path, paths) })
	return kept
}

// without returns the other fields, less the empty parents of those paths.
func (f fields) without(paths []string) fields {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(path, value string) bool {
		return isUnder(path, paths) || (value == present && slices.ContainsFunc(paths, func(child string) bool { return isUnder(child, []string{path}) }))
	})
	return kept
}

func isUnder(path string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool {
		rest, ok := strings.CutPrefix(path, parent)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// asJSON returns a value as the maps and lists of its JSON form.
func asJSON(value any) (generic any) {
	_ = jsondoc.Decode(jsondoc.Line(value), &generic) // they all came from JSON
	return generic
}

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
