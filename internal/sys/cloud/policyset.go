package cloud

import (
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// A policyID identifies a policy. A managed one has a path and no role, and an inline one the reverse.
type policyID struct{ role, path, name string }

func (id policyID) managed() bool { return id.role == "" }

func (id policyID) kindAndName() (kind, name string) {
	if id.managed() {
		return KindManagedPolicy, id.name
	}
	return KindInlinePolicy, id.role + "/" + id.name
}

func (id policyID) String() string {
	kind, name := id.kindAndName()
	return kind + " " + name
}

type heldPolicy struct {
	doc iam.Policy
	// roles are those, of ours and kops's, that hold the policy.
	roles []string
	tags  tags
}

// A policySet is our policies at one moment: in AWS, in a package, or on the way from one to the other.
type policySet map[policyID]heldPolicy

// ids lists managed policies first.
func (s policySet) ids() []policyID {
	return slices.SortedFunc(maps.Keys(s), func(a, b policyID) int {
		return slices.Compare([]string{a.role, a.name, a.path}, []string{b.role, b.name, b.path})
	})
}

// managedNamed finds a managed policy under any path, since its name is unique in the account.
func (s policySet) managedNamed(name string) (policyID, bool) {
	return lists.Find(s.ids(), func(id policyID) bool { return id.managed() && id.name == name })
}

// lacking returns those of the statements that no policy gives to the role.
func (s policySet) lacking(role string, statements []iam.Statement) []iam.Statement {
	held := slices.Collect(maps.Values(s))
	return lists.Filter(statements, func(wanted iam.Statement) bool {
		return !slices.ContainsFunc(held, func(p heldPolicy) bool { return slices.Contains(p.roles, role) && p.doc.Has(wanted) })
	})
}

// usage is how much of a role's quotas is taken.
type usage struct{ inlineSize, attachments int }

func (s policySet) usage(role string) usage {
	var u usage
	for id, p := range s {
		if id.role == role {
			u.inlineSize += p.doc.Size()
		} else if slices.Contains(p.roles, role) {
			u.attachments++
		}
	}
	return u
}

type verb int

const (
	put verb = iota
	attach
	detach
	remove
)

// An edit is one write to a policy.
type edit struct {
	verb verb
	id   policyID
	doc  iam.Policy // for put
	role string     // for attach and detach
}

func (s policySet) after(e edit) policySet {
	s = maps.Clone(s)
	p := s[e.id]
	switch e.verb {
	case put:
		p.doc = e.doc
		if !e.id.managed() {
			p.roles = []string{e.id.role}
		}
	case attach:
		p.roles = append(slices.Clone(p.roles), e.role)
	case detach:
		p.roles = slices.DeleteFunc(slices.Clone(p.roles), func(role string) bool { return role == e.role })
	case remove:
		delete(s, e.id)
		return s
	}
	s[e.id] = p
	return s
}

// editsTo lists the edits that bring s closer to want and that IAM would take, were there no quotas.
func (s policySet) editsTo(want policySet) []edit {
	var edits []edit
	for _, id := range want.ids() {
		have, exists := s[id]
		if _, taken := s.managedNamed(id.name); taken && !exists && id.managed() {
			continue // The policy is moving to another path, and the old one has to go first.
		}
		if !exists || !have.doc.Equal(want[id].doc) {
			edits = append(edits, edit{verb: put, id: id, doc: want[id].doc})
		} else if role := want[id].roles[0]; !slices.Contains(have.roles, role) {
			edits = append(edits, edit{verb: attach, id: id, role: role})
		}
	}
	for _, id := range s.ids() {
		if _, wanted := want[id]; !wanted && (!id.managed() || len(s[id].roles) == 0) {
			edits = append(edits, edit{verb: remove, id: id})
			continue
		}
		for _, role := range s[id].roles {
			if !slices.Contains(want[id].roles, role) {
				edits = append(edits, edit{verb: detach, id: id, role: role})
			}
		}
	}
	return edits
}
