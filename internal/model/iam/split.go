package iam

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
)

// A Slot is one of a role's policies. Its name is the end of the policy's name.
type Slot struct {
	Name       string
	Managed    bool
	Statements []Statement
}

// A Builtin is a policy of ours, which is never divided.
type Builtin struct {
	Slot
	// Reserve is the inline room that it keeps even when it is smaller or empty, so that its growth moves nothing.
	Reserve int
}

// A SplitRequest is the statements that a role needs, and the room that it has.
type SplitRequest struct {
	Builtins []Builtin
	// Extras are the user's statements.
	Extras []Statement
	// InlineRoom is the number of characters that our inline policies may take. With 0, all are managed.
	InlineRoom int
	// Earlier is the Placement of the last split.
	Earlier Placement
}

// A Placement holds the name of each extra statement's slot, by the statement's digest.
type Placement = map[string]string

// A FitError says what does not fit. Extra is the index of the statement, or -1 for a builtin policy.
type FitError struct {
	Extra   int
	Message string
}

// A bin is a policy that takes extra statements while it has room.
type bin struct {
	slot string
	room int
}

const inlineSlot = "extra"

var emptySize = NewPolicy().Size()

// Split places each statement in a policy. An extra one stays where Earlier has it, and a new one takes the first
// policy with room. So one that is appended moves no other, and with Earlier neither does one put anywhere.
func Split(request SplitRequest) ([]Slot, Placement, []FitError) {
	slots, inlineRoom, errs := placeBuiltins(request)
	bins := []*bin{{inlineSlot, inlineRoom - emptySize}}
	// Each builtin keeps a place among the managed policies, wherever it is now.
	for i := range MaxManagedCount - len(request.Builtins) {
		bins = append(bins, &bin{fmt.Sprintf("%s-%d", inlineSlot, i+1), MaxManaged - emptySize})
	}

	placement := Placement{}
	homes, digests, sizes := make([]*bin, len(request.Extras)), make([]string, len(request.Extras)), make([]int, len(request.Extras))
	place := func(i int, allowed func(*bin) bool) {
		if b := slices.IndexFunc(bins, func(b *bin) bool { return allowed(b) && b.room >= sizes[i] }); b >= 0 {
			homes[i] = bins[b]
			homes[i].room -= sizes[i] + len(",")
			placement[digests[i]] = homes[i].slot
		}
	}
	for i, statement := range request.Extras {
		text := jsondoc.Line(statement.elements)
		digests[i], sizes[i] = digest(text, request.InlineRoom > 0), utf8.RuneCountInString(text)
		place(i, func(b *bin) bool { return b.slot == request.Earlier[digests[i]] })
	}
	for i := range request.Extras {
		if homes[i] == nil {
			place(i, func(*bin) bool { return true })
		}
		if homes[i] == nil {
			errs = append(errs, FitError{i, noRoom(sizes[i], bins)})
		}
	}

	for _, b := range bins {
		slot := Slot{Name: b.slot, Managed: b.slot != inlineSlot}
		for i, home := range homes {
			if home == b {
				slot.Statements = append(slot.Statements, request.Extras[i])
			}
		}
		slots = append(slots, slot)
	}
	return slices.DeleteFunc(slots, func(slot Slot) bool { return len(slot.Statements) == 0 }), placement, errs
}

func placeBuiltins(request SplitRequest) (slots []Slot, inlineRoom int, errs []FitError) {
	inlineRoom = request.InlineRoom
	for _, builtin := range request.Builtins {
		size := NewPolicy(builtin.Statements...).Size()
		switch need := max(size, builtin.Reserve); {
		case need <= inlineRoom:
			inlineRoom -= need
		case size <= MaxManaged:
			builtin.Managed = true
		default:
			errs = append(errs, FitError{-1, fmt.Sprintf("the %s policy has %d characters; %d are left inline, and a managed policy holds %d. Use fewer instance profiles, KMS keys or image parameters",
				builtin.Name, size, inlineRoom, MaxManaged)})
		}
		slots = append(slots, builtin.Slot)
	}
	return slots, inlineRoom, errs
}

func noRoom(size int, bins []*bin) string {
	if size+emptySize > MaxManaged {
		return fmt.Sprintf("this statement makes a policy of %d characters; a managed policy holds %d, and %d are left inline. Divide it into smaller statements",
			size+emptySize, MaxManaged, max(0, bins[0].room+emptySize))
	}
	most := slices.MaxFunc(bins, func(a, b *bin) int { return a.room - b.room })
	return fmt.Sprintf("no room for these %d characters: a role takes %d inline and %d managed policies of %d, of which %d are for extra statements, and the emptiest has %d left. Merge or remove statements",
		size, MaxInline, MaxManagedCount, MaxManaged, len(bins)-1, max(0, most.room))
}

// digest is stored with a package, so it may not change. It covers the policy type, so that a change of type places everything anew.
func digest(statement string, inline bool) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%t", statement, inline))
	return hex.EncodeToString(sum[:8])
}
