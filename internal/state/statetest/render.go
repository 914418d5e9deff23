package statetest

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Config returns a config with a spec.
func Config(spec string) string {
	return "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec: " + spec + "\n"
}

// Render renders the cluster from the store, with a config's spec or, if that is empty, the stored config.
func (s *Store) Render(spec string, options ...func(*generator.Input)) *addons.Package {
	s.t.Helper()
	if spec == "" {
		return s.RenderFiles(nil, options...)
	}
	return s.RenderFiles([]generator.Source{{Name: "addon.yaml", Data: []byte(Config(spec))}}, options...)
}

// RenderFiles renders the cluster from files and the store.
func (s *Store) RenderFiles(files []generator.Source, options ...func(*generator.Input)) *addons.Package {
	s.t.Helper()
	inputs, err := state.Query{Files: state.Scan(files), Options: func(in *generator.Input) {
		for _, option := range options {
			option(in)
		}
	}}.Inputs(s.t.Context(), s.Open())
	s.check(err)
	inputs[0].KopsAddon = nil // the one in this store has no CRDs
	result, err := generator.Generate(inputs[0])
	s.check(err)
	return result.Package
}
