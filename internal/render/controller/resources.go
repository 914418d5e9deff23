package controller

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// An amount is a request or a limit, with where it was set. A default has no place.
type amount struct {
	resource.Quantity
	at problem.Locator
}

// kopsResources are the requests and limits that spec.karpenter has a field for, with kops's defaults.
var kopsResources = []struct {
	list      string
	name      corev1.ResourceName
	field     string
	byDefault resource.Quantity
}{
	{"requests", corev1.ResourceCPU, "cpuRequest", resource.MustParse("500m")},
	{"requests", corev1.ResourceMemory, "memoryRequest", resource.MustParse("1Gi")},
	{"limits", corev1.ResourceMemory, "memoryLimit", resource.MustParse("1Gi")},
}

var resourceNames = []string{"cpu", "ephemeral-storage", "memory"}

// decideResources lays the config over spec.karpenter, and that over kops's defaults.
func decideResources(in Given, report *problem.Report) *corev1.ResourceRequirements {
	config, spec, at := in.Cluster.Config.Controller.Resources, in.Cluster.KopsKarpenter(), in.Cluster.ConfigAt.Path("controller.resources")
	given := map[string]corev1.ResourceList{"requests": config.Requests, "limits": config.Limits}
	inSpec := map[string]*resource.Quantity{"cpuRequest": spec.CPURequest, "memoryRequest": spec.MemoryRequest, "memoryLimit": spec.MemoryLimit}
	amounts := map[string]map[corev1.ResourceName]amount{"requests": {}, "limits": {}}
	for _, k := range kopsResources {
		amounts[k.list][k.name] = amount{Quantity: k.byDefault.DeepCopy()}
		if value := inSpec[k.field]; value != nil {
			amounts[k.list][k.name] = amount{*value, in.Cluster.At.Spec("karpenter." + k.field)}
		}
		if _, set := given[k.list][k.name]; set && !in.Ours {
			report.Error(setByKops, at.Key(k.list).Key(string(k.name)), "kops sets this for its Karpenter; set spec.karpenter.%s in the Cluster", k.field)
		}
	}
	for list, values := range given {
		for name, value := range values {
			at := at.Key(list).Key(string(name))
			if !slices.Contains(resourceNames, string(name)) {
				report.Error("unknown-value", at, "the controller uses no such resource; %s", problem.Suggest(string(name), resourceNames))
			} else if at.Text() == "" && at.Written() {
				report.Error("missing-field", at, "this is empty; give an amount such as 500m or 2Gi, or remove it")
			} else {
				amounts[list][name] = amount{value, at}
			}
		}
	}

	switch {
	case in.Ours:
		maps.DeleteFunc(amounts["limits"], func(_ corev1.ResourceName, limit amount) bool { return limit.IsZero() }) // 0 asks for no limit
		fitRequestsToLimits(amounts["requests"], amounts["limits"], report)
		return &corev1.ResourceRequirements{Requests: quantities(amounts["requests"]), Limits: quantities(amounts["limits"])}
	case len(config.Requests)+len(config.Limits) > 0:
		// Hold the user's limits to kops's requests, which a patch cannot lower. kops's own memory limit is not ours to check.
		delete(amounts["limits"], corev1.ResourceMemory)
		cpu := amounts["requests"][corev1.ResourceCPU]
		amounts["requests"][corev1.ResourceCPU] = amount{cpu.Quantity, in.Cluster.At.Spec("karpenter.cpuRequest")}
		fitRequestsToLimits(amounts["requests"], amounts["limits"], report)
		return &corev1.ResourceRequirements{Requests: maps.Clone(config.Requests), Limits: maps.Clone(config.Limits)}
	}
	return nil
}

// fitRequestsToLimits moves a default to meet what the user has set, and reports two values of the user's that do not fit.
func fitRequestsToLimits(requests, limits map[corev1.ResourceName]amount, report *problem.Report) {
	for _, request := range requests {
		if request.Sign() < 0 {
			report.Error("out-of-range", request.at, "a request cannot be negative; correct it")
		}
	}
	for name, limit := range limits {
		switch request := requests[name]; {
		case limit.Sign() <= 0:
			report.Error("out-of-range", limit.at, "a limit must be above zero; correct it")
		case request.Cmp(limit.Quantity) <= 0:
		case limit.at == nil:
			limits[name] = request
		case request.at == nil:
			requests[name] = limit
		default:
			report.Error("conflicting-fields", limit.at, "this is below %s (%s); raise it", request.at.Locate().Field, &request.Quantity)
		}
	}
}

func quantities(amounts map[corev1.ResourceName]amount) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range amounts {
		list[name] = amount.Quantity
	}
	return list
}
