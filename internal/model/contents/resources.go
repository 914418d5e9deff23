package contents

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// Resources is everything that a package wants in AWS. Any of it may be absent.
type Resources struct {
	Queues   []Queue
	Rules    []Rule
	Targets  []Target
	Roles    []Role // ours, in standalone mode; kops's role is only named, by a Policy
	Policies []Policy
}

// A Queue is a standard SQS queue.
type Queue struct {
	metav1.TypeMeta
	Name             string `json:"name"`
	RetentionSeconds int    `json:"retentionSeconds"`
	// KMSKeyARN is the customer key. Without one, SQS encrypts with a key of its own (SSE-SQS).
	KMSKeyARN string            `json:"kmsKeyARN,omitempty"`
	Policy    json.RawMessage   `json:"policy"`
	Tags      map[string]string `json:"tags"`
}

// A Rule is an enabled EventBridge rule on the default bus.
type Rule struct {
	metav1.TypeMeta
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Pattern     json.RawMessage   `json:"pattern"`
	Tags        map[string]string `json:"tags"`
}

// A Target sends the events of one of our rules to a queue, which need not be ours.
type Target struct {
	metav1.TypeMeta
	Rule          string `json:"rule"`
	ID            string `json:"id"`
	QueueARN      string `json:"queueARN"`
	DeadLetterARN string `json:"deadLetterARN,omitempty"`
}

// A Role is an IAM role.
type Role struct {
	metav1.TypeMeta
	Name                string            `json:"name"`
	Path                string            `json:"path"`
	PermissionsBoundary string            `json:"permissionsBoundary,omitempty"`
	TrustFile           string            `json:"trustFile"`
	Tags                map[string]string `json:"tags"`

	// Trust is the content of TrustFile.
	Trust json.RawMessage `json:"-"`
}

// PolicyType says how a policy is held by its role.
type PolicyType string

// The types of policy.
const (
	Inline  PolicyType = "inline"
	Managed PolicyType = "managed"
)

// A Policy grants permissions to a role.
type Policy struct {
	metav1.TypeMeta
	Name         string            `json:"name"`
	Type         PolicyType        `json:"type"`
	Role         string            `json:"role"`
	DocumentFile string            `json:"documentFile"`
	Path         string            `json:"path,omitempty"` // managed only
	Tags         map[string]string `json:"tags,omitempty"` // managed only

	// Document is the content of DocumentFile.
	Document json.RawMessage `json:"-"`
}

// ParseResources reads the resources from the files of a package.
func ParseResources(files map[string][]byte) (*Resources, error) {
	tasks, err := kube.Parse(files[addons.TasksFile])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", addons.TasksFile, err)
	}
	return ResourcesOf(tasks, files)
}

// ResourcesOf is ParseResources for one who has the objects of the tasks file in hand.
func ResourcesOf(tasks []*kube.Object, files map[string][]byte) (r *Resources, err error) {
	r = &Resources{}
	for i, task := range tasks {
		if err := r.add(task); err != nil {
			return nil, fmt.Errorf("%s: document %d: %w", addons.TasksFile, i+1, err)
		}
	}
	for i, role := range r.Roles {
		if r.Roles[i].Trust, err = document(files, role.TrustFile); err != nil {
			return nil, err
		}
	}
	for i, policy := range r.Policies {
		if policy.Type != Inline && policy.Type != Managed {
			return nil, fmt.Errorf("%s: policy %s has the unknown type %q", addons.TasksFile, policy.Name, policy.Type)
		}
		if r.Policies[i].Document, err = document(files, policy.DocumentFile); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Resources) add(task *kube.Object) error {
	if task.GetAPIVersion() != api.Version {
		return fmt.Errorf("the format is %q, and this release reads %s", task.GetAPIVersion(), api.Version)
	}
	switch task.GetKind() {
	case "Queue":
		return appendStrict(&r.Queues, task)
	case "Rule":
		return appendStrict(&r.Rules, task)
	case "Target":
		return appendStrict(&r.Targets, task)
	case "Role":
		return appendStrict(&r.Roles, task)
	case "Policy":
		return appendStrict(&r.Policies, task)
	default:
		return fmt.Errorf("unknown kind %q", task.GetKind())
	}
}

func appendStrict[T any](list *[]T, task *kube.Object) error {
	var item T
	err := jsondoc.Decode(jsondoc.Line(task.Object), &item)
	*list = append(*list, item)
	return err
}

func document(files map[string][]byte, name string) (json.RawMessage, error) {
	if !json.Valid(files[name]) {
		return nil, fmt.Errorf("%s names %s, which is missing or is not JSON", addons.TasksFile, name)
	}
	return files[name], nil
}
