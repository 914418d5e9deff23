// Package snapshot reads what doctor judges from the state store, Kubernetes and AWS. It only reads.
package snapshot

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/nodepool"
)

// A Part is something that was read, or else the reason why it was not.
// What does not exist is a zero Value, and no error.
type Part[T any] struct {
	Value T
	Err   error
}

// A Snapshot is the state of one cluster.
type Snapshot struct {
	Cluster names.Cluster
	// Context is the kubeconfig context that was read.
	Context string

	// From the state store.
	Spec      Part[Spec]
	Published Part[*Published]
	Bootstrap Part[Bootstrap]
	// StaleClasses are the live classes whose user data is not known to be what kops now has.
	StaleClasses Part[nodepool.StaleClasses]

	// From Kubernetes.
	Controller Part[*Controller]
	Handlers   Part[[]Handler]
	Applied    Part[map[string]Applied] // by the addon's name
	Patcher    Part[*Patcher]
	// Labelled has the objects with our label, but for pools and classes.
	Labelled Part[[]*unstructured.Unstructured]
	Pools    Part[[]Pool]
	Classes  Part[[]Class]
	Claims   Part[[]*karpv1.NodeClaim]
	Nodes    Part[[]*corev1.Node]
	Pods     Part[Pods]
	PDBs     Part[[]*policyv1.PodDisruptionBudget]
	// Verdicts has Karpenter's latest word on why it leaves a node alone, by the claim's name.
	Verdicts Part[map[string]string]

	// From AWS.
	Account     Part[names.Account]
	Instances   Part[map[string]Instance] // by ID
	Queue       Part[*Queue]
	Key         Part[*Key]
	Rules       Part[[]Rule]
	DeadLetters Part[map[string]*Queue] // by ARN; nil if there is no such queue
	Role        Part[*Role]
	// Surplus describes the AWS resources of ours that the published package does not want.
	Surplus Part[[]Resource]
}

// Spec is what matters here of the kops Cluster.
type Spec struct {
	ConfigBase string
	Region     string
	// Channels are the entries of spec.addons, and OurChannel is the address of ours, listed or not.
	Channels   []string
	OurChannel string
	// AppliedChannels were the entries at the last `kops update cluster`.
	AppliedChannels []string
	// KopsRunsKarpenter is spec.karpenter.enabled, as kops last applied it.
	KopsRunsKarpenter bool
	// KopsMakesQueue: kops gives its Karpenter a queue.
	KopsMakesQueue bool
}

// Published is the package in force, parsed.
type Published struct {
	addons.Metadata
	Hashes           map[string]string // by the addon's name
	Objects, Patches []*unstructured.Unstructured
	Cloud            contents.Resources
}

// Bootstrap is kops's own channel.
type Bootstrap struct {
	// Hashes has those of kops's Karpenter and of the additional objects, by the addon's name.
	Hashes map[string]string
	// Staged are our objects among kops's additional objects, and Shipped those that kops has put in its channel.
	Staged, Shipped []*unstructured.Unstructured
}

// Applied is the record that kops keeps of an addon that it has applied.
type Applied struct {
	Channel string `json:"channel"`
	Hash    string `json:"manifestHash"`
}

// Controller is Karpenter's Deployment.
type Controller struct {
	*appsv1.Deployment
	Raw                 *unstructured.Unstructured
	Queue, RoleARN      Part[string]
	ClusterName, Region string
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

// A Pool is a NodePool, typed and as it was served.
type Pool struct {
	*karpv1.NodePool
	Raw *unstructured.Unstructured
}

// A Class is an EC2NodeClass.
type Class struct {
	Raw              *unstructured.Unstructured
	Conditions       []metav1.Condition
	UsesReservations bool
}

// Pods are the cluster's pods, cut down to what Karpenter's rules read.
type Pods struct {
	ByNode        map[string][]*corev1.Pod
	Unschedulable int
	// Channels has the arguments of each kops-channels pod, by its node. kops has them from 1.36.
	Channels map[string][]string
}

// An Instance is an EC2 instance.
type Instance struct {
	ID, State   string
	Pool, Claim string // from its tags
	Launched    time.Time
	// Changed is when it stopped running, and Reason why, if EC2 says.
	Changed time.Time
	Reason  string
}

// A Queue is an SQS queue.
type Queue struct {
	Name, ARN, URL string
	Policy         string
	KeyID          string
	Tags           Part[map[string]string]
	// RedriveARN is where SQS moves the messages that are read and never deleted.
	RedriveARN string
	// Depths are samples of the queue, taken until one was empty.
	Depths []Depth
}

// Depth counts a queue's messages.
type Depth struct{ Waiting, InFlight int }

// A Key is the KMS key of a queue.
type Key struct {
	ARN, State string
	AWSManaged bool
	Policy     string
}

// A Rule is an EventBridge rule on the default bus.
type Rule struct {
	Name, ARN, Pattern string
	Enabled            bool
	// Targets are read only for the rules that feed the queue or are meant to.
	Targets []Target
}

// A Target is where a rule sends its events.
type Target struct {
	ID, ARN                string
	RoleARN, DeadLetterARN string
	// Rewrites: the target gets something other than the whole event.
	Rewrites bool
}

// A Role is the controller's IAM role.
type Role struct {
	Name, ARN string
	Tags      map[string]string
	Policies  []iam.Document
	Boundary  *iam.Document
}

// A Resource is something in AWS.
type Resource struct{ Kind, Name string }
