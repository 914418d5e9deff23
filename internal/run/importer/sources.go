package importer

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/kops/third_party/forked/helmstrvals"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// This file finds Karpenter's values and version among the documents, wherever a deployment tool keeps them.

// An installation is what one document says of Karpenter's chart.
type installation struct {
	doc *document
	// version is that of the chart, and may not be written.
	version yamldoc.Place
	// layers are the values, in the order in which the tool gives them to Helm.
	layers []yamldoc.Place
	rank   rank
}

// A rank orders the installations: the values of a higher one win. Two of one rank in a folder have no order, and must agree.
type rank int

const (
	baseValues   rank = iota // values.yaml in a folder
	otherValues              // such as values-prod.yaml
	fullRelease              // a HelmRelease, an Application or the like
	releasePatch             // a HelmRelease that names no chart
	namedFile                // these keep the order of the -f flags
)

// A finder reads the installations in some documents, and follows their references to other documents.
type finder struct {
	docs   []*document
	report *problem.Report
	// unread has the references to values that are not among the documents.
	unread []yamldoc.Place
}

// findValues lays the values of all Karpenter's installations over each other.
func (im *importer) findValues(docs []*document) {
	f := &finder{docs: docs, report: &im.report}
	var all []*installation
	// A tool's own document goes first, since it claims the values files that it names.
	for _, read := range []func(*document) *installation{f.helmRelease, f.application, f.listedChart, f.valuesFile} {
		for _, doc := range docs {
			if doc.use != "" {
				continue
			}
			if found := read(doc); found != nil {
				if found.doc, doc.use = doc, ReadValues; !doc.file.InFolder {
					found.rank = namedFile
				}
				all = append(all, found)
			}
		}
	}
	all = forCluster(all, im.Name)
	slices.SortFunc(all, func(a, b *installation) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), slices.Index(docs, a.doc)-slices.Index(docs, b.doc))
	})
	for i, found := range all {
		for _, earlier := range all[:i] {
			if earlier.rank == found.rank && found.rank != namedFile {
				f.checkAgree(earlier, found)
			}
		}
		for _, layer := range found.layers {
			im.found.values.add(layer)
		}
		if found.version.Text() != "" {
			im.found.values.chartVersion = found.version
		}
	}
	for _, at := range f.unread {
		im.report.Error("values-not-found", at, "these values of Karpenter's are not among the files, or are encrypted; add them with -f, as a plain values file")
	}
	im.findDeployment(docs)
}

// forCluster leaves out the installations in a folder that name another cluster, if some name this one.
func forCluster(all []*installation, cluster string) []*installation {
	if !slices.ContainsFunc(all, func(found *installation) bool { return found.cluster() == cluster }) {
		return all
	}
	return slices.DeleteFunc(all, func(found *installation) bool {
		// The base that others are laid over may name any cluster.
		isBase := found.rank == baseValues && slices.ContainsFunc(all, func(other *installation) bool {
			return other != nil && other.cluster() == cluster && filepath.Dir(other.doc.file.Name) == filepath.Dir(found.doc.file.Name)
		})
		if name := found.cluster(); name == "" || name == cluster || found.rank == namedFile || isBase {
			return false
		}
		found.doc.use = SkippedCluster
		return true
	})
}

func (found *installation) cluster() (name string) {
	for _, layer := range found.layers {
		name = cmp.Or(valuesIn(layer).Path("settings.clusterName").Text(), name)
	}
	return name
}

// checkAgree refuses two installations that have no order, and that give one value differently.
func (f *finder) checkAgree(a, b *installation) {
	var compare func(x, y yamldoc.Place)
	compare = func(x, y yamldoc.Place) {
		switch {
		case x.IsMap() && y.IsMap():
			for _, key := range y.Keys() {
				compare(x.Key(key), y.Key(key))
			}
		case x.Written() && y.Written() && fmt.Sprint(x.Value()) != fmt.Sprint(y.Value()):
			f.report.Error("values-disagree", y, "this has another value at %s; name this cluster's files with -f, in the order in which Helm gets them", x)
		}
	}
	compare(a.version, b.version)
	for _, x := range a.layers {
		for _, y := range b.layers {
			compare(x, y)
		}
	}
}

// chartName returns the last part of a chart's name, path or URL.
func chartName(at yamldoc.Place) string { return filepath.Base(at.Text()) }

const karpenterChart, crdChart = "karpenter", "karpenter-crd"

func isKarpentersRelease(doc *document) bool {
	return doc.kind() == "HelmRelease" && strings.Contains(doc.name(), karpenterChart)
}

// find returns the document of a kind that has a name, or nil.
func find(docs []*document, kind, name string) *document {
	return lists.First(docs, func(doc *document) bool { return doc.kind() == kind && doc.name() == name })
}

// chartOf returns the name and the version of a HelmRelease's chart, and the document that holds them.
// If that is not among the documents, the name is the best guess.
func chartOf(release *document, docs []*document) (name string, version yamldoc.Place, in *document) {
	reference := release.Path("spec.chartRef")
	switch source := find(docs, reference.Key("kind").Text(), reference.Key("name").Text()); {
	case release.Path("spec.chart.spec.chart").Written():
		return chartName(release.Path("spec.chart.spec.chart")), release.Path("spec.chart.spec.version"), release
	case !reference.Written() || source == nil:
		return cmp.Or(reference.Key("name").Text(), release.name()), release.Path("spec.chart.spec.version"), release
	case source.kind() == "OCIRepository" && source.Path("spec.ref.semver").Written():
		return chartName(source.Path("spec.url")), source.Path("spec.ref.semver"), source
	case source.kind() == "OCIRepository":
		return chartName(source.Path("spec.url")), source.Path("spec.ref.tag"), source
	default:
		return chartName(source.Path("spec.chart")), source.Path("spec.version"), source
	}
}

// helmRelease reads a HelmRelease of Flux.
func (f *finder) helmRelease(doc *document) *installation {
	if doc.kind() != "HelmRelease" {
		return nil
	}
	name, version, in := chartOf(doc, f.docs)
	if name != karpenterChart {
		return nil
	}
	found := &installation{version: version, rank: fullRelease}
	if in.use = ReadValues; !doc.Path("spec.chart.spec.chart").Written() && !doc.Path("spec.chartRef").Written() {
		found.rank = releasePatch
	}
	if deployed := doc.Path("status.history").Index(0).Key("chartVersion"); deployed.Written() {
		found.version = deployed
	}
	for _, reference := range doc.Path("spec.valuesFrom").Items() {
		found.layers = append(found.layers, f.valuesFrom(reference)...)
	}
	found.layers = append(found.layers, doc.Path("spec.values"))
	if at := doc.Path("spec.postRenderers"); len(at.Items()) > 0 {
		f.report.Warn("post-renderers", at, "these changes to the chart's objects are not read; if you need them, add them to spec.patches")
	}
	return found
}

// valuesFrom follows a HelmRelease's reference to a ConfigMap or a Secret.
func (f *finder) valuesFrom(reference yamldoc.Place) []yamldoc.Place {
	name, key := reference.Key("name").Text(), cmp.Or(reference.Key("valuesKey").Text(), "values.yaml")
	if holder := find(f.docs, reference.Key("kind").Text(), name); holder != nil && !holder.isEncrypted() {
		text := holder.Key(map[string]string{kube.ConfigMap: "data", "Secret": "stringData"}[holder.kind()]).Key(key)
		if target := reference.Key("targetPath"); text.Written() && target.Written() {
			holder.use = ReadValues
			return f.set(text, setFlag(target.Text(), text.Text()))
		} else if text.Written() {
			holder.use = ReadValues
			return f.embedded(text)
		}
	}
	for _, doc := range f.docs {
		for _, generator := range slices.Concat(doc.Key("configMapGenerator").Items(), doc.Key("secretGenerator").Items()) {
			for _, file := range generator.Key("files").Items() {
				asKey, source, renamed := strings.Cut(file.Text(), "=")
				if !renamed {
					asKey, source = filepath.Base(asKey), asKey
				}
				if generator.Key("name").Text() == name && asKey == key {
					return f.file(reference, filepath.Join(filepath.Dir(doc.file.Name), source))
				}
			}
		}
	}
	if reference.Key("optional").Text() != "true" {
		f.missing(reference)
	}
	return nil
}

// application reads an Application of Argo CD, or the template of an ApplicationSet.
func (f *finder) application(doc *document) *installation {
	spec, known := map[string]yamldoc.Place{"Application": doc.Key("spec"), "ApplicationSet": doc.Path("spec.template.spec")}[doc.kind()]
	if !known {
		return nil
	}
	for _, source := range append(spec.Key("sources").Items(), spec.Key("source")) {
		fromRegistry := strings.HasPrefix(source.Key("repoURL").Text(), "oci://") && chartName(source.Key("repoURL")) == karpenterChart && !source.Key("chart").Written()
		if chartName(source.Key("chart")) != karpenterChart && !fromRegistry {
			continue
		}
		found, helm := &installation{version: source.Key("targetRevision"), rank: fullRelease}, source.Key("helm")
		for _, file := range helm.Key("valueFiles").Items() {
			if reference, inRepository, _ := strings.Cut(file.Text(), "/"); strings.HasPrefix(reference, "$") {
				found.layers = append(found.layers, f.file(file, inRepository)...)
			} else if file.Text() != "values.yaml" { // which is the chart's own
				f.missing(file)
			}
		}
		if object := helm.Key("valuesObject"); object.IsMap() {
			found.layers = append(found.layers, object)
		} else {
			found.layers = append(found.layers, f.embedded(helm.Key("values"))...)
		}
		found.layers = append(found.layers, f.parameters(helm.Key("parameters"))...)
		return found
	}
	return nil
}

// listedChart reads Karpenter's entry among the dependencies of a Chart.yaml, the helmCharts of a kustomization or the releases of a helmfile.
func (f *finder) listedChart(doc *document) *installation {
	for _, entry := range slices.Concat(doc.Key("dependencies").Items(), doc.Key("helmCharts").Items(), doc.Key("releases").Items()) {
		if filepath.Base(cmp.Or(entry.Key("chart").Text(), entry.Key("name").Text())) != karpenterChart {
			continue
		}
		found := &installation{version: entry.Key("version"), rank: fullRelease}
		for _, values := range slices.Concat([]yamldoc.Place{entry.Key("valuesFile"), entry.Key("valuesInline")}, entry.Key("additionalValuesFiles").Items(), entry.Key("values").Items()) {
			if values.IsMap() {
				found.layers = append(found.layers, values)
			} else if values.Text() != "" {
				found.layers = append(found.layers, f.file(values, filepath.Join(filepath.Dir(doc.file.Name), values.Text()))...)
			}
		}
		found.layers = append(found.layers, f.parameters(entry.Key("set"))...)
		return found
	}
	return nil
}

// valuesFile reads a plain values file, which nothing marks but its keys and its name.
func (f *finder) valuesFile(doc *document) *installation {
	values, folder := valuesIn(doc.Place), filepath.Dir(doc.file.Name)
	// Naming a file vouches for it, unless it lies in the folder of another application, beside Karpenter's.
	ofNeighbour := slices.ContainsFunc(f.docs, func(other *document) bool {
		return filepath.Dir(other.file.Name) == filepath.Join(folder, "..", karpenterChart)
	})
	vouchedFor := !doc.file.InFolder && !ofNeighbour || isNamedForKarpenter(doc.file.Name) || values != doc.Place
	switch {
	case doc.kind() != "" || doc.Key("apiVersion").Written() || !hasChartsKeys(values) || !vouchedFor && len(karpenterSettings(values)) == 0:
		return nil
	case doc.isEncrypted():
		f.report.Error("encrypted", doc.Key("sops"), encryptedMessage, doc.file.Name)
	}
	if base := filepath.Base(doc.file.Name); base == "values.yaml" || base == "values.yml" {
		return &installation{layers: []yamldoc.Place{values}, rank: baseValues}
	}
	return &installation{layers: []yamldoc.Place{values}, rank: otherValues}
}

func isNamedForKarpenter(file string) bool {
	return strings.Contains(filepath.Base(file), karpenterChart) || filepath.Base(filepath.Dir(file)) == karpenterChart
}

// file returns the values in a file that a document names. The path may be from the root of a repository, so only its end has to match.
func (f *finder) file(reference yamldoc.Place, name string) (layers []yamldoc.Place) {
	found := false
	for _, doc := range f.docs {
		if absolute, _ := filepath.Abs(doc.file.Name); (doc.file.Name == name || strings.HasSuffix(absolute, "/"+name)) && !doc.isEncrypted() {
			if found = true; doc.IsMap() {
				doc.use, layers = ReadValues, append(layers, doc.Place)
			}
		}
	}
	if !found {
		f.missing(reference)
	}
	return layers
}

// missing records a reference that leads nowhere, unless the user has named a values file to stand for it.
func (f *finder) missing(reference yamldoc.Place) {
	if !slices.ContainsFunc(f.docs, func(doc *document) bool { return !doc.file.InFolder && doc.kind() == "" && hasChartsKeys(doc.Place) }) {
		f.unread = append(f.unread, reference)
	}
}

// embedded parses values that are kept as text. It keeps the line numbers of a block that starts below its key.
func (f *finder) embedded(at yamldoc.Place) []yamldoc.Place {
	where := at.Locate()
	return yamldoc.Parse(where.File, []byte(strings.Repeat("\n", where.Line)+at.Text()), f.report)
}

// parameters reads a list whose items each stand for one --set of Helm.
func (f *finder) parameters(list yamldoc.Place) (layers []yamldoc.Place) {
	// The items are read together, since several can each set a field of one item of a list.
	all := lists.Map(list.Items(), func(item yamldoc.Place) string { return setFlag(item.Key("name").Text(), item.Key("value").Text()) })
	return f.set(list, all...)
}

func setFlag(name, value string) string {
	return name + "=" + strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace(value)
}

func (f *finder) set(at yamldoc.Place, flags ...string) []yamldoc.Place {
	fields := map[string]any{}
	if err := helmstrvals.ParseInto(strings.Join(flags, ","), fields); err != nil {
		f.report.Error("bad-parameter", at, "Helm cannot read these parameters; correct their names")
	}
	if len(fields) == 0 {
		return nil
	}
	return []yamldoc.Place{placeOf(at.String(), fields, f.report)}
}
