package doctor

import (
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func (c *checker) controller() error {
	d := c.Controller.Value
	if c.Controller.Err != nil {
		return c.Controller.Err
	}
	if d == nil {
		f := Finding{
			Code: controllerMissing, Object: Object{"Deployment", names.Namespace, names.Controller}, Summary: "Karpenter is not installed",
			Evidence: []string{"There is no Deployment kube-system/karpenter, and none in another namespace has Karpenter's label."},
			Fixes:    []Fix{c.update("Install it.")},
		}
		if _, applied := c.Applied.Value[store.KarpenterAddon]; c.Spec.Value.KopsRunsKarpenter && applied {
			f.Fixes = []Fix{c.reapply(store.KarpenterAddon)}
		} else if c.Spec.Value.KopsRunsKarpenter || c.Published.Value != nil {
			f.Fixes = []Fix{{Text: "See the findings on delivery, which say why its addon is not in the cluster."}}
		}
		c.add(f)
		return nil
	}
	object := objectOf("Deployment", d)
	f := Finding{Code: controllerDown, Object: object, Fixes: []Fix{c.readLog(), {"See the state of its pods:", c.kubectlOn("describe", object)}}}
	switch progress := deploymentCondition(d.Deployment, appsv1.DeploymentProgressing); {
	case d.Spec.Replicas != nil && *d.Spec.Replicas == 0:
		f.Summary, f.Evidence = "Karpenter is scaled to zero", []string{object.String() + " has replicas: 0, so no node is added, drained or removed."}
		f.Fixes = []Fix{{"Start it:", c.kubectlOn("scale", object, "--replicas=1")}}
	case d.Status.AvailableReplicas == 0:
		f.Since = latest(d.CreationTimestamp.Time, deploymentCondition(d.Deployment, appsv1.DeploymentAvailable).LastTransitionTime.Time)
		f.Summary, f.Evidence = "Karpenter is not running", []string{fmt.Sprintf("%s has had no available pod for %s.", object, c.age(f.Since))}
		c.addAfter(c.MinAge, f)
		return nil
	case progress.Status == corev1.ConditionFalse:
		f.Summary, f.Since = "Karpenter's rollout is stuck", progress.LastTransitionTime.Time
		f.Evidence = []string{progress.Message, "The pods that run still have the settings of an earlier version."}
	default:
		return nil
	}
	c.add(f)
	return nil
}

func deploymentCondition(d *appsv1.Deployment, name appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	for _, condition := range d.Status.Conditions {
		if condition.Type == name {
			return condition
		}
	}
	return appsv1.DeploymentCondition{}
}

// controllerTrouble is evidence for whatever a working Karpenter would have put right.
func (c *checker) controllerTrouble() string {
	switch d := c.Controller.Value; {
	case c.Controller.Err != nil:
	case d == nil:
		return "Karpenter is not installed."
	case d.Status.AvailableReplicas == 0:
		return "Karpenter has no available pod."
	}
	return ""
}

func (c *checker) queueSetting() error {
	d := c.Controller.Value
	if d == nil {
		return orNotApplicable(c.Controller.Err)
	}
	if d.Queue.Err != nil {
		return d.Queue.Err
	}
	live, expected, object := d.Queue.Value, c.ExpectedQueue(), objectOf("Deployment", d)
	has := fmt.Sprintf("%s has %s=%s.", object, names.QueueSetting, live)
	switch name := state.LastSegment(live); {
	case live == "":
		c.add(Finding{
			Code: queueNotSet, Object: object, Summary: "Karpenter has no interruption queue",
			Evidence: []string{
				fmt.Sprintf("%s does not set %s.", object, names.QueueSetting),
				"So it never hears from AWS: a spot node is taken away without a drain, and a stopped instance is not replaced.",
			},
			Fixes: c.setQueue(object, expected),
		})
	case strings.ContainsAny(live, ":/"):
		c.add(Finding{
			Code: queueNotAName, Object: object, Summary: "Karpenter is given its queue's address, and needs its name",
			Evidence: []string{has, "Karpenter passes the value to GetQueueUrl as a name, so it finds no queue."},
			Fixes:    c.setQueue(object, name),
		})
	case expected != "" && live != expected:
		c.add(Finding{
			Code: queueDiffers, Object: object, Summary: "Karpenter reads another queue than the one that was made for it",
			Evidence: []string{has, fmt.Sprintf("The state store says %s.", expected)},
			Fixes:    c.setQueue(object, expected),
		})
	}
	return c.Published.Err
}

// setQueue says how to give the controller a queue, which depends on who runs the controller.
func (c *checker) setQueue(deployment Object, queue string) []Fix {
	published, manager := c.Published.Value, c.Controller.Value.Labels[names.ManagedByLabel]
	kopsMakesQueue, expected := c.Spec.Value.KopsMakesQueue, c.ExpectedQueue()
	switch {
	case kopsMakesQueue && expected != c.Cluster.KopsQueue() && published.PatchesController():
		return []Fix{c.update("kops now makes the queue, and the published package is from before that. Publish one that uses kops's queue.")}
	case !kopsMakesQueue && expected == c.Cluster.KopsQueue() && published.PatchesController() && makesQueue(published.KopsVersion):
		return []Fix{c.kopsUpdate("The published package is for kops " + published.KopsVersion + ", which makes the queue. Run that version.")}
	case kopsMakesQueue && expected == c.Cluster.KopsQueue():
		return []Fix{c.reapply(store.KarpenterAddon)}
	case published != nil && published.InterruptionQueue != "":
		return []Fix{c.restoreQueue(deployment)}
	case queue != "":
		return []Fix{{Text: fmt.Sprintf("Set %s=%s wherever the Deployment comes from. In Karpenter's chart that is settings.interruptionQueue.", names.QueueSetting, queue)}}
	case published != nil || manager == names.KopsManager || manager == names.Manager || c.Spec.Value.KopsRunsKarpenter:
		return []Fix{c.update("Add the queue, its rules, the permissions and the setting. No node is replaced.", "--interruption")}
	}
	return []Fix{{Text: fmt.Sprintf("Make a queue with its rules, and set %s to its name. In Karpenter's chart that is settings.interruptionQueue.", names.QueueSetting)}}
}

func makesQueue(kopsVersion string) bool {
	kops, err := release.KopsFor(kopsVersion)
	return err == nil && kops.MakesQueue
}

// restoreQueue never sets the value by hand: kubectl would own the field from then on, and block the patcher.
func (c *checker) restoreQueue(deployment Object) Fix {
	switch {
	case c.Bootstrap.Err != nil || !c.delivered():
		return Fix{Text: "The published package sets it. See the findings on delivery for why that has not arrived."}
	case c.Published.Value.ShipsController():
		return c.redeliver(names.ControllerAddon)
	case c.Controller.Value.Queue.Value == "":
		return c.runPatcher()
	}
	return Fix{"Remove the value. The patcher puts the published one back on its next run:",
		c.kubectl("-n", deployment.Namespace, "set", "env", "deployment/"+deployment.Name, names.QueueSetting+"-")}
}

func (c *checker) otherReaders() error {
	name, err := c.QueueName()
	if name == "" {
		return orNotApplicable(err)
	}
	errs := []error{c.Neighbors.Err}
	for _, handler := range c.Neighbors.Value.Handlers {
		errs = append(errs, handler.QueueURL.Err)
		if state.LastSegment(handler.QueueURL.Value) != name {
			continue
		}
		object := Object{"Deployment", handler.Namespace, handler.Name}
		c.add(Finding{
			Code: queueShared, Object: object, Summary: "The node termination handler reads Karpenter's queue",
			Evidence: []string{
				fmt.Sprintf("%s has QUEUE_URL=%s.", object, handler.QueueURL.Value),
				"Each message goes to one reader, so each of the two misses events that the other takes.",
			},
			Fixes: []Fix{
				{Text: "If it still serves nodes of auto scaling groups, give Karpenter a queue of its own."},
				{"If not, remove it. kops leaves it running after it is turned off:", c.kubectlOn("delete", object)},
			},
		})
	}
	return errors.Join(errs...)
}

func orNotApplicable(err error) error {
	if err == nil {
		return errNotApplicable
	}
	return err
}
