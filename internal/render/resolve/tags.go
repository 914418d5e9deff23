package resolve

import (
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// AWS's limits on tags.
const (
	MaxTags     = 50
	maxTagKey   = 128
	maxTagValue = 256
)

var iamTagForm = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+\-@]*$`)

// CheckTag reports a tag that AWS takes on no resource.
func CheckTag(key, value string, at problem.Locator, report *problem.Report) {
	switch {
	case key == "" || strings.HasPrefix(key, "aws:"):
		report.Error("bad-tag", at, "AWS takes no tag with the key %q; rename it", key)
	case utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(value) > maxTagValue:
		report.Error("bad-tag", at, "the tag %q is too long: AWS takes %d characters in a key and %d in a value; shorten it",
			key, maxTagKey, maxTagValue)
	}
}

func decideTags(c *input.Cluster, report *problem.Report) map[string]string {
	at := c.At.Spec("cloudLabels")
	tags := map[string]string{}
	for key, value := range c.Spec.CloudLabels {
		tags[key] = value
		CheckTag(key, value, at.Key(key), report)
		if !iamTagForm.MatchString(key + value) {
			report.Warn("bad-tag", at.Key(key), "IAM takes only letters, digits, spaces and _.:/=+-@ in a tag, so tagging a role or policy with this will fail; change it")
		}
	}
	maps.Copy(tags, map[string]string{"KubernetesCluster": c.Name, names.Cluster(c.Name).OwnershipTag(): "owned", names.OwnerTag: c.Name})
	if len(tags) > MaxTags {
		report.Error("over-limit", at, "with the ownership tags these make %d, and AWS takes %d; remove some", len(tags), MaxTags)
	}
	return tags
}
