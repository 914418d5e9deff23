package generator

import "github.com/kops-karpenter/kops-karpenter/internal/render/input"

// LoadedObjects lets the tests see what was read.
func LoadedObjects(in *Input) *input.Cluster { return in.cluster }
