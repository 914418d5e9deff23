package generator

import "github.com/kops-karpenter/kops-karpenter/internal/input"

// LoadedObjects lets the tests see what was read.
func LoadedObjects(in *Input) *input.Cluster { return in.cluster }
