package plan_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// The tests in this file give Make a State that they write down themselves.

const (
	cluster      = names.Cluster(statetest.Name)
	off          = "{interruption: {enabled: false}}"
	poolAndQueue = "{interruption: {enabled: true}, nodePools: {workers: {}}}"
)

var (
	noon      = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	ourQueue  = release.Need{Kind: release.NeedQueue, Name: cluster.Queue()}
	errUnseen = errors.New("made unknown by the test")
	nothing   = &contents.Package{}
)

// packages are rendered once for each test: without and with the queue, and without the pool.
type packages struct{ off, on, noPool *contents.Package }

func renderPackages(t *testing.T, extend bool) packages {
	s := statetest.New(t)
	s.Extend = extend
	s.UpdateCluster("1.35.2")
	render := func(spec string) *contents.Package { return cloudtest.Must(contents.Parse(s.Render(spec))) }
	p := packages{off: render("{interruption: {enabled: false}, nodePools: {workers: {}}}"), on: render(poolAndQueue)}
	delete(s.Groups, "workers")
	s.UpdateCluster("1.35.2")
	p.noPool = render(off)
	return p
}

// stateOf is a cluster that reads our channel and runs last, as it looks to a run that wants next.
func stateOf(last, next *contents.Package) *state.State {
	const url = "s3://state/addons/kops-karpenter/channel.yaml"
	extend := last.Mode == addons.Extend
	s := &state.State{Cluster: cluster}
	s.Spec.Value = state.Spec{
		Updated: true, KopsVersion: last.KopsVersion, Channels: []string{url}, AppliedChannels: []string{url}, OurChannel: url,
		WantsKopsKarpenter: extend, KopsRunsKarpenter: extend,
	}
	s.Account.Value, s.Published.Value = cloudtest.Place, last
	s.Folder.Value = state.Folder{ChannelURL: url, Exists: true, Serving: true, Revision: cloudtest.Must(store.RevisionOf(last.Public()))}
	s.Folder.Value.Target.Target, s.Coming.Err = plan.Direct, errUnseen
	runs(s, last)

	has, wants := last.InterruptionQueue != "", next.InterruptionQueue != ""
	resources := &s.Resources.Value
	if wants && !has {
		resources.Changes = []cloud.Change{{Action: cloud.Create, Kind: cloud.KindQueue, Name: cluster.Queue()}}
	}
	if has && !wants {
		resources.Granted = last.Resources
		resources.Revokes, resources.Changes = true, []cloud.Change{{Action: cloud.Delete, Kind: cloud.KindQueue, Name: cluster.Queue(), Deferred: true}}
	}
	return s
}

func recorded(target plan.Target) store.TargetRecord {
	return store.TargetRecord{Target: target, Out: map[plan.Target]string{plan.Terraform: "out"}[target]}
}

// runs makes a package the one that is live.
func runs(s *state.State, p *contents.Package) {
	s.Labelled.Value, s.Pools.Value, s.Classes.Value, s.Running.Value.Needs = nil, nil, nil, nil
	for _, object := range p.Objects {
		switch object.GetKind() {
		case kube.NodePool:
			pool := state.Pool{NodePool: &karpv1.NodePool{}, Raw: object}
			pool.Name = object.GetName()
			s.Pools.Value = append(s.Pools.Value, pool)
		case kube.NodeClass:
			s.Classes.Value = append(s.Classes.Value, state.Class{Raw: object})
		default:
			s.Labelled.Value = append(s.Labelled.Value, object)
		}
	}
	if p.InterruptionQueue != "" {
		s.Running.Value.Needs = []release.Need{ourQueue}
	}
}

// forget makes parts of a State unknown, as a reader does.
func forget(s *state.State, reason error, parts ...string) {
	for _, name := range parts {
		part := reflect.ValueOf(s).Elem().FieldByName(name)
		part.SetZero()
		part.FieldByName("Err").Set(reflect.ValueOf(reason))
	}
}

var (
	storeParts = []string{"Spec", "Folder", "Published", "Bootstrap"}
	liveParts  = []string{"Controller", "Running", "Labelled", "Pools", "Classes", "ControlPlane", "Neighbors", "Applied", "Claims"}
)

// outline lists a plan's actions, with those that are held back in brackets.
func outline(p *plan.Plan) string {
	if len(p.Refusals) > 0 {
		return "refused"
	}
	var actions []string
	for _, step := range p.Steps {
		if step.HeldBy != "" {
			actions = append(actions, "["+string(step.Action)+"]")
		} else {
			actions = append(actions, string(step.Action))
		}
	}
	return strings.Join(actions, ", ")
}

func TestSteps(t *testing.T) {
	t.Parallel()
	p := renderPackages(t, false)
	const (
		publishes = "publish, sweep"
		waits     = "record the retirement, publish, [revoke], [end the retirement], sweep"
		revokes   = "record the retirement, revoke, end the retirement"
		stays     = "record the retirement, [revoke], [end the retirement]"
		removal   = "end the handover, end the retirement, record the applied spec, record the pauses, forget the changes, clear, sweep, record the target"
	)
	// retiring is the State after the run that turned the queue off, at a time.
	retiring := func(since time.Duration) func(*state.State, *plan.Options) {
		return func(s *state.State, _ *plan.Options) {
			s.Resources = stateOf(p.on, p.off).Resources
			s.Folder.Value.Retirement = store.Retirement{Needs: []release.Need{ourQueue}, UndeliveredSince: noon.Add(-since)}
		}
	}
	type edit = func(*state.State, *plan.Options)
	unseen := func(reason error, parts ...string) edit {
		return func(s *state.State, _ *plan.Options) { forget(s, reason, parts...) }
	}
	target := func(target plan.Target) edit {
		return func(s *state.State, o *plan.Options) { o.Target, s.Folder.Value.Target = target, recorded(target) }
	}
	allow := func(_ *state.State, o *plan.Options) { o.AllowPoolDeletion = true }
	additional := func(s *state.State, _ *plan.Options) { s.Spec.Value.Channels, s.Spec.Value.AppliedChannels = nil, nil }

	for _, test := range []struct {
		name       string
		last, next *contents.Package
		edits      []edit
		want       string
	}{
		{"nothing to do", p.on, p.on, nil, ""},
		{"granting comes before publishing", p.off, p.on, nil, "grant, " + publishes},
		{"additional objects come after the channel", p.off, p.on, []edit{additional}, "grant, publish, stage, sweep"},
		{"Terraform grants, and nothing is published yet", p.off, p.on, []edit{target(plan.Terraform)}, "write the Terraform module"},
		{"publish does not grant", p.off, p.on, []edit{target(plan.Existing)}, "refused"},
		{"revoking waits while the queue is in use", p.on, p.off, nil, waits},
		{"Terraform's module keeps what is in use", p.on, p.off, []edit{target(plan.Terraform)}, "record the retirement, publish, write the Terraform module, sweep"},
		{"publish does not revoke", p.off, p.off, []edit{retiring(0), target(plan.Existing)}, "record the retirement"},
		{"revoking, once the queue is seen to be unused", p.off, p.off, []edit{retiring(0)}, revokes},
		{"time is no evidence", p.off, p.off, []edit{retiring(1000 * time.Hour), unseen(errUnseen, liveParts...)}, stays},
		{"the pods alone are unknown", p.off, p.off, []edit{retiring(time.Hour), unseen(errUnseen, "Running")}, stays},
		{"--cloudonly, too early", p.off, p.off, []edit{retiring(9 * time.Minute), unseen(kubeapi.ErrCloudOnly, liveParts...)}, stays},
		{"--cloudonly, after ten minutes", p.off, p.off, []edit{retiring(10 * time.Minute), unseen(kubeapi.ErrCloudOnly, liveParts...)}, revokes},
		{"a dropped pool", p.off, p.noPool, nil, "refused"},
		{"a dropped pool, allowed", p.off, p.noPool, []edit{allow}, publishes},
		{"AWS is unknown", p.off, p.on, []edit{unseen(errUnseen, "Resources")}, "refused"},
		{"delete, with a pool", p.on, nothing, nil, "refused"},
		{"delete", p.on, nothing, []edit{allow}, "withdraw, delete pools, delete classes, await instances, delete objects, await controller, revoke, " + removal},
		{"delete, with the cluster unknown", p.on, nothing, []edit{allow, unseen(errUnseen, liveParts...)}, "refused"},
		{"delete --cloudonly", p.on, nothing, []edit{unseen(kubeapi.ErrCloudOnly, liveParts...)}, "withdraw, revoke, " + removal},
		{"delete --cloudonly, with EC2 unknown", p.on, nothing, []edit{unseen(kubeapi.ErrCloudOnly, liveParts...), unseen(errUnseen, "Instances")}, "refused"},
	} {
		s, o := stateOf(test.last, test.next), plan.Options{Target: plan.Direct, Now: noon}
		for _, edit := range test.edits {
			edit(s, &o)
		}
		got := plan.Make(test.next, s, o)
		if outline(got) != test.want {
			t.Errorf("%s:\n got %s\nwant %s\n%v", test.name, outline(got), test.want, got.Err())
		}
		if again := plan.Make(test.next, s, o); outline(again) != outline(got) || !cmp.Equal(again.NextSteps, got.NextSteps) {
			t.Errorf("%s: a second plan from the same State differs", test.name)
		}
	}
}

// evidence has, for each action that destroys, the parts of the State that show it to be safe.
// It is written from what the action could break, and not from what the planner reads.
func evidence(step plan.Step, next *contents.Package, s *state.State) []string {
	cluster := []string{"Controller", "Labelled", "Pools", "Classes"}
	switch step.Action {
	case plan.Revoke, plan.WriteModule:
		parts := slices.Concat(storeParts, cluster, []string{"Resources", "Running"})
		if len(s.Resources.Value.RevokedIssuers) > 0 && !next.Empty() {
			parts = append(parts, "ControlPlane")
		}
		if s.Spec.Value.ChannelCopy != "" {
			parts = append(parts, "CopyRevision")
		}
		return parts
	case plan.DeletePools, plan.DeleteClasses:
		return slices.Concat(storeParts, cluster, []string{"Claims"})
	case plan.Prune, plan.Restore:
		return slices.Concat(storeParts, cluster, []string{"Applied"})
	case plan.DeleteObjects, plan.RemovePatches, plan.ForgetAddons:
		return slices.Concat(storeParts, cluster)
	case plan.Publish, plan.Withdraw, plan.Stage, plan.Clear, plan.Sweep, plan.EndHandover, plan.EndRetirement:
		return storeParts
	}
	return nil
}

func TestNoDestroyingStepRestsOnAnUnknown(t *testing.T) {
	t.Parallel()
	modes := []packages{renderPackages(t, false), renderPackages(t, true)}
	var parts []string
	for field := range reflect.TypeFor[state.State]().Fields() {
		if strings.HasPrefix(field.Type.Name(), "Part[") {
			parts = append(parts, field.Name)
		}
	}
	taken, heldBack := map[plan.Action]int{}, 0
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		chance := func(percent int) bool { return random.IntN(100) < percent }
		p := modes[random.IntN(2)]
		pick := func(choices ...*contents.Package) *contents.Package { return choices[random.IntN(len(choices))] }
		last, next := pick(p.on, p.off, p.noPool), pick(p.off, p.off, p.noPool, nothing)

		// AWS has the queue in each case, so each plan has something to revoke.
		s := stateOf(last, next)
		s.Resources = stateOf(p.on, p.off).Resources
		runs(s, pick(p.on, p.off, p.off, p.noPool))
		if chance(30) {
			s.Folder.Value.Retirement = store.Retirement{Needs: []release.Need{ourQueue}, UndeliveredSince: noon.Add(-time.Duration(random.IntN(100)) * time.Hour)}
		}
		if chance(20) {
			s.Resources.Value.RevokedIssuers, s.ControlPlane.Value.APIServers = []string{"https://old"}, []state.APIServer{{Issuer: "https://new"}}
		}
		if chance(20) && !next.Empty() {
			s.Spec.Value.ChannelCopy, s.CopyRevision.Value = "s3://copy/kops-karpenter/channel.yaml", cloudtest.Must(store.RevisionOf(next.Public()))
		}
		s.Folder.Value.HandoverPending = chance(20)
		o := plan.Options{Target: []plan.Target{plan.Direct, plan.Terraform}[random.IntN(2)], AllowPoolDeletion: chance(80), Adopt: chance(50), Repair: chance(50), Now: noon}
		o.Waits, s.Folder.Value.Target = chance(50), recorded(o.Target)
		known := *s

		var unknown []string
		for range random.IntN(3) {
			unknown = append(unknown, parts[random.IntN(len(parts))])
		}
		forget(s, errUnseen, unknown...)
		made := plan.Make(next, s, o)
		if len(made.Refusals) > 0 {
			heldBack++
			continue
		}
		for _, step := range made.Steps {
			// A module that keeps what AWS has is another than the package's.
			if step.HeldBy != "" || step.Action == plan.WriteModule && !cmp.Equal(step.Package, next.Public()) {
				heldBack++
				continue
			}
			taken[step.Action]++
			for _, part := range evidence(step, next, &known) {
				if slices.Contains(unknown, part) {
					t.Fatalf("seed %d: %q is taken though %s is unknown: %s", seed, step.Action, part, outline(made))
				}
			}
			if step.Action == plan.Revoke && !next.Empty() && slices.Contains(known.Running.Value.Needs, ourQueue) {
				t.Fatalf("seed %d: the queue is deleted while the controller reads it: %s", seed, outline(made))
			}
		}
	}
	// A planner that refused everything would pass all of the above.
	for _, action := range []plan.Action{plan.Revoke, plan.WriteModule, plan.DeletePools, plan.DeleteClasses, plan.DeleteObjects, plan.RemovePatches, plan.Clear, plan.Sweep} {
		if taken[action] < 20 {
			t.Errorf("only %d plans take %q", taken[action], action)
		}
	}
	t.Logf("steps taken: %v; refused or held back: %d", taken, heldBack)
}
