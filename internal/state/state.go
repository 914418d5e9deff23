// Package state reads what a cluster has: in the state store, in the cluster itself, and in AWS.
// The Plan, doctor and status use the same State.
package state

import (
	"cmp"
	"slices"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A State is what one cluster has. It is plain data, and a part that its reader did not ask for is unknown.
type State struct {
	Cluster names.Cluster
	// Commands writes commands for the user that reach the cluster as this State was read.
	Commands shell.Commands

	// From the state store.
	Spec      Part[Spec]
	Folder    Part[Folder]
	Published Part[*contents.Package]
	Bootstrap Part[Bootstrap]
	// CopyRevision is the revision that Spec.ChannelCopy serves.
	CopyRevision Part[string]
	// ShippedRevision is the stored revision that kops ships, and LiveRevision the one that the cluster has in full.
	ShippedRevision, LiveRevision Part[string]
	// Unapplied names the Cluster and the groups that have been edited since the last `kops update cluster`.
	Unapplied Part[[]string]
	// PoolEdits is what the record of the applied spec adds to that, for the pools that kops makes.
	PoolEdits Part[PoolEdits]
	// Coming is what kops is about to write. It is known only if kops has been rehearsed.
	Coming Part[Coming]
	// StaleLive has the classes in the cluster whose user data is not known to be what kops now has.
	StaleLive Part[userdata.StaleClasses]
	// StalePublished has those that are published or shipped, and StaleNext those of the package that is to come.
	StalePublished, StaleNext Part[userdata.StaleClasses]

	// From the cluster. All of it is unknown until the cluster has proved to be the one that was asked about.
	Controller Part[*Controller]
	// Running is what the controller's Deployment and pods use, which differ during a rollout.
	Running      Part[Running]
	ControlPlane Part[ControlPlane]
	Neighbors    Part[Neighbors]
	Applied      Part[map[string]Applied] // by the addon's name
	Patcher      Part[*Patcher]
	// HasServiceMonitorCRD is read if the package to come has a ServiceMonitor.
	HasServiceMonitorCRD Part[bool]
	// Labelled has the objects with our label, but for pools and classes.
	Labelled Part[[]*kube.Object]
	// OfKopsAddon has the other objects of kops's Karpenter addon.
	OfKopsAddon Part[[]*kube.Object]
	Pools       Part[[]Pool]
	Classes     Part[[]Class]
	Claims      Part[[]*karpv1.NodeClaim]
	Nodes       Part[[]*corev1.Node]
	Pods        Part[Pods]
	PDBs        Part[[]*policyv1.PodDisruptionBudget]
	// DisruptionBlockers has Karpenter's latest word on why it leaves a node alone, by the claim's name.
	DisruptionBlockers Part[map[string]string]
	// SchedulingEvents and Volumes are empty unless they bear on a pod that waits.
	SchedulingEvents Part[[]Event]
	Volumes          Part[Volumes]

	// Setup is what import takes over.
	Setup Part[*Setup]

	// From AWS. All of it is unknown until the credentials have proved to be for the cluster's account.
	Account Part[names.Account]
	// KopsTarget is the target that kops made the cluster with. It is empty while the control plane has no autoscaling group.
	KopsTarget Part[store.Target]
	// Resources is how our resources differ from the package that the State was read for, or else from the published one.
	Resources   Part[Resources]
	Instances   Part[map[string]Instance] // by ID
	Queue       Part[*Queue]
	QueueTags   Part[map[string]string]
	Key         Part[*Key]
	Rules       Part[[]Rule]
	DeadLetters Part[map[string]*Queue] // by ARN; nil if there is no such queue
	Role        Part[*Role]
	// UsersRole is the role of the user's that the package to come gives to the controller.
	UsersRole Part[*Role]
	// NewTerms has what the new or changed selector terms of the package to come find, by the name of their class.
	NewTerms Part[map[string]cloud.Selection]
	// Selected has the same for the terms that differ from those of the live classes, kops's included.
	Selected Part[map[string]cloud.Selection]
	// HasSpotRole is read if that package has a pool that newly asks for spot instances.
	HasSpotRole Part[bool]
	// Remains names what AWS still has of a cluster that is not in the state store. It shows that the cluster exists.
	Remains Part[[]string]
}

// Package returns the published package. If there is none, or it is unknown, that is one which wants nothing.
func (s *State) Package() *contents.Package { return cmp.Or(s.Published.Value, &contents.Package{}) }

// Class returns the live EC2NodeClass that has a name, and whether there is one.
func (s *State) Class(name string) (Class, bool) {
	return lists.Find(s.Classes.Value, func(class Class) bool { return class.Raw.GetName() == name })
}

// Spec is what matters here of the kops Cluster.
type Spec struct {
	StateStore, ConfigBase, Region string
	// KopsVersion last updated the cluster. Updated is false before the first `kops update cluster`.
	KopsVersion string
	Updated     bool
	// Channels are the entries of spec.addons, and AppliedChannels were those at the last `kops update cluster`.
	Channels, AppliedChannels []string
	// OurChannel is where we publish, listed or not. ChannelCopy is set if the cluster lists a copy that the user keeps.
	OurChannel, ChannelCopy string
	// WantsKopsKarpenter is spec.karpenter.enabled, and KopsRunsKarpenter is the same as kops last applied it.
	WantsKopsKarpenter, KopsRunsKarpenter bool
	// KopsMakesQueue is set if kops gives its Karpenter a queue.
	KopsMakesQueue bool
	// KopsPools names the groups for each of which kops makes a pool.
	KopsPools []string
	// Digest covers the Cluster and all groups, and Unstored names those that come from the user's files and differ from the stored ones.
	Digest   string
	Unstored []string
	// GroupZones has the zones of each InstanceGroup's subnets.
	GroupZones map[string][]string
	// ControlPlanePolicies names the managed policies that kops attaches to the control plane's role.
	ControlPlanePolicies []string
}

// Folder is what the place of publishing holds besides the package in force.
type Folder struct {
	ChannelURL string
	// Exists is set if a package has ever been published there, and Serving if that is in force and not withdrawn.
	Exists, Serving bool
	Revision        string
	// Damage is set if the package in force cannot be trusted. Published is then unknown.
	Damage *store.Damage
	// LeftPools stayed in the cluster when `delete --cloudonly` removed the package.
	LeftPools []string
	// HasUnusedFiles is set if it holds revisions that are no longer kept.
	HasUnusedFiles bool
	// HistoryLags is set if a run has stopped between switching the channel and noting that in the history.
	HistoryLags bool
	Retirement  store.Retirement
	Target      store.TargetRecord
	Pauses      store.Pauses
	// HandoverPending is set from a move to standalone mode until the patches of extend mode are removed.
	HandoverPending bool
}

// Bootstrap is kops's own channel, and the additional objects that the next `kops update cluster` puts in it.
type Bootstrap struct {
	// Hashes has those of kops's Karpenter and of the additional objects, by the addon's name.
	Hashes map[string]string
	// KopsAddon has the objects of kops's Karpenter, but for the CRDs.
	KopsAddon []*kube.Object
	// Staged are our objects in the file at AdditionalURL, and StagedByOthers the rest of that file.
	AdditionalURL          string
	Staged, StagedByOthers []*kube.Object
	// Shipped are those of ours that kops has put in its channel, and ShippedPatches the patches in them.
	Shipped, ShippedPatches []*kube.Object
}

// Applied is the record that kops keeps of an addon that it has applied.
type Applied struct {
	Channel string `json:"channel"`
	Hash    string `json:"manifestHash"`
}

// Controller is Karpenter's Deployment.
type Controller struct {
	*appsv1.Deployment
	Raw                 *kube.Object
	Queue, RoleARN      Part[string]
	ClusterName, Region string
	// UsesInstanceRole is set if it has the control plane's role, and so no RoleARN.
	UsesInstanceRole bool
}

// Running describes the controller as it runs.
type Running struct {
	Needs []release.Need
	// OldestPod is when the oldest of its pods was made. It is zero if there is none.
	OldestPod time.Time
}

// ControlPlane describes the static pods of the control plane.
type ControlPlane struct {
	APIServers []APIServer
	// Channels has the arguments of each kops-channels pod, by its node. kops has these pods from 1.36.
	Channels map[string][]string
}

// Reads reports whether a control-plane node reads a channel. A node takes the list of channels when it boots.
// The answer is not known before kops 1.36.
func (c ControlPlane) Reads(channel string) (reads, known bool) {
	for _, args := range c.Channels {
		reads = reads || slices.Contains(args, channel)
	}
	return reads, len(c.Channels) > 0
}

// An APIServer is a kube-apiserver pod.
type APIServer struct {
	// Issuer is the one in whose name it signs the tokens of service accounts.
	Issuer string
	Since  time.Time
}

// Neighbors are the Deployments that compete with our controller.
type Neighbors struct {
	Handlers []Handler
	// Karpenters names, as namespace/name, each Karpenter that has replicas and is not where kops and we put ours.
	Karpenters []string
	// Autoscalers likewise names each cluster-autoscaler.
	Autoscalers []string
}

// Resources is the difference between our resources in AWS and those of a package.
type Resources struct {
	Changes []cloud.Change
	// Warnings name what has one of our names, and is left in place or cannot be seen.
	Warnings []string
	// Granted is what AWS has once all is granted, and nothing is revoked yet.
	Granted contents.Resources
	// Revokes is set if something is to be narrowed or deleted.
	Revokes bool
	// RevokedIssuers are OIDC issuers that our role trusts now, and not after revoking.
	RevokedIssuers []string
}

// A Handler is a Deployment of the node termination handler that has replicas.
type Handler struct {
	Namespace, Name string
	QueueURL        Part[string]
}

// Patcher is the CronJob of extend mode.
type Patcher struct {
	*batchv1.CronJob
	Jobs []*batchv1.Job
}

// A Class is an EC2NodeClass, with the parts of its status that every release of Karpenter has.
type Class struct {
	Raw        *kube.Object       `json:"-"`
	Conditions []metav1.Condition `json:"conditions"`
	// Subnets are those that Karpenter has found for it.
	Subnets []awsv1.Subnet `json:"subnets"`
}

// Pods are the cluster's pods, cut down to what Karpenter's rules read.
type Pods struct {
	ByNode map[string][]*corev1.Pod
	// Waiting have no node, and have not ended. Unschedulable counts those of them that Karpenter looks at.
	Waiting       []*corev1.Pod
	Unschedulable int
}

// An Event is one of Karpenter's, about a pod, a NodeClaim or a NodePool.
type Event struct {
	Object          corev1.ObjectReference
	Reason, Message string
	Time            time.Time
}

// Volumes has what decides where a pod's volumes can be mounted.
type Volumes struct {
	Claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Volumes map[string]*corev1.PersistentVolume
	Classes map[string]*storagev1.StorageClass
}

// The resources in AWS are as package cloud reads them.
type (
	// An Instance is an EC2 instance.
	Instance = cloud.Instance
	// A Queue is an SQS queue.
	Queue = cloud.Queue
	// Depth counts a queue's messages.
	Depth = cloud.Depth
	// A Key is the KMS key of a queue.
	Key = cloud.Key
	// A Rule is an EventBridge rule. Its targets are read only if it feeds the queue or is meant to.
	Rule = cloud.Rule
	// A Target is where a rule sends its events.
	Target = cloud.Target
	// A Role is an IAM role, with its policies.
	Role = cloud.Role
)
