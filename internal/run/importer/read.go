package importer

import (
	"context"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// found is the input, sorted by who reads it.
type found struct {
	objects []*object
	byName  map[[2]string]*object
	// live says that the objects are all that the cluster has.
	live    bool
	values  values
	configs []configFile
	// crdRelease is the Helm release that holds the CRDs, and gitOps the tool whose repository the files seem to be. Either may be empty.
	crdRelease state.HelmRelease
	gitOps     deliverer
	// rest is for the generator.
	rest []generator.Source
}

type configFile struct {
	at     yamldoc.Place
	source generator.Source
}

func (f configFile) cluster() string { return f.at.Path("metadata.name").Text() }

func (f *found) ofKind(kind string) []*object {
	return lists.Filter(f.objects, func(o *object) bool { return o.GetKind() == kind })
}

func (f *found) find(kind, name string) *object { return f.byName[[2]string{kind, name}] }

// readStore finds the cluster's groups, and the config that is in force.
func (im *importer) readStore(ctx context.Context) error {
	sources := im.found.rest
	if im.Stored != nil {
		configs := lists.Map(im.found.configs, func(file configFile) generator.Source { return file.source })
		stored, err := gather.Sources(ctx, im.Stored, gather.Scan(slices.Concat(sources, configs)))
		if err != nil {
			return err
		}
		for _, source := range stored {
			for _, piece := range input.Pieces(source.Name, source.Data, &problem.Report{}) {
				if len(piece.Objects) == 1 && input.IsConfig(piece.Objects[0]) {
					im.found.configs = append(im.found.configs, configFile{piece.Objects[0], source})
				}
			}
		}
		sources = slices.Concat(sources, stored)
	}
	files := gather.Scan(sources)
	im.report.Errors = append(im.report.Errors, files.Report.Errors...)
	if contents := files.Contents(im.Name); contents.Cluster != nil {
		im.cluster = &contents
	}
	im.startConfig()
	return nil
}

// readCluster reads the live objects, unless the files hold some.
func (im *importer) readCluster(ctx context.Context) error {
	switch {
	case im.cluster == nil:
		return errNoCluster
	case len(im.found.objects) > 0, im.Stored == nil && im.found.values.given():
		return nil
	case im.Stored == nil:
		return problem.New("nothing-to-import", "the files hold no NodePool, EC2NodeClass, NodeOverlay or values of the Helm chart; "+
			"add yours with -f, or pass --state to read them from the cluster\n%s", strings.TrimSpace(im.Describe()))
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
		if im.takeObject(placeOf(kube.IDOf(live).String(), bare.Object, &im.report)) {
			im.found.find(live.GetKind(), live.GetName()).SetManagedFields(live.GetManagedFields())
		}
	}
	im.Account[ReadObjects] = []string{"the cluster"}
	return im.readRelease(setup)
}

// placeOf turns fields that were not read from a file into a document, whose problems have a name and no line.
func placeOf(name string, fields map[string]any, report *problem.Report) yamldoc.Place {
	data, err := kube.MarshalValue(fields)
	if err != nil {
		report.Error("wrong-type", problem.Location{File: name}, "%v", err)
	}
	return yamldoc.ParseEncoded(name, data, report)
}
