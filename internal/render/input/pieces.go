package input

import (
	"reflect"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/kops-karpenter/kops-karpenter/api"
)

// This file serves import, which reads some documents of a file itself and leaves the rest to the Loader.

// A Piece is the text between two document markers of a file.
type Piece struct {
	// Objects has one document, or the items of a List.
	Objects []Place

	chunk chunk
}

// Data returns the piece as a file of its own, in which each line has the number that it had.
func (p Piece) Data() []byte {
	return []byte(strings.Repeat("\n", p.chunk.linesBefore) + p.chunk.text)
}

// Pieces cuts a file into its documents. One that it cannot read goes to the report.
func Pieces(file string, data []byte, report *Report) []Piece {
	var pieces []Piece
	(&builder{file: file, report: report}).eachChunk(data, func(c chunk, docs []Place) {
		if objects := withoutLists(docs); len(docs) > 0 {
			pieces = append(pieces, Piece{objects, c})
		}
	})
	return pieces
}

func withoutLists(docs []Place) []Place {
	var objects []Place
	for _, doc := range docs {
		switch {
		case doc.IsList():
			objects = append(objects, withoutLists(doc.Documents())...)
		case isListObject(doc):
			objects = append(objects, withoutLists(doc.Key("items").Documents())...)
		default:
			objects = append(objects, doc)
		}
	}
	return objects
}

// PlaceOfEncoded reads a Go value that was written out as YAML. Nobody has seen that text, so its problems name no line.
func PlaceOfEncoded(name string, data []byte, report *Report) Place {
	docs := ParseYAML(name, data, report)
	if len(docs) == 0 {
		return Place{file: name}
	}
	docs[0].line = 0
	docs[0].node.forgetLines()
	return docs[0]
}

// Value returns what is written at a place, as maps, lists and single values. Templates in it are ordinary text.
func (p Place) Value() any {
	if !p.Written() {
		return nil
	}
	return walk{&Decoder{}, &Report{}}.value(p, anyType, true)
}

// Fields reads a place as the config reads a value of the type T, and returns just what is written there.
func Fields[T any](at Place, report *Report) map[string]any {
	fields := map[string]any{}
	if !at.Written() || at.is(null) {
		return fields
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(ownDecoder.JSON(at, reflect.TypeFor[T](), report), &fields); err != nil {
		report.Errorf(at, "%v", err)
	}
	if fields == nil {
		return map[string]any{}
	}
	return fields
}

// IsConfig reports whether a document is a config that this release reads.
func IsConfig(doc Place) bool {
	return doc.Key("kind").Text() == api.ConfigKind && doc.Key("apiVersion").Text() == api.Version
}
