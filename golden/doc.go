// Package golden pins the generator's output. It has only tests.
//
// Each folder under scenarios has a scenario.yaml that names its inputs, and beside it what they give:
// the package in expected/, and the warnings and notes in messages.txt. `make golden` rewrites both.
// The CRDs are pinned by digest, and so is the Terraform module unless the scenario sets showsTerraform.
//
// A golden file shows that output changed, not that it is right. The tests of the generator prove
// that, against kops's code and fixtures, Karpenter's chart and CRDs, and the lab.
package golden
