package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// found is the input, sorted by who reads it.
type found struct {
	objects []*object
	// live says that the objects are all that the cluster has.
	live    bool
	values  values
	configs []configFile
	// rest is for the generator.
	rest []generator.Source
}

type configFile struct {
	at     input.Place
	source generator.Source
}

func (f configFile) cluster() string { return f.at.Path("metadata.name").Text() }

func (f *found) ofKind(kind string) []*object {
	return slices.DeleteFunc(slices.Clone(f.objects), func(o *object) bool { return o.GetKind() != kind })
}

func (f *found) find(kind, name string) *object {
	for _, o := range f.objects {
		if o.GetKind() == kind && o.GetName() == name {
			return o
		}
	}
	return nil
}

// Clusters names the Clusters in the files.
func Clusters(files []generator.Source) []string { return gather.Scan(files).Clusters() }

func (im *importer) readFiles(context.Context) error {
	for _, file := range im.Files {
		im.sortFile(file)
	}
	if im.report.Failed() {
		return nil
	}
	files := gather.Scan(im.found.rest)
	switch names := files.Clusters(); {
	case im.Name != "":
		return files.Check(im.Name)
	case len(names) > 1:
		return fmt.Errorf("the files hold the clusters %s; choose one with --name", strings.Join(names, ", "))
	case len(names) == 1:
		im.Name = names[0]
	}
	return nil
}

// sortFile takes from a file what is to be imported, and the configs. The rest keeps its line numbers.
func (im *importer) sortFile(file generator.Source) {
	var report input.Report
	pieces := input.Pieces(file.Name, file.Data, &report)
	im.report.Errors = append(im.report.Errors, report.Errors...)
	var rest []input.Piece
	for _, piece := range pieces {
		others := slices.DeleteFunc(slices.Clone(piece.Objects), im.take)
		switch {
		case len(piece.Objects) == 1 && len(others) == 1 && input.IsConfig(others[0]):
			im.found.configs = append(im.found.configs, configFile{others[0], generator.Source{Name: file.Name, Data: piece.Data()}})
		case len(others) > 0:
			rest = append(rest, piece)
		}
	}
	if len(rest) == len(pieces) {
		im.found.rest = append(im.found.rest, file)
		return
	}
	for _, piece := range rest {
		im.found.rest = append(im.found.rest, generator.Source{Name: file.Name, Data: piece.Data()})
	}
}

// take reads a document if it is one to import, and reports whether it is.
func (im *importer) take(doc input.Place) bool {
	if holdsValues(doc) {
		im.found.values.add(doc)
		return true
	}
	if specReaders[doc.Key("kind").Text()] == nil || !strings.HasPrefix(doc.Key("apiVersion").Text(), "karpenter.") {
		return false
	}
	if doc.Repeated("kind") {
		im.report.Errorf(doc.Key("kind"), "a second object starts here; put a line with --- before it")
		return true
	}
	o := readObject(doc, &im.report)
	if first := im.found.find(o.GetKind(), o.GetName()); first != nil {
		im.report.Errorf(doc.Path("metadata.name"), "%s is also at %s; keep one", o, first.at)
	}
	im.found.objects = append(im.found.objects, o)
	return true
}

// readStore finds the cluster's groups, and the config that is in force.
func (im *importer) readStore(ctx context.Context) error {
	sources := im.found.rest
	if im.Stored != nil {
		stored, err := gather.Sources(ctx, im.Stored, gather.Scan(slices.Concat(sources, im.found.configSources())))
		if err != nil {
			return err
		}
		for _, source := range stored {
			for _, piece := range input.Pieces(source.Name, source.Data, &input.Report{}) {
				if len(piece.Objects) == 1 && input.IsConfig(piece.Objects[0]) {
					im.found.configs = append(im.found.configs, configFile{piece.Objects[0], source})
				}
			}
		}
		sources = slices.Concat(sources, stored)
	}
	var loader input.Loader
	for _, source := range sources {
		loader.Add(input.Parse(source.Name, source.Data))
	}
	im.report.Errors = append(im.report.Errors, loader.Report.Errors...)
	if contents := loader.Contents(im.Name); contents.Cluster != nil {
		im.cluster = &contents
	}
	im.startConfig()
	return nil
}

func (f *found) configSources() []generator.Source {
	var sources []generator.Source
	for _, file := range f.configs {
		sources = append(sources, file.source)
	}
	return sources
}

// readCluster reads the live objects, unless the files hold some.
func (im *importer) readCluster(ctx context.Context) error {
	switch {
	case im.cluster == nil:
		return errNoCluster
	case len(im.found.objects) > 0, im.Stored == nil && im.found.values.given():
		return nil
	case im.Stored == nil:
		return errors.New("the files hold no NodePool, EC2NodeClass, NodeOverlay or values of the Helm chart; add yours with -f, or pass --state to read them from the cluster")
	}
	im.Stored.ReachThrough(im.Access)
	s, _, err := state.Read(ctx, im.Stored.Sources(), state.ForImport())
	if err != nil {
		return err
	}
	setup := s.Setup.Value
	if setup == nil {
		return s.Setup.Err
	}
	im.found.live = true
	for _, live := range setup.Objects {
		// The status and the field managers can have keys that are too long for a file.
		bare := live.DeepCopy()
		bare.SetManagedFields(nil)
		delete(bare.Object, "status")
		data, err := kube.Marshal(bare)
		if err != nil {
			return err
		}
		if im.take(input.PlaceOfEncoded(kube.IDOf(live).String(), data, &im.report)) {
			im.found.find(live.GetKind(), live.GetName()).SetManagedFields(live.GetManagedFields())
		}
	}
	return im.readRelease(setup)
}
