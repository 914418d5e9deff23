package input

import (
	"reflect"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// This file serves import, which reads some documents of a file itself and leaves the rest to the Loader.

// A Piece is the text between two document markers of a file.
type Piece struct {
	yamldoc.Section
	// Objects has one document, or the items of a List.
	Objects []yamldoc.Place
}

// Pieces cuts a file into its documents. One that it cannot read goes to the report.
func Pieces(file string, data []byte, report *problem.Report) (pieces []Piece) {
	for _, section := range yamldoc.Sections(file, data, report) {
		pieces = append(pieces, Piece{section, withoutLists(section.Documents)})
	}
	return pieces
}

func withoutLists(docs []yamldoc.Place) []yamldoc.Place {
	var objects []yamldoc.Place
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

// Fields reads a place as the config reads a value of the type T, and returns just what is written there.
func Fields[T any](at yamldoc.Place, report *problem.Report) map[string]any {
	fields := map[string]any{}
	if !at.Written() || at.IsNull() {
		return fields
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(ownDecoder.JSON(at, reflect.TypeFor[T](), report), &fields); err != nil {
		report.Error("wrong-type", at, "%v", err)
	}
	if fields == nil {
		return map[string]any{}
	}
	return fields
}

// IsConfig reports whether a document is a config that this release reads.
func IsConfig(doc yamldoc.Place) bool {
	return doc.Key("kind").Text() == api.ConfigKind && doc.Key("apiVersion").Text() == api.Version
}

// Reads reports whether the Loader reads a document, or refuses it as a mistaken form of one that it reads.
func Reads(doc yamldoc.Place) bool {
	kind := doc.Key("kind").Text()
	group, _, _ := strings.Cut(doc.Key("apiVersion").Text(), "/")
	return strings.HasPrefix(group, "kops") || isMeantAsKops(group, kind) || isMeantAsOurs(doc, group, kind) || isOfKarpenterV0(group, kind) ||
		kind == kube.CRD && release.IsKarpenterCRD(doc.Path("metadata.name").Text())
}
