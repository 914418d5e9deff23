package pods

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Find returns the pod that is named NAME or NAMESPACE/NAME. It returns nil, and no error, if the pods could not be read.
func Find(s *state.State, name string) (*corev1.Pod, error) {
	pods := slices.Clone(s.Pods.Value.Waiting)
	for _, onNode := range s.Pods.Value.ByNode {
		pods = append(pods, onNode...)
	}
	pods = lists.Filter(pods, func(pod *corev1.Pod) bool { return pod.Name == name || pod.Namespace+"/"+pod.Name == name })
	switch {
	case len(pods) == 1:
		return pods[0], nil
	case len(pods) > 1:
		namespaces := lists.Set(lists.Map(pods, (*corev1.Pod).GetNamespace))
		return nil, fmt.Errorf("there is a pod %q in each of the namespaces %s; choose one with --namespace", name, display.Series(namespaces))
	case s.Pods.Err == nil:
		return nil, fmt.Errorf("cluster %s has no pod %q that has a node or waits for one; `%s` lists those that wait",
			s.Cluster, name, s.Commands.Kubectl("get", "pods", "--all-namespaces", "--field-selector=spec.nodeName="))
	}
	return nil, nil
}

// Explain describes one pod. It reports why the pod has no node however young that is, unless Karpenter is just
// starting a node or has yet to answer.
func Explain(p *check.Pass, s *state.State, pod *corev1.Pod) error {
	if pod == nil {
		return s.Pods.Err
	}
	e := &check.Explanation{Object: check.ObjectOf("Pod", pod), Details: []string{}}
	p.Explanation = e
	if pod.Spec.NodeName != "" {
		e.Summary = fmt.Sprintf("%s has a node, %s, so it does not wait for Karpenter. It is %s.", e.Object, pod.Spec.NodeName, pod.Status.Phase)
		return nil
	}
	e.Summary = fmt.Sprintf("%s has waited for a node for %s.", e.Object, p.Age(waitingSince(pod)))
	if said := schedulerSays(pod); said != "" {
		e.Details = append(e.Details, said)
	}
	w, err := newWaitingRoom(p, s, math.MaxInt-1)
	if err != nil {
		return err
	}
	if verdict, spoke := w.verdicts[pod.UID]; spoke {
		e.Details = append(e.Details, fmt.Sprintf("Karpenter said %s ago: %s.", p.Age(verdict.Time), abridged(verdict.Message)))
	}
	groups, others := w.sort([]*corev1.Pod{pod})
	for reason := range others {
		e.Summary += " That is not for Karpenter to solve: " + reason + "."
	}
	for _, g := range groups {
		w.judge(g, func(after time.Duration, f check.Finding) {
			if inProgress := f.Code == nodesNotJoining || f.Code == podUnexplained; !inProgress || p.Lasted(f.Since, after) {
				p.Report(f)
				return
			}
			if f.Code == nodesNotJoining {
				e.Summary += " One is on its way."
			}
			e.Details = append(e.Details, lists.Without(f.Evidence[1:], []string{""})...)
			p.ReportAfter(after, f)
		})
	}
	return errors.Join(s.SchedulingEvents.Err, s.Volumes.Err)
}
