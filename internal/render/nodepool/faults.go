package nodepool

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"go.uber.org/multierr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

func fault(path, format string, args ...any) finding {
	return finding{path: path, message: fmt.Sprintf(format, args...)}
}

func schemaFindings(errs field.ErrorList) []finding {
	var found []finding
	for _, err := range errs {
		path, message := strings.TrimPrefix(err.Field, "<nil>"), err.Detail
		// The schema's messages repeat the path.
		if _, rest, repeats := strings.Cut(message, " in body "); repeats {
			message = fmt.Sprintf("%v %s", err.BadValue, rest)
		}
		if err.Type != field.ErrorTypeInvalid && err.Type != field.ErrorTypeForbidden && err.Type != field.ErrorTypeTypeInvalid {
			message = err.ErrorBody()
		}
		if strings.Contains(message, "static NodePools") {
			message += "; remove it, or the minSize or replicas that make the pool static"
		}
		found = append(found, fault(path, "Karpenter's CRD rejects this: %s", message))
	}
	return found
}

func (c checker) tooNew(object *unstructured.Unstructured) []finding {
	var found []finding
	for _, use := range c.decided.PoolAPI.Lacks(object) {
		found = append(found, fault(use.At, "%s", c.decided.TooNew(use.Subject(), use.Since)))
	}
	return found
}

// poolFaults finds what the API server takes and Karpenter then marks as not Ready, which fails the channel too.
func (c checker) poolFaults(spec map[string]any) []finding {
	var pool karpv1.NodePool
	if err := convert(spec["template"], &pool.Spec.Template); err != nil {
		return []finding{fault("template", "Karpenter cannot read this: %v", err)}
	}
	var found []finding
	for _, err := range multierr.Errors(pool.RuntimeValidate(context.Background())) {
		found = append(found, fault(runtimePath(err.Error()), "Karpenter rejects this: %v", err))
	}
	for i, budget := range kube.Items(spec, "disruption", "budgets") {
		if _, err := parseSchedule(budget); err != nil {
			found = append(found, fault(fmt.Sprintf("disruption.budgets[%d].schedule", i), "this is not a cron schedule, and Karpenter would then disrupt nothing: %v", err))
		}
	}
	if spec["replicas"] != nil && !c.decided.Controller.Gates["StaticCapacity"] {
		found = append(found, fault("replicas", "this makes a static pool, which gets no node while the gate StaticCapacity is off; turn the gate on, or remove this"))
	}
	return found
}

func runtimePath(message string) string {
	switch {
	case strings.Contains(message, "startupTaints"):
		return "template.spec.startupTaints"
	case strings.Contains(message, "taint"):
		return "template.spec.taints"
	case strings.Contains(message, "requirements"):
		return "template.spec.requirements"
	default:
		return "template.metadata.labels"
	}
}

// karpenterTagCount is the number of tags that Karpenter adds to an instance.
const karpenterTagCount = 5

func (c checker) classFaults(spec map[string]any) []finding {
	found := c.kubeletFaults(kube.Entries(spec, "kubelet"))
	if strings.TrimSpace(kube.Text(spec, "userData")) == "" {
		found = append(found, fault("userData", "with no user data no node joins; leave this out to get kops's script"))
	}
	// The controller may pass only the groups' roles, and kops-controller admits no other.
	if profile := spec["instanceProfile"]; profile != nil && profile != kube.SpecOf(c.pool.Class.fromGroup)["instanceProfile"] {
		found = append(found, fault("instanceProfile", "kops admits only nodes with the profile of a group; set spec.iam.profile on the InstanceGroup instead"))
	}
	if size := userDataSize(kube.Text(spec, "userData")); size > maxUserData {
		found = append(found, fault("userData", "with kops's script the user data has %d bytes, and EC2 takes %d; move content to fileAssets or hooks", size, maxUserData))
	}

	tags := kube.Entries(spec, "tags")
	if len(tags)+karpenterTagCount > resolve.MaxTags {
		found = append(found, fault("tags", "these %d tags, counting one for each label and taint, and Karpenter's %d are over EC2's limit of %d; remove some", len(tags), karpenterTagCount, resolve.MaxTags))
	}
	var report input.Report
	for key := range tags {
		resolve.CheckTag(key, kube.Text(tags, key), input.Location{Field: fmt.Sprintf("tags[%q]", key)}, &report)
	}
	for _, p := range report.Errors {
		found = append(found, fault(p.Field, "%s", p.Message))
	}
	for key, want := range map[string]string{clusterTag: c.decided.Cluster.Name, GroupTag: c.pool.Group.Name} {
		if kube.Text(tags, key) != want {
			found = append(found, fault(fmt.Sprintf("tags[%q]", key), "a node joins only if its tag %s is %s; leave that tag alone", key, want))
		}
	}
	return found
}

// kubeletFaults runs Karpenter's own check, since from 1.15 the CRD takes anything here.
func (c checker) kubeletFaults(fields map[string]any) []finding {
	var found []finding
	for _, name := range []string{"kubeReserved", "systemReserved", "evictionHard", "evictionSoft"} {
		for key, value := range kube.Entries(fields, name) {
			if amount, _ := value.(string); input.HasHugeExponent(amount) {
				return []finding{fault(fmt.Sprintf("kubelet.%s[%q]", name, key), "%q is out of range; give a quantity such as 500Mi", amount)}
			}
		}
	}
	var kubelet awsv1.KubeletConfiguration
	if err := convert(fields, &kubelet); err != nil {
		return []finding{fault("kubelet", "Karpenter cannot read this: %v", err)}
	}
	for _, name := range awsv1.UnmanagedKubeletFields(kubelet) {
		found = append(found, fault("kubelet."+name, "this would not reach a kops node; set it under spec.kubelet of the InstanceGroup"))
	}
	for _, err := range awsv1.ValidateKubeletConfig(kubelet) {
		path, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "spec."), ":")
		path, _, _ = strings.Cut(path, "[")
		found = append(found, fault(path, "Karpenter rejects this: %v", err))
	}
	if kubelet.HasExpressions() && !c.decided.Controller.Gates["NodeClassCEL"] {
		found = append(found, fault("kubelet", "a value here is no number or quantity, and Karpenter reads it as an expression only with the gate NodeClassCEL; correct it, or turn that on in standalone mode"))
	}
	return found
}

func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
