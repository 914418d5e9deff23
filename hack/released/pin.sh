#!/usr/bin/env bash
# Builds a released commit, and has it write its pins to hack/released/pins/COMMIT.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ $# -eq 1 ]] || {
  echo "usage: hack/released/pin.sh COMMIT" >&2
  exit 1
}
commit=$(git rev-parse --short=7 "$1^{commit}")
pins=$PWD/hack/released/pins/$commit
checkout=$(mktemp -d)
trap 'rm -rf "$checkout"' EXIT

git archive "$commit" | tar -x -C "$checkout"
go -C "$checkout" build -o bin/ ./cmd/kops-karpenter
mkdir -p "$pins"

provider=$(go -C "$checkout" list -m -f '{{.Path}}@{{.Version}}' github.com/aws/karpenter-provider-aws)
core=$(go -C "$checkout" list -m -f '{{.Path}}@{{.Version}}' sigs.k8s.io/karpenter)
cat >"$pins/crds.txt" <<END
$provider pkg/apis/crds/karpenter.k8s.aws_ec2nodeclasses.yaml
$provider pkg/apis/crds/karpenter.sh_nodepools.yaml
$provider pkg/apis/crds/karpenter.sh_nodeclaims.yaml
$provider pkg/apis/crds/karpenter.sh_nodeoverlays.yaml
$core pkg/apis/crds/autoscaling.x-k8s.io_capacitybuffers.yaml
END

# Only code inside package main can walk its commands.
cp cmd/kops-karpenter/flags_test.go "$checkout/cmd/kops-karpenter/"
go -C "$checkout" test -vet=off ./cmd/kops-karpenter -run '^TestTheReleasedFlagsStay$' -pin "$pins"

go test -vet=off -count=1 -tags pin ./hack/released -run '^TestPin$' -pin "$pins" -checkout "$checkout"
