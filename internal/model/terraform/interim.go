package terraform

import (
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// WithModule returns a copy of a package whose module makes other resources: those of the package, and those that may not go yet.
func WithModule(p *addons.Package, r contents.Resources) (*addons.Package, error) {
	files := maps.Clone(p.Files)
	r.Roles, r.Policies = slices.Clone(r.Roles), slices.Clone(r.Policies)
	for i, role := range r.Roles {
		r.Roles[i].TrustFile = "iam/interim/trust.json"
		files[r.Roles[i].TrustFile] = role.Trust
	}
	for i, policy := range r.Policies {
		r.Policies[i].DocumentFile = "iam/interim/" + policy.Role + "." + policy.Name + ".json"
		files[r.Policies[i].DocumentFile] = policy.Document
	}
	module, err := Module(&r)
	maps.Copy(files, module)
	return &addons.Package{Metadata: p.Metadata, Files: files}, err
}

// HasModule reports whether a package has a module. One that has no AWS resources has none.
func HasModule(p *addons.Package) bool { return p.Files[mainFile] != nil }
