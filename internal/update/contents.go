package update

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// parsed is a package with its objects parsed. That of no package is empty.
type parsed struct {
	*addons.Package
	objects, patches []*kube.Object
}

func parse(p *addons.Package) (c parsed, err error) {
	if p == nil {
		return parsed{Package: &addons.Package{}}, nil
	}
	c.Package = p
	if c.objects, err = p.Objects(); err != nil {
		return c, err
	}
	c.patches, err = p.Patches()
	return c, err
}

func (c parsed) needs() []state.Need {
	return append(state.NeedsOf(c.objects), state.NeedsOf(c.patches)...)
}
