package controller

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// relabelActions says of each action whether it needs a targetLabel. The CRD takes each in these two spellings.
var relabelActions = map[string]bool{
	"replace": true, "hashmod": true, "lowercase": true, "uppercase": true, "keepequal": true, "dropequal": true,
	"Replace": true, "HashMod": true, "Lowercase": true, "Uppercase": true, "KeepEqual": true, "DropEqual": true,
	"keep": false, "drop": false, "labelmap": false, "labeldrop": false, "labelkeep": false,
	"Keep": false, "Drop": false, "LabelMap": false, "LabelDrop": false, "LabelKeep": false,
}

func checkServiceMonitor(monitor api.ServiceMonitor, at yamldoc.Place, report *problem.Report) {
	reportAll(at.Key("labels"), metavalidation.ValidateLabels(monitor.Labels, nil), report)
	for key, steps := range map[string][]api.Relabeling{"relabelings": monitor.Relabelings, "metricRelabelings": monitor.MetricRelabelings} {
		if len(steps) > 0 && !monitor.Enabled {
			report.Warn("not-used", at.Key(key), "not used while there is no ServiceMonitor; set enabled: true beside it")
		}
		for i, step := range steps {
			checkRelabeling(step, at.Key(key).Index(i), report)
		}
	}
}

// checkRelabeling finds what would make the Prometheus Operator pass over the whole ServiceMonitor.
func checkRelabeling(step api.Relabeling, at yamldoc.Place, report *problem.Report) {
	action := cmp.Or(step.Action, "replace")
	switch needsTarget, known := relabelActions[action]; {
	case !known:
		report.Error("unknown-value", at.Key("action"), "%q is not an action; %s", action, problem.Suggest(action, slices.Collect(maps.Keys(relabelActions))))
	case needsTarget && step.TargetLabel == "":
		report.Error("missing-field", at.Key("targetLabel"), "the action %s needs this; name the label to write or compare", action)
	case strings.EqualFold(action, "hashmod") && step.Modulus == 0:
		report.Error("missing-field", at.Key("modulus"), "the action %s needs this; give a number above zero", action)
	}
	if _, err := regexp.Compile(step.Regex); err != nil {
		report.Error("bad-value", at.Key("regex"), "%v", err)
	}
}
