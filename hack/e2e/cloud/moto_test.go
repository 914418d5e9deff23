//go:build e2e

package cloud_test

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

func TestASecondRunFinishesAfterAFaultAtAnyWrite(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	standalone := func(config string) *contents.Resources {
		return resourcesOf(generate(t, l.StandaloneSpec(), lab.Kops137, config))
	}
	nothing, plain := &contents.Resources{}, standalone(interruption)
	inline, spilled, managed := standalone(iamConfig("inline", 5)), standalone(iamConfig("inline", 12)), standalone(iamConfig("managed", 5))
	for _, tc := range []struct {
		name     string
		from, to *contents.Resources
	}{
		{"create", nothing, plain},
		{"delete", standalone(encrypted + iamConfig("managed", 0)), nothing},
		{"encrypt", plain, standalone(encrypted)},
		{"stop encrypting", standalone(encrypted), plain},
		{"split", inline, spilled},
		{"join", spilled, inline},
		{"inline to managed", inline, managed},
		{"managed to inline", managed, inline},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHarness(t, l)
			defer h.Apply(nothing)
			t.Logf("%d writes", h.MoveWithEachFault(tc.from, tc.to, false))
		})
	}
}

func TestDriftIsReportedAndRepaired(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	newHarness(t, l).CheckDrift(resourcesOf(generate(t, l.StandaloneSpec(), lab.Kops137, interruption)))
}

// The harness holds kops's role, queue and rules to be other people's, so any change to them fails the test.
func TestKopsAndWeLeaveEachOthersResourcesAlone(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	l.CreateCluster(lab.Kops137, l.ExtendSpec())
	h, previous := newHarness(t, l), &contents.Resources{}
	for _, next := range []*contents.Resources{
		resourcesOf(generate(t, l.ExtendSpec(), lab.Kops136, interruption+iamConfig("managed", 1))),
		resourcesOf(generate(t, l.ExtendSpec(), lab.Kops137, interruption+iamConfig("inline", 9))),
		resourcesOf(generate(t, l.StandaloneSpec(), lab.Kops137, interruption+iamConfig("inline", 9))),
		{},
	} {
		h.Move(previous, next, 2, true)
		l.UpdateCluster(lab.Kops137)
		h.Expect(next)
		previous = next
	}
}
