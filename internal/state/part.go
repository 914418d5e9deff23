package state

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// A Part is one piece of the State, in one of three conditions:
//
//	present           Value is set
//	verified absent   Value is zero, and Err is nil
//	unknown           Err says why
//
// Look at Err first. The zero Value of an unknown Part is no evidence of anything.
type Part[T any] struct {
	Value T
	Err   error
}

// errNotRead is the condition of each part until it is read.
var errNotRead = errors.New("this command does not read it")

// unread returns a State of which every part is unknown.
func unread(cluster string) *State {
	s := &State{Cluster: names.Cluster(cluster)}
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		if field.Kind() == reflect.Struct && field.FieldByName("Err").IsValid() {
			field.FieldByName("Err").Set(reflect.ValueOf(errNotRead))
		}
	}
	return s
}

// part wraps the outcome of a read. It drops half a value, which could pass for the whole.
func part[T any](source string, value T, err error) Part[T] {
	if err != nil {
		return Part[T]{Err: fmt.Errorf("%s: %w", source, err)}
	}
	return Part[T]{Value: value}
}

// after makes a read only if the one that it builds on went well.
func after[T any](earlier error, source string, read func() (T, error)) Part[T] {
	if earlier != nil {
		return Part[T]{Err: earlier}
	}
	value, err := read()
	return part(source, value, err)
}
