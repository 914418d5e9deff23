package cloud_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

func TestASecondRunFinishesAfterAFaultAtAnyWrite(t *testing.T) {
	own := func(layout string, more ...option) *contents.Resources {
		return resources(append([]option{role, policies(layout)}, more...)...)
	}
	boundary := func(r *contents.Resources) { r.Roles[0].PermissionsBoundary = cloudtest.Place.IAMARN("policy/limit") }
	encrypted := resources(queue(cluster.Queue(), key), queue(cluster.DeadLetterQueue(), key), rules(cluster.Queue(), cluster.DeadLetterQueue(), "Spot"))
	for name, pair := range map[string][2]*contents.Resources{
		"everything":                   {nothing, own("i1=ab m1=c", interruption)},
		"key and dead letters":         {resources(interruption), encrypted},
		"tags and boundary":            {own("m1=a", interruption, tag("old", "1")), own("m1=a", interruption, tag("new", "2"), boundary)},
		"split":                        {own("m1=abcdef"), own("m1=abc m2=defg")},
		"spill from inline":            {own("i1=abcdefghij"), own("i1=abcdefghik m1=j")},
		"inline to managed":            {own("i1=abcdefgh"), own("m1=abcd m2=efgh")},
		"swap between full policies":   {own("m1=abcdef m2=ghijkl"), own("m1=abcjkl m2=ghidef")},
		"swap within the inline quota": {own("i1=abcde i2=fghij"), own("i1=fghij i2=abcde")},
		"rename a large inline policy": {own("i1=abcdefgh"), own("i2=abcdefgh")},
		"all statements change":        {own("i1=abcdefghi"), own("i1=jklmnopqr")},
		"another path":                 {own("m1=abcdef m2=g"), own("m1=abcdef m2=g", policyPath("/team/"))},
		"beside kops's inline policy":  {resources(policies("i1=abcdef")), resources(policies("i1=cdefgh"))},
		"from kops's role to ours":     {resources(interruption, policies("m1=ab i1=c")), own("m1=bdefgh i1=c", interruption)},
	} {
		for direction, p := range map[string][2]*contents.Resources{"there": pair, "back": {pair[1], pair[0]}} {
			t.Run(name+"/"+direction, func(t *testing.T) {
				t.Parallel()
				for _, lostReply := range []bool{false, true} {
					_, h := setUp(t)
					h.MoveWithEachFault(p[0], p[1], lostReply)
				}
			})
		}
	}
}

// randomLayout deals some of twelve statements to policies that fit beside kops's.
func randomLayout(random *rand.Rand) string {
	slots, room := []string{"i1", "i2", "m1", "m2"}, map[string]int{"i": 6, "m1": 6, "m2": 6}
	dealt := map[string]string{}
	for _, letter := range "abcdefghijkl" {
		slot := slots[random.IntN(len(slots))]
		quota := strings.NewReplacer("i1", "i", "i2", "i").Replace(slot)
		if room[quota] > 0 && random.IntN(6) > 0 {
			room[quota]--
			dealt[slot] += string(letter)
		}
	}
	var entries []string
	for _, slot := range slots {
		if dealt[slot] != "" {
			entries = append(entries, slot+"="+dealt[slot])
		}
	}
	return strings.Join(entries, " ")
}

func FuzzStatementsMoveWithoutAGap(f *testing.F) {
	for seed := range uint64(40) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		paths, others := []string{"/", "/", "/team/"}, 5+random.IntN(4)
		before, after := randomLayout(random), randomLayout(random)
		from := resources(policies(before), policyPath("/"))
		to := resources(policies(after), policyPath(paths[random.IntN(len(paths))]))
		t.Logf("%s -> %s, beside %d attachments", before, after, others)

		_, h := setUp(t)
		h = attachOthers(h, others)
		h.Apply(from)
		// With two attachments to spare, bridges can hold all twelve statements.
		if _, err := cloud.NewPlan(t.Context(), h.Clients, cluster, to); err != nil && others > 6 {
			expectError(t, err, "no room")
			return
		}
		h.Move(from, to, 1+random.IntN(10), random.IntN(2) == 0)
	})
}

func TestAFullRoleIsRefusedUnlessTheQuotaWasRaised(t *testing.T) {
	from, to := resources(policies("i1=abcdef m1=ghijkl")), resources(policies("i1=ghijkl m1=abcdef"))
	account, h := setUp(t)
	h = attachOthers(h, 9)
	h.Apply(from)

	_, err := cloud.NewPlan(t.Context(), h.Clients, cluster, to)
	if _, ok := errors.AsType[*cloud.ConflictError](err); !ok {
		t.Fatalf("want a conflict, got %v", err)
	}
	expectError(t, err, "no room", "of 10 attachments ours need 1 and others have 9")

	account.AttachmentQuota = 11
	h.MoveWithEachFault(from, to, false)
}

func TestAPolicyOutlivesTheLimitOfFiveVersions(t *testing.T) {
	_, h := setUp(t)
	for _, letter := range "abcdefgh" {
		want := resources(policies(fmt.Sprintf("m1=%c", letter)))
		h.Apply(want)
		h.Expect(want)
	}
	h.Move(resources(policies("m1=h")), nothing, 3, false)
}

func TestChangesThatNeedNoBridgeMakeNone(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		writes   []string
	}{
		{"i1=ab", "i1=abc", []string{"PutRolePolicy"}},
		{"i1=abc", "i1=ab", []string{"PutRolePolicy"}},
		{"i1=ab", "i1=ac", []string{"PutRolePolicy", "PutRolePolicy"}},
		{"i1=ab", "i1=a m1=b", []string{"CreatePolicy", "AttachRolePolicy", "PutRolePolicy"}},
	} {
		_, h := setUp(t)
		h.Apply(resources(policies(tc.from)))
		var writes []string
		if err := h.Run(counting(h.Clients, &writes), resources(policies(tc.to)), nil); err != nil || !slices.Equal(writes, tc.writes) {
			t.Errorf("%s -> %s: want %v, got %v, %v", tc.from, tc.to, tc.writes, writes, err)
		}
	}
}

func TestNarrowingWaitsOnlyWhenAStatementChangesPolicy(t *testing.T) {
	for to, wait := range map[string]time.Duration{"i1=a m1=b": 10 * time.Second, "i1=ac": 0, "": 0} {
		account, h := setUp(t)
		h.Apply(resources(policies("i1=ab")))
		h.Apply(resources(policies(to)))
		if account.Now != wait {
			t.Errorf("to %q: waited %v, want %v", to, account.Now, wait)
		}
	}
}
