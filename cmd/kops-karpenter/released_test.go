package main

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/released"
)

// TestMain has put this checkout's kops-karpenter first on the PATH.
func TestWhatAReleaseWroteStillWorks(t *testing.T) {
	released.Each(t, func(t *testing.T, r released.Release) { r.Check(t, "kops-karpenter") })
}
