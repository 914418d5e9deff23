// Package policy checks IAM statements, and splits them into policies that fit IAM's quotas.
package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
)

// IAM's default quotas.
const (
	MaxInline       = 10240 // characters, for all the inline policies of a role together
	MaxManaged      = 6144  // characters, for each managed policy
	MaxManagedCount = 10    // for each role
)

// A Statement is an IAM statement of any shape.
type Statement = map[string]any

// A Policy is a list of statements that is named after its slot.
type Policy struct {
	Slot       string
	Managed    bool
	Statements []Statement
}

// Document returns the policy in IAM's form.
func (p Policy) Document() map[string]any {
	return map[string]any{"Version": "2012-10-17", "Statement": append([]Statement{}, p.Statements...)}
}

// JSON returns a document as it is stored: indented, with <, > and & as themselves.
func JSON(document any) []byte { return encode(document, "  ") }

// Size counts the characters of a document as IAM does. IAM may not count spaces inside strings; this does.
func Size(document any) int { return utf8.RuneCount(encode(document, "")) - len("\n") }

func encode(document any, indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	// Documents come from JSON, and so always encode.
	_ = encoder.Encode(document)
	return text.Bytes()
}

// A Builtin is a policy of ours, which is never divided.
type Builtin struct {
	Policy
	// Reserve is the inline room that it keeps even when it is smaller or empty, so that its growth moves nothing.
	Reserve int
}

// A Request is what to split.
type Request struct {
	Builtins []Builtin
	Extras   []Statement
	// InlineRoom is the number of characters that our inline policies may take. With 0, all are managed.
	InlineRoom int
	// Earlier is the Slots of the last split.
	Earlier map[string]string
}

// A Split is the policies, and the slot of each extra statement by its digest.
type Split struct {
	Policies []Policy
	Slots    map[string]string
}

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

var emptySize = Size(Policy{}.Document())

// Fit places each statement. An extra one stays where Earlier has it, and a new one takes the first
// policy with room. So one that is appended moves no other, and with Earlier neither does one put anywhere.
func Fit(request Request) (Split, []FitError) {
	split, inlineRoom, errs := fitBuiltins(request)
	bins := []*bin{{inlineSlot, inlineRoom - emptySize}}
	// Each builtin keeps a place among the managed policies, wherever it is now.
	for i := range MaxManagedCount - len(request.Builtins) {
		bins = append(bins, &bin{fmt.Sprintf("%s-%d", inlineSlot, i+1), MaxManaged - emptySize})
	}

	homes, digests, sizes := make([]*bin, len(request.Extras)), make([]string, len(request.Extras)), make([]int, len(request.Extras))
	place := func(i int, allowed func(*bin) bool) {
		if b := slices.IndexFunc(bins, func(b *bin) bool { return allowed(b) && b.room >= sizes[i] }); b >= 0 {
			homes[i] = bins[b]
			homes[i].room -= sizes[i] + len(",")
			split.Slots[digests[i]] = homes[i].slot
		}
	}
	for i, statement := range request.Extras {
		digests[i], sizes[i] = digest(statement, request.InlineRoom > 0), Size(statement)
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
		p := Policy{Slot: b.slot, Managed: b.slot != inlineSlot}
		for i, home := range homes {
			if home == b {
				p.Statements = append(p.Statements, request.Extras[i])
			}
		}
		if len(p.Statements) > 0 {
			split.Policies = append(split.Policies, p)
		}
	}
	return split, errs
}

func fitBuiltins(request Request) (split Split, inlineRoom int, errs []FitError) {
	split, inlineRoom = Split{Slots: map[string]string{}}, request.InlineRoom
	for _, builtin := range request.Builtins {
		size := Size(builtin.Document())
		switch need := max(size, builtin.Reserve); {
		case need <= inlineRoom:
			inlineRoom -= need
		case size <= MaxManaged:
			builtin.Managed = true
		default:
			errs = append(errs, FitError{-1, fmt.Sprintf("the %s policy has %d characters; %d are left inline, and a managed policy holds %d. Use fewer instance profiles, KMS keys or image parameters",
				builtin.Slot, size, inlineRoom, MaxManaged)})
		}
		if len(builtin.Statements) > 0 {
			split.Policies = append(split.Policies, builtin.Policy)
		}
	}
	return split, inlineRoom, errs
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

// digest covers the policy type, so that a change of type places everything anew.
func digest(statement Statement, inline bool) string {
	sum := sha256.Sum256(fmt.Append(encode(statement, ""), inline))
	return hex.EncodeToString(sum[:8])
}
