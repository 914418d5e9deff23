package poolcheck

import (
	"context"
	"fmt"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"go.uber.org/multierr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// admit returns an object's spec with the CRD's defaults, or why the cluster's API server would refuse it.
func admit(decided *resolve.Decisions, schemas release.Schemas, object *kube.Object) (spec map[string]any, found []finding) {
	for _, use := range decided.PoolAPI.Lacks(object) {
		found = append(found, rejection("too-new", use.At, "%s", decided.TooNew(use.Subject(), use.Since)))
	}
	if len(found) > 0 {
		return nil, found
	}
	spec, errs := schemas.Admit(object)
	return spec, schemaFindings(errs)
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
		found = append(found, rejection("crd-rejects", path, "Karpenter's CRD rejects this: %s", message))
	}
	return found
}

// checkAsKarpenterDoes finds what the API server takes and Karpenter then marks as not Ready, which fails the channel too.
func checkAsKarpenterDoes(p pool) []finding {
	var typed karpv1.NodePool
	if err := kube.Convert(p.spec["template"], &typed.Spec.Template); err != nil {
		return []finding{rejection("karpenter-rejects", "template", "Karpenter cannot read this: %v", err)}
	}
	var found []finding
	for _, err := range multierr.Errors(typed.RuntimeValidate(context.Background())) {
		found = append(found, rejection("karpenter-rejects", runtimePath(err.Error()), "Karpenter rejects this: %v", err))
	}
	for i, budget := range kube.Items(p.spec, "disruption", "budgets") {
		if _, err := parseSchedule(budget); err != nil {
			found = append(found, rejection("invalid-schedule", fmt.Sprintf("disruption.budgets[%d].schedule", i), "this is not a cron schedule, and Karpenter would then disrupt nothing: %v", err))
		}
	}
	if p.spec["replicas"] != nil && !p.decided.Controller.Gates["StaticCapacity"] {
		found = append(found, rejection("gate-off", "replicas", "this makes a static pool, which gets no node while the gate StaticCapacity is off; turn the gate on, or remove this"))
	}
	return found
}

// runtimePath returns the field that an error of Karpenter's is about. Those errors are plain text, with no field in them.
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

// validateKubelet runs Karpenter's own check, since from 1.15 the CRD takes anything here.
func validateKubelet(fields map[string]any, takesExpressions bool) []finding {
	var found []finding
	for _, name := range []string{"kubeReserved", "systemReserved", "evictionHard", "evictionSoft"} {
		for key, value := range kube.Entries(fields, name) {
			if amount, _ := value.(string); yamldoc.HasHugeExponent(amount) {
				return []finding{rejection("karpenter-rejects", fmt.Sprintf("kubelet.%s[%q]", name, key), "%q is out of range; give a quantity such as 500Mi", amount)}
			}
		}
	}
	var kubelet awsv1.KubeletConfiguration
	if err := kube.Convert(fields, &kubelet); err != nil {
		return []finding{rejection("karpenter-rejects", "kubelet", "Karpenter cannot read this: %v", err)}
	}
	for _, name := range awsv1.UnmanagedKubeletFields(kubelet) {
		found = append(found, rejection("kubelet-differs", "kubelet."+name, "this would not reach a kops node; set it under spec.kubelet of the InstanceGroup"))
	}
	for _, err := range awsv1.ValidateKubeletConfig(kubelet) {
		path, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "spec."), ":")
		path, _, _ = strings.Cut(path, "[")
		found = append(found, rejection("karpenter-rejects", path, "Karpenter rejects this: %v", err))
	}
	if kubelet.HasExpressions() && !takesExpressions {
		found = append(found, rejection("gate-off", "kubelet", "a value here is no number or quantity, and Karpenter reads it as an expression only with the gate NodeClassCEL; correct it, or turn that on in standalone mode"))
	}
	return found
}

func checkClassRef(p pool) []finding {
	name := kube.Text(p.spec, "template", "spec", "nodeClassRef", "name")
	if name == p.Wanted.Class.Name {
		return nil
	}
	return []finding{warning("other-class", "template.spec.nodeClassRef.name",
		"the pool's own class goes unused, and if %s is not in the package or the cluster the pool is never Ready; remove this, and use nodeClassName", name)}
}
