package doctor

import (
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func TestControllerAndQueue(t *testing.T) {
	setting := func(value string) func(*world) { return func(w *world) { w.Controller.Value.Queue.Value = value } }
	depths := func(list ...state.Depth) func(*world) { return func(w *world) { w.queue.Depths = list } }
	waiting := func(n int) state.Depth { return state.Depth{Waiting: n} }
	handler := func(url string) func(*world) {
		return func(w *world) {
			w.Neighbors.Value.Handlers = []state.Handler{{Namespace: "kube-system", Name: "nth", QueueURL: state.Part[string]{Value: url}}}
		}
	}
	runScenarios(t, newWorld, []scenario{
		{"not installed", func(w *world) { w.Controller.Value, w.Queue.Value = nil, nil }, "controller-missing", ""},
		{"scaled to zero", func(w *world) { w.Controller.Value.Spec.Replicas = new(int32(0)) }, "controller-down", "--replicas=1"},
		{"no pod", func(w *world) { w.Controller.Value.Status.AvailableReplicas = 0 }, "controller-down", ""},
		{"restarting", func(w *world) {
			w.Controller.Value.Status = appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{{Type: "Available", LastTransitionTime: ago(time.Minute)}}}
		}, "", ""},
		{"stuck rollout", func(w *world) {
			w.Controller.Value.Status.Conditions = []appsv1.DeploymentCondition{{Type: "Progressing", Status: "False"}}
		}, "controller-down", "rollout"},
		{"no queue", func(w *world) { setting("")(w); w.Queue.Value = nil }, "queue-not-set", "apply --name shop.example.com --interruption"},
		{"no queue, and Karpenter is the user's own", func(w *world) { setting("")(w); w.Queue.Value, w.Spec.Value.KopsRunsKarpenter = nil, false }, "queue-not-set", "chart"},
		{"an ARN", setting(queueARN), "queue-not-a-name", "INTERRUPTION_QUEUE=events "},
		{"a URL", setting("https://sqs.us-east-1.amazonaws.com/123456789012/events"), "queue-not-a-name", "INTERRUPTION_QUEUE=events "},
		{"not kops's queue", func(w *world) { w.Spec.Value.KopsMakesQueue = true }, "queue-differs", "shop-example-com-nth"},
		{"from a Secret", func(w *world) { w.Controller.Value.Queue = state.Part[string]{Err: errors.New("hidden")} }, "?", ""},
		{"missing", func(w *world) { w.Queue.Value = nil }, "queue-missing", ""},
		{"piling up", depths(waiting(4), waiting(4), waiting(5)), "queue-backlog", "5 messages waiting"},
		{"being emptied", depths(waiting(400), waiting(200), waiting(210)), "", ""},
		{"a passing message", depths(waiting(1), waiting(0)), "", ""},
		{"busy", depths(state.Depth{InFlight: 2}, state.Depth{InFlight: 2}, state.Depth{InFlight: 3}), "", ""},
		{"never deleted", depths(state.Depth{InFlight: 40}, state.Depth{InFlight: 40}, state.Depth{InFlight: 40}), "queue-backlog", ""},
		{"dead letters", func(w *world) {
			w.DeadLetters.Value = map[string]*state.Queue{"arn:dlq": {Depths: []state.Depth{waiting(2)}}}
		}, "dead-letters", "2 events"},
		{"no dead letters", func(w *world) {
			w.DeadLetters.Value = map[string]*state.Queue{"arn:dlq": {Depths: []state.Depth{{}}}}
		}, "", ""},
		{"no dead-letter queue", func(w *world) { w.DeadLetters.Value = map[string]*state.Queue{"arn:dlq": nil} }, "dead-letters", "does not exist"},
		{"cluster-autoscaler", func(w *world) { w.Neighbors.Value.Autoscalers = []string{"kube-system/cluster-autoscaler"} }, "autoscaler-running", ""},
		{"shared", handler("https://sqs.us-east-1.amazonaws.com/123456789012/events"), "queue-shared", ""},
		{"a handler with its own queue", handler("https://sqs.us-east-1.amazonaws.com/123456789012/more-events"), "", ""},
	})
}

func TestRules(t *testing.T) {
	states := func(list string) string {
		return `{"detail-type":["EC2 Instance State-change Notification"],"detail":{"state":` + list + `}}`
	}
	oneRule := func(w *world) { w.Rules.Value = nil; w.addRule("all", `{"source":["aws.ec2","aws.health"]}`) }
	runScenarios(t, newWorld, []scenario{
		{"missing", func(w *world) { w.Rules.Value = w.Rules.Value[1:] }, "rule-missing", "put-rule --name events-spot "},
		{"missing, and its name is taken", func(w *world) { w.Rules.Value[0] = state.Rule{Name: "events-spot"} }, "rule-missing", "put-rule --name events-spot2 "},
		{"aimed elsewhere", func(w *world) { w.Rules.Value[0].Targets = nil }, "rule-missing", "as a target: spot"},
		{"disabled", func(w *world) { w.Rules.Value[0].Enabled = false }, "rule-disabled", "enable-rule --name spot"},
		{"disabled, with a twin", func(w *world) { w.Rules.Value[0].Enabled = false; w.addRule("twin", patternFor(eventNamed("spot"))) }, "", ""},
		{"one rule for all", oneRule, "", ""},
		{"one disabled rule for all", func(w *world) { oneRule(w); w.Rules.Value[0].Enabled = false }, "rule-disabled", "AWS Health Event"},
		{"deaf to a stop", func(w *world) { w.Rules.Value[1].Pattern = states(`["terminated"]`) }, "rule-pattern", ""},
		{"only the last states", func(w *world) { w.Rules.Value[1].Pattern = states(`["stopped","terminated"]`) }, "", ""},
		{"split in two", func(w *world) {
			w.Rules.Value[1].Pattern = states(`["terminated"]`)
			w.addRule("stop", states(`["stopping"]`))
		}, "", ""},
		{"an unknown operator", func(w *world) { w.Rules.Value[1].Pattern = states(`[{"new":"x"}]`) }, "?", "not understood"},
		{"rewritten", func(w *world) { w.Rules.Value[0].Targets[0].Rewrites = true }, "rule-target", "Id=1,Arn=" + queueARN},
		{"a schedule", func(w *world) { w.addRule("nightly", "") }, "", ""},
		{"reservations in use", useReservations, "rule-missing", "Capacity Reservation"},
	})
	kopsQueue := func() *world {
		w := newWorld()
		w.Spec.Value.KopsMakesQueue, w.Rules.Value = true, nil
		w.queue.Name, w.Controller.Value.Queue.Value = w.Cluster.KopsQueue(), w.Cluster.KopsQueue()
		for _, e := range []release.Event{eventNamed("spot"), eventNamed("state"), eventNamed("health"), eventNamed("rebalance")} {
			w.addRule(w.Cluster.KopsRulePrefix()+e.KopsRule, patternFor(e))
		}
		return w
	}
	runScenarios(t, kopsQueue, []scenario{
		{"kops: healthy", func(*world) {}, "", ""},
		{"kops: missing", func(w *world) { w.Rules.Value = w.Rules.Value[:3] }, "rule-missing", "shop.example.com-RebalanceRecommendation does not exist"},
		{"kops: aimed elsewhere", func(w *world) { w.Rules.Value[0].Targets[0].ARN = "arn:other" }, "rule-target", "to arn:other, and not"},
		{"kops: another pattern", func(w *world) { w.Rules.Value[0].Pattern = `{"source": ["aws.s3"]}` }, "rule-pattern", `{"source":["aws.s3"]}`},
		{"kops: reservations in use", useReservations, "rule-missing", "apply --name shop.example.com --interruption"},
	})
}

func TestAccess(t *testing.T) {
	const (
		events     = `"Principal":{"Service":"events.amazonaws.com"}`
		eventsKey  = `{"Effect":"Allow",` + events + `,"Action":["kms:Decrypt","kms:GenerateDataKey*"]}`
		accountKey = `{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::123456789012:root"},"Action":"kms:*"}`
		roleKey    = `{"Effect":"Allow","Principal":{"AWS":"` + roleARN + `"},"Action":"kms:Decrypt"}`
		allowAll   = `{"Effect":"Allow","Action":"*","Resource":"*"}`
		byTag      = `{"Effect":"Allow","Action":"sqs:*","Resource":"*","Condition":{"StringEquals":{"aws:ResourceTag/KubernetesCluster":"shop"}}}`
	)
	sendIf := func(condition string) func(*world) {
		return func(w *world) {
			w.queue.Policy = statements(`{"Effect":"Allow",` + events + `,"Action":"sqs:SendMessage","Condition":` + condition + `}`)
		}
	}
	key := func(w *world, list ...string) {
		w.Key.Value = &state.Key{ARN: "arn:key", State: "Enabled", Policy: statements(list...)}
	}
	runScenarios(t, newWorld, []scenario{
		{"no policy", func(w *world) { w.queue.Policy = "" }, "queue-policy", "spot, state and health"},
		{"by account", sendIf(`{"StringEquals":{"aws:SourceAccount":"123456789012"}}`), "", ""},
		{"some rules only", sendIf(`{"ArnLike":{"aws:SourceArn":"arn:aws:events:*:*:rule/s*"}}`), "queue-policy", "events of health are dropped"},
		{"by organisation", sendIf(`{"StringEquals":{"aws:PrincipalOrgID":"o-1"}}`), "queue-policy", ""},
		{"an unknown key", sendIf(`{"StringEquals":{"aws:SourceOrgID":"o-1"}}`), "?", "aws:SourceOrgID"},
		{"the queue denies all", func(w *world) {
			w.queue.Policy = statements(`{"Sid":"No","Effect":"Deny","Principal":"*","Action":"*"}`)
		}, "queue-policy role-cannot-read", "statement No"},
		{"a target with a role", func(w *world) { w.Rules.Value[0].Targets[0].RoleARN = "arn:role" }, "?", ""},

		{"AWS's key", func(w *world) { w.Key.Value = &state.Key{AWSManaged: true} }, "queue-encryption", "SqsManagedSseEnabled"},
		{"no such key", func(w *world) { w.Key.Value = &state.Key{} }, "queue-encryption", "does not exist"},
		{"a disabled key", func(w *world) { w.Key.Value = &state.Key{ARN: "arn:key", State: "Disabled"} }, "queue-encryption", "enable-key"},
		{"a key for both", func(w *world) { key(w, eventsKey, roleKey) }, "", ""},
		{"a key closed to EventBridge", func(w *world) { key(w, roleKey) }, "queue-encryption", "kms:GenerateDataKey"},
		{"a key left to the role's policy", func(w *world) { key(w, eventsKey, accountKey); w.grant(allowAll) }, "", ""},
		{"a role that may not decrypt", func(w *world) { key(w, eventsKey, accountKey) }, "role-cannot-read", "kms:Decrypt"},
		{"a key closed to the account", func(w *world) { key(w, eventsKey); w.grant(allowAll) }, "role-cannot-read", "kms:Decrypt"},

		{"no role", func(w *world) { w.Role.Value = nil }, "role-missing", ""},
		{"cannot delete", func(w *world) { w.grant(`{"Effect":"Allow","Action":["sqs:Get*","sqs:Receive*"],"Resource":"*"}`) }, "role-cannot-read", "No statement allows sqs:DeleteMessage."},
		{"by tag", func(w *world) { w.grant(byTag); w.QueueTags.Value = map[string]string{"KubernetesCluster": "shop"} }, "", ""},
		{"by a tag that is gone", func(w *world) { w.grant(byTag) }, "role-cannot-read", ""},
		{"by a tag that cannot be read", func(w *world) { w.grant(byTag); w.QueueTags.Err = errors.New("denied") }, "?", ""},
		{"by the queue's policy", func(w *world) {
			w.grant()
			w.queue.Policy = statements(`{"Effect":"Allow","Principal":"*","Action":"*"}`)
		}, "", ""},
		{"a wide boundary", func(w *world) { w.Role.Value.Boundary = &iam.Document{JSON: statements(allowAll)} }, "", ""},
		{"a narrow boundary", func(w *world) { w.Role.Value.Boundary = &iam.Document{Name: "b", JSON: statements()} }, "role-cannot-read", "boundary"},
	})
}

func useReservations(w *world) {
	w.Classes.Value[0].Raw = parse("{kind: EC2NodeClass, metadata: {name: ci}, spec: {capacityReservationSelectorTerms: [{id: cr-1}]}}")
}
