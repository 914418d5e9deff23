// Package interruptions checks each link between an event in AWS and Karpenter: the rules, the queue, the role and the controller.
package interruptions

import (
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/delivery"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Controller finds a Karpenter that is not installed or not running.
func Controller(p *check.Pass, s *state.State) error {
	d := s.Controller.Value
	if s.Controller.Err != nil {
		return s.Controller.Err
	}
	if d == nil {
		f := check.Finding{
			Code: "controller-missing", Object: check.Object{Kind: "Deployment", Namespace: names.Namespace, Name: names.Controller}, Summary: "Karpenter is not installed",
			Evidence: []string{"There is no Deployment kube-system/karpenter, and none in another namespace has Karpenter's label."},
			Fixes:    []check.Fix{p.Apply("Install it.")},
		}
		if _, applied := s.Applied.Value[store.KarpenterAddon]; s.Spec.Value.KopsRunsKarpenter && applied {
			f.Fixes = delivery.Redeliver(p, s, "")
		} else if s.Spec.Value.KopsRunsKarpenter || s.Published.Value != nil {
			f.Fixes = []check.Fix{delivery.SeeDelivery}
		}
		p.Report(f)
		return nil
	}
	object := check.ObjectOf("Deployment", d)
	f := check.Finding{Code: "controller-down", Object: object, Fixes: []check.Fix{p.ReadLog(), p.KubectlOn("See the state of its pods:", "describe", object)}}
	switch progress := deploymentCondition(d.Deployment, appsv1.DeploymentProgressing); {
	case d.Spec.Replicas != nil && *d.Spec.Replicas == 0:
		f.Summary, f.Evidence = "Karpenter is scaled to zero", []string{object.String() + " has replicas: 0, so no node is added, drained or removed."}
		f.Fixes = []check.Fix{p.KubectlOn("Start it:", "scale", object, "--replicas=1")}
	case d.Status.AvailableReplicas == 0:
		f.Since = disruption.Latest(d.CreationTimestamp.Time, deploymentCondition(d.Deployment, appsv1.DeploymentAvailable).LastTransitionTime.Time)
		f.Summary, f.Evidence = "Karpenter is not running", []string{fmt.Sprintf("%s has had no available pod for %s.", object, p.Age(f.Since))}
		p.ReportAfter(p.MinAge, f)
		return nil
	case progress.Status == corev1.ConditionFalse:
		f.Summary, f.Since = "Karpenter's rollout is stuck", progress.LastTransitionTime.Time
		f.Evidence = []string{progress.Message, "The pods that run still have the settings of an earlier version."}
	default:
		return nil
	}
	p.Report(f)
	return nil
}

func deploymentCondition(d *appsv1.Deployment, name appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	return lists.First(d.Status.Conditions, func(condition appsv1.DeploymentCondition) bool { return condition.Type == name })
}

// QueueSetting finds a controller that is not given the name of its queue.
func QueueSetting(p *check.Pass, s *state.State) error {
	d := s.Controller.Value
	if d == nil {
		return check.OrNotApplicable(s.Controller.Err)
	}
	if d.Queue.Err != nil {
		return d.Queue.Err
	}
	live, expected, object := d.Queue.Value, s.ExpectedQueue(), check.ObjectOf("Deployment", d)
	report := func(code check.Code, summary, queue string, evidence ...string) {
		p.Report(check.Finding{Code: code, Object: object, Summary: summary, Evidence: evidence, Fixes: setQueue(p, s, object, queue)})
	}
	switch has := fmt.Sprintf("%s has %s=%s.", object, names.QueueSetting, live); {
	case live == "":
		report("queue-not-set", "Karpenter has no interruption queue", expected, fmt.Sprintf("%s does not set %s.", object, names.QueueSetting),
			"So it never hears from AWS: a spot node is taken away without a drain, and a stopped instance is not replaced.")
	case strings.ContainsAny(live, ":/"):
		report("queue-not-a-name", "Karpenter is given its queue's address, and needs its name", state.LastSegment(live),
			has, "Karpenter passes the value to GetQueueUrl as a name, so it finds no queue.")
	case expected != "" && live != expected:
		report("queue-differs", "Karpenter reads another queue than the one that was made for it", expected, has, "The state store says "+expected+".")
	}
	return s.Published.Err
}

// setQueue says how to give the controller a queue, which depends on who runs the controller.
func setQueue(p *check.Pass, s *state.State, deployment check.Object, queue string) []check.Fix {
	published, manager := s.Package(), s.Controller.Value.Labels[names.ManagedByLabel]
	kopsMakesQueue, expected := s.Spec.Value.KopsMakesQueue, s.ExpectedQueue()
	switch {
	case kopsMakesQueue && expected != s.Cluster.KopsQueue() && published.PatchesController():
		return []check.Fix{p.Apply("kops now makes the queue, and the published package is from before that. Publish one that uses kops's queue.")}
	case !kopsMakesQueue && expected == s.Cluster.KopsQueue() && published.PatchesController() && makesQueue(published.KopsVersion):
		return []check.Fix{p.Apply("The published package is for kops " + published.KopsVersion + ", which makes the queue. Have that version first on your PATH.")}
	case kopsMakesQueue && expected == s.Cluster.KopsQueue():
		return delivery.Redeliver(p, s, "")
	case published.InterruptionQueue != "":
		return restoreQueue(p, s, deployment)
	case queue != "":
		return []check.Fix{{Text: fmt.Sprintf("Set %s=%s wherever the Deployment comes from. In Karpenter's chart that is settings.interruptionQueue.", names.QueueSetting, queue)}}
	case s.Published.Value != nil || manager == names.KopsManager || manager == names.Manager || s.Spec.Value.KopsRunsKarpenter:
		return []check.Fix{p.Apply("Add the queue, its rules, the permissions and the setting. No node is replaced.", "--interruption")}
	}
	return []check.Fix{{Text: fmt.Sprintf("Make a queue with its rules, and set %s to its name. In Karpenter's chart that is settings.interruptionQueue.", names.QueueSetting)}}
}

func makesQueue(kopsVersion string) bool {
	kops, err := release.KopsFor(kopsVersion)
	return err == nil && kops.MakesQueue
}

// restoreQueue has the fixes for a setting that differs from the published one.
// None sets the value by hand: kubectl would own the field from then on, and block the patcher.
func restoreQueue(p *check.Pass, s *state.State, deployment check.Object) []check.Fix {
	switch {
	case !s.IsDelivered(s.Package()):
		return []check.Fix{{Text: "The published package sets it. See the findings on delivery for why that has not arrived."}}
	case s.Package().ShipsController():
		return delivery.Redeliver(p, s, names.ControllerAddon)
	case s.Controller.Value.Queue.Value == "":
		return delivery.Repatch(p, s)
	}
	return delivery.Restore(p, s, p.Kubectl("Remove the value. The patcher puts the published one back on its next run:",
		"-n", deployment.Namespace, "set", "env", "deployment/"+deployment.Name, names.QueueSetting+"-"))
}

// OtherReaders finds a node termination handler that reads the same queue.
func OtherReaders(p *check.Pass, s *state.State) error {
	name, err := s.QueueName()
	if name == "" {
		return check.OrNotApplicable(err)
	}
	errs := []error{s.Neighbors.Err}
	for _, handler := range s.Neighbors.Value.Handlers {
		errs = append(errs, handler.QueueURL.Err)
		if state.LastSegment(handler.QueueURL.Value) != name {
			continue
		}
		object := check.Object{Kind: "Deployment", Namespace: handler.Namespace, Name: handler.Name}
		p.Report(check.Finding{
			Code: "queue-shared", Object: object, Summary: "The node termination handler reads Karpenter's queue",
			Evidence: []string{
				fmt.Sprintf("%s has QUEUE_URL=%s.", object, handler.QueueURL.Value),
				"Each message goes to one reader, so each of the two misses events that the other takes.",
			},
			Fixes: []check.Fix{
				{Text: "If it still serves nodes of auto scaling groups, give Karpenter a queue of its own."},
				p.KubectlOn("If not, remove it. kops leaves it running after it is turned off:", "delete", object),
			},
		})
	}
	return errors.Join(errs...)
}
