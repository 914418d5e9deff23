package doctor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// ExaminePod explains one pod, named as NAME or NAMESPACE/NAME. The State need have no other.
// It reports the cause however young, unless Karpenter is just starting a node or has yet to answer.
func ExaminePod(s *state.State, name string, options Options) (*Report, error) {
	c := newChecker(s, options)
	pod, err := c.findPod(name)
	if err != nil {
		return nil, err
	}
	c.run(check{"pods", "pods", func(c *checker) error {
		if pod == nil {
			return c.Pods.Err
		}
		return c.explainPod(pod)
	}})
	return c.report, nil
}

// findPod returns nil, and no error, if the pods could not be read.
func (c *checker) findPod(name string) (*corev1.Pod, error) {
	pods := slices.Clone(c.Pods.Value.Waiting)
	for _, onNode := range c.Pods.Value.ByNode {
		pods = append(pods, onNode...)
	}
	pods = filter(pods, func(pod *corev1.Pod) bool { return pod.Name == name || pod.Namespace+"/"+pod.Name == name })
	switch {
	case len(pods) == 1:
		return pods[0], nil
	case len(pods) > 1:
		var namespaces []string
		for _, pod := range pods {
			namespaces = append(namespaces, pod.Namespace)
		}
		slices.Sort(namespaces)
		return nil, fmt.Errorf("there is a pod %q in each of the namespaces %s; choose one with --namespace", name, listed(namespaces))
	case c.Pods.Err == nil:
		return nil, fmt.Errorf("cluster %s has no pod %q that has a node or waits for one; `%s` lists those that wait",
			c.Cluster, name, c.kubectl("get", "pods", "--all-namespaces", "--field-selector=spec.nodeName="))
	}
	return nil, nil
}

func (c *checker) explainPod(pod *corev1.Pod) error {
	e := &Explanation{Object: objectOf("Pod", pod), Details: []string{}}
	c.report.Pod = e
	if pod.Spec.NodeName != "" {
		e.Summary = fmt.Sprintf("%s has a node, %s, so it does not wait for Karpenter. It is %s.", e.Object, pod.Spec.NodeName, pod.Status.Phase)
		return nil
	}
	e.Summary = fmt.Sprintf("%s has waited for a node for %s.", e.Object, c.age(waitingSince(pod)))
	if said := schedulerSays(pod); said != "" {
		e.Details = append(e.Details, said)
	}
	w, err := c.newWaitingRoom(math.MaxInt - 1)
	if err != nil {
		return err
	}
	if verdict, spoke := w.verdicts[pod.UID]; spoke {
		e.Details = append(e.Details, fmt.Sprintf("Karpenter said %s ago: %s.", c.age(verdict.Time), abridged(verdict.Message)))
	}
	groups, others := w.sort([]*corev1.Pod{pod})
	for reason := range others {
		e.Summary += " That is not for Karpenter to solve: " + reason + "."
	}
	for _, g := range groups {
		w.judge(g, func(f Finding, lasting bool) {
			if inProgress := f.Code == nodesNotJoining || f.Code == podUnexplained; lasting || !inProgress || c.old(f.Since) {
				c.add(f)
				return
			}
			if f.Code == nodesNotJoining {
				e.Summary += " One is on its way."
			}
			e.Details = append(e.Details, filter(f.Evidence[1:], func(line string) bool { return line != "" })...)
			c.addAfter(c.MinAge, f)
		})
	}
	return errors.Join(c.SchedulingEvents.Err, c.Volumes.Err)
}
