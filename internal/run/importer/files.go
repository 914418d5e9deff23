package importer

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
)

// This file sorts the documents of the files by who reads them. A GitOps folder holds much else, so it also accounts for each file.

// A Use is what import has made of a document, in the words of its account.
type Use string

// The uses of a document that is read.
const (
	ReadObjects Use = "pools, classes and overlays"
	ReadValues  Use = "Karpenter's values or version"
	ReadSpecs   Use = "specs, configs, facts and CRDs"
)

// The reasons why a document is skipped.
const (
	SkippedKind      Use = "other kinds of object"
	SkippedValues    Use = "values that nothing marks as Karpenter's (name one with -f if it is)"
	SkippedCluster   Use = "Karpenter's values for another cluster"
	SkippedEmpty     Use = "empty, or only comments"
	SkippedEncrypted Use = "encrypted"
	SkippedNotYAML   Use = "not YAML, such as a chart's templates"
)

// These list the uses in the order of the account.
var (
	Read    = []Use{ReadObjects, ReadValues, ReadSpecs}
	Skipped = []Use{SkippedKind, SkippedValues, SkippedCluster, SkippedEmpty, SkippedEncrypted, SkippedNotYAML}
)

// A document is one object of a file, or the whole of a values file.
type document struct {
	yamldoc.Place
	file *generator.Source
	// use is empty for a document that nothing has taken yet.
	use Use
}

func (d *document) kind() string { return d.Key("kind").Text() }

func (d *document) name() string { return d.Path("metadata.name").Text() }

func (d *document) isEncrypted() bool { return d.Path("sops.mac").Written() }

func (im *importer) readFiles(context.Context) error {
	var docs []*document
	for i := range im.Files {
		docs = append(docs, im.sortFile(&im.Files[i])...)
	}
	if im.report.Failed() {
		return nil
	}
	files := gather.Scan(im.found.rest)
	switch names := files.ClusterNames(); {
	case im.Name != "":
		if err := files.Check(im.Name); err != nil {
			return err
		}
	case len(names) > 1:
		return fmt.Errorf("the files hold the clusters %s; choose one with --name", strings.Join(names, ", "))
	case len(names) == 1:
		im.Name = names[0]
	}
	im.findValues(docs)
	im.checkKustomizations(docs)
	im.warnOfGitOps(docs)
	im.account(docs)
	return nil
}

// looksWanted matches a file that is likely to hold something to import, so that failing to parse it must stop the import.
var looksWanted = regexp.MustCompile(`(?m)^[^#\n]*\b(kind"?: *"?(NodePool|EC2NodeClass|NodeOverlay|KarpenterAddon|InstanceGroup|Facts)\b|kops\.k8s\.io/v1|interruptionQueue"?:|chart"?: *"?karpenter\b)`)

// sortFile takes the objects and the configs from a file, and sets aside for the generator what that reads, with its line numbers.
func (im *importer) sortFile(file *generator.Source) (docs []*document) {
	var syntax problem.Report
	pieces := input.Pieces(file.Name, file.Data, &syntax)
	switch {
	case syntax.Failed() && (!file.InFolder || looksWanted.Match(file.Data) || isNamedForKarpenter(file.Name) && strings.Contains(file.Name, "values")):
		im.report.Add(&syntax)
		return nil
	case syntax.Failed():
		return []*document{{file: file, use: SkippedNotYAML}}
	}
	var rest []generator.Source
	for _, piece := range pieces {
		source, forGenerator := generator.Source{Name: file.Name, Data: piece.Data(), InFolder: true}, false
		for _, at := range piece.Objects {
			doc := &document{Place: at, file: file}
			switch docs = append(docs, doc); {
			case doc.isEncrypted() && strings.Contains(fmt.Sprint(doc.Key("spec").Value()), "ENC["):
				doc.use = SkippedEncrypted
				if isMeantForKarpenter(at) || isKarpentersRelease(doc) {
					im.report.Error("encrypted", doc.Key("sops"), encryptedMessage, file.Name)
				}
			case len(piece.Objects) == 1 && input.IsConfig(at):
				doc.use, im.found.configs = ReadSpecs, append(im.found.configs, configFile{at, source})
			case input.Reads(at) || !file.InFolder && (!at.IsMap() || at.Repeated("kind") || doc.kind() == "" && at.Key("spec").Written()):
				// The generator also knows best what to say of a file that was cut or pasted wrongly.
				doc.use, forGenerator = ReadSpecs, true
			case im.takeObject(at):
				doc.use = ReadObjects
			}
		}
		if forGenerator {
			rest = append(rest, source)
		}
	}
	if len(rest) == len(pieces) && len(rest) > 1 {
		rest = []generator.Source{*file}
	}
	im.found.rest = append(im.found.rest, rest...)
	if len(docs) == 0 {
		return []*document{{file: file, use: SkippedEmpty}}
	}
	return docs
}

const encryptedMessage = "this holds a part of your Karpenter, and is encrypted; decrypt %s in a copy of the folder with `sops --decrypt --in-place`, and pass that"

// isMeantForKarpenter reports whether a document is one of Karpenter's objects. It allows for misspellings, since a pool that is passed over is lost.
func isMeantForKarpenter(doc yamldoc.Place) bool {
	version, kind := strings.ToLower(doc.Key("apiVersion").Text()), doc.Key("kind").Text()
	return strings.HasPrefix(version, "karpenter") || strings.EqualFold(kind, kube.NodeClass) || strings.EqualFold(kind, kube.NodePool) && version == "" ||
		doc.Path("spec.template.spec.nodeClassRef").Written() || doc.Path("spec.amiSelectorTerms").Written()
}

// takeObject reads a document if it is a pool, a class or an overlay, and reports whether it is meant as one.
func (im *importer) takeObject(doc yamldoc.Place) bool {
	switch kind := doc.Key("kind"); {
	case kind.Text() == kube.CapacityBuffer:
		im.notKept("not-imported", kind, "this %s stays in the cluster as it is; to ship it, list it and its PodTemplate under spec.objects", kind.Text())
	case !isMeantForKarpenter(doc) || kind.Text() == kube.NodeClaim:
		return false
	case doc.Repeated("kind"):
		im.report.Error("fused-documents", kind, "a second object starts here; put a line with --- before it")
	case specReaders[kind.Text()] == nil:
		im.report.Error("unknown-kind", kind, "Karpenter has no kind %q; %s", kind.Text(), problem.Suggest(kind.Text(), kube.SortedKeys(specReaders)))
	default:
		o := readObject(doc, &im.report)
		if first := im.found.find(o.GetKind(), o.GetName()); first != nil {
			im.report.Error("duplicate", doc.Path("metadata.name"), "%s is also at %s; keep one, or if one is a patch, pass the output of `kustomize build`", o, first.at)
		}
		im.found.objects, im.found.byName[[2]string{o.GetKind(), o.GetName()}] = append(im.found.objects, o), o
	}
	return true
}

// checkKustomizations refuses a kustomization that patches what is imported, since the files then differ from what the cluster has.
func (im *importer) checkKustomizations(docs []*document) {
	for _, doc := range docs {
		for _, key := range []string{"patches", "patchesJson6902", "patchesStrategicMerge", "replacements", "spec.patches"} {
			at := doc.Path(key)
			text := fmt.Sprint(at.Value())
			patches := func(o *object) bool { return strings.Contains(text, o.GetKind()) }
			patchesRelease := strings.Contains(text, "HelmRelease") && strings.Contains(text, "karpenter") && im.found.values.given()
			if doc.use != ReadSpecs && at.IsList() && (patchesRelease || slices.ContainsFunc(im.found.objects, patches)) {
				im.report.Error("kustomized", at, "this changes what is imported, and import does not run kustomize; pass the output of `kustomize build` or `flux build` in place of the folder")
			}
		}
	}
}

// account records what became of each file, and warns of one that was named and gave nothing.
func (im *importer) account(docs []*document) {
	im.Account = map[Use][]string{}
	gave := map[*generator.Source]bool{}
	for _, doc := range docs {
		switch {
		case doc.use != "":
		case doc.isEncrypted():
			doc.use = SkippedEncrypted
		case doc.IsMap() && doc.kind() == "" && !doc.Key("op").Written(): // which is a step of a JSON patch
			doc.use = SkippedValues
		default:
			doc.use = SkippedKind
		}
		im.Account[doc.use] = slices.Compact(append(im.Account[doc.use], doc.file.Name))
		gave[doc.file] = gave[doc.file] || slices.Contains(Read, doc.use)
	}
	for _, doc := range docs {
		if !gave[doc.file] && !doc.file.InFolder {
			im.report.Warn("gave-nothing", problem.Location{File: doc.file.Name}, "this file gave nothing: it has no pool, class, overlay or spec, and no values of Karpenter's chart")
		}
	}
}
