package cloud

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// A move orders the edits from one policySet to another, by trying each on a copy.
//
// Its first half only adds, until each role holds its old statements and its new ones. Its second half
// makes only edits after which the role still holds all the new ones. Where the quotas leave no room
// for that in the policies themselves, statements wait in a bridge: an extra policy, removed at the end.
type move struct {
	cluster     names.Cluster
	want        policySet
	others      map[string]otherPolicies // by role
	attachments int                      // the quota
	bridgePath  string

	now            policySet
	managedBridges bool // which type to try first
	bridges        []policyID
	edits          []edit
}

// plan returns the two halves, and false if the quotas allow no safe order.
func (m move) plan(have policySet) (grant, revoke []edit, ok bool) {
	// A bridge of one type can take the room that a wanted policy needs, so try both.
	// Users whose policies are all of one type may not be allowed to write the other.
	allManaged := !slices.ContainsFunc(m.want.ids(), func(id policyID) bool { return !id.managed() })
	for _, managed := range []bool{allManaged, !allManaged} {
		attempt := m
		attempt.now, attempt.managedBridges = have, managed
		if !attempt.widen() {
			continue
		}
		granted := len(attempt.edits)
		if attempt.narrow() {
			return attempt.edits[:granted], attempt.edits[granted:], true
		}
	}
	return nil, nil, false
}

func (m *move) widen() bool {
	for _, id := range m.want.ids() {
		m.widenPolicy(id)
	}
	return m.bridgeGaps(m.now)
}

// widenPolicy adds the wanted statements to those that the policy has, if there is room.
func (m *move) widenPolicy(id policyID) {
	want, role := m.want[id], m.want[id].roles[0]
	have, exists := m.now[id]
	if _, taken := m.now.managedNamed(id.name); taken && !exists && id.managed() {
		return
	}
	doc := want.doc
	if len(have.roles) > 0 {
		doc = doc.With(have.doc.Statements)
	}
	if doc.String() != want.doc.String() && len(m.now.lacking(role, want.doc.Statements)) == 0 {
		return // The policy only narrows.
	}
	var edits []edit
	if !doc.Equal(have.doc) {
		edits = append(edits, edit{verb: put, id: id, doc: doc})
	}
	if id.managed() && !slices.Contains(have.roles, role) {
		edits = append(edits, edit{verb: attach, id: id, role: role})
	}
	m.try(edits...)
}

func (m *move) narrow() bool {
	for {
		edits := m.now.editsTo(m.want)
		if len(edits) == 0 {
			return true
		}
		if !slices.ContainsFunc(edits, m.tryIfSafe) && !slices.ContainsFunc(edits, m.tryWithBridge) {
			return false
		}
	}
}

func (m *move) tryIfSafe(e edit) bool { return len(m.gaps(m.now.after(e))) == 0 && m.try(e) }

func (m *move) tryWithBridge(e edit) bool {
	if slices.Contains(m.bridges, e.id) {
		return false // Bridging a bridge would never end.
	}
	attempt := *m
	if !attempt.bridgeGaps(m.now.after(e)) || !attempt.tryIfSafe(e) {
		return false
	}
	*m = attempt
	return true
}

// gaps returns, by role, the wanted statements that s does not give.
func (m *move) gaps(s policySet) map[string][]iam.Statement {
	gaps := map[string][]iam.Statement{}
	for _, id := range m.want.ids() {
		role := m.want[id].roles[0]
		if lacking := s.lacking(role, m.want[id].doc.Statements); len(lacking) > 0 {
			gaps[role] = append(gaps[role], lacking...)
		}
	}
	return gaps
}

// try makes all the edits if IAM's quotas allow each in turn, and otherwise none.
func (m *move) try(edits ...edit) bool {
	now := m.now
	for _, e := range edits {
		next := now.after(e)
		if !m.withinQuotas(now, next, e) {
			return false
		}
		now = next
	}
	m.now, m.edits = now, append(slices.Clip(m.edits), edits...)
	return true
}

func (m *move) withinQuotas(before, after policySet, e edit) bool {
	switch {
	case e.verb == attach:
		return after.usage(e.role).attachments+m.others[e.role].attachments <= m.attachments
	case e.verb == put && e.id.managed():
		return e.doc.Size() <= iam.MaxManaged
	case e.verb == put:
		size := after.usage(e.id.role).inlineSize
		return size+m.others[e.id.role].inlineSize <= iam.MaxInline || size <= before.usage(e.id.role).inlineSize
	default:
		return true
	}
}

const bridgeSlot = "bridge-"

// bridgeGaps puts the wanted statements that s lacks into bridges, and reports whether there was room.
func (m *move) bridgeGaps(s policySet) bool {
	gaps := m.gaps(s)
	for _, role := range slices.Sorted(maps.Keys(gaps)) {
		rest := gaps[role]
		for _, id := range s.ids() {
			if m.isBridge(id) && slices.Contains(s[id].roles, role) {
				rest = m.fillBridge(id, role, rest)
			}
		}
		for _, managed := range []bool{m.managedBridges, !m.managedBridges} {
			rest = m.addBridges(role, rest, managed)
		}
		if len(rest) > 0 {
			return false
		}
	}
	return true
}

// addBridges makes bridges of one type while there is room, and returns the statements that are left.
func (m *move) addBridges(role string, statements []iam.Statement, managed bool) []iam.Statement {
	for len(statements) > 0 {
		id := m.freeBridge(role, managed)
		rest := m.fillBridge(id, role, statements)
		if len(rest) == len(statements) {
			break
		}
		m.bridges, statements = append(slices.Clip(m.bridges), id), rest
	}
	return statements
}

// fillBridge adds as many statements to a bridge as fit, and returns the rest.
func (m *move) fillBridge(id policyID, role string, statements []iam.Statement) []iam.Statement {
	var doc iam.Policy
	held := slices.Contains(m.now[id].roles, role)
	if held {
		doc = m.now[id].doc
	}
	for n := len(statements); n > 0; n-- {
		edits := []edit{{verb: put, id: id, doc: doc.With(statements[:n])}}
		if id.managed() && !held {
			edits = append(edits, edit{verb: attach, id: id, role: role})
		}
		if m.try(edits...) {
			return statements[n:]
		}
	}
	return statements
}

func (m *move) bridgePrefix(managed bool) string {
	if managed {
		return m.cluster.ManagedPolicyPrefix() + bridgeSlot
	}
	return names.InlinePolicyPrefix + bridgeSlot
}

func (m *move) isBridge(id policyID) bool {
	_, wanted := m.want[id]
	return !wanted && strings.HasPrefix(id.name, m.bridgePrefix(id.managed()))
}

// freeBridge names a bridge that no role holds. One that a stopped run left unattached is used again.
func (m *move) freeBridge(role string, managed bool) policyID {
	for n := 1; ; n++ {
		id := policyID{role: role, name: fmt.Sprint(m.bridgePrefix(managed), n)}
		if managed {
			id = policyID{path: m.bridgePath, name: id.name}
			if existing, ok := m.now.managedNamed(id.name); ok {
				id = existing
			}
		}
		if m.isBridge(id) && len(m.now[id].roles) == 0 {
			return id
		}
	}
}
