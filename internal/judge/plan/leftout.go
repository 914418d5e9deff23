package plan

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// This file is for the user who takes -f to add to the stored config, which it replaces.

const interruptionPath = "spec.interruption.enabled"

// A weightySetting is one that deletes something in AWS, or changes the controller's version, role or deliverer, when it goes.
type weightySetting struct {
	path string
	// off is the value that asks for what leaving it out would do, and effect says what that is.
	off    any
	effect string
}

func weightySettings(next *contents.Package) []weightySetting {
	return []weightySetting{
		{interruptionPath, false, "delete our interruption queue and rules"},
		{"spec.interruption.queue.deadLetter", false, "delete the dead-letter queue, with the events in it"},
		{"spec.interruption.queue.existing", "", "take the rules and the controller off your queue"},
		{"spec.interruption.queue.kmsKeyARN", "", "stop encrypting the queue with your key"},
		{"spec.iam.statements", []any{}, "take your statements from the controller's role"},
		{"spec.iam.policyType", "inline", "delete the managed policies, and write inline ones"},
		{"spec.iam.path", "/", "delete what has your IAM path, and make it again under /"},
		{"spec.iam.permissionsBoundary", "", "take your boundary from the controller's role"},
		{"spec.iam.role", "", "give the controller another role"},
		{"spec.controller.version", next.KarpenterVersion, "change Karpenter to " + next.KarpenterVersion},
		{"spec.delivery", api.DeliveryKops, "have kops apply the manifests too, beside your delivery tool"},
	}
}

// guardLeftOut refuses a config that does not mention a weighty setting that is in force, and warns of any other that it leaves out.
func guardLeftOut(s *Situation) (d Decision) {
	before, after := configOf(s.Last), configOf(s.Next)
	if len(s.Last.Resources.Rules) > 0 && len(s.Next.Resources.Rules) == 0 {
		setAt(before, interruptionPath, true) // it may have been on by default
	} else {
		removeAt(before, interruptionPath)
	}
	if enabled, said := valueAt(after, interruptionPath).(bool); said && !enabled {
		removeAt(before, "spec.interruption") // the queue's settings go with it
	}
	if s.Config.Written() { // A package that was rendered earlier, as for a rollback, no longer shows what its config mentioned.
		d = refuseLeftOut(s, before, after)
	}
	removeAt(before, "spec.nodePools") // guardPools and the consequences tell of these
	removeAt(before, "spec.inherit")   // what was inherited is in the stored config too
	if lost := leftOut("spec", before["spec"], after["spec"], s.Config.Key("spec")); len(lost) > 0 {
		d.warn("left-out", "this config replaces the stored one, and leaves out %s, which that has; unless you mean to turn those off, start from what `%s` prints",
			list(lost), s.Commands.Ours("status", "--config"))
	}
	return d
}

// refuseLeftOut takes the weighty settings out of the config that is in force, and refuses if the next one does not mention them.
func refuseLeftOut(s *Situation, before, after map[string]any) (d Decision) {
	keep, turnOff := map[string]any{}, map[string]any{}
	var effects []string
	for _, setting := range weightySettings(s.Next) {
		value := valueAt(before, setting.path)
		removeAt(before, setting.path)
		if value != nil && !reflect.DeepEqual(value, setting.off) && valueAt(after, setting.path) == nil && !s.Config.Path(setting.path).Written() {
			setAt(keep, setting.path, value)
			setAt(turnOff, setting.path, setting.off)
			effects = append(effects, "  "+setting.path+": that would "+setting.effect)
		}
	}
	if len(effects) == 0 {
		return d
	}
	refusal := problem.New("left-out", "the config leaves out what is in force now:\n%s\nTo keep things as they are, add:\n%sTo really make that change, add:\n%s%s",
		strings.Join(effects, "\n"), indentedYAML(keep), indentedYAML(turnOff), "A file replaces the whole stored config, which this prints: "+s.Commands.Ours("status", "--config"))
	at := s.Config.Key("spec").Locate()
	refusal.File, refusal.Line = at.File, at.Line
	d.Refusals = append(d.Refusals, refusal)
	return d
}

func configOf(p *contents.Package) map[string]any {
	config := map[string]any{}
	if text := p.Files[addons.ConfigFile]; text != nil {
		_ = yaml.Unmarshal(text, &config) // we wrote it, and its digest has been checked
	}
	return config
}

func valueAt(config map[string]any, path string) any {
	return kube.Lookup(config, strings.Split(path, ".")...)
}

func setAt(config map[string]any, path string, value any) {
	_ = unstructured.SetNestedField(config, value, strings.Split(path, ".")...) // each parent is a map, or missing
}

func removeAt(config map[string]any, path string) {
	unstructured.RemoveNestedField(config, strings.Split(path, ".")...)
}

func indentedYAML(value map[string]any) string {
	text, _ := yaml.Marshal(value) // it was read from YAML
	return "  " + strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", "\n  ") + "\n"
}

// leftOut returns the paths of the values that are on or set before, and that are neither set after nor written at their place.
func leftOut(path string, before, after any, at yamldoc.Place) []string {
	fields, isMap := before.(map[string]any)
	if !isMap {
		if after == nil && before != nil && before != false && !at.Written() {
			return []string{path}
		}
		return nil
	}
	var lost []string
	for key, value := range fields {
		lost = append(lost, leftOut(path+"."+key, value, kube.Lookup(after, key), at.Key(key))...)
	}
	return lost
}
