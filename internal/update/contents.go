package update

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
)

// contents is a package with its objects parsed. That of no package is empty.
type contents struct {
	*addons.Package
	objects, patches []*kube.Object
}

func parse(p *addons.Package) (c contents, err error) {
	if p == nil {
		return contents{Package: &addons.Package{}}, nil
	}
	c.Package = p
	if c.objects, err = p.Objects(); err != nil {
		return c, err
	}
	c.patches, err = p.Patches()
	return c, err
}

func (c contents) needs() []kube.Need {
	return append(kube.NeedsOf(c.objects), kube.NeedsOf(c.patches)...)
}
