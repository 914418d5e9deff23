package importer

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
)

// A rendering is what the generator makes of the config's text.
type rendering struct {
	*contents.Package
	warnings []generator.Problem
	// text is the config that was rendered.
	text   []byte
	byName map[[2]string]*kube.Object
}

func (r *rendering) find(kind, name string) *kube.Object {
	return r.byName[[2]string{kind, name}]
}

// render renders the config as it now is. It returns the generator's problems at their places in the input.
func (im *importer) render(ctx context.Context) error {
	text, err := im.config.textToRender()
	if err != nil || im.rendered != nil && bytes.Equal(text, im.rendered.text) {
		return err
	}
	result, err := im.generate(ctx, text)
	if refused, ok := errors.AsType[generator.Problems](err); ok {
		for _, p := range refused {
			im.report.Errors = append(im.report.Errors, im.config.locate(p))
		}
		return problem.Sorted(im.report.Errors)
	}
	if err != nil {
		return err
	}
	parsed, err := contents.Parse(result.Package)
	if err != nil {
		return err
	}
	im.rendered = &rendering{parsed, result.Warnings, text, map[[2]string]*kube.Object{}}
	for _, object := range parsed.Objects {
		im.rendered.byName[[2]string{object.GetKind(), object.GetName()}] = object
	}
	return nil
}

func (im *importer) generate(ctx context.Context, text []byte) (_ *generator.Result, err error) {
	sources := slices.Concat(im.found.rest, im.config.inheritsFrom, []generator.Source{{Name: fileName, Data: text}})
	var inputs []*generator.Input
	if im.Stored != nil {
		inputs, err = gather.Query{Files: gather.Scan(sources), Options: im.Options}.Inputs(ctx, im.Stored)
	} else {
		inputs, err = generator.Load(sources...)
	}
	if err != nil {
		return nil, err
	}
	for _, in := range inputs {
		if in.ClusterName() == im.Name {
			im.Options(in)
			return generator.Generate(in)
		}
	}
	return nil, errNoCluster
}
