package cloud

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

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
