package plan

import (
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// warnOfLeftOut is for the user who takes -f to add to the stored config, which it replaces.
func warnOfLeftOut(s *Situation) (d Decision) {
	stored := specOfConfig(s.Last)
	delete(stored, "nodePools") // guardPools and the consequences tell of these
	delete(stored, "inherit")   // what was inherited is in the stored config too
	if lost := leftOut("spec", stored, specOfConfig(s.Next)); len(lost) > 0 {
		d.warn("left-out", "this config replaces the stored one, and leaves out %s, which that has; unless you mean to turn those off, start from what `%s` prints",
			list(lost), s.Commands.Ours("status", "--config"))
	}
	return d
}

func specOfConfig(p *contents.Package) map[string]any {
	var config struct{ Spec map[string]any }
	_ = yaml.Unmarshal(p.Files[addons.ConfigFile], &config) // we wrote it, and its digest has been checked
	return config.Spec
}

// leftOut returns the paths of the values that are on or set before, and not mentioned after.
func leftOut(path string, before, after any) []string {
	fields, isMap := before.(map[string]any)
	if !isMap {
		if after == nil && before != nil && before != false {
			return []string{path}
		}
		return nil
	}
	var lost []string
	next, _ := after.(map[string]any)
	for key, value := range fields {
		lost = append(lost, leftOut(path+"."+key, value, next[key])...)
	}
	slices.Sort(lost)
	return lost
}
