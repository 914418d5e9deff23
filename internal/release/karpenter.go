package release

// Karpenter is one release of Karpenter.
type Karpenter struct {
	Version       Version
	MaxKubernetes Version
}

// MinKubernetes is the oldest Kubernetes that any supported Karpenter runs on.
var MinKubernetes = V(26, 0)

var (
	karpenter18  = Karpenter{Version: V(8, 1), MaxKubernetes: V(34, 0)}
	karpenter113 = Karpenter{Version: V(13, 0), MaxKubernetes: V(36, 0)}
	karpenter115 = Karpenter{Version: V(15, 1), MaxKubernetes: V(37, 0)}

	// Standalone is the release that standalone mode ships: that of the provider module, whose CRDs we import.
	Standalone = Karpenter{Version: V(15, 3), MaxKubernetes: V(37, 0)}
)

// Image is the controller's official image.
func (k Karpenter) Image() string { return "public.ecr.aws/karpenter/controller:" + k.Version.String() }

// Supports reports whether this release runs on a version of Kubernetes.
func (k Karpenter) Supports(kubernetes Version) bool {
	return kubernetes.AtLeast(MinKubernetes) && k.MaxKubernetes.AtLeast(kubernetes.Line())
}
