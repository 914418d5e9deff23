package doctor

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
)

// span gives a duration in its largest unit that has at least two.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return display.Count(int(d/day), "day")
	case d >= 2*time.Hour:
		return display.Count(int(d/time.Hour), "hour")
	case d >= 2*time.Minute:
		return display.Count(int(d/time.Minute), "minute")
	}
	return display.Count(int(max(d, 0)/time.Second), "second")
}

func (c *checker) age(since time.Time) string { return span(c.Now.Sub(since)) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// listed joins names into a phrase, and only counts those after the first few.
func listed(names []string) string {
	const most = 5
	if n := len(names); n > 1 && n <= most {
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return display.List(names, most)
}

// quoted gives a condition's reason and message.
func quoted(condition metav1.Condition) string {
	if condition.Message == "" || condition.Message == condition.Reason {
		return condition.Reason
	}
	return condition.Reason + ": " + strings.TrimRight(condition.Message, ".")
}

func (c *checker) kubectl(args ...string) string {
	words := []string{"kubectl"}
	if c.Kube.Kubeconfig != "" {
		words = append(words, "--kubeconfig", c.Kube.Kubeconfig)
	}
	if c.Kube.Context != "" {
		words = append(words, "--context", c.Kube.Context)
	}
	return shell.Words(append(words, args...)...)
}

// kubectlOn writes a kubectl command about one object.
func (c *checker) kubectlOn(verb string, o Object, args ...string) string {
	words := []string{verb, strings.ToLower(o.Kind), o.Name}
	if o.Namespace != "" {
		words = append([]string{"-n", o.Namespace}, words...)
	}
	return c.kubectl(append(words, args...)...)
}

func (c *checker) aws(args ...string) string {
	if region := cmp.Or(c.Account.Value.Region, c.Spec.Value.Region); region != "" {
		args = append([]string{"--region", region}, args...)
	}
	return "aws " + shell.Words(args...)
}

// onCluster writes a command of kops's or ours about the cluster.
func (c *checker) onCluster(args ...string) string {
	args = append(args, "--name", string(c.Cluster))
	if c.StateStore != "" {
		args = append(args, "--state", c.StateStore)
	}
	return shell.Words(args...)
}

// The two updates are given as previews, since a cluster may have other changes waiting.
const thenYes = " Read the preview, then add --yes:"

func (c *checker) update(why string, flags ...string) Fix {
	return Fix{why + thenYes, c.onCluster(append([]string{"kops-karpenter", "update"}, flags...)...)}
}

func (c *checker) kopsUpdate(why string) Fix {
	return Fix{why + thenYes, c.onCluster("kops", "update", "cluster")}
}

func (c *checker) readLog() Fix {
	deployment := Object{Namespace: names.Namespace, Name: names.Controller}
	if controller := c.Controller.Value; controller != nil {
		deployment = objectOf("Deployment", controller)
	}
	return Fix{"Read Karpenter's log:", c.kubectl("-n", deployment.Namespace, "logs", "deployment/"+deployment.Name)}
}

func objectOf(kind string, o metav1.Object) Object {
	return Object{kind, o.GetNamespace(), o.GetName()}
}
