package input

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// Parse returns a Loader that has just one file. That is the slow part, and may run in parallel.
// A file in a folder may hold nothing for us, or be commented out. One that was named should not.
func Parse(name string, data []byte, inFolder bool) *Loader {
	var l Loader
	docs := yamldoc.Parse(name, data, &l.Report)
	for _, doc := range withoutLists(docs) {
		l.addDocument(doc)
	}
	switch at := (problem.Location{File: name}); {
	case len(l.Report.Errors)+len(l.Report.Warnings) > 0:
	case len(docs) == 0 && (!inFolder || !bytes.ContainsRune(data, '#')):
		l.Report.Error("empty-file", at, "the file is empty, or holds only comments; did the command that wrote it fail?")
	case !inFolder && len(l.clusters)+len(l.groups)+len(l.configs)+len(l.facts)+len(l.crds) == 0:
		l.Report.Warn("gave-nothing", at, "this file gave nothing: it has no Cluster, InstanceGroup, %s, %s or CRD of Karpenter's", api.ConfigKind, api.FactsKind)
	}
	return &l
}

// ParseEncoded is Parse for a Go value that was written out as YAML. Nobody has seen that text, so its problems name no line.
func ParseEncoded(name string, data []byte) *Loader {
	var l Loader
	if doc := yamldoc.ParseEncoded(name, data, &l.Report); doc.Written() {
		l.addDocument(doc)
	}
	return &l
}

// Add takes in the files of another Loader.
func (l *Loader) Add(f *Loader) {
	l.Report.Add(&f.Report)
	l.clusters = append(l.clusters, f.clusters...)
	l.groups = append(l.groups, f.groups...)
	l.configs = append(l.configs, f.configs...)
	l.facts = append(l.facts, f.facts...)
	l.crds = append(l.crds, f.crds...)
}

func (l *Loader) addDocument(doc yamldoc.Place) {
	kind := doc.Key("kind").Text()
	group, _, _ := strings.Cut(doc.Key("apiVersion").Text(), "/")
	switch {
	case !doc.IsMap():
		l.Report.Error("not-an-object", doc, "this is text, not an object; kops and kubectl print objects with `-o yaml`")
	case isFused(doc):
		at := doc.Key("kind")
		if doc.Repeated("apiVersion") {
			at = doc.Key("apiVersion")
		}
		l.Report.Error("fused-documents", at, "a second object starts here; put a line with --- before it")
	case kind == "" && (strings.HasPrefix(group, "kops") || doc.Key("spec").Written()):
		l.Report.Error("no-kind", doc.Key("kind"), "this object has no kind; add one, or remove a stray --- that cuts it off")
	case isMeantAsOurs(doc, group, kind):
		l.addOwn(doc, kind)
	case group == "kops.k8s.io" || group == "kops":
		l.addKops(doc, kind)
	case group == "apiextensions.k8s.io":
		l.addCRD(doc)
	default:
		l.passOver(doc, group, kind)
	}
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// isMeantAsOurs allows for misspellings, since a config that is passed over costs a cluster its pools.
func isMeantAsOurs(doc yamldoc.Place, group, kind string) bool {
	letters := func(text string) string { return withoutSeparators.Replace(strings.ToLower(text)) }
	return strings.Contains(letters(group), "kopskarpenter") || strings.HasPrefix(letters(kind), letters(api.ConfigKind)) ||
		strings.Contains(letters(kind), "karpenter") && (doc.Path("spec.nodePools").IsMap() || doc.Path("spec.interruption").IsMap()) ||
		strings.EqualFold(kind, api.FactsKind) && (group == "" || strings.Contains(group, "karpenter") || strings.Contains(group, "kops"))
}

func isMeantAsKops(group, kind string) bool {
	return strings.EqualFold(kind, "InstanceGroup") || strings.EqualFold(kind, "Cluster") && (group == "" || strings.Contains(group, "kops"))
}

func isOfKarpenterV0(group, kind string) bool {
	return strings.HasPrefix(group, "karpenter.") && slices.Contains([]string{"Provisioner", "AWSNodeTemplate", "Machine"}, kind)
}

// isFused reports whether a document is two objects, with no --- between them.
func isFused(doc yamldoc.Place) bool { return doc.Repeated("kind") || doc.Repeated("apiVersion") }

// withoutLists puts their items in the place of lists, and of a List, a NodePoolList or the like, as kubectl prints them.
// Two fused Lists stay as they are, since only the items of the second could be seen.
func withoutLists(docs []yamldoc.Place) (objects []yamldoc.Place) {
	for _, doc := range docs {
		switch items := doc.Key("items"); {
		case doc.IsList():
			objects = append(objects, withoutLists(doc.Documents())...)
		case strings.HasSuffix(doc.Key("kind").Text(), "List") && items.Written() && !isFused(doc):
			objects = append(objects, withoutLists(items.Documents())...)
		default:
			objects = append(objects, doc)
		}
	}
	return objects
}

// passOver lets other kinds of object by, but for those that the user surely meant us to read.
func (l *Loader) passOver(doc yamldoc.Place, group, kind string) {
	switch {
	case isOfKarpenterV0(group, kind):
		l.Report.Error("karpenter-v0", doc.Key("kind"), "%s is from Karpenter v0, and Karpenter v1 has no such kind; describe the nodes with an InstanceGroup, and tune its pool under spec.nodePools of a %s", kind, api.ConfigKind)
	case kind == "NodePool" || kind == "EC2NodeClass":
		l.Report.Warn("not-read", doc.Key("kind"), "this %s is not read; to ship it, put it under spec.nodePools of a %s, which `kops-karpenter import` can write for you", kind, api.ConfigKind)
	case kind == kube.NodeOverlay || kind == kube.CapacityBuffer:
		l.Report.Warn("not-read", doc.Key("kind"), "this %s is not read; to ship it, list it under spec.objects of a %s", kind, api.ConfigKind)
	case isMeantAsKops(group, kind):
		l.Report.Error("wrong-api-version", doc.Key("apiVersion"), "%q is not kops's; write kops.k8s.io/v1alpha2", doc.Key("apiVersion").Text())
	case kind == "":
		l.Report.Warn("not-read", doc, "this document has no kind, and is not read")
	}
}

// What follows serves import, which reads some documents of a file itself and leaves the rest to the Loader.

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
		isFused(doc) && doc.Key("items").Written() || kind == kube.CRD && release.IsKarpenterCRD(doc.Path("metadata.name").Text())
}
