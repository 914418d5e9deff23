package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

const (
	pollInterval = 2 * time.Second
	// consistencyWait is how long a write may fail because AWS has not yet spread the one before it.
	consistencyWait = 30 * time.Second
)

type write func(context.Context) error

// A step is one write to AWS, after which a run can stop and leave the cluster working.
type step struct {
	what  string
	write write
	// retryOn lists the error codes that pass with time. The write is tried again for maxWait, or at least consistencyWait.
	retryOn []string
	maxWait time.Duration

	done bool
	// denied is kept so that an engine which retries every failure does not call AWS again.
	denied error
}

// runSteps takes those of the steps that are not done yet, in order, until one fails.
func runSteps(ctx context.Context, c *Clients, progress io.Writer, steps ...*step) error {
	for _, s := range steps {
		if err := s.run(ctx, c, progress); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) run(ctx context.Context, c *Clients, progress io.Writer) error {
	if s.done || s.denied != nil {
		return s.denied
	}
	// Progress that cannot be shown is no reason to stop half way.
	_, _ = fmt.Fprintln(progress, s.what)
	err := s.writeWithRetries(ctx, c, progress)
	if err == nil {
		s.done = true
		return nil
	}
	if refused, ok := errors.AsType[refusedWrite](err); ok {
		return refused.error
	}
	err = fmt.Errorf("%s: %w", s.what, err)
	if isDenied(err) {
		s.denied = err
	}
	return err
}

func (s *step) writeWithRetries(ctx context.Context, c *Clients, progress io.Writer) error {
	maxWait := max(s.maxWait, consistencyWait)
	for waited := time.Duration(0); ; waited += pollInterval {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := s.write(ctx)
		retry := hasCode(err, s.retryOn...) || hasCode(err, codeIAMBusy, codeEventBridgeBusy)
		if !retry || waited >= maxWait {
			return err
		}
		if waited == 0 {
			_, _ = fmt.Fprintf(progress, "  waiting for %s, for up to %v\n", awaited(err), maxWait)
		}
		if err := c.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// awaited says what has to happen for a passing error to go.
func awaited(err error) string {
	switch {
	case hasCode(err, codesNameReserved...):
		return "SQS to free the name of the deleted queue"
	case hasCode(err, codeIAMBusy, codeEventBridgeBusy):
		return "another change to the same resource to end"
	default:
		return "AWS to catch up with the writes before this one"
	}
}

// call makes a write of an SDK method whose output does not matter.
func call[In, Out, Options any](method func(context.Context, *In, ...func(*Options)) (*Out, error), in *In) write {
	return func(ctx context.Context) error {
		_, err := method(ctx, in)
		return err
	}
}

// unlessGone makes a removal succeed when there is nothing left to remove.
func (w write) unlessGone() write {
	return func(ctx context.Context) error { return ignoreNotFound(w(ctx)) }
}

type tags map[string]string

// withoutSystem drops the tags that only AWS may write.
func (t tags) withoutSystem() tags {
	t = maps.Clone(t)
	maps.DeleteFunc(t, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	return t
}

// retag returns the writes that turn have into want. Removal is first, to stay within 50 tags.
func retag(resource string, have, want tags, remove func([]string) write, add func(tags) write) []*step {
	stale := lists.Without(kube.SortedKeys(have.withoutSystem()), kube.SortedKeys(want))
	fresh := maps.Clone(want)
	maps.DeleteFunc(fresh, func(key, value string) bool {
		old, ok := have[key]
		return ok && old == value
	})
	var steps []*step
	if len(stale) > 0 {
		steps = append(steps, &step{what: "removing tags from " + resource, write: remove(stale)})
	}
	if len(fresh) > 0 {
		steps = append(steps, &step{what: "tagging " + resource, write: add(fresh)})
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
