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

// admit returns an object's spec with the CRD's defaults, or finds why the cluster's API server would refuse it.
func admit(decided *resolve.Decisions, schemas release.Schemas, object *kube.Object, found *findings) map[string]any {
	for _, use := range decided.PoolAPI.Lacks(object) {
		found.reject("too-new", use.At, "%s", decided.TooNew(use.Subject(), use.Since))
	}
	if len(*found) > 0 {
		return nil
	}
	spec, errs := schemas.Admit(object)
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
		found.reject("crd-rejects", path, "Karpenter's CRD rejects this: %s", message)
	}
	return spec
}

// checkAsKarpenterDoes finds what the API server takes and Karpenter then marks as not Ready, which fails the channel too.
func checkAsKarpenterDoes(p pool, found *findings) {
	var typed karpv1.NodePool
	if err := kube.Convert(p.spec["template"], &typed.Spec.Template); err != nil {
		found.reject("karpenter-rejects", "template", "Karpenter cannot read this: %v", err)
		return
	}
	for _, err := range multierr.Errors(typed.RuntimeValidate(context.Background())) {
		found.reject("karpenter-rejects", runtimePath(err.Error()), "Karpenter rejects this: %v", err)
	}
	if p.spec["replicas"] != nil && !p.decided.Controller.Gates["StaticCapacity"] {
		found.reject("gate-off", "replicas", "this makes a static pool, which gets no node while the gate StaticCapacity is off; turn the gate on, or remove this")
	}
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
func validateKubelet(fields map[string]any, takesExpressions bool, found *findings) {
	for _, name := range []string{"kubeReserved", "systemReserved", "evictionHard", "evictionSoft"} {
		for key, value := range kube.Entries(fields, name) {
			if amount, _ := value.(string); yamldoc.HasHugeExponent(amount) {
				found.reject("karpenter-rejects", fmt.Sprintf("kubelet.%s[%q]", name, key), "%q is out of range; give a quantity such as 500Mi", amount)
				return
			}
		}
	}
	var kubelet awsv1.KubeletConfiguration
	if err := kube.Convert(fields, &kubelet); err != nil {
		found.reject("karpenter-rejects", "kubelet", "Karpenter cannot read this: %v", err)
		return
	}
	for _, name := range awsv1.UnmanagedKubeletFields(kubelet) {
		found.reject("kubelet-differs", "kubelet."+name, "this would not reach a kops node; set it under spec.kubelet of the InstanceGroup")
	}
	for _, err := range awsv1.ValidateKubeletConfig(kubelet) {
		path, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "spec."), ":")
		path, _, _ = strings.Cut(path, "[")
		found.reject("karpenter-rejects", path, "Karpenter rejects this: %v", err)
	}
	if kubelet.HasExpressions() && !takesExpressions {
		found.reject("gate-off", "kubelet", "a value here is no number or quantity, and Karpenter reads it as an expression only with the gate NodeClassCEL; correct it, or turn that on in standalone mode")
	}
}

func checkClassRef(p pool, found *findings) {
	if name := kube.Text(p.spec, "template", "spec", "nodeClassRef", "name"); name != p.Wanted.Class.Name {
		found.warn("other-class", "template.spec.nodeClassRef.name",
			"the pool's own class goes unused, and if %s is not in the package or the cluster the pool is never Ready; remove this, and use nodeClassName", name)
	}
}
