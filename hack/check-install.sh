#!/usr/bin/env bash
# Checks that an installed binary, and this machine's from `make dist`, render an example away from the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
platform=$(go env GOOS)-$(go env GOARCH)

GOBIN=$away go install ./cmd/kops-karpenter
make dist PLATFORMS="$platform"
(cd dist && if command -v sha256sum >/dev/null; then sha256sum -c SHA256SUMS; else shasum -a 256 -c SHA256SUMS; fi)
cp -R "dist/kops-karpenter-$platform" examples/standalone "$away"

cd "$away"
./kops-karpenter render -f standalone --out out
grep -q 'kind: NodePool' out/standalone.example.com/manifests/pools.yaml
"./kops-karpenter-$platform" render -f standalone --out out --check
"./kops-karpenter-$platform" version
