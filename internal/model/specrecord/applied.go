package specrecord

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// OfKopsPool returns the fields of a group whose change is sure to show in the pool or the class that kops makes of it.
func (s Spec) OfKopsPool(group *kops.InstanceGroup) api.GroupRecord {
	var history api.History
	s.Record(&history, group, true)
	record := history.KopsSpec.Groups[group.Name]
	record.MayReplace = fields(record.MayReplace).only(selectingFields)
	delete(record.Allows, "subnets") // kops's class selects them by a tag
	return record
}

var selectingFields = []string{"image", "securityGroupOverride", "additionalSecurityGroups"}

// Outcome is a digest of what kops has made. It takes in the version of the record, so that records of two releases are never compared.
func Outcome(manifest []byte) string {
	return fmt.Sprintf("%d/%.8x", recordVersion, sha256.Sum256(manifest))
}

// Edits names the fields in which two records of a group differ.
func Edits(was, is api.GroupRecord) []string {
	flat := func(r api.GroupRecord) fields {
		all := flatten("", api.GroupRecord{MinSize: r.MinSize, MaxSize: r.MaxSize})
		maps.Copy(all, r.Replaces)
		maps.Copy(all, r.MayReplace)
		for name, list := range r.Allows {
			all[name] = strings.Join(lists.Set(list), ",")
		}
		return all
	}
	before, after := flat(was), flat(is)
	return slices.DeleteFunc(kube.SortedKeys(before, after), func(path string) bool { return before[path] == after[path] })
}
