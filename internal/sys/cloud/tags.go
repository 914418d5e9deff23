package cloud

import (
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

type tags map[string]string

// withoutSystem drops the tags that only AWS may write.
func (t tags) withoutSystem() tags {
	t = maps.Clone(t)
	maps.DeleteFunc(t, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	return t
}

// retag returns the writes that turn have into want. Removal is first, to stay within 50 tags.
func retag(resource string, have, want tags, remove func([]string) write, add func(tags) write) []step {
	stale := lists.Without(kube.SortedKeys(have.withoutSystem()), kube.SortedKeys(want))
	fresh := maps.Clone(want)
	maps.DeleteFunc(fresh, func(key, value string) bool {
		old, ok := have[key]
		return ok && old == value
	})
	var steps []step
	if len(stale) > 0 {
		steps = append(steps, step{what: "removing tags from " + resource, write: remove(stale)})
	}
	if len(fresh) > 0 {
		steps = append(steps, step{what: "tagging " + resource, write: add(fresh)})
	}
	return steps
}

func (t tags) forIAM() []iamtypes.Tag {
	return lists.Map(kube.SortedKeys(t), func(key string) iamtypes.Tag { return iamtypes.Tag{Key: &key, Value: new(t[key])} })
}

func (t tags) forEventBridge() []eventtypes.Tag {
	return lists.Map(kube.SortedKeys(t), func(key string) eventtypes.Tag { return eventtypes.Tag{Key: &key, Value: new(t[key])} })
}

func tagsFromIAM(list []iamtypes.Tag) tags {
	t := tags{}
	for _, tag := range list {
		t[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return t
}

func tagsFromEventBridge(list []eventtypes.Tag) tags {
	t := tags{}
	for _, tag := range list {
		t[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return t
}
