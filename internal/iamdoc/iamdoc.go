// Package iamdoc reads the statements of IAM and resource policies, in each form that AWS takes.
package iamdoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Statement is a statement of any kind of policy.
type Statement struct {
	Sid, Effect             string
	Action, NotAction       Values
	Resource, NotResource   Values
	Principal, NotPrincipal Principals
	Condition               map[string]map[string]Values
}

// Values is one string, number or boolean, or a list of them. It is kept sorted.
type Values []string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Values) UnmarshalJSON(data []byte) error {
	for _, raw := range OneOrMany(data) {
		var item any
		if err := Decode(raw, &item); err != nil {
			return err
		}
		switch item.(type) {
		case string, bool, json.Number:
			*v = append(*v, fmt.Sprint(item))
		default:
			return errors.New("not a value")
		}
	}
	if *v = slices.Compact(slices.Sorted(slices.Values(*v))); len(*v) == 0 {
		return errors.New("no values")
	}
	return nil
}

// Principals holds "*", or entries such as "Service events.amazonaws.com".
type Principals []string

// UnmarshalJSON implements json.Unmarshaler.
func (p *Principals) UnmarshalJSON(data []byte) error {
	if string(data) == `"*"` {
		*p = Principals{"*"}
		return nil
	}
	var byType map[string]Values
	if err := json.Unmarshal(data, &byType); err != nil {
		return err
	}
	for kind, names := range byType {
		for _, name := range names {
			*p = append(*p, kind+" "+name)
		}
	}
	if *p = slices.Compact(slices.Sorted(slices.Values(*p))); len(*p) == 0 {
		return errors.New("no principals")
	}
	return nil
}

// Has reports whether a name is among the principals, of whatever type.
func (p Principals) Has(name string) bool {
	return slices.ContainsFunc(p, func(entry string) bool {
		_, listed, typed := strings.Cut(entry, " ")
		return !typed || listed == "*" || listed == name
	})
}

// OneOrMany returns the items of a list, which IAM lets one write as its only item.
func OneOrMany(data json.RawMessage) []json.RawMessage {
	var many []json.RawMessage
	if len(data) > 0 && json.Unmarshal(data, &many) != nil {
		return []json.RawMessage{data}
	}
	return many
}

// Decode refuses unknown fields, and keeps the digits of an account that is written as a number.
func Decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	return decoder.Decode(into)
}
