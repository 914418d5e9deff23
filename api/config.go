// Package api holds the formats that users write: the KarpenterAddon config and the facts.
// The comments on the fields become the JSON Schema and the config reference.
package api

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Version is the apiVersion of the config, the facts, and the files of a package.
const Version = "kops-karpenter/v1alpha1"

// The kinds of our documents.
const (
	ConfigKind = "KarpenterAddon"
	FactsKind  = "Facts"
)

// The values of a config's Delivery.
const (
	DeliveryKops     = "kops"
	DeliveryExternal = "external"
)

// RoleControlPlane is the value of a config's IAM.Role with which the controller uses the control plane's instance role.
const RoleControlPlane = "control-plane"

// Config says what kops's own spec cannot.
type Config struct {
	// APIVersion is kops-karpenter/v1alpha1.
	APIVersion string `json:"apiVersion" jsonschema:"required,enum=kops-karpenter/v1alpha1"`
	// Kind is KarpenterAddon.
	Kind string `json:"kind" jsonschema:"required,enum=KarpenterAddon"`
	// Metadata says which cluster this is for.
	Metadata Metadata `json:"metadata,omitzero"`
	// Spec holds the settings. All are optional.
	Spec ConfigSpec `json:"spec"`
}

// Metadata ties a document to a cluster.
type Metadata struct {
	// Name is the cluster's name. Leave it out to apply to every cluster that has no document of its own.
	Name string `json:"name,omitempty"`
}

// ConfigSpec holds the settings.
type ConfigSpec struct {
	// Inherit lays this config over the one without a name. Without it, a cluster's own config replaces that one whole.
	Inherit bool `json:"inherit,omitempty"`
	// Interruption is the queue through which Karpenter hears that an instance will go away.
	Interruption Interruption `json:"interruption,omitzero"`
	// Delivery says who applies the manifests: kops (the default), or external for someone else, such as Argo CD or Flux.
	Delivery string `json:"delivery,omitempty" jsonschema:"enum=kops,enum=external"`
	// Controller tunes the Karpenter controller.
	Controller Controller `json:"controller,omitzero"`
	// IAM tunes the controller's permissions.
	IAM IAM `json:"iam,omitzero"`
	// NodePoolDefaults is laid under every entry of nodePools.
	NodePoolDefaults PoolDefaults `json:"nodePoolDefaults,omitzero"`
	// NodePools lists the NodePools by name.
	NodePools map[string]Pool `json:"nodePools,omitempty"`
	// Objects are more objects to ship: of the kind NodeOverlay, CapacityBuffer, PodTemplate, PriorityClass or ConfigMap.
	Objects []map[string]any `json:"objects,omitempty"`
	// Patches are kustomize patches to the objects that we ship, but for the CRDs.
	Patches []Patch `json:"patches,omitempty"`
}

// Interruption configures interruption handling.
type Interruption struct {
	// Enabled adds the queue, its rules, the permissions and the controller's setting.
	// The default is true if kops-karpenter creates a pool, and false otherwise.
	Enabled *bool `json:"enabled,omitempty"`
	// Queue changes the queue.
	Queue Queue `json:"queue,omitzero"`
}

// Queue configures the interruption queue.
type Queue struct {
	// Existing is the name, URL or ARN of a queue of yours, in the cluster's account and region. Our rules write to it.
	Existing string `json:"existing,omitempty"`
	// KMSKeyARN is the customer key that encrypts the queue. The default is SQS's own encryption.
	KMSKeyARN string `json:"kmsKeyARN,omitempty"`
	// DeadLetter adds a queue that keeps for 14 days the events that EventBridge could not deliver.
	DeadLetter bool `json:"deadLetter,omitempty"`
}

// Controller configures the controller.
type Controller struct {
	// Version is the release of Karpenter, from 1.9.0 on. For another minor version than the default's, pass its CRDs with -f. Standalone mode only.
	Version string `json:"version,omitempty"`
	// Replicas defaults to 2 on a highly available control plane, and else to 1. Standalone mode only.
	Replicas *int32 `json:"replicas,omitempty"`
	// FeatureGates turns Karpenter's gates on or off by name, AWS's included. Standalone mode only.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Settings are Karpenter's settings, under the names that its Helm chart gives them.
	Settings map[string]any `json:"settings,omitempty"`
	// Env adds environment variables that are not settings.
	Env []EnvVar `json:"env,omitempty"`
	// Tolerations are added to ours, which are for the control plane's taint and CriticalAddonsOnly. Standalone mode only.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// NodeSelector is added to ours, which selects the control plane. A null removes a label of ours. Standalone mode only.
	NodeSelector map[string]*string `json:"nodeSelector,omitempty"`
	// Affinity is added to ours, which keeps the replicas on different nodes. A term with no labelSelector is about the controller's own pods.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Resources are laid over those of spec.karpenter in the Cluster.
	Resources Resources `json:"resources,omitzero"`
	// PodLabels are added to the controller's pods.
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// PodAnnotations are added to the controller's pods.
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
	// PodDisruptionBudget changes the controller's budget. Standalone mode only.
	PodDisruptionBudget PodDisruptionBudget `json:"podDisruptionBudget,omitzero"`
	// ServiceMonitor has the Prometheus Operator scrape the controller.
	ServiceMonitor ServiceMonitor `json:"serviceMonitor,omitzero"`
}

// An EnvVar is an environment variable, as in a pod.
type EnvVar struct {
	// Name is the variable's name.
	Name string `json:"name" jsonschema:"required"`
	// Value is the variable's value.
	Value string `json:"value,omitempty"`
	// ValueFrom takes the value from a Secret, a ConfigMap or a field, as in a pod.
	ValueFrom map[string]any `json:"valueFrom,omitempty"`
}

// ServiceMonitor configures the ServiceMonitor.
type ServiceMonitor struct {
	// Enabled ships the ServiceMonitor. Its CRD must be in the cluster, or the channel fails to apply.
	Enabled bool `json:"enabled,omitempty"`
	// Labels are those by which your Prometheus selects it.
	Labels map[string]string `json:"labels,omitempty"`
	// Relabelings change the target's labels before a scrape.
	Relabelings []Relabeling `json:"relabelings,omitempty"`
	// MetricRelabelings change or drop samples after a scrape.
	MetricRelabelings []Relabeling `json:"metricRelabelings,omitempty"`
}

// IAM configures the controller's role and policies.
type IAM struct {
	// Role is control-plane for the control plane's instance role, which needs no OIDC provider, or the ARN of a role of yours.
	// The default is a role that we make. Standalone mode only.
	Role string `json:"role,omitempty"`
	// PolicyType is inline (the default), where only what does not fit goes to managed policies, or managed.
	PolicyType string `json:"policyType,omitempty" jsonschema:"enum=inline,enum=managed"`
	// Statements are extra IAM statements for the controller, in IAM's own form.
	Statements []map[string]any `json:"statements,omitempty"`
	// Path is the IAM path of our role and managed policies. The default is /.
	Path string `json:"path,omitempty"`
	// PermissionsBoundary is the ARN of our role's boundary. The default is the cluster's. Standalone mode only.
	PermissionsBoundary string `json:"permissionsBoundary,omitempty"`
}

// PoolDefaults are what all pools have in common.
type PoolDefaults struct {
	// InstanceGroup is the group of each pool that names none, and is not itself named after a group.
	InstanceGroup string `json:"instanceGroup,omitempty"`
	// NodePool is any part of NodePool.spec, in Karpenter's own schema.
	NodePool map[string]any `json:"nodePool,omitempty"`
	// NodeClass is any part of EC2NodeClass.spec, in Karpenter's own schema.
	NodeClass map[string]any `json:"nodeClass,omitempty"`
}

// A Pool is a NodePool whose nodes are those of an InstanceGroup, with changes to what the group gives it.
type Pool struct {
	// InstanceGroup is the group whose node configuration the pool's nodes have. The default is the pool's name.
	InstanceGroup string `json:"instanceGroup,omitempty"`
	// NodeClassName names the pool's EC2NodeClass. Pools with the same name here share one, and one of them may change it for all.
	// The default is the group's name, or the pool's if it has a nodeClass.
	NodeClassName string `json:"nodeClassName,omitempty"`
	// Corrections says when a NodePool or EC2NodeClass that kops makes gets the defaults that ours have, such as the true capacity of a node.
	// True means now, which replaces its nodes, and false means never. The default is when that costs no node.
	Corrections *bool `json:"corrections,omitempty"`
	// Launch, if false, stops the pool from launching nodes, and leaves those that it has. The default is true.
	Launch *bool `json:"launch,omitempty"`
	// NodePool is any part of NodePool.spec, in Karpenter's own schema.
	NodePool map[string]any `json:"nodePool,omitempty"`
	// NodeClass is any part of EC2NodeClass.spec, in Karpenter's own schema.
	NodeClass map[string]any `json:"nodeClass,omitempty"`
	// UserDataTemplate is user data of yours, with @NODEUP_SCRIPT@ where kops's script goes. Like nodeClass, it changes the class.
	UserDataTemplate string `json:"userDataTemplate,omitempty"`
	// Imported is written by import. It holds a pool as it was until its nodes are replaced anyway.
	Imported Imported `json:"imported,omitzero"`
}

// Imported says how a hand-written pool and its class differ from what their group would make of them.
type Imported struct {
	// Until is a digest of kops's user data for the group. Once that changes, the fields below have no effect.
	Until string `json:"until" jsonschema:"required"`
	// UserData takes the place of the script that we would write. In it, @NODEUP_SCRIPT@ stands for the script just as kops wrote it.
	UserData string `json:"userData,omitempty"`
	// Without lists the fields that the group would give and the objects lack, such as nodeClass.kubelet.
	Without []string `json:"without,omitempty"`
}

// A Patch is a kustomize patch.
type Patch struct {
	// Patch is a strategic merge patch or a list of JSON 6902 operations, as text.
	Patch string `json:"patch" jsonschema:"required"`
	// Target selects the objects to patch. A strategic merge patch can name its object itself.
	Target *PatchTarget `json:"target,omitempty"`
}

// A PatchTarget selects objects, as in a kustomization.
type PatchTarget struct {
	// Group is the API group.
	Group string `json:"group,omitempty"`
	// Version is the API version.
	Version string `json:"version,omitempty"`
	// Kind is the kind.
	Kind string `json:"kind,omitempty"`
	// Name is a regular expression for the whole name.
	Name string `json:"name,omitempty"`
	// Namespace is a regular expression for the whole namespace.
	Namespace string `json:"namespace,omitempty"`
	// LabelSelector selects by label.
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector selects by annotation.
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Resources are those of the controller's container.
type Resources struct {
	// Requests default to 500m of cpu and 1Gi of memory. In extend mode, kops sets those two.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// Limits default to 1Gi of memory, or to the request if that is more. A limit of 0 means none. In extend mode, kops sets that one.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// PodDisruptionBudget configures the controller's PodDisruptionBudget.
type PodDisruptionBudget struct {
	// MaxUnavailable is a number of pods, or a percentage. The default is 1.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// A Relabeling is a step of Prometheus's relabeling, as in a ServiceMonitor.
type Relabeling struct {
	// Action is what the step does, such as drop or labelmap. The default is replace.
	Action string `json:"action,omitempty"`
	// SourceLabels are the labels whose values are joined and matched.
	SourceLabels []string `json:"sourceLabels,omitempty"`
	// Separator joins those values. The default is a semicolon.
	Separator *string `json:"separator,omitempty"`
	// Regex is matched against the joined values. The default matches all.
	Regex string `json:"regex,omitempty"`
	// TargetLabel is the label that gets the result.
	TargetLabel string `json:"targetLabel,omitempty"`
	// Replacement is the result, in which $1 is the first group of the regex.
	Replacement *string `json:"replacement,omitempty"`
	// Modulus is for the action hashmod.
	Modulus uint32 `json:"modulus,omitempty"`
}
