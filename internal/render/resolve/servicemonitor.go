package resolve

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// relabelActions says of each action whether it needs a targetLabel. The CRD takes each in these two spellings.
var relabelActions = map[string]bool{
	"replace": true, "hashmod": true, "lowercase": true, "uppercase": true, "keepequal": true, "dropequal": true,
	"Replace": true, "HashMod": true, "Lowercase": true, "Uppercase": true, "KeepEqual": true, "DropEqual": true,
	"keep": false, "drop": false, "labelmap": false, "labeldrop": false, "labelkeep": false,
	"Keep": false, "Drop": false, "LabelMap": false, "LabelDrop": false, "LabelKeep": false,
}

func (r *resolver) resolveServiceMonitor() {
	monitor, at := r.Cluster.Config.Controller.ServiceMonitor, r.Cluster.ConfigAt.Path("controller.serviceMonitor")
	r.Controller.ServiceMonitor = monitor
	r.reportAll(at.Key("labels"), metavalidation.ValidateLabels(monitor.Labels, nil))
	for key, steps := range map[string][]api.Relabeling{"relabelings": monitor.Relabelings, "metricRelabelings": monitor.MetricRelabelings} {
		if len(steps) > 0 && !monitor.Enabled {
			r.Warnf(at.Key(key), "not used while there is no ServiceMonitor; set enabled: true beside it")
		}
		for i, step := range steps {
			r.checkRelabeling(step, at.Key(key).Index(i))
		}
	}
}

// checkRelabeling finds what would make the Prometheus Operator pass over the whole ServiceMonitor.
func (r *resolver) checkRelabeling(step api.Relabeling, at input.Place) {
	action := cmp.Or(step.Action, "replace")
	switch needsTarget, known := relabelActions[action]; {
	case !known:
		r.Errorf(at.Key("action"), "%q is not an action; %s", action, input.Suggest(action, slices.Collect(maps.Keys(relabelActions))))
	case needsTarget && step.TargetLabel == "":
		r.Errorf(at.Key("targetLabel"), "the action %s needs this; name the label to write or compare", action)
	case strings.EqualFold(action, "hashmod") && step.Modulus == 0:
		r.Errorf(at.Key("modulus"), "the action %s needs this; give a number above zero", action)
	}
	if _, err := regexp.Compile(step.Regex); err != nil {
		r.Errorf(at.Key("regex"), "%v", err)
	}
}
