package statetest

import (
	"context"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Config returns a config with a spec.
func Config(spec string) string {
	return "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec: " + spec + "\n"
}

// Files returns a config file with a spec, or no file if that is empty.
func Files(spec string) []generator.Source {
	if spec == "" {
		return nil
	}
	return []generator.Source{{Name: "addon.yaml", Data: []byte(Config(spec))}}
}

// Render renders the cluster from the store, with a config's spec or, if that is empty, the stored config.
func (s *Store) Render(spec string, options ...func(*generator.Input)) *addons.Package {
	s.t.Helper()
	return s.RenderFiles(Files(spec), options...)
}

// RenderFiles renders the cluster from files and the store.
func (s *Store) RenderFiles(files []generator.Source, options ...func(*generator.Input)) *addons.Package {
	s.t.Helper()
	p, err := s.Renderer(files, options...)(s.t.Context(), s.Open())
	s.check(err)
	return p
}

// Renderer returns what renders a cluster from files and the store.
func (s *Store) Renderer(files []generator.Source, options ...func(*generator.Input)) func(context.Context, *state.Cluster) (*addons.Package, error) {
	return func(ctx context.Context, c *state.Cluster) (*addons.Package, error) {
		inputs, err := gather.Query{Files: gather.Scan(files), Options: func(in *generator.Input) {
			for _, option := range options {
				option(in)
			}
		}}.Inputs(ctx, c)
		if err != nil {
			return nil, err
		}
		inputs[0].KopsAddon = nil // the one in this store has no CRDs
		result, err := generator.Generate(inputs[0])
		if err != nil {
			return nil, err
		}
		return result.Package, nil
	}
}
